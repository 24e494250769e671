"""Ground states of the cluster-Ising chain, H = -sum ZXZ - h1 sum X - h2 sum XX, with open ends."""

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import SparsePauliOp

from qiskit_qcnn_noise.datasets.spectra import curvature
from qiskit_qcnn_noise.datasets.split import Split
from qiskit_qcnn_noise.datasets.states import check_room, make_states, split_into_sectors
from qiskit_qcnn_noise.utils.checks import check_choice, check_count
from qiskit_qcnn_noise.utils.threads import single_blas_thread

LABELS = ("string_order", "curvature")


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
        num_qubits: The length of the chain, at least 5. Site i is qubit i.
    """
    check_choice("label", label, LABELS)
    num_qubits = check_count("num_qubits", num_qubits, 5)
    fields = np.asarray(points, dtype=float)
    if fields.ndim != 2 or fields.shape[1] != 2 or not np.isfinite(fields).all():
        raise ValueError(f"points must be finite (h1, h2) pairs shaped (n, 2), got {fields.shape}.")
    check_room(len(fields), num_qubits)
    if not len(fields):
        return np.empty((0, 2**num_qubits), complex), np.empty(0)

    chains = _chains([(1, h1, h2) for h1, h2 in fields], num_qubits)
    states = make_states(chains)
    with single_blas_thread:
        if label == "string_order":
            return states, _string_orders(states.real, num_qubits)
        return states, _curvatures(chains, states.real, num_qubits)


def _chains(strengths: list[tuple[float, float, float]], num_qubits: int) -> list[SparsePauliOp]:
    """The Hamiltonian for each set of strengths of ZXZ, X and XX."""
    kinds = ("ZXZ", "X", "XX")
    counts = [num_qubits - len(kind) + 1 for kind in kinds]
    terms = [
        (kind, range(first, first + len(kind)), 1)
        for kind, count in zip(kinds, counts, strict=True)
        for first in range(count)
    ]
    paulis = SparsePauliOp.from_sparse_list(terms, num_qubits).paulis
    return [
        SparsePauliOp(paulis, row, ignore_pauli_phase=True, copy=False)
        for row in -np.repeat(strengths, counts, axis=1).astype(complex)
    ]


def _string_orders(states: np.ndarray, num_qubits: int) -> np.ndarray:
    inner = range(2, num_qubits - 2, 2)
    term = (f"Z{'X' * len(inner)}Z", [1, *inner, inner[-1] + 1], 1)
    string = SparsePauliOp.from_sparse_list([term], num_qubits).to_matrix(sparse=True).real
    return np.array([state @ (string @ state) for state in states])


def _curvatures(chains: list[SparsePauliOp], states: np.ndarray, num_qubits: int) -> np.ndarray:
    operators = _chains([(0, 0, 1)], num_qubits) + chains
    sectors, (coupling, *sums) = split_into_sectors(operators, range(len(operators)))
    pairs = zip(sums, states, strict=True)
    return np.array([curvature(sectors, row, coupling, state) for row, state in pairs]) / num_qubits
