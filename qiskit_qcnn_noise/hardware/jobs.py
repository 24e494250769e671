"""The life of one call's jobs: priced, journalled, sent, awaited and tried again."""

import math
import uuid
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qiskit_qcnn_noise.hardware import format_1
from qiskit_qcnn_noise.hardware.device_options import DeviceOptions
from qiskit_qcnn_noise.hardware.journal import Journal
from qiskit_qcnn_noise.hardware.price import Usage
from qiskit_qcnn_noise.hardware.rounds import Payload, Round
from qiskit_qcnn_noise.hardware.services.service import Failure, Service
from qiskit_qcnn_noise.hardware.waiting import pause_after


@dataclass
class _Job:
    """One job of a round, under its key in the journal."""

    key: str
    payload: Payload
    seed: int
    inherited: bool  # sent by an earlier attempt at the call


class Jobs:
    """The jobs of one call, of which none that its journal already has is paid for again.

    A job's state in the journal has a ``tag`` just before it is sent, an ``id`` once the service
    has answered, and at the end its ``values``, or that it has ``failed``.

    Attributes:
        usage: The work of the call so far, replayed jobs included.
        ids: The service's identifier of each job that gave a result.
    """

    def __init__(self, service: Service, journal: Journal, options: DeviceOptions) -> None:
        self._service, self.journal, self._options = service, journal, options
        self._terms, self._budget = service.offer()
        self._repeats: Counter[str] = Counter()
        sent = {key: state for key, state in journal.jobs.items() if self._is_sent(key)}
        self._sizes = {state.get("round"): state.get("size") for state in sent.values()}
        self._last_inherited = next(reversed(sent), None)
        self.usage = Usage()
        self.ids: list[str] = []
        service.count(list(journal.sent.values()))

    def run(self, work: Round, rng: np.random.Generator) -> np.ndarray:
        """A round's values, a row for each point. If it would pass the cap, it is not begun."""
        self._round, keys = self._plan(work)
        jobs = [
            _Job(key, Payload(work, circuits), int(rng.integers(2**62)), self._is_sent(key))
            for circuits, key in keys.items()
        ]
        self._warn_if_diverged(jobs)
        new = [job for job in jobs if not self._is_there(job)]
        if new:
            tags = [self._state(job.key)["tag"] for job in new if job.inherited]
            self._budget.check(sum(map(self._estimate, new)), tags)
        if not self._terms.is_local:  # queue them together; simulated ones would share memory
            self._send(new)
        values = np.zeros((work.num_points, len(work.on_device.task.paulis)))
        for job in jobs:
            if self._terms.is_local and "values" not in self._state(job.key):
                self._send([job])
            values[job.payload.points] += self._collect(job)
        return values

    def _plan(self, work: Round) -> tuple[dict[str, Any], dict[range, str]]:
        """Name a round by its work and by how often that was asked for, and cut it into jobs.

        A round that was begun keeps its cuts, though a new calibration would move them.
        """
        self._repeats[work.fingerprint] += 1
        name = f"{work.fingerprint}-{self._repeats[work.fingerprint]}"
        for protocol in format_1.PROTOCOLS if self.journal.header["format"] == 1 else ():
            keys = format_1.job_keys(work, self._terms, self._repeats, protocol)
            if any(map(self._is_sent, keys.values())):
                return {}, keys
        parts = work.split(self._sizes.get(name))
        keys = {part: f"{name}-{part.start}-{part.stop}" for part in parts}
        return {"round": name, "size": max(map(len, parts), default=0)}, keys

    def _warn_if_diverged(self, jobs: Sequence[_Job]) -> None:
        """Warn of new work that comes before the journal has been followed to its end."""
        if self._last_inherited and jobs and not any(job.key in self.journal.jobs for job in jobs):
            warnings.warn(
                f"The call now asks for other work than its journal {self.journal.path} holds, "
                "so the rest of the jobs there may go unused.",
                stacklevel=2,
            )
            self._last_inherited = None
        elif any(job.key == self._last_inherited for job in jobs):
            self._last_inherited = None

    def _state(self, key: str) -> dict[str, Any]:
        return self.journal.jobs.get(key, {})

    def _update(self, job: _Job, **news: Any) -> None:
        self.journal.write(job.key, **self._state(job.key) | news)

    def _is_sent(self, key: str) -> bool:
        return "tag" in self._state(key) and "failed" not in self._state(key)

    def _is_there(self, job: _Job) -> bool:
        """Whether its result is here or the service has it, perhaps without having answered."""
        state = self._state(job.key)
        if "values" in state or not job.inherited:
            return job.inherited
        if job_id := self._service.find(state["tag"], state.get("id")):
            self._update(job, id=job_id)
        return job_id is not None

    def _estimate(self, job: _Job) -> float:
        """A job that was killed at its time limit needs more than that."""
        killed_at = self._state(job.key).get("killed_at", -1)
        if killed_at >= self._terms.max_seconds:
            raise ValueError(
                f"A job was killed after {killed_at:g} s, and would be again. Raise "
                "max_execution_time in sampler_options, or lower max_executions."
            )
        return max(self._terms.amount(job.payload.usage), killed_at + 1)

    def _send(self, jobs: Sequence[_Job]) -> None:
        estimates, tags = [self._estimate(job) for job in jobs], set[str]()
        for position, job in enumerate(jobs):
            pubs, state = job.payload.pubs(), self._state(job.key)
            # A submission that may yet show up keeps its tag, so that it can still be found.
            tag = state["tag"] if state and "id" not in state else f"qcnn-{uuid.uuid4().hex[:16]}"
            self.journal.write(job.key, tag=tag, estimate=estimates[position], **self._round)
            job_id, limit = self._service.send(pubs, tag, job.seed, estimates[position:], tags)
            self._update(job, id=job_id, limit=limit if limit < math.inf else None)
            job.inherited = False
            tags.add(tag)

    def _collect(self, job: _Job) -> np.ndarray:
        failures = 0
        while "values" not in (state := self._state(job.key)):
            result = self._service.result(state["tag"])
            if not isinstance(result, Failure):
                self._update(job, values=job.payload.read(result).tolist())
                continue
            killed = {"killed_at": state.get("limit", 0)} if result.ran_too_long else {}
            self._update(job, failed=True, **killed)
            if not job.inherited:  # calling again is the user's word to send it again
                if failures == self._options.retries or not result.is_passing:
                    raise result.error
                pause_after(result.error, self._options.retry_delay * 2**failures)
                failures += 1
            self._budget.check(self._estimate(job))
            self._send([job])
        self.usage += job.payload.usage
        self.ids.append(state["id"])
        return np.array(state["values"])
