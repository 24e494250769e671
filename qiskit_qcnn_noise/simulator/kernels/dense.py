"""Dense matrices on a few qubits: gather a chunk of the state, multiply, scatter."""

from qiskit_qcnn_noise.simulator.kernels import layout as at
from qiskit_qcnn_noise.simulator.kernels.layout import Adjoints, Frame
from qiskit_qcnn_noise.simulator.kernels.simd import Ptr, Vec, as_quads, zero_like
from qiskit_qcnn_noise.simulator.kernels.tiles import clear
from qiskit_qcnn_noise.utils.jit import subroutine


@subroutine
def four_rows(
    left: Ptr, row_step: int, column_step: int, right: Ptr, right_step: int, depth: int
) -> tuple[Vec, Vec, Vec, Vec]:
    """Four rows of ``left`` times a column of quads: sixteen sums that stay in registers."""
    first = second = third = fourth = zero_like(right)
    for index in range(depth):
        column, quad = left + index * column_step, right[index * right_step]
        first += column[0] * quad
        second += column[row_step] * quad
        third += column[2 * row_step] * quad
        fourth += column[3 * row_step] * quad
    return first, second, third, fourth


@subroutine
def _shape(op: Ptr) -> tuple[int, int]:
    """The matrix's size and the chunk's number of columns, each padded to a multiple of 4."""
    columns, free = 1, op[at.INNER]
    while free:
        columns, free = 2 * columns, free & (free - 1)
    return (op[at.COUNT] + 3) & -4, max(columns, 4)


@subroutine
def _gather(frame: Frame, op: Ptr, state: Ptr, chunk: Ptr, row_step: int, column_step: int) -> None:
    spread, table, free = frame.code + op[at.SPREAD], frame.code + op[at.TABLE], op[at.INNER]
    for row in range(op[at.COUNT]):
        source, target = state + spread[table[row]], chunk + row * row_step
        base = 0
        while True:
            target[0] = source[base]
            target, base = target + column_step, (base - free) & free
            if base == 0:
                break


@subroutine
def _multiply(frame: Frame, op: Ptr, state: Ptr, matrix: Ptr, transposed: bool) -> None:
    """Apply a matrix to one chunk, and leave the chunk as it was in ``frame.gathered``."""
    size, columns = _shape(op)
    spread, table, free = frame.code + op[at.SPREAD], frame.code + op[at.TABLE], op[at.INNER]
    row_step, column_step = (1, size) if transposed else (size, 1)
    count, quads = op[at.COUNT], columns // 4
    _gather(frame, op, state, frame.gathered, columns, 1)
    product = frame.gathered + size * columns
    chunk, sums = as_quads(frame.gathered), as_quads(product)
    for first_row in range(0, count, 4):
        rows = matrix + first_row * row_step
        for quad in range(quads):
            sums[quad], sums[quad + quads], sums[quad + 2 * quads], sums[quad + 3 * quads] = (
                four_rows(rows, row_step, column_step, chunk + quad, quads, count)
            )
        for row in range(min(4, count - first_row)):
            source, target = product + row * columns, state + spread[table[first_row + row]]
            base = 0
            while True:
                target[base] = source[0]
                source, base = source + 1, (base - free) & free
                if base == 0:
                    break


@subroutine
def _prepare(frame: Frame, op: Ptr) -> Ptr:
    """Zero a chunk that may have spare columns, and find the matrix."""
    size, columns = _shape(op)
    if columns == 4:
        clear(frame.gathered, 2 * size * columns + 4 * columns)
    return (frame.weights if op[at.KIND] == at.BLOCK else frame.constants) + op[at.DATA]


@subroutine
def apply_dense(frame: Frame, op: Ptr) -> None:
    """Apply a fixed matrix, or a trained block's."""
    matrix, outer = _prepare(frame, op), 0
    while True:
        _multiply(frame, op, frame.state + (op[at.AT] + outer), matrix, False)
        outer = (outer - op[at.OUTER]) & op[at.OUTER]
        if outer == 0:
            break


@subroutine
def undo_dense(frame: Frame, adjoints: Adjoints, op: Ptr) -> None:
    """Step back over `apply_dense`. A fixed matrix is followed by its inverse's transpose."""
    matrix, outer = _prepare(frame, op), 0
    size, columns = _shape(op)
    trained = op[at.KIND] == at.BLOCK
    inverse = matrix + (0 if trained else size * size)
    before, slope = frame.gathered + (size + 4) * columns, adjoints.registers + op[at.ADJOINT]
    while True:
        state = frame.state + (op[at.AT] + outer)
        _multiply(frame, op, state, inverse, True)
        _multiply(frame, op, adjoints.state + (op[at.AT] + outer), matrix, True)
        if trained:
            _gather(frame, op, state, before, 1, size)
            quads, sums = size // 4, as_quads(slope)
            for row in range(0, size, 4):
                after = frame.gathered + row * columns
                for quad in range(quads):
                    parts = four_rows(after, columns, 1, as_quads(before) + quad, quads, columns)
                    target = sums + (row * quads + quad)
                    target[0] += parts[0]
                    target[quads] += parts[1]
                    target[2 * quads] += parts[2]
                    target[3 * quads] += parts[3]
        outer = (outer - op[at.OUTER]) & op[at.OUTER]
        if outer == 0:
            break
