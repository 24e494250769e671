"""Doing assignments on joblib's workers or on Dask's. Outcomes come back as they end."""

from collections.abc import Generator
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
lazy from distributed import KilledWorker, as_completed

from qiskit_qcnn_noise.studies.assignments import Assignment, Outcome, Splits, execute
from qiskit_qcnn_noise.utils.threads import limit_threads

Outcomes = Generator[Outcome]


def run_locally(assignments: list[Assignment], data: Splits, n_jobs: int | None) -> Outcomes:
    """Use joblib, which shares the cores out among its workers' thread pools."""
    most = max(len(assignments), 2)  # one worker would be this process
    workers = min(effective_n_jobs(n_jobs), most)
    # Outcomes are kept as they end, and the "multiprocessing" backend gives them all at the end.
    backend = None if get_active_backend()[0].supports_return_generator else "loky"
    left = {assignment.key: assignment for assignment in assignments}

    def attempt(batch: list[Assignment]) -> Outcomes:
        pool = Parallel(workers, backend, return_as="generator_unordered", batch_size=1)
        for outcome in pool(delayed(execute)(assignment, data) for assignment in batch):
            del left[outcome.key]
            yield outcome

    while left:
        try:
            yield from attempt(list(left.values()))
        except BrokenProcessPool:
            # A worker died, out of memory perhaps. Try alone each that can have been running.
            for assignment in list(left.values())[:workers]:
                try:
                    yield from attempt([assignment])
                except BrokenProcessPool as error:
                    yield left.pop(assignment.key).failed(error)


def run_on_dask(assignments: list[Assignment], data: Splits, client: Any) -> Outcomes:
    """Use a ``distributed.Client``, which hands a lost worker's assignments to the others."""
    # The data is a task, not scattered, so that it outlives every worker that holds it. Arguments
    # sit in partials, where Dask does not search them for keys.
    shared = client.submit(partial(dict, data), pure=False)
    left = {
        client.submit(partial(_on_one_thread, assignment), shared, pure=False): assignment
        for assignment in assignments
    }
    try:
        for future in as_completed(left):
            assignment = left.pop(future)
            try:
                yield future.result()
            except KilledWorker as error:
                yield assignment.failed(error)
    finally:
        client.cancel([*left, shared])


def _on_one_thread(assignment: Assignment, data: Splits) -> Outcome:
    with limit_threads(1):  # Dask already gives each core an assignment
        return execute(assignment, data)
