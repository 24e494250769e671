"""The way to one backend through Runtime's ``Sampler``."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import joblib
from qiskit.primitives import BasePrimitiveJob
from qiskit.providers import BackendV2
from qiskit_ibm_runtime import Batch, IBMBackend, Sampler, SamplerOptions, Session
from qiskit_ibm_runtime.exceptions import RuntimeJobNotFound

from qiskit_qcnn_noise.hardware.local import LocalSimulator, in_short_sweeps, noise_fingerprint
from qiskit_qcnn_noise.hardware.options import DeviceOptions
from qiskit_qcnn_noise.hardware.price import DEFAULT_CAP, MAX_JOB_SECONDS, Usage
from qiskit_qcnn_noise.hardware.rounds import Pub
from qiskit_qcnn_noise.utils.checks import check_count

DEFAULT_SHOTS = 1024


class Connection:
    """Submits and finds jobs. ``mode`` is a backend, a ``Session`` or a ``Batch``."""

    def __init__(self, mode: Any, shots: int | None, options: DeviceOptions) -> None:
        if not isinstance(mode, BackendV2 | Session):
            raise TypeError(
                "backend must be a backend such as FakeFez() or service.backend(name), a Session "
                f"or a Batch, got a {type(mode).__name__}."
            )
        if isinstance(mode, Session) and options.reservation:
            raise ValueError("Pass a Session or Batch as backend, or set reservation, not both.")
        self._mode, self.options = mode, options
        self.backend = Sampler(mode).backend() if isinstance(mode, Session) else mode
        self.is_real = isinstance(self.backend, IBMBackend)
        default_cap = DEFAULT_CAP if self.is_real else math.inf
        self.cap = default_cap if options.max_qpu_seconds is None else options.max_qpu_seconds

        settings = self._sampler_options()
        if settings.execution.meas_type != "classified":
            raise ValueError("Models read bits: sampler_options must keep meas_type='classified'.")
        if settings.simulator.seed_simulator is not None:
            raise ValueError(
                "A fixed seed_simulator gives every job the same shots. Set the model's "
                "random_state or the network's seed instead."
            )
        if shots is None:
            shots = (options.sampler_options or {}).get("default_shots") or DEFAULT_SHOTS
        self.shots = check_count("shots", shots)
        self.executions = _executions(self.shots, settings.twirling)
        self._reservation: Session | None = None

    def __getstate__(self) -> dict[str, Any]:
        state = self.__dict__ | {"_reservation": None}
        state.pop("_simulator", None)
        return state

    @property
    def fingerprint(self) -> str:
        """What decides the results. Sessions, caps and retries may change on resuming."""
        settings = self._sampler_options().model_dump(exclude={"environment", "max_execution_time"})
        noise = None if self.is_real else noise_fingerprint(self.backend)
        return joblib.hash(
            repr([self.backend.name, noise, self.shots, self.options.layout, settings])
        )

    def usage(self, circuits: int) -> Usage:
        """The size of a job of so many circuits."""
        return Usage(1, circuits, circuits * self.executions)

    def submit(self, pubs: Sequence[Pub], tag: str, seed: int) -> BasePrimitiveJob:
        """Send one job."""
        settings = self._sampler_options()
        settings.environment.job_tags = [*settings.environment.job_tags, tag]
        if not self.is_real:
            settings.simulator.seed_simulator = seed
            pubs = list(in_short_sweeps(pubs, self.executions))
            return Sampler(self._simulator, settings).run(pubs, shots=self.shots)
        if self.cap < MAX_JOB_SECONDS:  # in case the estimate is far too low
            settings.max_execution_time = settings.max_execution_time or math.ceil(self.cap)
        if self._reservation is None and self.options.reservation == "batch":
            self._reservation = Batch(self.backend)
        elif self._reservation is None and self.options.reservation == "session":
            # A session is charged for as long as it lasts.
            limit = None if self.cap == math.inf else math.ceil(self.cap)
            self._reservation = Session(self.backend, max_time=limit)
        return Sampler(self._reservation or self._mode, settings).run(pubs, shots=self.shots)

    def find(self, tag: str, job_id: str | None) -> BasePrimitiveJob | None:
        """A job that was sent before, if the service has it. Local jobs cannot be found."""
        if not self.is_real:
            return None
        if job_id is None:
            return next(iter(self.backend.service.jobs(job_tags=[tag], limit=1)), None)
        try:
            return self.backend.service.job(job_id)
        except RuntimeJobNotFound:
            return None

    def close(self) -> None:
        """Close the reservation that ``submit`` opened. The jobs in it still run."""
        reservation, self._reservation = self._reservation, None
        if reservation is not None:
            reservation.close()

    @cached_property
    def _simulator(self) -> LocalSimulator:
        return LocalSimulator(self.backend)

    def _sampler_options(self) -> SamplerOptions:
        return SamplerOptions(**self.options.sampler_options or {}).model_copy(deep=True)


def _executions(shots: int, twirling: Any) -> int:
    """Twirling rounds a circuit's shots up to whole randomizations."""
    if not (twirling.enable_gates or twirling.enable_measure):
        return shots
    given = [twirling.num_randomizations, twirling.shots_per_randomization]
    fixed = [count for count in given if count != "auto"] or [max(64, math.ceil(shots / 32))]
    return math.prod(fixed) if len(fixed) == 2 else fixed[0] * math.ceil(shots / fixed[0])
