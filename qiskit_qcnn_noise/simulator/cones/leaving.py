"""Orders a part's operations so that its qubits are done with early, and can leave the register.

The cost is then exponential in the most qubits that are ever in it, the cut, and not in the cone.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from qiskit_qcnn_noise.noise.pauli_basis import LETTERS
from qiskit_qcnn_noise.simulator.assembly.fusion import merge_fixed
from qiskit_qcnn_noise.simulator.costs import part_cost
from qiskit_qcnn_noise.simulator.matrices import ANY_AXIS
from qiskit_qcnn_noise.simulator.operations import (
    MAX_PAULI_QUBITS,
    Leave,
    Operation,
    Part,
    Read,
    axes_of,
)


def cheapest(part: Part) -> Part:
    """The part as it is, or one of its `narrowings`."""
    is_local = all(len(operation.qubits) <= MAX_PAULI_QUBITS for operation in part.operations)
    return min(part, *narrowings(part), key=part_cost) if is_local or part.mixed else part


def narrowings(part: Part) -> list[Part]:
    """The part in the Pauli basis, where each qubit leaves on which all its reads agree.

    One is ordered from the start, and one from the end.
    """
    letters = [dict(read.pauli) for read in part.reads]
    staying = {q for q in part.qubits if len({each.get(q) for each in letters}) > 1}
    reads = tuple(Read(c, tuple(p for p in pauli if p[0] in staying)) for c, pauli in part.reads)
    axes = {q: LETTERS.index(letters[0].get(q, "I")) for q in part.qubits if q not in staying}
    operations = merge_fixed(part.operations)
    orders = early_ends(operations, staying), early_ends(operations[::-1], (), staying)[::-1]
    narrowed = (_with_leaves(order, axes, part.qubits, reads) for order in orders)
    return [each._replace(joint=part.joint) for each in narrowed]


def _with_leaves(
    order: list[Operation], axes: dict[int, int], qubits: tuple[int, ...], reads: tuple[Read, ...]
) -> Part:
    last = {qubit: index for index, operation in enumerate(order) for qubit in operation.qubits}
    operations: list[Operation] = [Leave((q,), axis) for q, axis in axes.items() if q not in last]
    for index, operation in enumerate(order):
        done = (q for q in operation.qubits if last[q] == index and q in axes)
        operations += [operation, *(Leave((qubit,), axes[qubit]) for qubit in done)]
    joined: dict[int, None] = {}
    left, cut = 0, len(qubits) - len(axes)
    for operation in operations:
        if len(operation.qubits) > 1 or isinstance(operation, Leave):
            joined |= dict.fromkeys(operation.qubits)
            cut, left = max(cut, len(joined) - left), left + isinstance(operation, Leave)
    return Part(tuple(operations), tuple(joined | dict.fromkeys(qubits)), reads, True, cut=cut)


def early_ends(
    operations: Sequence[Operation], staying: Iterable[int] = (), present: Iterable[int] = ()
) -> list[Operation]:
    """An order with the same effect. It finishes next the qubit that needs the fewest new ones.

    Qubits that are ``staying`` are finished last, and those ``present`` are never new.
    """
    needs, late = _needs(operations), set(staying)
    count, order, done = len(operations), list[Operation](), 0
    seen = sum(1 << qubit for qubit in present)
    while needs:
        unseen, undone = ~seen, ~done
        qubit = min(
            needs,
            key=lambda q: (
                q in late,
                (needs[q] >> count & unseen).bit_count(),
                (needs[q] & undone).bit_count(),
            ),
        )
        fresh = (mask := needs.pop(qubit)) & undone & (1 << count) - 1
        bits = np.frombuffer(fresh.to_bytes(-(-count // 8), "little"), np.uint8)
        indices = np.flatnonzero(np.unpackbits(bits, bitorder="little")).tolist()
        order += [operations[index] for index in indices]
        done, seen = done | mask, seen | mask >> count
    return order


def _needs(operations: Sequence[Operation]) -> dict[int, int]:
    """For each qubit a bit set of all that its last operation needs: operations, and then qubits.

    Operations that act on a qubit along the same axis commute there, and do not need each other.
    """
    before, along = defaultdict[int, int](int), dict[int, int]()
    needs: dict[int, int] = defaultdict(int)
    for index, operation in enumerate(operations):
        mask = 1 << index
        for qubit, axis in zip(operation.qubits, axes_of(operation), strict=True):
            if axis == ANY_AXIS or along.get(qubit) != axis:
                before[qubit], along[qubit] = needs[qubit], axis
            mask |= before[qubit] | 1 << len(operations) + qubit
        for qubit in operation.qubits:
            needs[qubit] |= mask
    return needs
