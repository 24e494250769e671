"""Light cones: for given Pauli strings, the operations and qubits that can affect them.

The walk goes back from the measurement and keeps, for each qubit, what the evolved observable
can be there: the identity (0), the identity or one Pauli (1, 2, 3), or anything. A gate that
commutes with all that drops out, and a channel shrinks to the qubits that matter.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from itertools import pairwise

import numpy as np
lazy from scipy.cluster.hierarchy import DisjointSet

from qiskit_qcnn_noise.noise.pauli_basis import LETTERS, ROUNDING
from qiskit_qcnn_noise.simulator.costs import part_cost
from qiskit_qcnn_noise.simulator.matrices import ANY_AXIS, Matrix, channel, remembered
from qiskit_qcnn_noise.simulator.operations import (
    Depolarize,
    Fixed,
    Operation,
    Part,
    Read,
    axes_of,
    is_noisy,
)


class LightCones:
    """The cones of one list of operations, whose first ``loaded`` qubits start from a row."""

    def __init__(self, operations: Sequence[Operation], loaded: Sequence[int] = ()) -> None:
        self._operations, self._loaded = operations, tuple(loaded)
        self._timeline: dict[int, list[int]] = defaultdict(list)
        for index, operation in enumerate(operations):
            for qubit in operation.qubits:
                self._timeline[qubit].append(index)

    def split(self, reads: Sequence[Read]) -> list[Part]:
        """One part for all reads, or one for each set of measured qubits if that is cheaper."""
        whole = self.part(reads)
        groups: dict[tuple[int, ...], list[Read]] = defaultdict(list)
        for read in reads:
            groups[tuple(qubit for qubit, _ in read.pauli)].append(read)
        if len(groups) == 1 or self._loaded:
            return [whole]
        parts, budget = [], part_cost(whole)
        for group in groups.values():
            parts.append(self.part(group))
            cost = part_cost(parts[-1])
            budget -= cost
            spans_all = len(parts[-1].qubits) == len(whole.qubits)
            if budget < (cost * (len(groups) - len(parts)) if spans_all else 0):
                return [whole]
        return parts

    def part(self, reads: Sequence[Read]) -> Part:
        """The cone of these reads together."""
        axes: dict[int, int] = {}
        for read in reads:
            for qubit, letter in read.pauli:
                axes[qubit] = _merge(axes.get(qubit, 0), LETTERS.index(letter))
        measured = list(axes)
        pending: list[int] = []  # negated, so that the heap gives the latest first
        index = len(self._operations)
        qubits: Sequence[int] = measured
        kept = []
        while True:
            for qubit in qubits:
                if qubit in axes and (earlier := bisect_left(self._timeline[qubit], index)):
                    heappush(pending, -self._timeline[qubit][earlier - 1])
            while pending and -pending[0] == index:
                heappop(pending)
            if not pending:
                break
            index = -heappop(pending)
            qubits = self._operations[index].qubits
            if operation := _pass(self._operations[index], axes):
                kept.append(operation)
        kept.reverse()
        # In the order in which they are entangled, so that the register can grow as it goes.
        entangled = [qubit for op in kept if len(op.qubits) > 1 for qubit in op.qubits]
        register = tuple(dict.fromkeys([*self._loaded, *entangled, *axes]))
        mixed = any(map(is_noisy, kept))
        return Part(tuple(kept), register, tuple(reads), mixed, len(self._loaded))


def independent_parts(
    operations: Sequence[Operation], qubits: Sequence[int], mixed: bool
) -> Iterator[Part]:
    """A part for each set of qubits that no operation joins to another."""
    entangled = [qubit for op in operations if len(op.qubits) > 1 for qubit in op.qubits]
    register = dict.fromkeys([*entangled, *(op.qubits[0] for op in operations), *qubits])
    sets = DisjointSet(register)
    for operation in operations:
        for pair in pairwise(operation.qubits):
            sets.merge(*pair)
    members, own = defaultdict(list), defaultdict(list)
    for qubit in register:  # in the order in which they are entangled
        members[sets[qubit]].append(qubit)
    for operation in operations:
        own[sets[operation.qubits[0]]].append(operation)
    return (Part(tuple(own[root]), tuple(members[root]), (), mixed) for root in members)


def _merge(before: int, axis: int) -> int:
    return axis if before in (0, axis) else ANY_AXIS


def _pass(operation: Operation, axes: dict[int, int]) -> Operation | None:
    """Take the observable back through an operation, and return what of that matters."""
    before = tuple([axes.get(qubit, 0) for qubit in operation.qubits])
    if isinstance(operation, Depolarize):
        return operation._replace(qubits=tuple(q for q in operation.qubits if q in axes))
    if isinstance(operation, Fixed) and operation.matrix.is_channel:
        matrix, after = _shrink(operation.matrix, before)
        if matrix is None:
            return None
        remaining = {q: axis for q, axis in zip(operation.qubits, after, strict=True) if axis}
        axes.update(remaining)
        return Fixed(tuple(remaining), matrix)
    if isinstance(operation, Fixed) and len(before) == 1 and before[0] != ANY_AXIS:
        image = _image(operation.matrix, before[0])
        axes[operation.qubits[0]] = abs(image)
        return None if image == before[0] else operation
    commutes, after = _through_gate(axes_of(operation), before)
    if commutes:
        return None
    axes.update(zip(operation.qubits, after, strict=True))
    return operation


@lru_cache(maxsize=4096)
def _image(matrix: Matrix, axis: int) -> int:
    """The signed axis that a one-qubit gate takes a Pauli back to, or ANY_AXIS."""
    row = matrix.as_channel.data[axis]
    (found,) = np.nonzero(np.abs(row) > 10 * ROUNDING)
    return int(found[0] * np.sign(row[found[0]])) if len(found) == 1 else ANY_AXIS


@lru_cache(maxsize=4096)
def _through_gate(own: tuple[int, ...], before: tuple[int, ...]) -> tuple[bool, tuple[int, ...]]:
    pairs = list(zip(before, own, strict=True))
    commutes = all(axis == 0 or axis == gate != ANY_AXIS for axis, gate in pairs)
    return commutes, tuple(_merge(axis, gate) for axis, gate in pairs)


@remembered
def _shrink(matrix: Matrix, before: tuple[int, ...]) -> tuple[Matrix | None, tuple[int, ...]]:
    size = len(matrix.data)
    digits = np.arange(size)[:, None] // 4 ** np.arange(len(before)) % 4
    axes = np.array(before)
    possible = ((digits == 0) | (digits == axes) | (axes == ANY_AXIS)).all(axis=1)
    if np.abs(matrix.data - np.eye(size))[possible].max() <= ROUNDING:
        return None, before
    reached = digits[possible | matrix.data[possible].any(axis=0)]
    letters = [set(column) - {0} for column in reached.T.tolist()]
    after = tuple(ANY_AXIS if len(found) > 1 else sum(found) for found in letters)
    within = np.flatnonzero((digits[:, np.equal(after, 0)] == 0).all(axis=1))
    return channel(matrix.data[np.ix_(within, within)]), after
