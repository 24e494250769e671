"""Products of stacks of C-ordered real matrices. The shorter stack repeats."""

import numpy as np

from qiskit_qcnn_noise.simulator.costs import CYCLES_PER_JOB, JOBS_PER_THREAD
from qiskit_qcnn_noise.simulator.kernels.products import (
    DEPTH,
    FORMS,
    GENERAL,
    PANEL,
    SYMMETRIC,
    multiply,
)
from qiskit_qcnn_noise.simulator.kernels.simd import ALIGNMENT, LANES
from qiskit_qcnn_noise.utils.threads import run_workers

CYCLES_PER_TERM = 0.6 / LANES


def _run(
    mode: int,
    left: tuple[np.ndarray, bool],
    right: tuple[np.ndarray, bool],
    scales: np.ndarray,
    shape: tuple[int, int],
) -> np.ndarray:
    result = np.zeros((len(scales), *shape))

    def work(tickets: np.ndarray) -> None:
        scratch = np.empty(DEPTH * PANEL + ALIGNMENT)
        multiply(mode, *left, *right, scales, result, scratch, tickets)

    terms = len(scales) * left[0][0].size * right[0][0].size / scales.shape[1]
    run_workers(work, int(terms * CYCLES_PER_TERM / CYCLES_PER_JOB / JOBS_PER_THREAD))
    return result


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """``left @ right``, for stacks of equal length."""
    if right.shape[2] % PANEL:
        return left @ right
    shape = (left.shape[1], right.shape[2])
    return _run(GENERAL, (left, False), (right, False), np.ones(right.shape[:2]), shape)


def symmetric_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """``left @ right.mT``, where that is known to be symmetric."""
    count, size, depth = right.shape
    if size % PANEL:
        return (left @ right.reshape(-1, *left.shape).mT).reshape(count, size, size)
    return _run(SYMMETRIC, (left, False), (right, True), np.ones((count, depth)), (size, size))


def weighted_grams(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``rows.T @ diag(w) @ rows`` for each row ``w`` of ``weights``."""
    stack, size = rows[None], rows.shape[1]
    if size % PANEL:
        return (rows.T * weights[:, None, :]) @ rows
    return _run(SYMMETRIC, (stack, True), (stack, False), weights, (size, size))


def quadratic_forms(rows: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """``x @ M @ x`` for each symmetric matrix ``M`` and each row ``x``."""
    count, size, _ = matrices.shape
    if size % PANEL:
        return np.vecdot(rows @ matrices, rows)
    shape = (size // PANEL, len(rows))
    return _run(FORMS, (rows[None], False), (matrices, False), np.ones((count, size)), shape).sum(1)
