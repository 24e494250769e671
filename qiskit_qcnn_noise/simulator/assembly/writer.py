"""Writes parts into the tables that kernels read. `kernels.layout` describes the format."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from qiskit_qcnn_noise.noise.pauli_basis import LETTERS
from qiskit_qcnn_noise.simulator.assembly import tables
from qiskit_qcnn_noise.simulator.assembly.blocks import BlockMatrices, Form
from qiskit_qcnn_noise.simulator.assembly.fusion import in_passes, merge_fixed, merge_phases
from qiskit_qcnn_noise.simulator.assembly.records import Pool, Writer
from qiskit_qcnn_noise.simulator.costs import state_size
from qiskit_qcnn_noise.simulator.kernels import layout as at
from qiskit_qcnn_noise.simulator.operations import (
    Z_AXIS,
    Block,
    Depolarize,
    Fixed,
    Leave,
    Operation,
    Part,
    Phases,
    Read,
    Rotation,
    reads_rows,
    weights_of,
)

MAX_ERROR_GROWTH = 1e4  # going back over channels may lose four digits before a checkpoint
_INNER_BITS = 5
_GATHERED = 256  # vectors of a dense matrix's chunk, so that it stays in the first cache
_ZERO_STATE = {False: np.array([1.0, 0, 0, 0]), True: np.array([1.0, 0, 0, 1])}


class Wiring(NamedTuple):
    """Where a part's state comes from and goes to.

    Attributes:
        load_column: The first column of the rows that holds the start of the loaded qubits.
        real_rows: Those columns hold real amplitudes, with no imaginary parts between them.
        density_rows: They hold a complex density matrix.
        state_column: Write the final state out from this column on, and no Pauli strings.
        dots: For each read, the weight at which its observable's Pauli coefficients start.
    """

    load_column: int = 0
    real_rows: bool = False
    density_rows: bool = False
    state_column: int | None = None
    dots: tuple[int, ...] = ()


class PartWriter(Writer):
    """The writer of a part's state. A qubit starts alone, and joins when a gate entangles it."""

    def __init__(
        self, part: Part, wiring: Wiring, blocks: BlockMatrices, words: Pool, constants: Pool
    ) -> None:
        super().__init__(words, constants)
        self._part, self._wiring, self._blocks = part, wiring, blocks
        self._turns = {qubit: turn for turn, qubit in enumerate(part.qubits)}  # to join
        self._size = state_size(part.width, part.mixed)
        self._joined, self._register = part.loaded, list(part.qubits[: part.loaded])
        self._growth = 1.0
        self.state = self.footprint = self._size + 4 * len(part.qubits)

    def write(self) -> list[int]:
        lone, together = self._lone_and_together()
        shared = self._write_shared_tape(lone + together)
        lone = self._start(lone)
        trained, variable = [], [0] if self._part.loaded else []
        passes = in_passes(lone, False) + in_passes(together, not self._part.mixed)
        for index, members in enumerate(passes):
            if index >= len(lone):
                self._join(max([self._turns[q] for each in members for q in each.qubits]) + 1)
            if any(map(weights_of, members)):
                trained.append(len(self._code))
            if any(map(reads_rows, members)):
                variable.append(len(self._code))
            (self._operation if len(members) == 1 else self._two_ry)(*members)
        self._join(len(self._turns))
        first_read = len(self._code)
        self._reads()
        first_trained = min([first_read, *trained])
        return self._record(shared, first_read, first_trained, min([first_trained, *variable]))

    def _lone_and_together(self) -> tuple[list[Operation], list[Operation]]:
        """The operations on qubits that are still alone, and the rest."""
        part = self._part
        entangled = set(part.qubits[: part.loaded])
        lone: list[Operation] = []
        together: list[Operation] = []
        for operation in merge_fixed(part.operations):
            if len(operation.qubits) > 1 or isinstance(operation, Leave):
                entangled.update(operation.qubits)
            (together if operation.qubits[0] in entangled else lone).append(operation)
        return lone, together if part.mixed else merge_phases(together, len(part.qubits))

    def _write_shared_tape(self, operations: list[Operation]) -> tuple[int, int]:
        for operation in operations:
            if isinstance(operation, Block):
                self._block_gradient(operation)
            elif isinstance(operation, Rotation | Phases) and not reads_rows(operation):
                self._phases(operation)
            elif isinstance(operation, Rotation | Phases):
                for rotation in getattr(operation, "rotations", [operation]):
                    self.tape.hoist(rotation.angle.node)
        for weight in self._wiring.dots:
            self.tape.matrix_gradient(weight, self._size)
        return len(self.tape.code), self.tape.size

    def _start(self, lone: list[Operation]) -> list[Operation]:
        """Write the first states, with fixed gates on them worked out; return the other gates."""
        part, wiring = self._part, self._wiring
        size, zero = state_size(part.loaded, part.mixed), _ZERO_STATE[part.mixed]
        if part.loaded:
            step = 2 if wiring.real_rows else 1
            self._emit(at.LOAD, inner=step, count=size // step, data=wiring.load_column)
        else:
            self._emit(at.FILL, count=size, data=self._constants.add_array(zero))
        firsts = {operation.qubits[0]: operation for operation in reversed(lone)}
        folded = {id(first) for first in firsts.values() if isinstance(first, Fixed)}
        for position, qubit in enumerate(part.qubits[part.loaded :], part.loaded):
            state, first = zero, firsts.get(qubit)
            if isinstance(first, Fixed):
                state = (first.matrix.as_channel if part.mixed else first.matrix).real @ zero
            data = self._constants.add(state, state.tobytes())
            self._emit(at.FILL, self._size + 4 * position, count=4, data=data)
        return [operation for operation in lone if id(operation) not in folded]

    def _join(self, qubits: int) -> None:
        kind = at.JOIN_MIXED if self._part.mixed else at.JOIN_PURE
        for turn in range(self._joined, qubits):
            count = state_size(len(self._register), self._part.mixed)
            self._emit(kind, self._size + 4 * turn, count=count)
            self._register.append(self._part.qubits[turn])
        self._joined = max(self._joined, qubits)

    def _operation(self, operation: Operation) -> None:
        mixed, turn = self._part.mixed, self._turns[operation.qubits[0]]
        if turn >= self._joined:
            where, size, positions = self._size + 4 * turn, 4, [0]
        else:
            where, size = 0, state_size(len(self._register), mixed)
            positions = [self._register.index(qubit) for qubit in operation.qubits]
        if isinstance(operation, Leave):
            self._checkpoint(np.inf, where, size)
            self._emit(at.LEAVE, inner=4 ** positions[0], count=size // 4, data=operation.axis)
            del self._register[positions[0]]
            return
        bits = [bit for p in positions for bit in ((2 * p, 2 * p + 1) if mixed else (p + 1,))]
        free = size - 1 - sum([1 << bit for bit in bits]) - (not mixed)

        def emit(kind: int, table: np.ndarray, count: int, shift: int = 0, **fields: int) -> None:
            inner_bits = _INNER_BITS
            if kind in (at.DENSE, at.BLOCK):
                padded = count + -count % 4
                inner_bits = max((_GATHERED // padded).bit_length() - 1, 2)
                self.gathered = max(self.gathered, (2 * padded + 4) << inner_bits)
            fields["outer"], fields["inner"] = tables.split_mask(free, inner_bits)
            fields["spread"] = self._words.add_array(tables.spread((0,) * (not mixed) + (*bits,)))
            self._emit(
                kind, where + shift, table=self._words.add_array(table), count=count, **fields
            )

        if isinstance(operation, Rotation):
            table = tables.rotation_table(operation.axes, mixed)
            emit(at.ROTATE, table, len(table) // 3, data=self._phases(operation))
        elif isinstance(operation, Phases):
            table = tables.phase_table(len(positions))
            emit(at.ROTATE, table, len(table) // 3, data=self._phases(operation))
        elif isinstance(operation, Block):
            controls = 0 if mixed else operation.controls
            shifts, bits = tables.spread(tuple(bits[:controls])), bits[controls:]
            self._block(operation, shifts, emit)
        else:
            pieces, growth = _pieces(operation, mixed)
            self._checkpoint(growth, where, size)
            for kind, count, table, constants in pieces:
                emit(kind, table, count, data=self._constants.add_array(constants))

    def _two_ry(self, first: Any, second: Any) -> None:
        i, j = (2 << self._register.index(each.qubits[0]) for each in (first, second))
        others = state_size(len(self._register), False) - 1 - i - j
        phases = {"data": self._phases(first), "adjoint": self._phases(second)}
        self._emit(at.TWO_RY, outer=others, spread=i, table=j, **phases)

    def _checkpoint(self, growth: float, where: int, size: int) -> None:
        """Save the state before a channel that cannot be undone accurately enough."""
        if where == 0:
            growth = self._growth = self._growth * growth
        if growth > (MAX_ERROR_GROWTH if where == 0 else 1 + 1e-9):
            self._emit(at.SAVE, where, count=size, data=self.footprint)
            self.footprint += size
            self._growth = 1.0

    def _phases(self, operation: Rotation | Phases) -> int:
        if isinstance(operation, Rotation):
            scale = operation.scale if self._part.mixed else operation.scale / 2
            return self.tape.phases(((0, operation.angle.node, scale),), 1)
        terms = tuple(
            (sum([1 << operation.qubits.index(qubit) for qubit in qubits]), angle.node, -scale / 2)
            for qubits, _, angle, scale in operation.rotations
        )
        return self.tape.phases(terms, 2 ** len(operation.qubits))

    def _block_gradient(self, block: Block) -> tuple[int, int, int]:
        form = Form.of(block, self._part.mixed)
        weight = self._blocks.positions[form, block.coefficients]
        return form.real_size, weight, self.tape.matrix_gradient(weight, form.real_size**2)

    def _block(self, block: Block, shifts: np.ndarray, emit: Callable[..., None]) -> None:
        size, weight, gradient = self._block_gradient(block)
        for shift in shifts if self._part.mixed else shifts[np.array(block.truth)]:
            emit(at.BLOCK, np.arange(size), size, shift, data=weight, adjoint=gradient)

    def _reads(self) -> None:
        wiring, size = self._wiring, self._size
        if wiring.state_column is not None:
            self._emit(at.READ_ENTRIES, count=size, data=wiring.state_column)
        elif wiring.dots:
            for read, weight in zip(self._part.reads, wiring.dots, strict=True):
                gradient = self.tape.matrix_gradient(weight, size)
                self._emit(
                    at.READ_DOT, table=weight, count=size, data=read.column, adjoint=gradient
                )
        elif self._part.joint:
            self._read_strings()
        else:
            for read in self._part.reads:
                self._read_pauli(read)

    def _read_strings(self) -> None:
        reads, mixed = self._part.reads, self._part.mixed
        positions = [self._register.index(read.pauli[0][0]) for read in reads]
        offsets = tables.spread(tuple([2 * p if mixed else p + 1 for p in positions]))
        others = 0 if mixed else self._size - 1 - offsets[-1]
        table = self._words.add_array(Z_AXIS * offsets if mixed else offsets)
        self.gathered = max(self.gathered, count := len(offsets))
        self._emit(at.READ_STRINGS, outer=others, table=table, count=count, data=reads[0].column)

    def _read_pauli(self, read: Read) -> None:
        positions = {qubit: position for position, qubit in enumerate(self._register)}
        if self._part.mixed:
            self._emit(at.READ_ENTRIES, pauli_index(read, positions), count=1, data=read.column)
            return
        flip, signs, y_count = pauli_masks(read, positions)
        odd, sign = y_count % 2, 1 - (y_count & 2)  # an odd power of i swaps real and imaginary
        flip, signs = 2 * flip + odd, 2 * signs + odd
        self._emit(
            at.READ_PAULI, outer=flip, inner=signs, count=self._size, data=read.column, adjoint=sign
        )


def _pieces(operation: Fixed | Depolarize, mixed: bool) -> tuple[list[tables.Piece], float]:
    if isinstance(operation, Fixed):
        matrix = operation.matrix.as_channel if mixed else operation.matrix
        return tables.pieces(matrix), operation.matrix.error_growth
    indices = np.arange(1, 4 ** len(operation.qubits))
    piece = tables.scaling(indices, np.full(len(indices), operation.factor))
    return [piece], 1 / max(abs(operation.factor), 1e-300)


def pauli_index(read: Read, positions: dict[int, int]) -> int:
    """A Pauli string's index in the Pauli basis."""
    return sum(LETTERS.index(letter) * 4 ** positions[qubit] for qubit, letter in read.pauli)


def pauli_masks(read: Read, positions: dict[int, int]) -> tuple[int, int, int]:
    """The bits that a Pauli string flips, those that give its sign, and its number of Ys."""
    flip = sum(1 << positions[qubit] for qubit, letter in read.pauli if letter != "Z")
    signs = sum(1 << positions[qubit] for qubit, letter in read.pauli if letter != "X")
    return flip, signs, (flip & signs).bit_count()
