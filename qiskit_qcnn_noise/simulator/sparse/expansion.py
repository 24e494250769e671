"""One Pauli string's value as a fixed list of sums, with the leaks that bound its error.

No channel raises an observable's norm, nor does tracing a qubit out against its first state. So a
dropped string changes the value by at most the size of its coefficient.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from qiskit_qcnn_noise.circuits.expressions import evaluate
from qiskit_qcnn_noise.noise.pauli_basis import LETTERS
from qiskit_qcnn_noise.simulator.assembly import tables
from qiskit_qcnn_noise.simulator.assembly.fusion import merge_fixed
from qiskit_qcnn_noise.simulator.assembly.records import Pool
from qiskit_qcnn_noise.simulator.cones.leaving import early_ends
from qiskit_qcnn_noise.simulator.operations import Fixed, Operation, Part, Rotation
from qiskit_qcnn_noise.simulator.sparse import recorder

ANY_ANGLE = np.pi / 4
"""Stands for an angle of which nothing is known."""

_NO_ROWS = np.empty((0, 0))
_AGAINST_ZERO = np.outer([1.0, 0, 0, 1], [1, 0, 0, 0])  # I and Z count as 1, X and Y as 0
_FIRST_GUESS, _ALL_TERMS = 6, 200  # powers of 2 by which a cut-off lies under its target, and 1
_LEAST_SHARE = 0.1**2  # so that an angle near 0 keeps the terms that hold its slope


def is_expandable(part: Part) -> bool:
    """Whether the sparse method applies: not to input states, SU(N) blocks or wide matrices."""
    return not part.loaded and all(
        isinstance(operation, Rotation | Fixed) and len(operation.qubits) <= recorder.MAX_QUBITS
        for operation in part.operations
    )


class Expansion(NamedTuple):
    """A read's nodes and leaks. The result is the last of the first ``num_needed`` nodes.

    Attributes:
        estimate: What the bound is expected to be.
    """

    operations: list[Operation | None]
    nodes: recorder.Entries
    num_needed: int
    leaks: recorder.Entries
    estimate: float

    @property
    def size(self) -> int:
        return len(self.nodes.steps)


class Walk:
    """The steps from one read back to the start, where each qubit is traced out after its last."""

    def __init__(self, part: Part) -> None:
        self.part, positions = part, {qubit: index for index, qubit in enumerate(part.qubits)}
        order = early_ends(merge_fixed(part.operations)[::-1])
        last = {qubit: index for index, operation in enumerate(order) for qubit in operation.qubits}
        walked: list[tuple[Operation | None, tuple[int, ...]]]
        walked = [(None, (qubit,)) for qubit in part.qubits if qubit not in last]
        for index, operation in enumerate(order):
            walked.append((operation, operation.qubits))
            walked += [(None, (qubit,)) for qubit in operation.qubits if last[qubit] == index]
        self._operations, matrices, steps = [each for each, _ in walked], Pool(np.float64), []
        for each, qubits in walked:
            turns, start = isinstance(each, Rotation), matrices.add_array(_matrix(each))
            padding = [0] * (recorder.MAX_QUBITS - len(qubits))
            steps.append([turns, start, len(qubits), *map(positions.get, qubits), *padding])
        self._steps, self._matrices = np.array(steps), matrices.finish()
        digits = np.zeros(-(-len(positions) // recorder.DIGITS) * recorder.DIGITS, np.int64)
        for qubit, letter in part.reads[0].pauli:
            digits[positions[qubit]] = LETTERS.index(letter)
        shifted = digits.reshape(-1, recorder.DIGITS) << 2 * np.arange(recorder.DIGITS)
        self._string = np.bitwise_or.reduce(shifted, axis=1)

    def shares(self, angles: np.ndarray | float) -> np.ndarray:
        """Each step's squared cosine and sine, expected and at most, for weights or one angle.

        An angle that reads inputs could be anything, so that no row's terms depend on its batch.
        """
        turned = np.full(len(self._operations), ANY_ANGLE)
        for index, each in enumerate(self._operations):
            if isinstance(each, Rotation) and not each.angle.reads_inputs:
                if isinstance(angles, np.ndarray):
                    turned[index] = each.scale * evaluate(each.angle.node, _NO_ROWS, angles)
                else:
                    turned[index] = angles
        squares = np.nan_to_num(np.column_stack([np.cos(turned), np.sin(turned)]) ** 2, nan=0.5)
        squares = np.maximum(squares, _LEAST_SHARE)
        return np.hstack([squares, np.where(turned[:, None] == ANY_ANGLE, 1, squares)])

    def expand(self, shares: np.ndarray, target: float, room: int) -> Expansion | None:
        """An expansion whose bound is expected to meet ``target``, or else the best that has room.

        Cut-offs are powers of 2. A target of 0 gets all terms or none.
        """
        best, too_loose, too_tight = None, -1, _ALL_TERMS + 1
        power = (
            min(max(int(-math.log2(target)), 0) + _FIRST_GUESS, _ALL_TERMS)
            if target
            else _ALL_TERMS
        )
        while too_loose < power < too_tight:
            cutoff = 2.0**-power * (power < _ALL_TERMS)
            arguments = self._steps, self._matrices, shares, self._string, cutoff, room
            nodes, leaks, estimate = recorder.record(*arguments)
            if estimate == math.inf:
                too_tight, power = power, max(power - 3, too_loose + 1) if target else power
                continue
            best, too_loose = (nodes, leaks, estimate), power
            if estimate > target:
                jump = min(math.ceil(1.3 * math.log2(estimate / target)), 4)
                power = min(power + jump, too_tight - 1)
        return best and Expansion(self._operations, *_tidied(*best[:2]), best[2])


def _matrix(operation: Operation | None) -> np.ndarray:
    if isinstance(operation, Rotation):
        return _sine_matrix(operation.axes)
    return operation.matrix.as_channel.data if isinstance(operation, Fixed) else _AGAINST_ZERO


@cache
def _sine_matrix(axes: tuple[int, ...]) -> np.ndarray:
    first, second, _ = tables.rotation_table(axes, True).reshape(-1, 3).T
    matrix = np.zeros((4 ** len(axes),) * 2)
    matrix[first, second], matrix[second, first] = -1, 1
    return matrix


def _tidied(
    nodes: recorder.Entries, leaks: recorder.Entries
) -> tuple[recorder.Entries, int, recorder.Entries]:
    """Put first the nodes that the result needs, leave out the idle, and merge each one's leaks."""
    ranks = recorder.needs(nodes.sources, leaks.sources[:, 0])
    needed = np.flatnonzero(ranks == 2)
    kept, numbers = np.append(needed, np.flatnonzero(ranks == 1)), np.empty(len(ranks), np.int64)
    numbers[kept] = np.arange(len(kept))
    sources, sizes, turned = numbers[leaks.sources[:, 0]], leaks.factors[:, 0], leaks.steps >= 0
    totals = np.bincount(sources[~turned], sizes[~turned])
    (leaking,) = totals.nonzero()
    by_step = np.flatnonzero(turned)[np.argsort(leaks.steps[turned], kind="stable")]
    merged = recorder.Entries(
        np.append(leaking, sources[by_step]),
        np.append(totals[leaking], sizes[by_step]),
        np.append(np.full(len(leaking), recorder.FIXED), leaks.steps[by_step]),
    )
    tidy = recorder.Entries(numbers[nodes.sources[kept]], nodes.factors[kept], nodes.steps[kept])
    return tidy, len(needed), merged
