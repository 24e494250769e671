"""Probabilities as outputs: those of measured bits' outcomes, or of labels that outcomes have."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from qiskit_qcnn_noise.circuits.outcomes import PauliTerm, ZStrings, chances_of, walsh, z_string
from qiskit_qcnn_noise.utils.jit import kernel

_ROUNDING = 1e-15
_FEW_LABELS = 16  # for more, a transform of all outcomes is quicker than a matrix


class Chances:
    """The chance of each of ``count`` labels.

    Args:
        qubits: Those that are measured, from the outcome's lowest bit up.
        labels: That of each outcome. By default the outcome is its own.
        count: How many labels there are.
    """

    def __init__(
        self, qubits: Sequence[int], labels: np.ndarray | None = None, count: int = 0
    ) -> None:
        self.count, self._bins, self._factors = count or 2 ** len(qubits), None, None
        if labels is not None:
            qubits, labels = _deciding(qubits, labels)
            ones, outcomes = np.ones(len(labels)), np.arange(len(labels))
            self._bins = csr_array((ones, (outcomes, labels)), shape=(len(labels), count))
        self._walsh = walsh(len(qubits), 0.5)
        self.paulis: Sequence[PauliTerm] = ZStrings((tuple(qubits),))
        if self.count <= _FEW_LABELS or not qubits:
            bins = np.eye(self.count) if self._bins is None else self._bins.T.toarray()
            factors = self._walsh.apply(bins).T
            self._offsets, self._factors = factors[0].copy(), factors[1:].copy()
            (needed,) = np.nonzero(self._factors.any(axis=1))
            if not len(needed):
                self.paulis, self._factors = (((0, "Z"),),), np.zeros((1, self.count))
            elif len(needed) <= len(qubits):  # a parity is one string, whose cone may be narrow
                self.paulis = tuple(z_string(qubits, 1 + index) for index in needed.tolist())
                self._factors = self._factors[needed]

    def combine(self, values: np.ndarray) -> np.ndarray:
        """From (..., Z strings) to (..., labels). What cannot happen gets exactly 0."""
        if self._factors is not None:
            chances = values @ self._factors
            chances += self._offsets
        elif self._bins is None:
            chances = chances_of(values)
        else:
            flat = chances_of(values.reshape(-1, values.shape[-1])) @ self._bins
            chances = np.ascontiguousarray(flat).reshape(*values.shape[:-1], self.count)
        _drop_rounding(chances.reshape(-1))
        return chances

    def pull_back(self, by_sums: np.ndarray) -> np.ndarray:
        """A gradient by the chances as one by the Z strings."""
        if self._factors is not None:
            return by_sums.dot(self._factors.T)
        by_outcomes = by_sums if self._bins is None else by_sums @ self._bins.T
        return np.ascontiguousarray(self._walsh.apply(by_outcomes)[:, 1:])


@kernel
def _drop_rounding(chances: np.ndarray) -> None:
    for index, chance in enumerate(chances):
        chances[index] = 0.0 if abs(chance) < _ROUNDING else chance


def _deciding(qubits: Sequence[int], labels: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The qubits that the label depends on, and the labels of their outcomes."""
    kept: list[int] = []
    for qubit in qubits:
        halves = labels.reshape(-1, 2, 2 ** len(kept))
        if np.array_equal(halves[:, 0], halves[:, 1]):
            labels = halves[:, 0].ravel()
        else:
            kept.append(qubit)
    return kept, labels
