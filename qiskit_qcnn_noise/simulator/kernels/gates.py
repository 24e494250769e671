"""Rotations and sparse matrices, and qubits that join and leave: each with its backward step.

Going back, an operation undoes itself on the state, applies its transpose to the state's
gradient, and adds to the gradient of its angle. ``(subset - mask) & mask`` is the next subset of
a bit mask, and 0 after the last.
"""

from qiskit_qcnn_noise.simulator.kernels import layout as at
from qiskit_qcnn_noise.simulator.kernels.layout import Adjoints, Frame
from qiskit_qcnn_noise.simulator.kernels.simd import Ptr, Vec, zero_like
from qiskit_qcnn_noise.utils.jit import subroutine


@subroutine
def _mix(first: Ptr, second: Ptr, free: int, a: Vec, b: Vec, c: Vec, d: Vec) -> None:
    base = 0
    while True:
        x, y = first[base], second[base]
        first[base], second[base] = a * x + b * y, c * x + d * y
        base = (base - free) & free
        if base == 0:
            break


@subroutine
def apply_sparse(frame: Frame, op: Ptr, state: Ptr, variant: int) -> None:
    """Apply sectors of size 1 or 2. Variants 0, 1, 2: the matrix, its inverse, its transpose."""
    spread, table = frame.code + op[at.SPREAD], frame.code + op[at.TABLE]
    count, free, outer = op[at.COUNT], op[at.INNER], 0
    while True:
        origin = state + (op[at.AT] + outer)
        if op[at.KIND] == at.SCALE:
            factors = frame.constants + (op[at.DATA] + variant * count)
            for entry in range(count):
                target, factor, base = origin + spread[table[entry]], factors[entry], 0
                while True:
                    target[base] *= factor
                    base = (base - free) & free
                    if base == 0:
                        break
        else:
            for entry in range(count):
                m = frame.constants + (op[at.DATA] + 4 * (variant * count + entry))
                first, second = spread[table[2 * entry]], spread[table[2 * entry + 1]]
                _mix(origin + first, origin + second, free, m[0], m[1], m[2], m[3])
        outer = (outer - op[at.OUTER]) & op[at.OUTER]
        if outer == 0:
            break


@subroutine
def rotate(frame: Frame, op: Ptr) -> None:
    """Turn pairs of entries. The table holds each pair and which phase it takes."""
    spread, table = frame.code + op[at.SPREAD], frame.code + op[at.TABLE]
    phases, free, end, outer = frame.registers + op[at.DATA], op[at.INNER], 3 * op[at.COUNT], 0
    while True:
        origin = frame.state + (op[at.AT] + outer)
        for entry in range(0, end, 3):
            cos, sin = phases[table[entry + 2]], phases[table[entry + 2] + 1]
            first, second = origin + spread[table[entry]], origin + spread[table[entry + 1]]
            _mix(first, second, free, cos, -1.0 * sin, sin, cos)
        outer = (outer - op[at.OUTER]) & op[at.OUTER]
        if outer == 0:
            break


@subroutine
def undo_rotate(frame: Frame, adjoints: Adjoints, op: Ptr) -> None:
    """Step back over `rotate`. An angle's gradient goes where its cosine is."""
    spread, table = frame.code + op[at.SPREAD], frame.code + op[at.TABLE]
    phases, slopes = frame.registers + op[at.DATA], adjoints.registers + op[at.DATA]
    free, end, outer = op[at.INNER], 3 * op[at.COUNT], 0
    while True:
        state, pull = frame.state + (op[at.AT] + outer), adjoints.state + (op[at.AT] + outer)
        for entry in range(0, end, 3):
            first, second, phase = spread[table[entry]], spread[table[entry + 1]], table[entry + 2]
            cos, sin = phases[phase], phases[phase + 1]
            gain, loss, base = slopes[phase], zero_like(slopes), 0
            while True:
                x, y = state[first + base], state[second + base]
                u, v = pull[first + base], pull[second + base]
                gain, loss = gain + v * x, loss + u * y
                state[first + base], state[second + base] = cos * x + sin * y, cos * y - sin * x
                pull[first + base], pull[second + base] = cos * u + sin * v, cos * v - sin * u
                base = (base - free) & free
                if base == 0:
                    break
            slopes[phase] = gain - loss
        outer = (outer - op[at.OUTER]) & op[at.OUTER]
        if outer == 0:
            break


@subroutine
def _phases_of_two(frame: Frame, op: Ptr, sign: float) -> tuple[Vec, ...]:
    first, second = frame.registers + op[at.DATA], frame.registers + op[at.ADJOINT]
    return first[0], sign * first[1], second[0], sign * second[1]


@subroutine
def _turn_both(entries: tuple[Vec, ...], phases: tuple[Vec, ...]) -> tuple[Vec, ...]:
    a, b, c, d = entries
    cos, sin = phases[0], phases[1]
    a, b, c, d = cos * a - sin * b, cos * b + sin * a, cos * c - sin * d, cos * d + sin * c
    cos, sin = phases[2], phases[3]
    return cos * a - sin * c, cos * b - sin * d, cos * c + sin * a, cos * d + sin * b


