"""Split a sum of Paulis into the blocks that its Pauli symmetries leave unmixed.

A Pauli is a pair of bit masks (x, z) and stands for i^|x & z| X^x Z^z. A sector is a number whose
bit j is set where symmetry j is -1. Each symmetry uses up one qubit, its pivot, and a sector's
basis states are the bit strings of the other qubits, projected onto the sector.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array

_POWERS_OF_I = np.array([1, 1j, -1, -1j])


class Sectors:
    """The blocks of every real sum of the Paulis (x, z), built from tables that they all share."""

    def __init__(self, x: np.ndarray, z: np.ndarray, num_qubits: int) -> None:
        self._num_qubits = num_qubits
        self._symmetries = _symmetries((x << num_qubits | z).tolist(), num_qubits)
        self.count = 2 ** len(self._symmetries)
        self.size = 2**num_qubits // self.count
        self._pivots = sum(pivot for pivot, _, _ in self._symmetries)

        # Within a sector a symmetry is just a sign, so multiplying by it can clear its pivot.
        turns, self._charges = _ones(x & z), np.zeros_like(x)
        for bit, (pivot, its_x, its_z) in enumerate(self._symmetries):
            hit = ((x if its_x else z) & pivot) > 0
            turns += hit * (_ones(its_x & its_z) + 2 * _ones(z & its_x))
            x, z = x ^ hit * its_x, z ^ hit * its_z
            self._charges |= hit << bit
        self._x, self._z = x & ~self._pivots, z & ~self._pivots
        self._phases = _phase(turns)
        self._flips, self._flip_of_term = np.unique(self._x, return_inverse=True)

    @property
    def num_bytes(self) -> int:
        """The memory that the tables and two blocks will take."""
        return self.size * (len(self._x) + 2 * len(self._flips)) * (self._phases.itemsize + 8)

    def block(self, coefficients: np.ndarray, sector: int) -> csr_array:
        """One sum within one sector, real if it can be."""
        return csr_array((self._entries(coefficients, sector).ravel(), *self._pattern))

    def dense_block(self, coefficients: np.ndarray, sector: int) -> np.ndarray:
        """The same as an array, in LAPACK's order."""
        block = np.zeros((self.size, self.size), self._phases.dtype, order="F")
        block[np.arange(self.size)[:, None], self._columns] = self._entries(coefficients, sector)
        return block

    def bounds(self, coefficients: np.ndarray) -> tuple[np.ndarray, float]:
        """Each sector's mean energy, and how far from it a level can lie."""
        constant, means = (self._x | self._z) == 0, np.zeros(self.count)
        for term in np.flatnonzero(constant):
            signs = _sign(np.arange(self.count) & self._charges[term])
            means += coefficients[term] * self._phases[term].real * signs
        return means, np.abs(coefficients[~constant]).sum()

    def basis(self, sector: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions and the values of each basis state's amplitudes, a column for each."""
        positions, values = self._strings[None], np.ones((1, self.size))
        for bit, (pivot, x, z) in reversed(list(enumerate(self._symmetries))):
            odd = sector >> bit & 1
            if x:
                factors = _phase(_ones(x & z) + 2 * odd) * _sign(positions & z)
                values = np.concatenate([values, factors * values]) / np.sqrt(2)
                positions = np.concatenate([positions, positions ^ x])
            else:
                positions = positions | pivot * (_ones(positions & z) + odd & 1)
        return positions, values

    def expand(self, vectors: np.ndarray, sector: int) -> np.ndarray:
        """A sector's vector, or rows of them, as amplitudes on all the qubits."""
        positions, values = self.basis(sector)
        amplitudes = values * vectors[..., None, :]
        states = np.zeros((*vectors.shape[:-1], 2**self._num_qubits), amplitudes.dtype)
        states[..., positions] = amplitudes
        return states

    def locate(self, state: np.ndarray) -> tuple[np.ndarray, int]:
        """Undo `expand` for one state."""
        peak, sector = int(np.abs(state).argmax()), 0
        for bit, (_, x, z) in enumerate(self._symmetries):
            eigenvalue = _phase(_ones(x & z)) * _sign(peak & z) * state[peak] / state[peak ^ x]
            sector |= int(eigenvalue.real < 0) << bit
        positions, values = self.basis(sector)
        return state[positions[0]] / values[0], sector

    def _entries(self, coefficients: np.ndarray, sector: int) -> np.ndarray:
        weights = coefficients * _sign(self._charges & sector)
        return (self._terms @ weights).reshape(self.size, -1)

    @cached_property
    def _strings(self) -> np.ndarray:
        return np.flatnonzero(np.arange(2**self._num_qubits) & self._pivots == 0)

    @cached_property
    def _columns(self) -> np.ndarray:
        """For each row, the column that each distinct flip leads to."""
        index = np.int32 if self.size * len(self._x) < 2**31 else np.int64
        flips = np.searchsorted(self._strings, self._flips).astype(index)
        return np.arange(self.size, dtype=index)[:, None] ^ flips

    @cached_property
    def _pattern(self) -> tuple[np.ndarray, np.ndarray]:
        starts = np.arange(self.size + 1, dtype=self._columns.dtype) * len(self._flips)
        return self._columns.ravel(), starts

    @cached_property
    def _terms(self) -> csc_array:
        """The linear map from coefficients to a block's stored entries."""
        starts, shape = self._pattern[1][:-1], (len(self._x), self.size)
        values = np.empty(shape, self._phases.dtype)
        for row, x, z, phase in zip(values, self._x, self._z, self._phases, strict=True):
            row[:] = phase * _sign((self._strings ^ x) & z)
        places = self._flip_of_term.astype(starts.dtype)[:, None] + starts
        ends = np.arange(len(self._x) + 1, dtype=starts.dtype) * self.size
        return csc_array((values.ravel(), places.ravel(), ends), (self._columns.size, shape[0]))


def _symmetries(terms: list[int], num_qubits: int) -> list[tuple[int, int, int]]:
    """As many independent Paulis as commute with the terms and each other, as (pivot, x, z).

    Those that flip qubits come first. Where two anticommute, one made of Z alone is preferred.
    """

    def commuting(paulis: list[int], other: int) -> list[int]:
        swapped = other >> num_qubits | other % 2**num_qubits << num_qubits
        clashes = [pauli for pauli in paulis if (pauli & swapped).bit_count() % 2]
        return [p ^ clashes[0] if p in clashes else p for p in paulis if p not in clashes[:1]]

    pool, chosen = [1 << bit for bit in range(2 * num_qubits)], []
    for term in terms:
        pool = commuting(pool, term)
    while pool:
        chosen.append(pool[0])
        pool = commuting(pool[1:], pool[0])

    reduced: dict[int, int] = {}  # Gauss-Jordan elimination, with at most one pivot on a qubit
    for shift in (num_qubits, 0):
        for pivot in (1 << qubit for qubit in range(num_qubits)):
            column = pivot << shift
            if pivot not in reduced and (row := next((p for p in chosen if p & column), 0)):
                chosen = [p ^ row if p & column else p for p in chosen if p != row]
                reduced = {key: p ^ row if p & column else p for key, p in reduced.items()}
                reduced[pivot] = row
    return [(pivot, pauli >> num_qubits, pauli % 2**num_qubits) for pivot, pauli in reduced.items()]


def _ones(masks: np.ndarray | int) -> np.ndarray:
    return np.bitwise_count(masks).astype(np.int64)


def _sign(masks: np.ndarray | int) -> np.ndarray:
    return 1.0 - 2.0 * (np.bitwise_count(masks) & 1)


def _phase(quarter_turns: np.ndarray) -> np.ndarray:
    phases = _POWERS_OF_I[quarter_turns % 4]
    return phases if (quarter_turns % 2).any() else phases.real
