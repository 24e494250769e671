"""States and channels in the Pauli basis, where they are real.

An index has one base-4 digit a qubit, lowest qubit last, and the digits count I, X, Y, Z. A state
is the vector of its Pauli expectation values, and a channel the matrix that acts on that vector.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

LETTERS = "IXYZ"
PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
ROUNDING = 1e-15


def _on_each_qubit(tensor: np.ndarray, matrix: np.ndarray, qubits: int) -> np.ndarray:
    """Apply a 4 x 4 matrix to every digit of the second axis, two digits a pass."""
    count, pair = len(tensor), np.kron(matrix, matrix)
    for factor in [pair] * (qubits // 2) + [matrix] * (qubits % 2):
        tensor = tensor.reshape(count, len(factor), -1).mT @ factor.T
    return tensor.reshape(count, -1)


def _interleaving(qubits: int) -> list[int]:
    return [0] + [1 + axis + side * qubits for axis in range(qubits) for side in (0, 1)]


def pauli_traces(matrices: np.ndarray) -> np.ndarray:
    """``tr(P M)`` for every Pauli string ``P`` and each Hermitian ``M`` of a stack."""
    qubits = matrices.shape[-1].bit_length() - 1
    digits = matrices.reshape(-1, *[2] * (2 * qubits)).transpose(_interleaving(qubits))
    return np.ascontiguousarray(_on_each_qubit(digits, PAULIS.conj().reshape(4, 4), qubits).real)


def pauli_sums(coefficients: np.ndarray) -> np.ndarray:
    """``sum_P c_P P`` for each row of coefficients."""
    qubits = coefficients.shape[-1].bit_length() // 2
    digits = _on_each_qubit(coefficients, PAULIS.reshape(4, 4).T, qubits)
    entries = digits.reshape(-1, *[2] * (2 * qubits)).transpose(np.argsort(_interleaving(qubits)))
    return entries.reshape(-1, 2**qubits, 2**qubits)


@cache
def pauli_strings(qubits: int) -> np.ndarray:
    """The matrices of all Pauli strings."""
    return pauli_sums(np.eye(4**qubits))


def transfer_matrix(kraus: Sequence[np.ndarray]) -> np.ndarray:
    """The channel with these Kraus operators."""
    size = len(kraus[0])
    strings = pauli_strings(size.bit_length() - 1)
    images = sum(operator @ strings @ operator.conj().T for operator in kraus)
    matrix = pauli_traces(np.asarray(images)).T / size
    return np.where(np.abs(matrix) > ROUNDING, matrix, 0.0)


def embed(matrix: np.ndarray, positions: Sequence[int], qubits: int) -> np.ndarray:
    """Widen a matrix on some qubits, a unitary or a channel, to all of ``qubits``."""
    if list(positions) == list(range(qubits)):
        return matrix
    base = round(len(matrix) ** (1 / len(positions)))
    order = [*positions, *(qubit for qubit in range(qubits) if qubit not in positions)]
    digits = np.arange(base**qubits)[:, None] // base ** np.array(order) % base
    index = digits @ base ** np.arange(qubits)
    return np.kron(np.eye(base ** (qubits - len(positions))), matrix)[np.ix_(index, index)]


def followed_by(first: np.ndarray, second: np.ndarray, positions: Sequence[int]) -> np.ndarray:
    """A channel, then another on some of its qubits."""
    qubits = len(first).bit_length() // 2
    axes = [qubits - 1 - position for position in reversed(positions)]
    front = np.moveaxis(first.reshape(*[4] * qubits, -1), axes, range(len(axes)))
    moved = (second @ front.reshape(len(second), -1)).reshape(front.shape)
    return np.moveaxis(moved, range(len(axes)), axes).reshape(first.shape)


RESET = transfer_matrix([np.array([[1, 0], [0, 0]]), np.array([[0, 1], [0, 0]])])
DEPHASE = np.diag([1.0, 0.0, 0.0, 1.0])
