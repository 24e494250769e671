"""The life of one call's jobs: priced, journalled, submitted, awaited and tried again."""

import logging
import re
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from qiskit.primitives import BasePrimitiveJob
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.exceptions import (
    RuntimeInvalidStateError,
    RuntimeJobFailureError,
    RuntimeJobMaxTimeoutError,
    RuntimeJobNotFound,
)

from qiskit_qcnn_noise.hardware.connection import Connection
from qiskit_qcnn_noise.hardware.journal import Journal
from qiskit_qcnn_noise.hardware.price import Usage, check_cap
from qiskit_qcnn_noise.hardware.rounds import Load

logger = logging.getLogger(__name__)
T = TypeVar("T")

_NO_RESULT = (
    RuntimeJobFailureError,
    RuntimeJobMaxTimeoutError,
    RuntimeInvalidStateError,  # cancelled
    RuntimeJobNotFound,
)
_PASSING_REASON = re.compile("internal error|temporar|try again|retry", re.IGNORECASE)


@dataclass
class _Job:
    key: str
    load: Load
    seed: int
    usage: Usage
    handle: BasePrimitiveJob | None = None
    inherited: bool = False  # sent by an earlier attempt at the call


class Jobs:
    """Runs the jobs of one call, and pays for none that its journal already has.

    A job's state in the journal is empty, then has a ``tag`` just before it is sent, an ``id``
    once the service has answered, and ``values`` at the end. A job that failed is empty again.

    Attributes:
        usage: The work of the call so far, replayed jobs included.
        ids: The service's identifier of each job that gave a result.
    """

    def __init__(self, connection: Connection, journal: Journal) -> None:
        self._connection, self._options, self._journal = connection, connection.options, journal
        self._repeats: Counter[str] = Counter()
        self._inherited = {key for key, state in journal.jobs.items() if state}
        self._last_inherited = next((k for k in reversed(journal.jobs) if journal.jobs[k]), None)
        self._overrun = 0.0
        self.usage = Usage()
        self.ids: list[str] = []

    def run(self, loads: Sequence[Load], rng: np.random.Generator) -> list[np.ndarray]:
        """Return what each load measures. A round that would pass the cap is not begun."""
        usages = [self._connection.usage(load.num_circuits) for load in loads]
        self._charge(sum(usages, Usage()))
        jobs = [
            _Job(key, load, int(rng.integers(2**62)), usage, inherited=key in self._inherited)
            for key, load, usage in zip(map(self._key, loads), loads, usages, strict=True)
        ]
        self._warn_if_diverged(jobs)
        if self._connection.is_real:  # queue them together; simulated ones would share memory
            for job in jobs:
                self._send(job)
        return [self._collect(job) for job in jobs]

    def _key(self, load: Load) -> str:
        """Name a job by its work, and by how often the call has asked for that work."""
        fingerprint = load.fingerprint
        self._repeats[fingerprint] += 1
        return f"{fingerprint}-{self._repeats[fingerprint]}"

    def _charge(self, usage: Usage) -> None:
        check_cap((self.usage + usage).qpu_seconds + self._overrun, self._connection.cap)
        self.usage += usage

    def _warn_if_diverged(self, jobs: Sequence[_Job]) -> None:
        """Warn of new work that comes before the journal has been followed to its end."""
        if self._last_inherited and not any(job.inherited for job in jobs):
            warnings.warn(
                f"The call now asks for other work than its journal {self._journal.path} holds, "
                "so the rest of the jobs there may go unused.",
                stacklevel=2,
            )
            self._last_inherited = None
        elif any(job.key == self._last_inherited for job in jobs):
            self._last_inherited = None

    def _state(self, job: _Job) -> dict[str, Any]:
        return self._journal.jobs.get(job.key, {})

    def _send(self, job: _Job) -> None:
        """See that the service has the job, unless its result is here."""
        if job.handle is None and "values" not in self._state(job):
            job.handle = self._retrying(lambda: self._find(job) or self._submit(job))
            self._journal.write(job.key, tag=self._state(job)["tag"], id=job.handle.job_id())

    def _find(self, job: _Job) -> BasePrimitiveJob | None:
        """The job as the service has it: one may arrive there though its answer never came."""
        state = self._state(job)
        return self._connection.find(state["tag"], state.get("id")) if state else None

    def _submit(self, job: _Job) -> BasePrimitiveJob:
        pubs = job.load.pubs()
        state = self._state(job)
        # A submission that may yet show up keeps its tag, so that it can still be found.
        tag = state["tag"] if set(state) == {"tag"} else f"qcnn-{uuid.uuid4().hex[:16]}"
        self._journal.write(job.key, tag=tag)
        job.inherited = False
        return self._connection.submit(pubs, tag, job.seed)

    def _collect(self, job: _Job) -> np.ndarray:
        failures = 0
        while "values" not in self._state(job):
            self._send(job)
            try:
                self._receive(job)
            except _NO_RESULT as error:
                self._journal.write(job.key)
                job.handle = None
                if not job.inherited:  # calling again is the user's word to send it again
                    if failures == self._options.retries or not _PASSING_REASON.search(str(error)):
                        raise
                    self._charge(job.usage)
                    self._pause(error, failures)
                    failures += 1
        state = self._state(job)
        self.ids.append(state["id"])
        self._overrun += max(0.0, state["seconds"] - job.usage.qpu_seconds)
        return np.array(state["values"])

    def _receive(self, job: _Job) -> None:
        handle: Any = job.handle
        self._retrying(lambda: handle.wait_for_final_state(timeout=self._options.timeout))
        # Asked first, so that nothing can fail between fetching a result and storing it.
        seconds = self._retrying(handle.usage) or 0.0
        result = self._retrying(handle.result)
        if result is None:
            raise RuntimeJobFailureError(f"The service has no result for job {handle.job_id()}.")
        values = job.load.read(result).tolist()
        self._journal.write(job.key, **self._state(job), seconds=seconds, values=values)

    def _retrying(self, step: Callable[[], T]) -> T:
        for failures in range(self._options.retries):
            try:
                return step()
            except Exception as error:
                if not _is_connection_trouble(error):
                    raise
                self._pause(error, failures)
        return step()

    def _pause(self, error: Exception, failures: int) -> None:
        delay = self._options.retry_delay * 2**failures
        # Only the type is logged: the text of a failed request can hold an address with a token.
        logger.warning("%s; trying again in %g s.", type(error).__name__, delay)
        time.sleep(delay)


def _is_connection_trouble(error: BaseException) -> bool:
    """Runtime wraps a failed request in errors that keep its status only in their context."""
    for cause in (error, error.__context__):
        if isinstance(cause, RequestsApiError):
            return cause.status_code in (-1, 408, 429) or cause.status_code >= 500
    return isinstance(error, ConnectionError | TimeoutError)
