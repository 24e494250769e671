"""What all services do alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from qiskit.primitives import PrimitiveResult

from qiskit_qcnn_noise.hardware.budget import Budget
from qiskit_qcnn_noise.hardware.device_options import DeviceOptions
from qiskit_qcnn_noise.hardware.journal import folder_of
from qiskit_qcnn_noise.hardware.rounds import Pub
from qiskit_qcnn_noise.hardware.sharing import Shared
from qiskit_qcnn_noise.hardware.terms import JobTerms
from qiskit_qcnn_noise.hardware.waiting import retrying
from qiskit_qcnn_noise.utils.checks import check_count

_DEFAULT_SHOTS = 1024


class Failure(NamedTuple):
    """The end of a job that will never give a result."""

    error: Exception
    is_passing: bool = False  # the same job may well succeed
    ran_too_long: bool = False


class Service(Shared, ABC):
    """The taker of one backend's jobs, each known by a tag. Workers call it from afar."""

    _terms: JobTerms
    _budget: Budget
    _bills = False  # it has a `charge` for each job
    _submitting: AbstractContextManager[Any] = nullcontext()

    def __init__(self, shots: int | None, options: DeviceOptions) -> None:
        if shots is None:
            shots = (options.sampler_options or {}).get("default_shots") or _DEFAULT_SHOTS
        self._shots, self._options = check_count("shots", shots), options

    def offer(self) -> tuple[JobTerms, Budget]:
        """Its terms, and the budget that pays."""
        return self._terms, self._budget

    def journal_folder(self) -> Path | None:
        """As the backend's own process sees it. A worker may have another environment."""
        return folder_of(self._options.journal)

    def count(self, jobs: Sequence[dict[str, Any]]) -> None:
        """Put jobs of a journal on the budget."""
        biller = self if self._bills else None
        for job in jobs:
            self._budget.enter(job["tag"], job.get("estimate", 0.0), biller, job.get("id"))

    def send(
        self, pubs: list[Pub], tag: str, seed: int, estimates: list[float], beside: Collection[str]
    ) -> tuple[str, float]:
        """Send a job as soon as the budget grants it, and return its id and its limit."""
        biller, most = self if self._bills else None, self._terms.max_seconds
        while True:
            with self._submitting:  # so that nobody looks for a job that is on its way
                limit = self._budget.grant(tag, estimates, beside, most, biller)
                if limit is not None:
                    return self._submit(pubs, tag, seed, limit), limit
            self._budget.wait(beside, self._options.timeout)

    def find(self, tag: str, job_id: str | None) -> str | None:
        """The id of a job that was sent before, if it can still be collected."""
        return None

    @abstractmethod
    def result(self, tag: str) -> PrimitiveResult | Failure:
        """Wait for a job that was sent or found. After an error it can be asked for again."""

    def close(self) -> None:
        """End the reservation that was opened for a call."""

    @abstractmethod
    def _submit(self, pubs: list[Pub], tag: str, seed: int, limit: float) -> str: ...

    def _retrying[T](self, step: Callable[[], T]) -> T:
        options = self._options
        return retrying(step, options.retries, options.retry_delay, options.timeout)
