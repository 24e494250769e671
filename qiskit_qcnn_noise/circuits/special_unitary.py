"""SU(N) blocks, exp(-i sum c_j G_j) over the generalised Gell-Mann matrices G_j.

The G_j come in this order: symmetric, antisymmetric, diagonal. Each has tr G^2 = 2.
"""

from collections.abc import Sequence
from functools import cache
from math import isqrt
from typing import Any

import numpy as np
from qiskit.circuit import Gate, ParameterExpression, QuantumCircuit
from scipy.linalg import block_diag


@cache
def _gell_mann_layout(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The entries above the diagonal, and the diagonal generators as rows."""
    level = np.arange(1, size)[:, None]
    column = np.arange(size)
    diagonals = ((column < level) - level * (column == level)) * np.sqrt(2 / (level * (level + 1)))
    rows, columns = np.triu_indices(size, 1)
    return rows, columns, diagonals


class Exponential:
    """The unitaries of coefficients shaped (..., N^2 - 1), and their derivative."""

    def __init__(self, coefficients: np.ndarray) -> None:
        size = isqrt(coefficients.shape[-1] + 1)
        rows, columns, diagonals = self._layout = _gell_mann_layout(size)
        pairs = len(rows)
        lower = np.zeros((*coefficients.shape[:-1], size, size), complex)  # all that eigh reads
        lower.real[..., columns, rows] = coefficients[..., :pairs]
        lower.imag[..., columns, rows] = coefficients[..., pairs : 2 * pairs]
        np.einsum("...ii->...i", lower)[...] = coefficients[..., 2 * pairs :] @ diagonals
        self._levels, self._vectors = np.linalg.eigh(lower)
        self._inverse = self._vectors.conj().mT
        self.unitary = (self._vectors * np.exp(-1j * self._levels)[..., None, :]) @ self._inverse

    def pull_back(self, by_unitary: np.ndarray) -> np.ndarray:
        """Turn a gradient by the unitary (d/dRe + i d/dIm) into one by the coefficients."""
        rows, columns, diagonals = self._layout
        first, second = self._levels[..., :, None], self._levels[..., None, :]
        # Divided differences of exp(ix), in a form that stays exact where levels meet.
        slopes = 1j * np.exp(0.5j * (first + second)) * np.sinc((first - second) / (2 * np.pi))
        rotated = self._inverse @ by_unitary @ self._vectors
        by_generator = self._vectors @ (slopes * rotated) @ self._inverse
        upper, lower = by_generator[..., rows, columns], by_generator[..., columns, rows]
        diagonal = np.einsum("...ii->...i", by_generator).real @ diagonals.T
        return np.concatenate([(upper + lower).real, (lower - upper).imag, diagonal], axis=-1)


class SpecialUnitaryGate(Gate):
    """Any unitary on ``k`` qubits, given by its ``4**k - 1`` Gell-Mann coefficients.

    Args:
        coefficients: Numbers or parameters.
        controlled: Put a control qubit before the ``k`` targets.
        label: A label for drawings and noise models.
    """

    def __init__(
        self,
        coefficients: Sequence[float | ParameterExpression],
        controlled: bool = False,
        label: str | None = None,
    ) -> None:
        targets = (len(coefficients) + 1).bit_length() // 2
        if targets < 1 or 4**targets - 1 != len(coefficients):
            raise ValueError(
                f"An SU(N) block takes 3, 15, 63, 255, ... coefficients, got {len(coefficients)}."
            )
        self.controlled = controlled
        name = f"{'c' if controlled else ''}su{2**targets}"
        super().__init__(name, targets + controlled, list(coefficients), label=label)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        unitary = Exponential(np.array(self.params, dtype=float)).unitary
        if self.controlled:
            size = len(unitary)
            order = np.arange(2 * size).reshape(2, size).T.ravel()  # the control is the low bit
            unitary = block_diag(np.eye(size), unitary)[np.ix_(order, order)]
        return np.asarray(unitary, dtype=dtype)

    def _define(self) -> None:
        if not self.is_parameterized():
            self.definition = QuantumCircuit(self.num_qubits)
            self.definition.unitary(self.to_matrix(), range(self.num_qubits))

    def inverse(self, annotated: bool = False) -> SpecialUnitaryGate:
        """The block with every coefficient negated."""
        return SpecialUnitaryGate([-value for value in self.params], self.controlled)
