"""Another maker's backend, run by its own ``run`` under Qiskit's ``BackendSamplerV2``."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from qiskit.primitives import BackendSamplerV2, PrimitiveResult
from qiskit.providers import BackendV2, JobError, JobStatus, Options
from qiskit.transpiler import Target

from qiskit_qcnn_noise.hardware.budget import DEFAULT_SHOTS, UNLIMITED
from qiskit_qcnn_noise.hardware.device_options import DeviceOptions
from qiskit_qcnn_noise.hardware.rounds import Pub
from qiskit_qcnn_noise.hardware.services.service import Failure, Service
from qiskit_qcnn_noise.hardware.terms import JobTerms
from qiskit_qcnn_noise.hardware.waiting import timed_out

_uncollected: dict[str, tuple[Any, list[Pub]]] = {}
"""Jobs by their tags. ``BackendV2`` cannot fetch a job by its id, so only this process can."""


class OtherMakerService(Service):
    """The taker of jobs for a ``BackendV2`` that is neither IBM's nor a known simulator."""

    def __init__(self, backend: BackendV2, shots: int | None, options: DeviceOptions) -> None:
        super().__init__(shots, options)
        refused = {
            "max_qpu_seconds": options.max_qpu_seconds not in (None, math.inf),
            "sampler_options": set(options.sampler_options or ()) - {"default_shots"},
            "reservation": options.reservation,
        }
        if names := [name for name, is_set in refused.items() if is_set]:
            raise ValueError(
                f"{backend.name} is not IBM's, so {' and '.join(names)} cannot act on it. Its "
                "budget is max_shots, and its own options are set by backend.set_options."
            )
        default = UNLIMITED if options.max_qpu_seconds == math.inf else DEFAULT_SHOTS
        self._backend, self._budget = backend, options.budget("max_shots", default)
        self._terms = JobTerms(
            description=f"Runs on {backend.name}, another maker's backend, through its own run.",
            is_simulated=False,
            is_local=False,
            is_ibm=False,
            shots=self._shots,
            executions=self._shots,
            rep_delay=math.nan,
            max_executions=options.max_executions,
            mitigates=bool(options.mitigate_readout),
            max_circuits=backend.max_circuits or math.inf,
        )

    def find(self, tag: str, job_id: str | None) -> str | None:
        return str(_uncollected[tag][0].job_id()) if tag in _uncollected else None

    def result(self, tag: str) -> PrimitiveResult | Failure:
        job, pubs = _uncollected[tag]
        pool = ThreadPoolExecutor(1)  # a job's `result` need not take a timeout
        future = pool.submit(self._retrying, job.result)
        pool.shutdown(wait=False)
        if wait([future], self._options.timeout).not_done:
            raise timed_out(self._options.timeout, f"job {job.job_id()}")
        try:
            result = future.result()
        except Exception as error:
            if job.status() not in (JobStatus.ERROR, JobStatus.CANCELLED):
                raise
            del _uncollected[tag]
            return Failure(error)
        del _uncollected[tag]
        for circuit in result.results:  # the sampler would read missing shots as zeros
            if counts := getattr(circuit.data, "counts", None):
                shots = [hex(_number(bits)) for bits, count in counts.items() for _ in range(count)]
                circuit.data.memory = shots
        has_shots = [getattr(circuit.data, "memory", None) for circuit in result.results]
        if not (result.success and has_shots and all(has_shots)):
            return Failure(JobError(f"Job {job.job_id()} gave no shots: {result.status}"))
        return self._sample(pubs, lambda *_, **__: future)

    def _submit(self, pubs: list[Pub], tag: str, seed: int, limit: float) -> str:
        def run(circuits: Any, shots: int, **options: Any) -> None:
            known = {"memory": True} if "memory" in self._backend.options else {}
            _uncollected[tag] = self._backend.run(circuits, shots=shots, **known), pubs
            raise _Sent

        with suppress(_Sent):  # the sampler would wait, and the journal needs the id now
            self._sample(pubs, run)
        return str(_uncollected[tag][0].job_id())

    def _sample(self, pubs: list[Pub], run: Callable[..., Any]) -> PrimitiveResult:
        facade = BackendFacade(self._backend.name, self._backend.target, run)
        return BackendSamplerV2(backend=facade).run(pubs, shots=self._shots).result()


class BackendFacade(BackendV2):
    """A backend's name and ``Target``, with any function as its ``run``."""

    max_circuits = None

    def __init__(self, name: str, target: Target, run: Any = None) -> None:
        super().__init__(name=name)
        self._target, self._run = target, run

    @property
    def target(self) -> Target:
        return self._target

    @classmethod
    def _default_options(cls) -> Options:
        return Options()

    def run(self, run_input: Any, **options: Any) -> Any:
        return self._run(run_input, **options)


class _Sent(Exception):
    """The way out of the sampler, once it has sent its job."""


def _number(bits: str) -> int:
    """A key of Qiskit's counts is hexadecimal or binary."""
    return int(bits, 16) if bits.startswith("0x") else int(bits.replace(" ", ""), 2)
