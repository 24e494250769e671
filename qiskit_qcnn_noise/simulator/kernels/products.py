"""Large real matrix products that use symmetry, on the simulator's own threads.

A job is one panel of columns, so no sum depends on the number of threads.
"""

import numpy as np

from qiskit_qcnn_noise.simulator.kernels.dense import four_rows
from qiskit_qcnn_noise.simulator.kernels.simd import (
    LANES,
    Ptr,
    address,
    aligned,
    as_vectors,
    lane_sum,
    take_ticket,
)
from qiskit_qcnn_noise.utils.jit import kernel, subroutine

PANEL = 4 * LANES
DEPTH = 128  # the rows of a panel that stay in the first cache
GENERAL, SYMMETRIC, FORMS = range(3)
_PANEL_LANES = (0,) * PANEL


@subroutine
def _panel(pointer: Ptr) -> Ptr:
    return as_vectors(pointer, _PANEL_LANES)


@subroutine
def _matrix(stack: np.ndarray, index: int, transposed: bool) -> tuple[Ptr, int, int]:
    """One matrix of a stack that repeats as needed, with its steps down and across."""
    count, height, width = stack.shape
    start = address(stack) + index % count * height * width
    return (start, 1, width) if transposed else (start, width, 1)


@kernel
def multiply(
    mode: int,
    left: np.ndarray,
    left_transposed: bool,
    right: np.ndarray,
    right_transposed: bool,
    scales: np.ndarray,
    result: np.ndarray,
    scratch: np.ndarray,
    tickets: np.ndarray,
) -> None:
    """Add ``left[b] @ (scales[b, :, None] * right[b])`` to ``result[b]``.

    SYMMETRIC computes half of a result known to be symmetric, and mirrors it. FORMS reads half of
    a symmetric ``right``, and gives ``x @ right @ x`` for each row ``x`` of ``left``, as one
    summand a panel. The width of ``right`` is a multiple of `PANEL`.
    """
    num_rows = left.shape[2] if left_transposed else left.shape[1]
    depth, width = scales.shape[1], right.shape[1] if right_transposed else right.shape[2]
    floats = aligned(address(scratch))
    packed, panels = _panel(floats), width // PANEL
    while True:
        job = take_ticket(address(tickets))
        if job >= len(result) * panels:
            return
        batch, panel = divmod(job, panels)
        panel = panels - 1 - panel  # a triangle's long panels first, so that threads end together
        column = panel * PANEL
        rows, row_step, column_step = _matrix(left, batch, left_transposed)
        source, down, across = _matrix(right, batch, right_transposed)
        target = address(result) + batch * result.shape[1] * result.shape[2]
        end_of_rows = column + PANEL if mode == SYMMETRIC else num_rows
        end_of_depth = column + PANEL if mode == FORMS else depth
        for first in range(0, end_of_depth, DEPTH):
            count = min(DEPTH, end_of_depth - first)
            if right_transposed:
                for lane in range(PANEL):
                    line = source + (first + (column + lane) * across)
                    for index in range(count):
                        floats[index * PANEL + lane] = line[index]
            for index in range(count):
                twice = mode == FORMS and first + index < column
                line = source + ((first + index) * down + column)
                entries = packed[index] if right_transposed else _panel(line)[0]
                packed[index] = entries * (scales[batch, first + index] * (1 + twice))
            row = 0
            while row < end_of_rows:
                height = 4 if row + 4 <= end_of_rows else 1
                start, step = rows + row * row_step, row_step if height == 4 else 0
                sums = four_rows(start + first * column_step, step, column_step, packed, 1, count)
                for offset in range(4):
                    if offset == height:
                        break
                    if mode == FORMS:
                        own = _panel(start + (offset * step + column))[0]
                        target[panel * num_rows + row + offset] += lane_sum(sums[offset] * own)
                    else:
                        _panel(target + ((row + offset) * width + column))[0] += sums[offset]
                row += height
        if mode == SYMMETRIC:
            for lane in range(column, column + PANEL):
                for row in range(column):
                    target[lane * width + row] = target[row * width + lane]