@subroutine
def two_ry(frame: Frame, op: Ptr) -> None:
    """Turn two qubits of amplitudes in one pass, which halves the stores that bound its speed.

    SPREAD and TABLE are the qubits' bits, DATA and ADJOINT their phases, and OUTER all other bits.
    """
    i, j, free, base = op[at.SPREAD], op[at.TABLE], op[at.OUTER], 0
    phases = _phases_of_two(frame, op, 1.0)
    while True:
        x = frame.state + base
        x[0], x[i], x[j], x[i + j] = _turn_both((x[0], x[i], x[j], x[i + j]), phases)
        base = (base - free) & free
        if base == 0:
            break


@subroutine
def undo_two_ry(frame: Frame, adjoints: Adjoints, op: Ptr) -> None:
    """Step back over `two_ry`."""
    i, j, free, base = op[at.SPREAD], op[at.TABLE], op[at.OUTER], 0
    phases = _phases_of_two(frame, op, -1.0)
    by_first = by_second = zero_like(frame.state)
    while True:
        x, u = frame.state + base, adjoints.state + base
        a, b, c, d, p, q, r, s = x[0], x[i], x[j], x[i + j], u[0], u[i], u[j], u[i + j]
        by_first += (q * a - p * b) + (s * c - r * d)
        by_second += (r * a - p * c) + (s * b - q * d)
        x[0], x[i], x[j], x[i + j] = _turn_both((a, b, c, d), phases)
        u[0], u[i], u[j], u[i + j] = _turn_both((p, q, r, s), phases)
        base = (base - free) & free
        if base == 0:
            break
    adjoints.registers[op[at.DATA]] += by_first
    adjoints.registers[op[at.ADJOINT]] += by_second


@subroutine
def join(frame: Frame, op: Ptr) -> None:
    """Make the lone qubit at AT the top qubit of the register, which has COUNT entries."""
    state, size = frame.state, op[at.COUNT]
    lone = state + op[at.AT]
    a, b, c, d = lone[0], lone[1], lone[2], lone[3]
    if op[at.KIND] == at.JOIN_MIXED:  # a is the trace, 1
        for i in range(size):
            x = state[i]
            state[i + size], state[i + 2 * size], state[i + 3 * size] = b * x, c * x, d * x
    else:
        for i in range(0, size, 2):
            x, y = state[i], state[i + 1]
            state[i], state[i + 1] = a * x - b * y, a * y + b * x
            state[i + size], state[i + size + 1] = c * x - d * y, c * y + d * x


@subroutine
def undo_join(frame: Frame, adjoints: Adjoints, op: Ptr) -> None:
    """Step back over `join`."""
    state, pull, size = frame.state, adjoints.state, op[at.COUNT]
    lone, lone_pull = state + op[at.AT], pull + op[at.AT]
    a, b, c, d = lone[0], lone[1], lone[2], lone[3]
    by_a = by_b = by_c = by_d = zero_like(state)
    if op[at.KIND] == at.JOIN_MIXED:
        for i in range(size):
            x, u, v, w = state[i], pull[i + size], pull[i + 2 * size], pull[i + 3 * size]
            by_b, by_c, by_d = by_b + x * u, by_c + x * v, by_d + x * w
            pull[i] += b * u + c * v + d * w
    else:
        for i in range(0, size, 2):
            p, q, r, s = state[i], state[i + 1], state[i + size], state[i + size + 1]
            x, y = a * p + b * q + c * r + d * s, a * q - b * p + c * s - d * r
            state[i], state[i + 1] = x, y
            p, q, r, s = pull[i], pull[i + 1], pull[i + size], pull[i + size + 1]
            pull[i], pull[i + 1] = a * p + b * q + c * r + d * s, a * q - b * p + c * s - d * r
            by_a, by_b = by_a + (x * p + y * q), by_b + (x * q - y * p)
            by_c, by_d = by_c + (x * r + y * s), by_d + (x * s - y * r)
    lone_pull[0], lone_pull[1], lone_pull[2], lone_pull[3] = by_a, by_b, by_c, by_d


@subroutine
def leave(frame: Frame, op: Ptr) -> None:
    """Keep the COUNT entries whose digit of weight INNER is DATA, and close the gaps."""
    run = op[at.INNER]
    for start in range(0, op[at.COUNT], run):
        source, target = frame.state + (4 * start + op[at.DATA] * run), frame.state + start
        for i in range(run):
            target[i] = source[i]


@subroutine
def undo_leave(adjoints: Adjoints, op: Ptr) -> None:
    """Step the gradient back over `leave`. The state comes from a checkpoint."""
    run = op[at.INNER]
    for start in range(op[at.COUNT] - run, -1, -run):
        source = adjoints.state + start
        for digit in range(3, -1, -1):
            target, share = adjoints.state + (4 * start + digit * run), 1.0 * (digit == op[at.DATA])
            for i in range(run):
                target[i] = share * source[i]
