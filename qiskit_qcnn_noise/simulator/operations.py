"""The few kinds of operation that every circuit is reduced to."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qiskit_qcnn_noise.circuits.expressions import Node, uses
from qiskit_qcnn_noise.circuits.task import PauliTerm
from qiskit_qcnn_noise.noise.pauli_basis import LETTERS
from qiskit_qcnn_noise.simulator.matrices import ANY_AXIS, Matrix

Y_AXIS, Z_AXIS = LETTERS.index("Y"), LETTERS.index("Z")
MAX_PAULI_QUBITS = 4  # the widest operation that is worth turning into the Pauli basis


class Angle(NamedTuple):
    """An expression, with whether it reads inputs and which weights."""

    node: Node
    reads_inputs: bool
    weights: frozenset[int]

    @classmethod
    def of(cls, node: Node) -> Angle:
        return cls(node, bool(uses(node, "input")), uses(node, "weight"))


class Rotation(NamedTuple):
    """``exp(-i scale angle P / 2)``, where ``P`` has the Pauli ``axes[j]`` on ``qubits[j]``."""

    qubits: tuple[int, ...]
    axes: tuple[int, ...]
    angle: Angle
    scale: float

    @property
    def is_diagonal(self) -> bool:
        return self.axes.count(Z_AXIS) == len(self.axes)


class Phases(NamedTuple):
    """Diagonal rotations, fused."""

    qubits: tuple[int, ...]
    rotations: tuple[Rotation, ...]


class Fixed(NamedTuple):
    """A unitary or a channel without parameters."""

    qubits: tuple[int, ...]
    matrix: Matrix


class Depolarize(NamedTuple):
    """A channel that scales every Pauli on the qubits, however many they are."""

    qubits: tuple[int, ...]
    factor: float


@dataclass(frozen=True, eq=False)
class Coefficients:
    """An SU(N) block's Gell-Mann coefficients: ``scale * weights[index] + offset``."""

    index: np.ndarray
    scale: np.ndarray
    offset: np.ndarray

    @cached_property
    def weights(self) -> frozenset[int]:
        return frozenset(self.index[self.scale != 0].tolist())


class Block(NamedTuple):
    """A trained SU(N) block. It acts where its first qubits spell a value whose truth holds."""

    qubits: tuple[int, ...]
    coefficients: Coefficients
    truth: tuple[bool, ...] = (True,)
    transposed: bool = False

    @property
    def controls(self) -> int:
        return len(self.truth).bit_length() - 1

    @property
    def axes(self) -> tuple[int, ...]:
        return (Z_AXIS,) * self.controls + (ANY_AXIS,) * (len(self.qubits) - self.controls)


class Leave(NamedTuple):
    """A qubit's exit from a mixed register. What remains is weighted by its Pauli ``axis``."""

    qubits: tuple[int]
    axis: int


Operation = Rotation | Phases | Fixed | Depolarize | Block | Leave


class Read(NamedTuple):
    """An output column and its Pauli string."""

    column: int
    pauli: PauliTerm


class Part(NamedTuple):
    """A circuit that is simulated on its own, on amplitudes or, if ``mixed``, Pauli coefficients.

    ``qubits`` lists the register from its lowest position up. The first ``loaded`` of them start
    from the row's state, the others from 0. If some leave, ``cut`` is the most that it ever holds.
    If it is ``joint``, each read is one Z, and the outputs are the `ZStrings` of those.
    """

    operations: tuple[Operation, ...]
    qubits: tuple[int, ...]
    reads: tuple[Read, ...]
    mixed: bool
    loaded: int = 0
    cut: int = 0
    joint: bool = False

    @property
    def num_outputs(self) -> int:
        return 2 ** len(self.reads) - 1 if self.joint else len(self.reads)

    @property
    def width(self) -> int:
        return self.cut or len(self.qubits)


def is_noisy(operation: Operation) -> bool:
    """Whether it needs a density matrix."""
    if isinstance(operation, Fixed):
        return operation.matrix.is_channel
    return isinstance(operation, Depolarize)


def axes_of(operation: Operation) -> tuple[int, ...]:
    """For each of its qubits, the one Pauli that it commutes with there, or ANY_AXIS."""
    if isinstance(operation, Rotation | Block):
        return operation.axes
    if isinstance(operation, Fixed) and not operation.matrix.is_channel:
        return operation.matrix.axes
    return (ANY_AXIS,) * len(operation.qubits)


def reads_rows(operation: Operation) -> bool:
    """Whether it differs from row to row."""
    if isinstance(operation, Phases):
        return operation.rotations[0].angle.reads_inputs
    return isinstance(operation, Rotation) and operation.angle.reads_inputs


def weights_of(operation: Operation) -> frozenset[int]:
    """The weights that it depends on."""
    if isinstance(operation, Rotation):
        return operation.angle.weights
    if isinstance(operation, Phases):
        return frozenset().union(*(rotation.angle.weights for rotation in operation.rotations))
    return operation.coefficients.weights if isinstance(operation, Block) else frozenset()


def transposed(operation: Operation) -> Operation:
    """What the operation does to an observable, in the Pauli basis."""
    if isinstance(operation, Rotation):
        return operation._replace(scale=-operation.scale)
    if isinstance(operation, Fixed):
        return operation._replace(matrix=operation.matrix.transposed)
    return operation._replace(transposed=True) if isinstance(operation, Block) else operation
