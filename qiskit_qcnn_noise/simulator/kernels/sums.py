"""Evaluates an expansion: the coefficients of the Pauli strings that the sparse method keeps.

The state is a list of nodes, each ``a cos v[i] + b sin v[j]`` of two earlier ones. TABLE holds
``i`` and ``j`` in one word a node, and DATA ``a`` and ``b``. SPREAD lists COUNT runs of nodes, each
as its register and its end; a negative register stands for 1 as both cosine and sine.

A bound first computes its own nodes. It then adds up ``size |v[i]|`` times a cosine or sine, in
INNER more runs, with ``i`` and ``size`` from where the nodes' tables end.
"""

from qiskit_qcnn_noise.simulator.kernels import layout as at
from qiskit_qcnn_noise.simulator.kernels.layout import Adjoints, Frame
from qiskit_qcnn_noise.simulator.kernels.simd import Ptr, Vec, absolute, zero_like
from qiskit_qcnn_noise.simulator.kernels.tiles import store_columns
from qiskit_qcnn_noise.utils.jit import subroutine

SOURCE_BITS = 32
_LOW = 2**SOURCE_BITS - 1


@subroutine
def _register(frame: Frame, register: int, offset: int) -> Vec:
    return frame.registers[register + offset] if register >= 0 else zero_like(frame.state) + 1.0


@subroutine
def add_up(frame: Frame, op: Ptr) -> int:
    """Fill the nodes from AT on, and return where they end."""
    nodes, runs, start = frame.state, frame.code + op[at.SPREAD], op[at.AT]
    sources, factors = frame.code + op[at.TABLE], frame.constants + op[at.DATA]
    for run in range(0, 2 * op[at.COUNT], 2):
        cos, sin = _register(frame, runs[run], 0), _register(frame, runs[run], 1)
        for node in range(start, runs[run + 1]):
            pair = sources[node]
            first, second = nodes[pair & _LOW], nodes[pair >> SOURCE_BITS]
            nodes[node] = factors[2 * node] * cos * first + factors[2 * node + 1] * sin * second
        start = runs[run + 1]
    return start


@subroutine
def undo_add_up(frame: Frame, adjoints: Adjoints, op: Ptr) -> None:
    """Step back over `add_up`. An angle's gradient goes where its cosine is."""
    nodes, pull, runs = frame.state, adjoints.state, frame.code + op[at.SPREAD]
    sources, factors = frame.code + op[at.TABLE], frame.constants + op[at.DATA]
    for run in range(2 * op[at.COUNT] - 2, -1, -2):
        cos, sin = _register(frame, runs[run], 0), _register(frame, runs[run], 1)
        by_cos = by_sin = zero_like(nodes)
        for node in range(runs[run + 1] - 1, (runs[run - 1] if run else op[at.AT]) - 1, -1):
            first, second = sources[node] & _LOW, sources[node] >> SOURCE_BITS
            a, b = factors[2 * node] * pull[node], factors[2 * node + 1] * pull[node]
            by_cos, by_sin = by_cos + a * nodes[first], by_sin + b * nodes[second]
            pull[first] += a * cos
            pull[second] += b * sin
        if runs[run] >= 0:
            adjoints.registers[runs[run]] += cos * by_sin - sin * by_cos


@subroutine
def bound(frame: Frame, op: Ptr) -> None:
    """Write the total size of all that was dropped to the column ADJOINT."""
    end, runs = add_up(frame, op), frame.code + (op[at.SPREAD] + 2 * op[at.COUNT])
    sources, sizes = frame.code + (op[at.TABLE] + end), frame.constants + (op[at.DATA] + 2 * end)
    total, start = zero_like(frame.state), 0
    for run in range(0, 2 * op[at.INNER], 2):
        even = odd = zero_like(frame.state)  # two sums, so that neither waits for the other
        for entry in range(start, runs[run + 1]):
            even, odd = odd, even + sizes[entry] * absolute(frame.state[sources[entry]])
        total += absolute(_register(frame, runs[run], 0)) * (even + odd)
        start = runs[run + 1]
    frame.gathered[0] = total
    column = frame.outputs + op[at.ADJOINT]
    store_columns(frame.gathered, 1, column, frame.output_length, frame.num_rows)
