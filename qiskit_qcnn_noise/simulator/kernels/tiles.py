"""Moves between row-major arrays and vectors over a tile of rows."""

from qiskit_qcnn_noise.simulator.kernels.simd import Ptr, as_floats, lane_sum, width_of
from qiskit_qcnn_noise.utils.jit import subroutine


@subroutine
def load_columns(target: Ptr, step: int, count: int, rows: Ptr, stride: int, used: int) -> None:
    """Fill every ``step``-th vector from ``count`` columns. Spare lanes repeat the last row."""
    lanes, floats = width_of(target), as_floats(target)
    for column in range(count):
        for lane in range(lanes):
            floats[column * step * lanes + lane] = rows[min(lane, used - 1) * stride + column]


@subroutine
def accumulate_lanes(target: Ptr, count: int, rows: Ptr, stride: int, used: int) -> None:
    """Add ``count`` columns to as many vectors, leaving the spare lanes alone."""
    lanes, floats = width_of(target), as_floats(target)
    for column in range(count):
        for lane in range(used):
            floats[column * lanes + lane] += rows[lane * stride + column]


@subroutine
def store_columns(source: Ptr, count: int, rows: Ptr, stride: int, used: int) -> None:
    """Write ``count`` vectors to as many columns."""
    lanes, floats = width_of(source), as_floats(source)
    for column in range(count):
        for lane in range(used):
            rows[lane * stride + column] = floats[column * lanes + lane]


@subroutine
def accumulate_columns(
    source: Ptr, step: int, count: int, rows: Ptr, stride: int, used: int
) -> None:
    """Add every ``step``-th vector to a column. With stride 0, all lanes go to one row."""
    lanes, floats = width_of(source), as_floats(source)
    if stride == 0:
        for column in range(count):
            rows[column] += lane_sum(source[column * step])
        return
    for column in range(count):
        for lane in range(used):
            rows[lane * stride + column] += floats[column * step * lanes + lane]


@subroutine
def clear(target: Ptr, count: int) -> None:
    """Set ``count`` vectors to zero."""
    for index in range(count):
        target[index] = 0.0


@subroutine
def walsh_hadamard(table: Ptr, size: int, step: int) -> None:
    """Transform every ``step``-th vector, ``size`` in all, in place."""
    bit = step
    while bit < size * step:
        for start in range(0, size * step, 2 * bit):
            for index in range(start, start + bit, step):
                low, high = table[index], table[index + bit]
                table[index], table[index + bit] = low + high, low - high
        bit *= 2
