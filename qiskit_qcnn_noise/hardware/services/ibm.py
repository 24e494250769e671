"""IBM's service."""

import re
import time
from collections import defaultdict, deque
from contextlib import suppress
from itertools import count
from threading import RLock
from typing import Any

from qiskit.primitives import PrimitiveResult
lazy from qiskit_ibm_runtime import Batch, Sampler, exceptions

from qiskit_qcnn_noise.hardware.budget import DEFAULT_SECONDS, UNLIMITED, Charge
from qiskit_qcnn_noise.hardware.device_options import DeviceOptions
from qiskit_qcnn_noise.hardware.job_limits import MAX_SECONDS
from qiskit_qcnn_noise.hardware.rounds import Pub
from qiskit_qcnn_noise.hardware.services.runtime import RuntimeService
from qiskit_qcnn_noise.hardware.services.service import Failure
from qiskit_qcnn_noise.hardware.waiting import polls

_JOBS_A_MINUTE = 5
_SECONDS_A_RESOURCE_UNIT = 60
_PASSING = re.compile("internal error|temporar|try again|retry", re.IGNORECASE)
_EXPIRED = re.compile(r"code\W+1217\b|session has been closed", re.IGNORECASE)

_sent_at: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=_JOBS_A_MINUTE))
"""For each login, when its last jobs were sent."""
_session_counted: dict[str, float] = {}
"""For each session, how many of its seconds some budget knows of."""


class IBMService(RuntimeService):
    """The taker of jobs for an ``IBMBackend``, in the user's session or batch if there is one."""

    _bills = True
    _submitting = RLock()  # Runtime's client also has only one active instance

    def __init__(self, backend: Any, mode: Any, shots: int | None, options: DeviceOptions) -> None:
        is_mock = backend.name.startswith("mock_")  # a copy of the backend forgets is_mock
        what = "a mock device of IBM's, which returns random bits" if is_mock else "IBM's device"
        super().__init__(
            backend,
            shots,
            options,
            UNLIMITED if is_mock else DEFAULT_SECONDS,
            description=f"Runs on {backend.name}, {what}.",
            is_simulated=is_mock,
            is_local=False,
            is_ibm=True,
        )
        self._mode = mode
        self._jobs: dict[str, Any] = {}
        self._sessions: dict[str, Any] = {}
        self._instance = backend._instance  # Runtime has no public name for it
        self._retrying(lambda: backend.target)
        if options.reservation == "session":
            instances = self._retrying(backend.service.instances)
            plans = {each["crn"]: each["plan"] for each in instances}
            if plans.get(self._instance) == "open":
                raise ValueError("The Open plan has no sessions. Use reservation='batch'.")

    def find(self, tag: str, job_id: str | None) -> str | None:
        if tag not in self._jobs:
            self._retrying(lambda: self._look_up(tag, job_id))
        return self._jobs[tag].job_id() if tag in self._jobs else None

    def result(self, tag: str) -> PrimitiveResult | Failure:
        job = self._jobs[tag]
        for _ in polls(self._options.timeout, f"job {job.job_id()}"):
            if self._retrying(job.in_final_state):
                break

        def fetch() -> PrimitiveResult:
            if (result := job.result()) is None:
                raise ConnectionError(
                    f"Job {job.job_id()} is done, but the service has no result for it yet. It is "
                    "sent again only if you delete it there."
                )
            return result

        try:
            return self._retrying(fetch)
        except exceptions.RuntimeJobMaxTimeoutError as error:
            return Failure(error, ran_too_long=True)
        except (exceptions.RuntimeJobFailureError, exceptions.RuntimeInvalidStateError) as error:
            return Failure(error, bool(_PASSING.search(str(error)) or _EXPIRED.search(str(error))))

    def charge(self, tag: str, job_id: str | None) -> Charge:
        """What a job has cost so far, in seconds."""
        if self.find(tag, job_id) is None:
            return Charge("void" if job_id is None else "final")
        job = self._jobs[tag]
        if not job.in_final_state():
            return Charge("running")
        if _EXPIRED.search(job.error_message() or ""):
            return Charge("void")
        if (session := self._sessions.get(tag)) is not None:  # its idle time is charged too
            before, now = _session_counted[session.session_id], session.usage() or 0
            _session_counted[session.session_id] = now
            return Charge("final", now - before)
        usage = job.metrics().get("usage", {})
        seconds = usage.get("qpu_charge_time_seconds")
        if seconds is None:
            seconds = (usage.get("value") or 0) * _SECONDS_A_RESOURCE_UNIT
        is_pending = usage.get("status", "pending") == "pending"
        return Charge("pending" if is_pending else "final", seconds)

    def _submit(self, pubs: list[Pub], tag: str, seed: int, limit: float) -> str:
        settings = self._settings()
        settings.environment.job_tags = [*settings.environment.job_tags, tag]
        settings.max_execution_time = int(limit) if limit < MAX_SECONDS else None
        earlier = count()

        def attempt() -> None:
            if not (next(earlier) and self._look_up(tag, None)):  # it may arrive without an answer
                self._jobs[tag] = self._run(pubs, tag, settings)

        self._retrying(attempt)
        # After a 5xx answer, Runtime's client posts the job again unasked.
        with suppress(exceptions.IBMError):
            self._jobs[tag], *twins = self._tagged(tag, self._instance) or [self._jobs[tag]]
            for twin in twins:
                twin.cancel()
        return self._jobs[tag].job_id()

    def _run(self, pubs: list[Pub], tag: str, settings: Any) -> Any:
        sent = _sent_at[id(self._backend.service)]
        if len(sent) == _JOBS_A_MINUTE and (early := sent[0] + 60 - time.monotonic()) > 0:
            time.sleep(min(early, 60))
        mode = self._reserve(self._backend, tag) or Sampler(self._mode).mode  # a `with`'s too
        if mode is None:
            # Given a backend, Runtime looks its name up again, on the account's default instance.
            # A batch that was never opened sends a plain job, to the very backend.
            mode = Batch(self._backend, create_new=False)
        if not isinstance(mode, Batch):
            self._sessions[tag] = mode
            if mode.session_id not in _session_counted:
                _session_counted[mode.session_id] = mode.usage() or 0
        try:
            job = Sampler(mode, settings).run(pubs, shots=self._shots)
        except exceptions.IBMRuntimeError as error:
            if not (_EXPIRED.search(str(error)) and isinstance(mode, Batch)):
                raise
            self._reservation = Batch(self._backend)
            job = Sampler(self._reservation, settings).run(pubs, shots=self._shots)
        sent.append(time.monotonic())
        return job

    def _look_up(self, tag: str, job_id: str | None) -> bool:
        """Search each instance, since the call may have begun on another one."""
        service = self._backend.service
        with self._submitting:
            # By the tag first: `service.job` takes a dropped request for a missing job.
            for instance in dict.fromkeys([self._instance, *service._get_api_clients()]):
                for job in self._tagged(tag, instance):
                    if job_id in (None, job.job_id()):
                        self._jobs[tag] = job
                        return True
            if job_id is not None:
                with suppress(exceptions.RuntimeJobNotFound):
                    self._jobs[tag] = service.job(job_id)
        return tag in self._jobs

    def _tagged(self, tag: str, instance: str) -> list[Any]:
        """The oldest first."""
        mocks = self._terms.is_simulated
        return self._backend.service.jobs(
            job_tags=[tag], instance=instance, descending=False, include_mocks=mocks
        )
