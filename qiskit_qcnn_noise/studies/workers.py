"""Doing jobs on joblib's workers or on Dask's. Outcomes come back as they end, in any order."""

from collections.abc import Generator
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs

from qiskit_qcnn_noise.studies.assignments import Assignment, Outcome, Splits, execute
from qiskit_qcnn_noise.utils.threads import limit_threads

Outcomes = Generator[Outcome, None, None]


def run_locally(jobs: list[Assignment], data: Splits, n_jobs: int | None) -> Outcomes:
    """Use joblib, which shares the cores out among its workers' thread pools."""
    workers = min(effective_n_jobs(n_jobs), max(len(jobs), 2))  # one worker would be this process
    left = {job.key: job for job in jobs}

    def attempt(batch: list[Assignment]) -> Outcomes:
        pool = Parallel(workers, return_as="generator_unordered", batch_size=1)
        for outcome in pool(delayed(execute)(job, data) for job in batch):
            del left[outcome.key]
            yield outcome

    while left:
        try:
            yield from attempt(list(left.values()))
        except BrokenProcessPool:
            # A worker died, out of memory perhaps. Try alone each job that can have been running.
            for job in list(left.values())[:workers]:
                try:
                    yield from attempt([job])
                except BrokenProcessPool as error:
                    yield left.pop(job.key).failed(error)


def run_on_dask(jobs: list[Assignment], data: Splits, client: Any) -> Outcomes:
    """Use a ``distributed.Client``, which hands a lost worker's jobs to the others."""
    from distributed import KilledWorker, as_completed

    # The data is a task, not scattered, so that it outlives every worker that holds it. Arguments
    # sit in partials, where Dask does not search them for keys.
    shared = client.submit(partial(dict, data), pure=False)
    left = {client.submit(partial(_on_one_thread, job), shared, pure=False): job for job in jobs}
    try:
        for future in as_completed(left):
            job = left.pop(future)
            try:
                yield future.result()
            except KilledWorker as error:
                yield job.failed(error)
    finally:
        client.cancel([*left, shared])


def _on_one_thread(job: Assignment, data: Splits) -> Outcome:
    with limit_threads(1):  # Dask already gives each core a job
        return execute(job, data)
