"""Where a model runs: the simulator, with or without noise and shots, an estimator or a device."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
from qiskit.primitives import BaseEstimatorV2

from qiskit_qcnn_noise.circuits.task import Runner, Task
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.noise.formulas import value_noise
from qiskit_qcnn_noise.noise.mixture import Mixture
from qiskit_qcnn_noise.primitives.exact_estimator import ExactEstimator
from qiskit_qcnn_noise.primitives.precision import scatter_of
from qiskit_qcnn_noise.utils.checks import check_choice, check_count, check_range

if TYPE_CHECKING:
    from qiskit_qcnn_noise.hardware.device import Device


class Place:
    """The checked settings that all circuits of a network share, and their one random stream.

    Attributes:
        errors: The noise in the circuit.
        is_simulated: Our simulator does the work, so adjoint gradients exist.
        is_random: Equal calls may give unequal outputs.
        scatter: The most that a measured Pauli scatters, before mitigation.
        gain: The factor that mitigation puts on each measured Pauli.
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
        self.layout = getattr(device_options, "layout", None)
        self.rng = np.random.default_rng(seed)
        self._seed = seed if isinstance(seed, int) else None
        if mitigation is not None and check_range("mitigation", mitigation, 0, 1) == 1:
            raise ValueError("mitigation must be below 1: full depolarizing leaves no signal.")
        self.gain = 1 / (1 - (mitigation or 0))
        if backend is not None and estimator is not None:
            raise ValueError("backend and estimator both say where to run; give one of them.")
        if self.noise.models and (backend is not None or estimator is not None):
            raise ValueError(
                f"A NoiseModel acts in our simulator only, not on "
                f"{'an estimator' if backend is None else 'a backend'}; give one of them."
            )
        if not isinstance(estimator, BaseEstimatorV2 | None):
            raise TypeError(f"estimator must be a Qiskit V2 estimator, got {estimator!r}.")
        self.errors = ErrorTable(self.noise.models)
        if type(estimator) is ExactEstimator:
            self.errors, estimator = estimator.errors, None
        self.estimator = estimator
        self.device = None if backend is None else self._connect(backend, device_options)
        self.is_simulated = self.device is None and estimator is None
        self.is_random = bool(not self.is_simulated or self.shots or self.noise.sigma)
        own = 0.0 if estimator is None else scatter_of(estimator, 0.0 if self.shots else None)
        self.scatter = float(np.hypot(value_noise(self.noise.sigma, self.shots), own))

    def _connect(self, backend: Any, options: Any) -> "Device":
        from qiskit_qcnn_noise.hardware.device import Device  # Runtime takes a second to import

        device = backend if isinstance(backend, Device) else Device(backend, self.shots, options)
        device.rng, self.shots = self.rng, device.shots
        return device

    def foreign_runner(self, task: Task) -> Runner:
        """The task on the device or the estimator."""
        if self.device is not None:
            return self.device.runner(task)
        from qiskit_qcnn_noise.primitives.estimator_runner import EstimatorRunner

        return EstimatorRunner(task, self.estimator, self.shots and self.shots**-0.5)

    def reseed(self, seed: Any) -> None:
        """Restart the random stream, in place, since runners hold it too."""
        self.rng.bit_generator.state = type(self.rng.bit_generator)(seed).state

    def call(self, *identity: Any) -> AbstractContextManager[None]:
        """Wrap a call of the user's, so that on a device it has one journal and one cap."""
        return nullcontext() if self.device is None else self._device_call(self.device, identity)

    @contextmanager
    def _device_call(self, device: "Device", identity: tuple[Any, ...]) -> Iterator[None]:
        stable = [
            [str(list(circuit.data)) for circuit in part] if _holds_circuits(part) else part
            for part in identity
        ]
        with device.call(joblib.hash([self._seed, stable]), int(self.rng.integers(2**63))) as seed:
            self.reseed(seed)
            yield


def _holds_circuits(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object
