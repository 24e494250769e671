"""Ground states of the cluster-Ising chain, H = -sum ZXZ - h1 sum X - h2 sum XX, with open ends.

H keeps the parity of X over the even sites and over the odd ones. In the X basis it therefore
splits into four real sectors, in which both fields are diagonal.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import SparsePauliOp
from scipy.linalg import eigh, hadamard, solve
from scipy.linalg.lapack import dpotrf
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from qiskit_qcnn_noise.datasets.split import Split
from qiskit_qcnn_noise.utils.checks import check_choice, check_count

LABELS = ("string_order", "curvature")
MAX_QUBITS = 13
_TIE = 1e-10  # energies this close count as equal, and the earlier sector keeps the state


def phase_grid(size: int = 51) -> np.ndarray:
    """Return the ``size**2`` points (h1, h2) of [0, 1.6] x [-1.6, 1.6], with h1 running fastest.

    As in the paper, 1e-6 stands in for h1 = 0, where the ground state is degenerate.
    """
    h1 = np.linspace(0, 1.6, check_count("size", size, 2)).clip(1e-6)
    return np.stack(np.meshgrid(h1, np.linspace(-1.6, 1.6, size)), axis=-1).reshape(-1, 2)


def load_phase_states(
    label: str = "string_order", *, num_qubits: int = 9, grid_size: int = 51
) -> Split:
    """Return the paper's task: train on the row h2 = 0, test on all of :func:`phase_grid`.

    The labels are those of :func:`make_phase_states`, except that the curvature is divided by its
    largest value on the grid, to lie in [0, 1].
    """
    grid = phase_grid(grid_size)
    row = grid[:grid_size] * [1, 0]
    X, y = make_phase_states(np.vstack([row, grid]), label, num_qubits=num_qubits)
    if label == "curvature":
        y /= y.max()
    return Split(X[:grid_size], X[grid_size:], y[:grid_size], y[grid_size:])


def make_phase_states(
    points: ArrayLike, label: str = "string_order", *, num_qubits: int = 9
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ground state at each point (h1, h2), as a complex row, and its label.

    Args:
        points: The fields, shaped (n, 2).
        label: ``"string_order"`` is <Z1 X2 X4 .. Z7>, the longest such string that avoids the end
            sites. ``"curvature"`` is minus the second derivative by h2 of the energy per site.
        num_qubits: The length of the chain, from 5 to 13. Site i is qubit i.
    """
    check_choice("label", label, LABELS)
    if check_count("num_qubits", num_qubits, 5) > MAX_QUBITS:
        raise ValueError(f"num_qubits must be at most {MAX_QUBITS}, got {num_qubits}.")
    fields = np.asarray(points, dtype=float)
    if fields.ndim != 2 or fields.shape[1] != 2 or not np.isfinite(fields).all():
        raise ValueError(f"points must be finite (h1, h2) pairs shaped (n, 2), got {fields.shape}.")

    sectors = _sectors(num_qubits)
    in_x_basis, labels = np.zeros((len(fields), 2**num_qubits)), np.zeros(len(fields))
    with threadpool_limits(1):  # threads only slow down matrices this small
        for row, (h1, h2) in enumerate(fields):
            sector, excess, state = _ground_state(sectors, h1, h2)
            in_x_basis[row, sector.basis] = state
            if label == "string_order":
                labels[row] = state @ sector.string @ state
            else:
                labels[row] = _curvature(excess, state, sector.coupling) / num_qubits
    return _to_z_basis(in_x_basis, num_qubits).astype(complex), labels


class _Sector(NamedTuple):
    """The X-basis states of one pair of parities, and the operators restricted to them."""

    basis: np.ndarray
    cluster: np.ndarray
    string: np.ndarray
    field: np.ndarray  # a diagonal
    coupling: np.ndarray  # a diagonal


def _sectors(num_qubits: int) -> list[_Sector]:
    def total(paulis: str, sites: list[list[int]]) -> csr_matrix:
        terms = [(paulis.translate(str.maketrans("XZ", "ZX")), where, 1) for where in sites]
        return SparsePauliOp.from_sparse_list(terms, num_qubits).to_matrix(sparse=True).real

    def windows(size: int) -> list[list[int]]:
        return [list(range(first, first + size)) for first in range(num_qubits - size + 1)]

    inner = list(range(2, num_qubits - 2, 2))
    cluster = total("ZXZ", windows(3))
    string = total(f"Z{'X' * len(inner)}Z", [[1, *inner, inner[-1] + 1]])
    field, coupling = total("X", windows(1)).diagonal(), total("XX", windows(2)).diagonal()
    bits = np.arange(2**num_qubits)[:, None] >> np.arange(num_qubits) & 1
    parities = bits[:, ::2].sum(axis=1) % 2 + 2 * (bits[:, 1::2].sum(axis=1) % 2)
    return [
        _Sector(
            basis,
            cluster[basis][:, basis].toarray(),
            string[basis][:, basis].toarray(),
            field[basis],
            coupling[basis],
        )
        for basis in (np.flatnonzero(parities == pair) for pair in range(4))
    ]


def _ground_state(
    sectors: list[_Sector], h1: float, h2: float
) -> tuple[_Sector, np.ndarray, np.ndarray]:
    """The sector of the ground state, its part of H minus the ground energy, and the state."""

    def hamiltonian(sector: _Sector, energy: float) -> np.ndarray:
        matrix = -sector.cluster
        np.fill_diagonal(matrix, -h1 * sector.field - h2 * sector.coupling - energy)
        return matrix

    def lowest(sector: _Sector) -> tuple[_Sector, float, np.ndarray]:
        levels, states = eigh(hamiltonian(sector, 0), subset_by_index=(0, 0), check_finite=False)
        return sector, levels[0], states[:, 0]

    best, energy, state = lowest(sectors[0])
    for sector in sectors[1:]:
        # Cholesky, far cheaper than diagonalising, fails just where the sector has a lower level.
        if dpotrf(hamiltonian(sector, energy - _TIE))[1]:
            best, energy, state = lowest(sector)
    return best, hamiltonian(best, energy), state * np.sign(state[0] or 1)


def _curvature(excess: np.ndarray, state: np.ndarray, coupling: np.ndarray) -> float:
    """Minus the energy's second derivative, exactly, by second-order perturbation theory."""
    push = coupling * state
    push -= (state @ push) * state
    return 2 * push @ solve(excess + np.outer(state, state), push, assume_a="sym")


def _to_z_basis(states: np.ndarray, num_qubits: int) -> np.ndarray:
    """Apply H to every qubit, one half of the register at a time."""
    high, low = 2 ** (num_qubits // 2), 2 ** (num_qubits - num_qubits // 2)
    turned = hadamard(high, float) @ states.reshape(-1, high, low) @ hadamard(low, float)
    return turned.reshape(states.shape) / np.sqrt(high * low)
