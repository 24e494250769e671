"""Reads outputs off the final state, and starts the backward pass from the gradient by them.

A read writes the column DATA. A Pauli string on amplitudes flips the bits OUTER of an index,
with a sign from the bits INNER and one more from ADJOINT. A dot product takes its coefficients
from the weights, at TABLE. All Z strings of some qubits lie at the offsets in TABLE or, among
amplitudes, follow from the squares there, summed over the other bits, OUTER.
"""

from qiskit_qcnn_noise.simulator.kernels import layout as at
from qiskit_qcnn_noise.simulator.kernels.layout import Adjoints, Frame
from qiskit_qcnn_noise.simulator.kernels.simd import Ptr, parity, zero_like
from qiskit_qcnn_noise.simulator.kernels.tiles import (
    accumulate_lanes,
    clear,
    store_columns,
    walsh_hadamard,
)
from qiskit_qcnn_noise.utils.jit import subroutine


@subroutine
def _sign(bits: int) -> float:
    return 1.0 - 2.0 * parity(bits)


@subroutine
def _gather_strings(frame: Frame, op: Ptr) -> None:
    offsets, others, size = frame.code + op[at.TABLE], op[at.OUTER], op[at.COUNT]
    for outcome in range(size):
        entries, rest = frame.state + offsets[outcome], others
        total = entries[0] * entries[0] if others else entries[0]
        while rest:
            total += entries[rest] * entries[rest]
            rest = (rest - 1) & others
        frame.gathered[outcome] = total
    if others:
        walsh_hadamard(frame.gathered, size, 1)


@subroutine
def _scatter_strings(frame: Frame, pull: Ptr, op: Ptr) -> None:
    offsets, others, size = frame.code + op[at.TABLE], op[at.OUTER], op[at.COUNT]
    if others:
        walsh_hadamard(frame.gathered, size, 1)
    for outcome in range(size):
        first, slope, rest = offsets[outcome], frame.gathered[outcome], others
        pull[first] += 2.0 * slope * frame.state[first] if others else slope
        while rest:
            pull[first + rest] += 2.0 * slope * frame.state[first + rest]
            rest = (rest - 1) & others


@subroutine
def read(frame: Frame, op: Ptr) -> None:
    """Write one output, all Z strings, or the whole state."""
    kind, state, size = op[at.KIND], frame.state, op[at.COUNT]
    source, count = frame.gathered, 1
    a = b = c = d = zero_like(state)  # four sums, so that none waits for another
    if kind == at.READ_PAULI:
        flip, signs = op[at.OUTER], op[at.INNER]
        for i in range(0, size, 4):
            sign = _sign(i & signs)
            a += sign * state[i] * state[i ^ flip]
            b += sign * state[i + 1] * state[(i + 1) ^ flip]
            c += sign * state[i + 2] * state[(i + 2) ^ flip]
            d += sign * state[i + 3] * state[(i + 3) ^ flip]
        total = a + _sign(signs & 1) * b + _sign(signs & 2) * c + _sign(signs & 3) * d
        source[0] = op[at.ADJOINT] * total
    elif kind == at.READ_DOT:
        weights = frame.weights + op[at.TABLE]
        for i in range(0, size, 4):
            a += weights[i] * state[i]
            b += weights[i + 1] * state[i + 1]
            c += weights[i + 2] * state[i + 2]
            d += weights[i + 3] * state[i + 3]
        source[0] = a + b + c + d
    elif kind == at.READ_STRINGS:
        _gather_strings(frame, op)
        source, count = source + 1, size - 1
    else:
        source, count = state + op[at.AT], size
    store_columns(source, count, frame.outputs + op[at.DATA], frame.output_length, frame.num_rows)


@subroutine
def undo_read(frame: Frame, adjoints: Adjoints, op: Ptr, seeds_state: bool) -> None:
    """Add one read's share to the gradient by the state, and by a dot product's coefficients."""
    kind, state, pull, size = op[at.KIND], frame.state, adjoints.state, op[at.COUNT]
    outputs, stride = frame.outputs + op[at.DATA], frame.output_length
    if kind == at.READ_ENTRIES:
        accumulate_lanes(pull + op[at.AT], size, outputs, stride, frame.num_rows)
        return
    if kind == at.READ_STRINGS:
        clear(frame.gathered, size)
        accumulate_lanes(frame.gathered + 1, size - 1, outputs, stride, frame.num_rows)
        _scatter_strings(frame, pull, op)
        return
    frame.gathered[0] = 0.0
    accumulate_lanes(frame.gathered, 1, outputs, stride, frame.num_rows)
    slope = frame.gathered[0]
    if kind == at.READ_PAULI:
        flip, signs = op[at.OUTER], op[at.INNER]
        real = 2 * op[at.ADJOINT] * slope
        imaginary = _sign(signs & 1) * real
        for i in range(0, size, 2):
            sign = _sign(i & signs)
            pull[i ^ flip] += sign * real * state[i]
            pull[(i + 1) ^ flip] += sign * imaginary * state[i + 1]
        return
    weights, by_weights = frame.weights + op[at.TABLE], adjoints.registers + op[at.ADJOINT]
    for i in range(size):
        by_weights[i] += slope * state[i]
    if seeds_state:
        for i in range(size):
            pull[i] += weights[i] * slope
