"""One thread pool for kernels that release the GIL.

Numba's own parallel back ends abort after a fork, or when two threads enter at once.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from qiskit_qcnn_noise.utils.checks import check_count
from qiskit_qcnn_noise.utils.progress import is_main_thread, progress_bar

_local = threading.local()
_cores = cache(cpu_count)
_SHARE_DONE = "{l_bar}{bar}| [{elapsed}<{remaining}]"


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads, so each process gets its own pool."""
    return ThreadPoolExecutor(_cores(), thread_name_prefix="qcnn-noise")


def thread_count() -> int:
    """The cores, capped by ``NUMBA_NUM_THREADS``, ``OMP_NUM_THREADS`` and `limit_threads`."""
    settings = [os.environ.get(name, "") for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")]
    limits = [int(text) for text in settings if text.isdigit() and int(text) > 0]
    return min(_cores(), getattr(_local, "limit", _cores()), *limits)


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Let simulations that this thread starts use at most ``count`` threads."""
    before = getattr(_local, "limit", _cores())
    _local.limit = check_count("count", count)
    try:
        yield
    finally:
        _local.limit = before


def run_workers(work: Callable[[np.ndarray], None], most: int) -> None:
    """Call ``work(tickets)`` on at most ``most`` threads, this one included.

    The threads take their jobs from the counter ``tickets``, so none waits for a late one.
    """
    tickets = np.zeros(1, np.int64)
    helpers = min(most, thread_count()) - 1 if most > 1 else 0
    others = [_pool(os.getpid()).submit(work, tickets) for _ in range(helpers)]
    try:
        work(tickets)
    finally:
        for other in others:
            if not other.cancel():
                other.result()


def run_watched(work: Callable[[np.ndarray], None], most: int, steps: int) -> None:
    """`run_workers` for a long call: this thread only watches, so that Ctrl-C can reach it.

    The workers count their ``steps`` in ``tickets[1]``, and give up if they find it negative.
    """
    if not is_main_thread():
        return run_workers(work, most)
    tickets, pool = np.zeros(2, np.int64), _pool(os.getpid())
    try:
        workers = [pool.submit(work, tickets) for _ in range(min(most, thread_count()))]
        with progress_bar("simulating", total=steps, bar_format=_SHARE_DONE) as bar:
            while wait(workers, timeout=0.1).not_done:
                bar.update(max(int(tickets[1]) - len(workers), 0) - bar.n)
    finally:
        tickets[1] = np.iinfo(np.int64).min
    for worker in workers:
        worker.result()


class _SingleBlasThread:
    """A context that holds BLAS to one thread while any caller is inside.

    Its idle workers spin on the cores that ours need, and its sums depend on their number.
    """

    def __init__(self) -> None:
        self._libraries = cache(lambda: ThreadpoolController().select(user_api="blas"))
        self._callers = 0
        self._new_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._new_lock)

    def _new_lock(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit = self._libraries().limit(limits=1)
            self._callers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.restore_original_limits()


single_blas_thread = _SingleBlasThread()
