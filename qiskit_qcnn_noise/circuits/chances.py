"""Probabilities as outputs: those of measured bits' outcomes, or of labels that outcomes have."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from qiskit_qcnn_noise.circuits.observables import PauliSums, Sums
from qiskit_qcnn_noise.circuits.outcomes import ZStrings, chances_of, walsh, z_string

_ROUNDING = 1e-15
_FEW_LABELS = 16  # for more, a search for few strings would cost more than it could save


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
        self.count, self._bins = count or 2 ** len(qubits), None
        self._sums: Sums | None = None
        if labels is not None:
            qubits, labels = _deciding(qubits, labels)
            ones, outcomes = np.ones(len(labels)), np.arange(len(labels))
            self._bins = csr_array((ones, (outcomes, labels)), shape=(len(labels), count))
        self._walsh = walsh(len(qubits), 0.5)
        if self._bins is not None and (count <= _FEW_LABELS or not qubits):
            # A parity, for one, is a single string, whose light cone may be narrow.
            factors = self._walsh.apply(self._bins.T.toarray())
            (needed,) = np.nonzero(factors.any(axis=0))
            if len(needed) <= max(len(qubits), _FEW_LABELS):
                strings = [z_string(qubits, bits) for bits in needed.tolist()]
                terms = [dict(zip(strings, row, strict=True)) for row in factors[:, needed]]
                self._sums = PauliSums(terms)
        self.paulis = self._sums.paulis if self._sums else ZStrings((tuple(qubits),))

    def combine(self, values: np.ndarray) -> np.ndarray:
        """From (..., Z strings) to (..., labels). What cannot happen gets exactly 0."""
        if self._sums:
            chances = self._sums.combine(values)
        elif self._bins is None:
            chances = chances_of(values)
        else:
            flat = chances_of(values.reshape(-1, values.shape[-1])) @ self._bins
            chances = np.ascontiguousarray(flat).reshape(*values.shape[:-1], self.count)
        chances[np.abs(chances) < _ROUNDING] = 0
        return chances

    def pull_back(self, by_sums: np.ndarray) -> np.ndarray:
        """A gradient by the chances as one by the Z strings."""
        if self._sums:
            return self._sums.pull_back(by_sums)
        by_outcomes = by_sums if self._bins is None else by_sums @ self._bins.T
        return np.ascontiguousarray(self._walsh.apply(by_outcomes)[:, 1:])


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
