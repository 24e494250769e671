"""Where a model runs: the simulator, with or without noise and shots, an estimator or a device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
from qiskit.primitives import BaseEstimatorV2

from qiskit_qcnn_noise.circuits.outcomes import letters_read
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.execution.wrappers import Disturbed, Mitigated
from qiskit_qcnn_noise.hardware.device import Device
from qiskit_qcnn_noise.hardware.device_options import DeviceOptions
from qiskit_qcnn_noise.noise.binding import trained_blocks
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.noise.mixture import Mixture
from qiskit_qcnn_noise.primitives.estimator_runner import EstimatorRunner
from qiskit_qcnn_noise.primitives.exact_estimator import ExactEstimator
from qiskit_qcnn_noise.runner import Runner
from qiskit_qcnn_noise.simulator.ensembles import Ensembles
from qiskit_qcnn_noise.simulator.simulation import BLOCK_NOISES, Simulation
from qiskit_qcnn_noise.utils.checks import check_choice, check_count, check_range

MAX_ERROR = 1e-3
"""The default of ``max_error``: a thirtieth of the scatter of 1,000 shots."""


class Place:
    """The checked settings of where a network runs, which turn each of its tasks into a runner.

    Attributes:
        simulation: Our simulator, with the noise that we put into circuits. If they run elsewhere
            it has none, and only tells gradient rules what a circuit is made of.
        rng: The one random stream of all its runners.
        derived: What gradient rules work out from its tasks, kept for their next call.
    """

    def __init__(
        self,
        noise: Any = None,
        backend: Any = None,
        estimator: BaseEstimatorV2 | None = None,
        shots: int | None = None,
        seed: Any = None,
        mitigation: float | None = None,
        device_options: Any = None,
        block_noise: str = "gates",
        max_error: float = MAX_ERROR,
    ) -> None:
        self.noise = Mixture.of(noise)
        self.shots = None if shots is None else check_count("shots", shots)
        check_choice("block_noise", block_noise, BLOCK_NOISES)
        max_error = check_range("max_error", max_error)
        self.rng = np.random.default_rng(seed)
        self._seed = seed if isinstance(seed, int) else None
        if mitigation is not None and check_range("mitigation", mitigation, 0, 1) == 1:
            raise ValueError("mitigation must be below 1: full depolarizing leaves no signal.")
        max_error *= 1 - (mitigation or 0)  # which magnifies an error
        if backend is not None and estimator is not None:
            raise ValueError("backend and estimator both say where to run; give one of them.")
        if self.noise.models and (backend is not None or estimator is not None):
            raise ValueError(
                f"A NoiseModel acts in our simulator only, not on "
                f"{'an estimator' if backend is None else 'a backend'}; give one of them."
            )
        if not isinstance(estimator, BaseEstimatorV2 | None):
            raise TypeError(f"estimator must be a Qiskit V2 estimator, got {estimator!r}.")
        if not isinstance(device_options, DeviceOptions | None):
            raise TypeError(f"device_options must be a DeviceOptions, got {device_options!r}.")
        errors, self.device, self.estimator = ErrorTable(self.noise.models), None, estimator
        if type(estimator) is ExactEstimator:
            block_noise = estimator.block_noise if block_noise == "gates" else block_noise
            errors, max_error, estimator = (
                estimator.errors,
                min(max_error, estimator.max_error),
                None,
            )
        options = DeviceOptions()
        if device_options is not None and backend is None:
            options = _for_rehearsal(device_options, estimator is None, errors.target is not None)
        self.simulation = Simulation(
            errors,
            block_noise,
            self.shots,
            self.rng,
            options.layout,
            options.mitigate_readout,
            max_error=max_error,
        )
        self.derived: dict[Any, Any] = {}
        self._is_remote = backend is not None or estimator is not None
        self._source: Callable[[Task], Runner]
        if backend is not None:
            device = (
                backend
                if isinstance(backend, Device)
                else Device(backend, self.shots, device_options)
            )
            device.rng, self.shots, self.device = self.rng, device.shots, device
            device.max_error, self._source = max_error, device.runner
        elif estimator is not None:
            self._source = partial(
                EstimatorRunner, estimator=estimator, shots=self.shots, max_error=max_error
            )
        else:
            self._source = self.simulation.runner
        injectors, self._runners = self.noise.on_outputs, dict[Task, Runner]()
        self._linear = len(list(takewhile(lambda item: item.precedes_shift_rule, injectors)))
        self._wrappers: list[Callable[[Runner], Runner]] = [
            partial(Disturbed, noise=item, rng=self.rng) for item in injectors
        ]
        if mitigation:
            self._wrappers.append(partial(Mitigated, p=mitigation))

    def runner(self, task: Task) -> Runner:
        """The task's Pauli strings, as they are measured here."""
        return self.finished(self.linear_runner(task))

    def linear_runner(self, task: Task) -> Runner:
        """The same, up to the first noise that is not linear in the state. It is compiled once."""
        if task not in self._runners:
            if self._is_remote and any(qubit < 0 for qubit, _ in letters_read(task.paulis)):
                raise ValueError(
                    "On a backend or an estimator, outputs come only from measurements at the end "
                    "of the circuit. Put those in a register 'meas', or use the simulator."
                )
            runner = self._source(task)
            if (
                self._is_remote
                and self.simulation.block_noise == "channel"
                and trained_blocks(task)
            ):
                raise ValueError(
                    "block_noise='channel' acts in our simulator only. On a backend or an "
                    "estimator each gate of a block has its own noise: set block_noise='gates'."
                )
            runner = (
                runner if runner.takes_densities or not task.takes_states else Ensembles(runner)
            )
            self._runners[task] = _wrapped(runner, self._wrappers[: self._linear])
        return self._runners[task]

    def finished(self, runner: Runner) -> Runner:
        """A runner with the noise and mitigation that `linear_runner` leaves out."""
        return _wrapped(runner, self._wrappers[self._linear :])

    @contextmanager
    def smoothed(self, mode: str) -> Iterator[None]:
        """Let runners that have a stand-in give its values too. See `Smoothing`."""
        self.simulation.smoothing.mode = mode
        try:
            yield
        finally:
            self.simulation.smoothing.mode = ""

    def reseed(self, seed: Any) -> None:
        """Restart the random stream of this very generator, since runners hold it too."""
        self.rng.bit_generator.state = type(self.rng.bit_generator)(seed).state

    def is_left_open(self, name: str, identify: Callable[[], str]) -> bool:
        """Whether version 0.1 began this call on the device, and left its journal."""
        device = self.device
        return device is not None and bool(device.former_journals((self._seed, (name, identify()))))

    @contextmanager
    def call(self, *identity: Any) -> Iterator[None]:
        """Wrap a call of the user's, so that on a device it has one journal."""
        if self.device is None:
            yield
            return
        with self.device.call((self._seed, identity), int(self.rng.integers(2**63))) as seed:
            self.reseed(seed)
            yield


def _wrapped(runner: Runner, wrappers: list[Callable[[Runner], Runner]]) -> Runner:
    for wrap in wrappers:
        runner = wrap(runner)
    return runner


def _for_rehearsal(options: DeviceOptions, is_simulated: bool, has_device: bool) -> DeviceOptions:
    """Refuse options that cannot act without a backend. A rehearsal sends no job to limit."""
    if not is_simulated:
        cause = "device_options cannot act on an estimator"
    elif options.sampler_options:
        cause = "The simulator cannot apply sampler_options"
    elif options.max_shots is not None:
        cause = "max_shots is the budget of another maker's device"
    elif options.layout is not None and not has_device:
        cause = "layout needs a device, or noise=device_model(...)"
    elif not (options.layout or options.mitigate_readout or options == DeviceOptions()):
        cause = "These device_options are about jobs, and the simulator sends none"
    else:
        return options
    raise ValueError(f"{cause}. Give backend=, or leave that out.")
