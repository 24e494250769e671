"""One thread pool for kernels that release the GIL.

Numba's own parallel back ends abort after a fork, or when two threads enter at once.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from qiskit_qcnn_noise.utils.checks import check_count

_local = threading.local()
_cores = cache(cpu_count)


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
