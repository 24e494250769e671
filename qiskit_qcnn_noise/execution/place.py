"""Where a model runs: the simulator, with or without noise and shots, an estimator or a device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from qiskit.primitives import BaseEstimatorV2

from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.execution.wrappers import Disturbed, Mitigated
from qiskit_qcnn_noise.hardware.device import Device
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.noise.mixture import Mixture
from qiskit_qcnn_noise.primitives.estimator_runner import EstimatorRunner
from qiskit_qcnn_noise.primitives.exact_estimator import ExactEstimator
from qiskit_qcnn_noise.runner import Runner
from qiskit_qcnn_noise.simulator.simulation import Simulation
from qiskit_qcnn_noise.utils.checks import check_choice, check_count, check_range


class Place:
    """The checked settings of where a network runs, which turn each of its tasks into a runner.

    Attributes:
        errors: The noise that we put into the circuit.
        rng: The one random stream of all its runners.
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
        block_noise: str = "channel",
    ) -> None:
        self.noise = Mixture.of(noise)
        self.shots = None if shots is None else check_count("shots", shots)
        self.block_noise = check_choice("block_noise", block_noise, ("channel", "gates"))
        self.rng = np.random.default_rng(seed)
        self._seed = seed if isinstance(seed, int) else None
        if mitigation is not None and check_range("mitigation", mitigation, 0, 1) == 1:
            raise ValueError("mitigation must be below 1: full depolarizing leaves no signal.")
        if backend is not None and estimator is not None:
            raise ValueError("backend and estimator both say where to run; give one of them.")
        if self.noise.models and (backend is not None or estimator is not None):
            raise ValueError(
                f"A NoiseModel acts in our simulator only, not on "
                f"{'an estimator' if backend is None else 'a backend'}; give one of them."
            )
        if not isinstance(estimator, BaseEstimatorV2 | None):
            raise TypeError(f"estimator must be a Qiskit V2 estimator, got {estimator!r}.")
        self.errors, self.device = ErrorTable(self.noise.models), None
        if type(estimator) is ExactEstimator:
            self.errors, estimator = estimator.errors, None
        self._source: Callable[[Task], Runner]
        if backend is not None:
            device = (
                backend
                if isinstance(backend, Device)
                else Device(backend, self.shots, device_options)
            )
            device.rng, self.shots, self.device = self.rng, device.shots, device
            self._source = device.runner
        elif estimator is not None:
            self._source = partial(EstimatorRunner, estimator=estimator, shots=self.shots)
        else:
            layout = getattr(device_options, "layout", None)
            self._source = Simulation(self.errors, layout, block_noise, self.shots, self.rng).runner
        self._wrappers: list[Callable[[Runner], Runner]] = [
            partial(Disturbed, noise=item, rng=self.rng) for item in self.noise.on_outputs
        ]
        if mitigation:
            self._wrappers.append(partial(Mitigated, p=mitigation))
        self._runners: dict[Task, Runner] = {}

    def runner(self, task: Task) -> Runner:
        """The task's Pauli strings, as they are measured here. It is compiled once."""
        if task not in self._runners:
            runner = self._source(task)
            for wrap in self._wrappers:
                runner = wrap(runner)
            self._runners[task] = runner
        return self._runners[task]

    def reseed(self, seed: Any) -> None:
        """Restart the random stream of this very generator, since runners hold it too."""
        self.rng.bit_generator.state = type(self.rng.bit_generator)(seed).state

    @contextmanager
    def call(self, *identity: Any) -> Iterator[None]:
        """Wrap a call of the user's, so that on a device it has one journal."""
        if self.device is None:
            yield
            return
        with self.device.call((self._seed, identity), int(self.rng.integers(2**63))) as seed:
            self.reseed(seed)
            yield
