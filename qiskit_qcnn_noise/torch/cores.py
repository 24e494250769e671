"""How the simulator shares the cores with PyTorch."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

from qiskit_qcnn_noise.utils.threads import limit_threads, thread_count

_OMP_PAUSE_SOFT = 1


def torchs_cores() -> AbstractContextManager[None]:
    """A context in which the simulator takes the place of PyTorch's threads.

    After each operation those spin for milliseconds, on the cores that ours need. So they are told
    to rest, and PyTorch's next operation brings them back.
    """
    count = min(torch.get_num_threads(), thread_count())
    if count > 1:
        for pause in _pauses():
            pause(_OMP_PAUSE_SOFT)
    return limit_threads(count)


@cache
def _pauses() -> list[Callable[[int], int]]:
    runtimes = ThreadpoolController().select(user_api="openmp").lib_controllers
    found = (getattr(runtime.dynlib, "omp_pause_resource_all", None) for runtime in runtimes)
    return [pause for pause in found if pause]  # it came with OpenMP 5
