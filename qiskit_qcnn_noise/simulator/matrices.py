"""Fixed unitaries and channels, with what compiling needs to know of each worked out once."""

from collections.abc import Callable
from functools import cached_property, lru_cache, reduce, wraps
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from qiskit_qcnn_noise.noise.pauli_basis import PAULIS, ROUNDING, embed, transfer_matrix

ANY_AXIS = 4
"""Beside 0 for the identity and 1, 2, 3 for X, Y, Z: what acts on a qubit in any way at all."""

_MAX_SHARED_BYTES = 2**13


def real_form(matrix: np.ndarray) -> np.ndarray:
    """What complex matrices do to vectors whose real and imaginary parts alternate."""
    size = matrix.shape[-1]
    parts = np.empty((*matrix.shape[:-2], size, 2, size, 2))
    parts[..., 0, :, 0] = parts[..., 1, :, 1] = matrix.real
    parts[..., 1, :, 0], parts[..., 0, :, 1] = matrix.imag, -matrix.imag
    return parts.reshape(*matrix.shape[:-2], 2 * size, 2 * size)


def complex_gradient(by_real_form: np.ndarray) -> np.ndarray:
    """A gradient by `real_form`'s result as one by its argument, d/dRe + i d/dIm."""
    real = by_real_form[..., ::2, ::2] + by_real_form[..., 1::2, 1::2]
    return real + 1j * (by_real_form[..., 1::2, ::2] - by_real_form[..., ::2, 1::2])


class Matrix:
    """A unitary, or a channel in the Pauli basis. Use `unitary` and `channel` to make one."""

    def __init__(self, data: np.ndarray, is_channel: bool) -> None:
        self.data, self.is_channel = data, is_channel
        self.memo: dict[Any, Any] | None = {} if data.nbytes > _MAX_SHARED_BYTES else None
        self.num_qubits = (len(data).bit_length() - 1) // (2 if is_channel else 1)

    @cached_property
    def as_channel(self) -> Matrix:
        return self if self.is_channel else channel(transfer_matrix([self.data]))

    @cached_property
    def transposed(self) -> Matrix:
        """The channel that acts on observables."""
        return channel(self.as_channel.data.T)

    @cached_property
    def real(self) -> np.ndarray:
        """The matrix that kernels apply."""
        return self.data if self.is_channel else real_form(self.data)

    @cached_property
    def sectors(self) -> list[np.ndarray]:
        """The sets of indices that `real` mixes, without those that it leaves alone."""
        count, labels = connected_components(self.real != 0, directed=False)
        groups = [np.flatnonzero(labels == label) for label in range(count)]
        return [g for g in groups if len(g) > 1 or abs(self.real[g[0], g[0]] - 1) > ROUNDING]

    @cached_property
    def work(self) -> float:
        """Roughly the cycles that it takes for each entry of a state."""
        sizes = [len(sector) for sector in self.sectors]
        return sum(size * (1 if size <= 2 else 3 + size / 2) for size in sizes) / len(self.real)

    @cached_property
    def error_growth(self) -> float:
        """By how much undoing it can amplify rounding errors."""
        if not self.is_channel:
            return 1.0
        return 1 / max(float(np.linalg.svd(self.data, compute_uv=False)[-1]), 1e-300)

    @cached_property
    def axes(self) -> tuple[int, ...]:
        """For each qubit of a unitary, the one Pauli that it commutes with there, or ANY_AXIS."""
        return tuple(self._axis(qubit) for qubit in range(self.num_qubits))

    def _axis(self, qubit: int) -> int:
        high, low = 2 ** (self.num_qubits - qubit - 1), 2**qubit
        tensor = self.data.reshape(high, 2, low, high, 2, low)
        weights = np.abs(np.einsum("aibcjd,pji->pabcd", tensor, PAULIS[1:])).reshape(3, -1).max(1)
        present = np.flatnonzero(weights > ROUNDING)
        return int(present[0]) + 1 if len(present) == 1 else ANY_AXIS


def remembered[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Cache a function of a matrix. What is known of a large one must not keep it alive."""
    of_small = lru_cache(maxsize=4096)(function)

    @wraps(function)
    def cached(matrix: Matrix, *rest: Any) -> Result:
        if matrix.memo is None:
            return of_small(matrix, *rest)
        if (key := (function.__name__, *rest)) not in matrix.memo:
            matrix.memo[key] = function(matrix, *rest)
        return matrix.memo[key]

    return cached


@lru_cache(maxsize=4096)
def _shared(content: bytes, size: int, is_channel: bool) -> Matrix:
    data = np.frombuffer(content, float if is_channel else complex)
    return Matrix(data.reshape(size, size), is_channel)


def _make(data: np.ndarray, is_channel: bool) -> Matrix:
    floats = np.ascontiguousarray(data, float if is_channel else complex).view(float)
    clean = np.where(np.abs(floats) > ROUNDING, floats, 0.0).view(float if is_channel else complex)
    if clean.nbytes > _MAX_SHARED_BYTES:
        return Matrix(clean, is_channel)
    return _shared(clean.tobytes(), len(clean), is_channel)


def unitary(data: np.ndarray) -> Matrix:
    """A unitary. Equal small ones are one object."""
    return _make(data, False)


def channel(data: np.ndarray) -> Matrix:
    """A channel in the Pauli basis. Equal small ones are one object."""
    return _make(data, True)


@remembered
def compose(first: Matrix, second: Matrix, positions: tuple[int, ...]) -> Matrix:
    """``first``, then ``second`` on the qubits ``positions`` of it."""
    if first.is_channel or second.is_channel:
        first, second = first.as_channel, second.as_channel
    return _make(embed(second.data, positions, first.num_qubits) @ first.data, first.is_channel)


def controlled(matrix: Matrix, truth: tuple[bool, ...]) -> Matrix:
    """``matrix`` where control qubits, which come first, spell a value whose ``truth`` holds."""
    controls = len(truth).bit_length() - 1
    if matrix.is_channel:  # the controls are classical, so a channel may measure them
        on, off = (_projection(np.equal(truth, wanted), controls) for wanted in (True, False))
    else:
        on, off = np.diag(truth), np.diag(np.logical_not(truth))
    data = np.kron(matrix.data, on) + np.kron(np.eye(len(matrix.data)), off)
    return _make(data, matrix.is_channel)


def _projection(wanted: np.ndarray, controls: int) -> np.ndarray:
    outcomes = [np.outer(vector, vector) / 2 for vector in ([1, 0, 0, 1], [1, 0, 0, -1])]
    total = np.zeros((4**controls, 4**controls))
    for value in np.flatnonzero(wanted):
        total += reduce(np.kron, [outcomes[value >> bit & 1] for bit in reversed(range(controls))])
    return total
