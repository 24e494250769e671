"""A primitive's job whose work is done by the time it is handed out."""

from typing import Any
from uuid import uuid4

from qiskit.primitives import BasePrimitiveJob, PrimitiveResult
from qiskit.providers import JobStatus


class FinishedJob(BasePrimitiveJob):
    """A job that is only its result."""

    def __init__(self, results: list[Any]) -> None:
        super().__init__(str(uuid4()))
        self._result = PrimitiveResult(results, metadata={"version": 2})

    def result(self) -> PrimitiveResult:
        return self._result

    def status(self) -> JobStatus:
        return JobStatus.DONE

    def done(self) -> bool:
        return True

    def running(self) -> bool:
        return False

    def cancelled(self) -> bool:
        return False

    def in_final_state(self) -> bool:
        return True

    def cancel(self) -> bool:
        return False
