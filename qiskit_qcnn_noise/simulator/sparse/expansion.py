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
from qiskit_qcnn_noise.simulator.assembly.records import Pool, Writer
from qiskit_qcnn_noise.simulator.cones.leaving import early_ends
from qiskit_qcnn_noise.simulator.kernels import layout as at
from qiskit_qcnn_noise.simulator.kernels.sums import SOURCE_BITS
from qiskit_qcnn_noise.simulator.operations import Fixed, Operation, Part, Rotation
from qiskit_qcnn_noise.simulator.sparse import recorder

_ONE, _NO_ROWS = np.ones(1), np.empty((0, 0))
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
    """What `kernels.sums` evaluates. The result is the last of the first ``num_needed`` nodes.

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
        """Each step's expected squared cosine and sine, given the weights or a typical angle.

        An angle that reads inputs could be anything, so that no row's terms depend on its batch.
        """
        turned = np.full(len(self._operations), np.pi / 4)
        for index, each in enumerate(self._operations):
            if isinstance(each, Rotation) and not each.angle.reads_inputs:
                if isinstance(angles, np.ndarray):
                    turned[index] = each.scale * evaluate(each.angle.node, _NO_ROWS, angles)
                else:
                    turned[index] = angles
        squares = np.nan_to_num(np.column_stack([np.cos(turned), np.sin(turned)]) ** 2, nan=0.5)
        return np.maximum(squares, _LEAST_SHARE)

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


class ExpansionWriter(Writer):
    """The writer of an expansion, whose value and bound go to the two ``columns``."""

    def __init__(
        self, expansion: Expansion, columns: tuple[int, int], words: Pool, constants: Pool
    ) -> None:
        super().__init__(words, constants)
        self._expansion, self._columns = expansion, columns
        self.state = self.footprint = len(expansion.nodes.steps)

    def write(self) -> list[int]:
        operations, nodes, needed, leaks, *_ = self._expansion
        registers = np.full(len(operations) + 1, -2)  # the last stands for FIXED
        used = np.union1d(nodes.steps, leaks.steps // 2)[1:].tolist()
        rotations = {step: each for step in used if isinstance(each := operations[step], Rotation)}
        for reads_inputs in (False, True):
            shared = len(self.tape.code), self.tape.size
            for step, (_, _, angle, scale) in rotations.items():
                if angle.reads_inputs == reads_inputs:
                    registers[step] = self.tape.phases(((0, angle.node, scale),), 1)
        pairs = nodes.sources[:, 0] | nodes.sources[:, 1] << SOURCE_BITS
        table = self._words.add(np.append(pairs, leaks.sources))
        data = self._constants.add(np.append(nodes.factors, leaks.factors))
        result = _runs(registers[nodes.steps[1:needed]], 1)
        others = _runs(registers[nodes.steps[needed:]], needed)
        dropped = _runs(registers[leaks.steps // 2] + leaks.steps % 2, 0)
        self._emit(at.FILL, count=1, data=self._constants.add_array(_ONE))
        runs = self._words.add(result)
        self._emit(at.SUMS, 1, spread=runs, count=len(result) // 2, table=table, data=data)
        first_read = len(self._code)
        self._emit(at.READ_ENTRIES, needed - 1, count=1, data=self._columns[0])
        runs = self._words.add(np.append(others, dropped))
        fields = {"inner": len(dropped) // 2, "count": len(others) // 2, "spread": runs}
        self._emit(at.BOUND, needed, table=table, data=data, adjoint=self._columns[1], **fields)
        return self._record(shared, first_read, 0, 0)


def _runs(registers: np.ndarray, start: int) -> np.ndarray:
    """Each run of equal registers, as that register and its end."""
    ends = np.flatnonzero(np.diff(registers, append=-3))
    return np.column_stack([registers[ends], start + ends + 1]).ravel()
