"""The chance of all zeros after U(x) and U(y) inverted, as a product of a vector for each row.

Without noise both vectors are amplitudes. Under noise they are Pauli coefficients: of x's density
matrix, and of the projector on all zeros as y's half of the circuit takes it back.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise, product
from typing import Any

import numpy as np

from qiskit_qcnn_noise.circuits.expressions import Node, operands
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.assembly.program import Program
from qiskit_qcnn_noise.simulator.assembly.stacks import CYCLES_PER_TERM
from qiskit_qcnn_noise.simulator.assembly.writer import Wiring
from qiskit_qcnn_noise.simulator.cones.light_cones import independent_parts
from qiskit_qcnn_noise.simulator.matrices import channel
from qiskit_qcnn_noise.simulator.operations import (
    Angle,
    Fixed,
    Operation,
    Part,
    Read,
    Rotation,
    transposed,
    weights_of,
)
from qiskit_qcnn_noise.simulator.planning.routes import split_encoding
from qiskit_qcnn_noise.simulator.simulator import CompiledTask
from qiskit_qcnn_noise.utils.threads import run_workers, single_blas_thread

_TILE = 128  # the rows and the columns of the matrix that a thread takes at once
_STREAMED = 2 * _TILE
_KEPT_FLOATS = 2**24
_ZERO = np.array([1.0, 0, 0, 1])
_TO_PROJECTOR, _TO_IDENTITY = channel(np.diag(_ZERO / 2)), channel(np.diag([1.0, 0, 0, 0]))


class _Vectors:
    """A map from rows to the final states of some parts, side by side.

    Args:
        parts: Those with loaded qubits start from the columns behind a row's features.
        task_size: The numbers of features and of weights.
        appended: What those columns hold, if they are the same for all rows.
    """

    def __init__(
        self, parts: Sequence[Part], task_size: tuple[int, int], appended: Any = ()
    ) -> None:
        self._parts, self._task_size, self._appended = parts, task_size, appended
        sizes = (costs.state_size(part.width, part.mixed) for part in parts)
        *_, self.length = ends = list(accumulate(sizes, initial=0))
        self.columns = [slice(*pair) for pair in pairwise(ends)]
        widest = max(parts, key=lambda part: part.width)
        costs.check_memory(4 * self.length, widest, " A kernel holds the whole state of a row.")

    def __getstate__(self) -> dict[str, Any]:
        # Tables are quick to rebuild, and they depend on the processor.
        return {name: value for name, value in vars(self).items() if name != "_program"}

    @cached_property
    def _program(self) -> Program:
        features, weights = self._task_size
        wirings = [Wiring(features, state_column=own.start) for own in self.columns]
        return Program(self._parts, wirings, weights, self.length)

    def __call__(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        loaded = np.empty((len(rows), rows.shape[1] + len(self._appended)))
        loaded[:, : rows.shape[1]], loaded[:, rows.shape[1] :] = rows, self._appended
        return self._program.values(loaded, weights[None])[0]


class Overlaps:
    """The chances of all pairs of rows. Use `of_states` or `of_halves` to make one."""

    def __init__(self, of_x: _Vectors, of_y: _Vectors) -> None:
        self._of_x, self._of_y, self.is_pure = of_x, of_y, of_x is of_y
        self._last: tuple[bytes, np.ndarray] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None}

    @classmethod
    def of_states(cls, compiled: CompiledTask) -> Overlaps:
        """Those of a noiseless feature map. Rows that are states come as pairs of floats."""
        task = compiled.task
        # What comes after the last use of a row is undone at once by the other half.
        encoding, _ = split_encoding(Part(tuple(compiled.operations), (), (), False))
        if loaded := task.loaded:
            parts = [Part(encoding.operations, loaded, (), False, len(loaded))]
        else:
            parts = list(independent_parts(encoding.operations, (0,), False))
        states = _Vectors(parts, (len(task.inputs), len(task.weights)))
        return cls(states, states)

    @classmethod
    def of_halves(cls, compiled: CompiledTask) -> Overlaps | None:
        """Those of the whole noisy circuit, or None if no noise in it can change them.

        Its task reads Z on each qubit, has x as its inputs and y as its last weights, and has a
        barrier between the halves.
        """
        features = len(compiled.task.inputs)
        weights = len(compiled.task.weights) - features
        whole = compiled.cones.part([Read(*read) for read in enumerate(compiled.paulis)])
        if not whole.mixed:
            return None
        measured = [qubit for ((qubit, _),) in compiled.paulis]
        parts = independent_parts(whole.operations, measured, True)
        firsts, seconds = zip(*map(split_encoding, parts), strict=True)
        of_x = _Vectors(list(map(_narrow_first, firsts)), (features, weights))
        used = {i for part in firsts for op in part.operations for i in weights_of(op)}
        assert max(used, default=-1) < weights, "the barrier keeps y out of the first half"
        backward = [_taken_back(part, set(measured), weights) for part in seconds]
        return cls(of_x, _Vectors(backward, (features, weights), _ZERO))

    def matrix(self, x: np.ndarray, y: np.ndarray | None, weights: np.ndarray) -> np.ndarray:
        """The chance of each pair. Without ``y``, those of ``x`` on and above the diagonal."""
        is_upper, y = y is None, x if y is None else y
        matrix = np.zeros((len(x), len(y)))
        room = max(int(costs.memory_limit() / 4 / (8 * self._of_y.length)), 1)
        of_y = self._remembered if len(x) < len(y) <= room else self._of_y
        for held in _runs(len(y), room):
            right = of_y(y[held], weights)
            for run in _runs(held.stop if is_upper else len(x), min(room, _STREAMED)):
                lead = run.start - held.start
                if is_upper and self.is_pure and lead >= 0:
                    left = right[lead : run.stop - held.start]
                else:
                    left = self._of_x(x[run], weights)
                self._multiply(left, right, matrix[run, held], lead if is_upper else -len(x))
            del left, right  # or the next ones would be held beside them
        return matrix

    def _remembered(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The vectors of ``y``. Pegasos asks again and again for a list that only grows."""
        key, last = weights.tobytes() + y.tobytes(), self._last
        if last is None or not key.startswith(last[0]):
            vectors = self._of_y(y, weights)
        elif len(vectors := last[1]) < len(y):
            vectors = np.concatenate([vectors, self._of_y(y[len(vectors) :], weights)])
        most = min(_KEPT_FLOATS, costs.memory_limit() / 8 / 8)
        self._last = (key, vectors) if vectors.size <= most else None
        return vectors

    def _multiply(self, left: np.ndarray, right: np.ndarray, out: np.ndarray, lead: int) -> None:
        """Fill the tiles of ``out`` in which some column is ``lead`` or more ahead of its row."""
        grid = product(_runs(len(left), _TILE), _runs(len(right), _TILE))
        tiles = [(rows, columns) for rows, columns in grid if columns.stop > rows.start + lead]
        pending = iter(tiles)

        def work(_: np.ndarray) -> None:
            for rows, columns in pending:
                out[rows, columns] = self._tile(left[rows], right[columns])

        cycles = len(left) * right.size * CYCLES_PER_TERM
        with single_blas_thread:
            run_workers(work, min(len(tiles), int(cycles / costs.CYCLES_PER_JOB)))

    def _tile(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        total = np.ones((len(left), len(right)))
        for own in self._of_x.columns:
            if self.is_pure:
                amplitudes = left[:, own].view(complex).conj() @ right[:, own].view(complex).T
                total *= amplitudes.real**2 + amplitudes.imag**2
            else:
                total *= left[:, own] @ right[:, own].T
        return total


def _runs(count: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def _narrow_first(part: Part) -> Part:
    """The part in the order that does all it can before the next qubit joins the register."""
    needs = {qubit: turn for turn, qubit in enumerate(part.qubits)}
    turns = []
    for operation in part.operations:
        turns.append(max(needs[qubit] for qubit in operation.qubits))
        needs.update(dict.fromkeys(operation.qubits, turns[-1]))
    order = np.argsort(turns, kind="stable")
    return part._replace(operations=tuple(part.operations[index] for index in order))


def _taken_back(part: Part, measured: set[int], first_of_y: int) -> Part:
    """The part that evolves the projector on all zeros from the end of ``part`` to its start."""
    first, started = part.qubits[0], set[int]()
    backward: list[Operation] = []

    def start(qubits: Sequence[int]) -> None:
        for qubit in (qubit for qubit in qubits if qubit not in started):
            # A qubit can join only with a trace of 1, so it does before anything acts on it.
            backward.extend([Fixed((first, qubit), channel(np.eye(16)))] * (qubit != first))
            backward.append(Fixed((qubit,), _TO_PROJECTOR if qubit in measured else _TO_IDENTITY))
        started.update(qubits)

    for operation in _narrow_first(part._replace(operations=part.operations[::-1])).operations:
        start(operation.qubits)
        if isinstance(operation, Rotation):
            angle = Angle.of(_as_inputs(operation.angle.node, first_of_y))
            operation = operation._replace(angle=angle)
        backward.append(transposed(operation))
    start(part.qubits)
    return Part(tuple(backward), part.qubits, (), True, loaded=1)


def _as_inputs(node: Node, first: int) -> Node:
    """The tree that reads the weights from ``first`` on out of a row."""
    if node[0] == "weight" and node[1] >= first:
        return ("input", node[1] - first)
    return (node[0], *(_as_inputs(n, first) for n in operands(node))) if operands(node) else node
