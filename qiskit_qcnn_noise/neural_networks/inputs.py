"""The kinds of row that a network takes: how each is checked, and how a circuit gets it."""

from typing import Any

import numpy as np

from qiskit_qcnn_noise.circuits.raw_vector import RawVector
from qiskit_qcnn_noise.circuits.states import (
    check_states,
    holds_circuits,
    normalised,
    read_states,
    through_normalising,
)
from qiskit_qcnn_noise.utils.checks import check_numbers

Checked = tuple[np.ndarray, tuple[int, ...] | None]
"""Rows, and the shape that they came in if the outputs should keep it."""


class Numbers:
    """Rows of ``count`` values for a circuit's parameters."""

    _kinds = "fiub"

    def __init__(self, count: int) -> None:
        self.count = count

    def read(self, given: Any) -> Checked:
        """Check the user's input."""
        if given is None and not self.count:
            return np.empty((1, 0)), None
        rows = np.asarray(given)
        if rows.dtype.kind not in self._kinds:
            raise ValueError(f"The input must hold real numbers, got {rows.dtype}.")
        shape = rows.shape
        if (shape[-1] if shape else 1) != self.count:
            raise ValueError(
                f"Each row of the input must have {self.count} values, got shape {shape}."
            )
        if rows.dtype != float:
            rows = rows.astype(complex if rows.dtype.kind == "c" else float)
        if len(shape) != 2:
            rows = rows.reshape(int(np.prod(shape[:-1])), self.count)
        if not len(rows):
            raise ValueError("The input has no rows.")
        self._check(rows)
        return rows, shape

    def _check(self, rows: np.ndarray) -> None:
        check_numbers("The input", rows)

    def encode(self, rows: np.ndarray, wants_slopes: bool) -> np.ndarray:
        """Checked rows as the task takes them."""
        return rows

    def pull_back(self, rows: np.ndarray, by_encoded: np.ndarray) -> np.ndarray:
        """Slopes by the encoded rows, shaped (rows, any, values), as slopes by the rows."""
        return by_encoded


class States(Numbers):
    """Rows that are states: amplitudes, density matrices, or circuits that prepare them."""

    _kinds = "fiubc"

    def read(self, given: Any) -> Checked:
        rows, side = np.asarray(read_states(given)), self.count
        if rows.ndim == 3 and rows.dtype.kind == "c":
            if rows.shape[1:] == (side, side) and len(rows):
                rows = np.asarray(rows, complex)
                check_states(rows)
                return rows, None
            if rows.shape[1] == rows.shape[2]:
                raise ValueError(f"Density matrices must be {side} x {side}, got {rows.shape}.")
        if not holds_circuits(rows):
            return super().read(rows)
        if rows[0].num_qubits != (width := side.bit_length() - 1):
            raise ValueError(f"Input circuits must have {width} qubits, got {rows[0].num_qubits}.")
        return rows, None

    def _check(self, rows: np.ndarray) -> None:
        check_states(rows)

    def encode(self, rows: np.ndarray, wants_slopes: bool) -> np.ndarray:
        if holds_circuits(rows):
            return rows
        is_complex = rows.ndim == 2 and rows.dtype.kind == "c"
        if is_complex and not (wants_slopes or rows[0].imag.any() or rows.imag.any()):
            rows = np.ascontiguousarray(rows.real)  # a quarter of the work in matrix products
        return normalised(rows)

    def pull_back(self, rows: np.ndarray, by_encoded: np.ndarray) -> np.ndarray:
        return through_normalising(rows, by_encoded)


class RawAmplitudes(Numbers):
    """Rows that fill in a ``raw_feature_vector``."""

    def __init__(self, raw: RawVector) -> None:
        super().__init__(len(raw.parameters))
        self._raw = raw

    def encode(self, rows: np.ndarray, wants_slopes: bool) -> np.ndarray:
        return self._raw.states(rows)

    def pull_back(self, rows: np.ndarray, by_encoded: np.ndarray) -> np.ndarray:
        return self._raw.pull_back(rows, by_encoded)
