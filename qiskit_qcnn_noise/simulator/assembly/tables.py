"""The index tables and constants that kernels read, for one gate on its own qubits."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qiskit_qcnn_noise.noise.pauli_basis import PAULIS
from qiskit_qcnn_noise.simulator.kernels import layout as at
from qiskit_qcnn_noise.simulator.matrices import Matrix, real_form, remembered

# The power of i in the product of two Paulis.
_PRODUCT_PHASE = np.array([[0, 0, 0, 0], [0, 0, 1, 3], [0, 3, 0, 1], [0, 1, 3, 0]])


class Piece(NamedTuple):
    """One kernel operation of a fixed matrix."""

    kind: int
    entries: int
    table: np.ndarray
    constants: np.ndarray


@lru_cache(maxsize=4096)
def spread(bits: tuple[int, ...]) -> np.ndarray:
    """For each local index, the index in the state that has its bits at the positions ``bits``."""
    offsets = np.zeros(1, np.int64)
    for bit in bits:
        offsets = np.concatenate([offsets, offsets + (1 << bit)])
    return offsets


@lru_cache(maxsize=4096)
def split_mask(free: int, inner_bits: int) -> tuple[int, int]:
    """Split the bits to loop over into an outer loop and an inner one on the lowest of them."""
    outer = free
    for _ in range(inner_bits):
        outer &= outer - 1
    return outer, free ^ outer


@lru_cache(maxsize=1024)
def rotation_table(axes: tuple[int, ...], mixed: bool) -> np.ndarray:
    """The pairs of entries that a Pauli rotation turns, the first toward the second."""
    if mixed:
        positions = 4 ** np.arange(len(axes))
        digits = np.arange(4 ** len(axes))[:, None] // positions % 4
        first = np.flatnonzero(_PRODUCT_PHASE[axes, digits].sum(axis=1) % 4 == 1)
        second = first ^ (positions @ axes)
    else:
        pauli = np.eye(1)
        for axis in axes:
            pauli = np.kron(PAULIS[axis], pauli)
        second, first = np.nonzero(real_form(-1j * pauli) > 0)
    return np.column_stack([first, second, np.zeros_like(first)]).ravel()


@lru_cache(maxsize=16)
def phase_table(qubits: int) -> np.ndarray:
    """Turns each amplitude in the complex plane by a phase of its own."""
    real = 2 * np.arange(2**qubits)
    return np.column_stack([real, real + 1, real]).ravel()


def scaling(indices: np.ndarray, factors: np.ndarray) -> Piece:
    """Scales single entries. What is scaled to nothing comes back from a checkpoint."""
    inverses = np.divide(1, factors, out=np.zeros_like(factors), where=np.abs(factors) > 1e-100)
    return Piece(at.SCALE, len(indices), indices, np.concatenate([factors, inverses, factors]))


@remembered
def pieces(matrix: Matrix) -> list[Piece]:
    """A fixed matrix by its sectors: all of size 1, all of size 2, then each larger one."""
    real, found = matrix.real, []

    def inverse(squares: np.ndarray) -> np.ndarray:
        return np.linalg.pinv(squares) if matrix.is_channel else squares.mT

    if singles := [sector[0] for sector in matrix.sectors if len(sector) == 1]:
        found.append(scaling(np.array(singles), real[singles, singles]))
    if doubles := [sector for sector in matrix.sectors if len(sector) == 2]:
        pairs = np.array(doubles)
        squares = real[pairs[:, :, None], pairs[:, None, :]]
        constants = np.stack([squares, inverse(squares), squares.mT]).ravel()
        found.append(Piece(at.MIX, len(pairs), pairs.ravel(), constants))
    for indices in (sector for sector in matrix.sectors if len(sector) > 2):
        square, padding = real[np.ix_(indices, indices)], (0, -len(indices) % 4)
        constants = np.stack([np.pad(square, padding), np.pad(inverse(square).T, padding)]).ravel()
        found.append(Piece(at.DENSE, len(indices), indices, constants))
    return found
