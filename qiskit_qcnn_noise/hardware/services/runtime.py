"""Jobs through Runtime's ``Sampler``, whether the backend is IBM's or simulated."""

import math
from typing import Any

from qiskit.providers import BackendV2
lazy from qiskit_ibm_runtime import Batch, SamplerOptions, Session

from qiskit_qcnn_noise.hardware import job_limits
from qiskit_qcnn_noise.hardware.budget import Budget
from qiskit_qcnn_noise.hardware.device_options import DeviceOptions
from qiskit_qcnn_noise.hardware.price import rep_delay
from qiskit_qcnn_noise.hardware.services.service import Service
from qiskit_qcnn_noise.hardware.terms import JobTerms


class RuntimeService(Service):
    """A service that takes Runtime's options and reservations, and has IBM's price and limits."""

    def __init__(
        self,
        backend: BackendV2,
        shots: int | None,
        options: DeviceOptions,
        default_budget: Budget,
        **kind: Any,
    ) -> None:
        super().__init__(shots, options)
        if options.max_shots is not None:
            raise ValueError(
                f"max_shots is for another maker's device. Cap {backend.name} by max_qpu_seconds."
            )
        self._backend, self._budget = backend, options.budget("max_qpu_seconds", default_budget)
        self._reservation: Any = None
        settings = self._settings()
        _check_settings(settings, backend)
        twirls, executions = _twirled(self._shots, settings.twirling)
        most = settings.max_execution_time or settings.environment.max_execution_time
        self._terms = JobTerms(
            **kind,
            shots=self._shots,
            executions=executions,
            rep_delay=rep_delay(backend, settings.execution.rep_delay),
            max_executions=options.max_executions,
            mitigates=bool(options.mitigate_readout),
            settings=settings.model_dump(exclude={"environment", "max_execution_time"}),
            twirls=twirls,
            decouples=settings.dynamical_decoupling.enable,
            max_seconds=min(most or math.inf, job_limits.MAX_SECONDS),
        )

    def close(self) -> None:
        reservation, self._reservation = self._reservation, None
        if reservation is not None:
            self._retrying(reservation.close)  # the jobs in it still run

    def _reserve(self, backend: BackendV2, tag: str) -> Any:
        """The call's own batch or session, if it has one. It is opened for the first job."""
        if self._reservation is None and self._options.reservation == "batch":
            self._reservation = Batch(backend)
        elif self._reservation is None and self._options.reservation == "session":
            left = self._budget.left([tag])  # a session is charged for as long as it lasts
            self._reservation = Session(backend, None if left == math.inf else math.floor(left))
        return self._reservation

    def _settings(self) -> Any:
        return SamplerOptions(**self._options.sampler_options or {}).model_copy(deep=True)


def _check_settings(settings: Any, backend: BackendV2) -> None:
    if settings.execution.meas_type != "classified":
        raise ValueError("Models read bits: sampler_options must keep meas_type='classified'.")
    if settings.simulator.seed_simulator is not None:
        raise ValueError(
            "A fixed seed_simulator gives every job the same shots. Set the model's "
            "random_state or the network's seed instead."
        )
    if len(settings.environment.job_tags) >= job_limits.MAX_TAGS:
        raise ValueError(
            f"A job takes {job_limits.MAX_TAGS} tags and the journal needs one, so job_tags may "
            f"have at most {job_limits.MAX_TAGS - 1}."
        )
    if settings.dynamical_decoupling.enable and backend.target.dt is None:
        raise ValueError(f"Dynamical decoupling needs gate times, which {backend.name} lacks.")


def _twirled(shots: int, twirling: Any) -> tuple[int, int]:
    """A circuit's randomizations, and its shots rounded up to whole ones."""
    if not (twirling.enable_gates or twirling.enable_measure):
        return 0, shots
    count, each = twirling.num_randomizations, twirling.shots_per_randomization
    if each == "auto":
        each = max(64, math.ceil(shots / 32)) if count == "auto" else math.ceil(shots / count)
    if count == "auto":
        count = math.ceil(shots / each)
    return count, count * each
