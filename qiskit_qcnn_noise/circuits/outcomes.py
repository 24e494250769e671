"""The outcomes of measured bits. Their chances and the bits' Z strings follow from each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import batched
from typing import Any

import numpy as np

PauliTerm = tuple[tuple[int, str], ...]
"""A Pauli string as (qubit, letter) pairs, sorted by qubit, with the identities left out."""

_BITS_AT_ONCE = 5


def record(clbit: int) -> int:
    """The negative number by which a Pauli string names a bit that was measured earlier."""
    return -1 - clbit


@dataclass(frozen=True)
class ZStrings(Sequence[PauliTerm]):
    """Every product of Zs within each group of qubits, without a list of them.

    Within a group, bit ``i`` of a string's position, counted from 1, says whether it has qubit
    ``i``. A qubit may be a `record`.
    """

    groups: tuple[tuple[int, ...], ...]

    @property
    def columns(self) -> list[slice]:
        """The positions of each group's strings."""
        found = [slice(0)]
        for group in self.groups:
            found.append(slice(start := found[-1].stop, start + 2 ** len(group) - 1))
        return found[1:]

    def __len__(self) -> int:
        return sum(2 ** len(group) - 1 for group in self.groups)

    def __iter__(self) -> Iterator[PauliTerm]:
        return (
            z_string(group, bits) for group in self.groups for bits in range(1, 2 ** len(group))
        )

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        pairs = zip(self.groups, self.columns, strict=True)
        return next(
            z_string(group, index - own.start + 1) for group, own in pairs if index < own.stop
        )


def z_string(qubits: Sequence[int], bits: int) -> PauliTerm:
    """Z on those of the qubits whose bit is set."""
    return tuple(sorted([(qubit, "Z") for bit, qubit in enumerate(qubits) if bits >> bit & 1]))


def letters_read(paulis: Sequence[PauliTerm]) -> list[tuple[int, str]]:
    """Each qubit that the strings read, once with each letter that they read there."""
    if isinstance(paulis, ZStrings):
        return [(qubit, "Z") for group in paulis.groups for qubit in group]
    return list(dict.fromkeys(pair for pauli in paulis for pair in pauli))


class BitMap:
    """A linear map of tables that applies a 2 x 2 matrix to each bit of the last index."""

    def __init__(self, matrices: Sequence[np.ndarray]) -> None:
        runs = batched(matrices, _BITS_AT_ONCE, strict=False)
        self._factors = [reduce(np.kron, reversed(run)) for run in runs]

    def apply(self, table: np.ndarray, transposed: bool = False) -> np.ndarray:
        """The mapped table."""
        shape, below = table.shape, 1
        for factor in self._factors:
            matrix, size = factor.T if transposed else factor, len(factor)
            if below == 1:
                table = table.reshape(-1, size) @ matrix.T
            else:
                table = matrix @ table.reshape(-1, size, below)
            below *= size
        return table.reshape(shape)


@cache
def walsh(bits: int, factor: float = 1.0) -> BitMap:
    """From chances to Z strings or, with the ``factor`` 1/2, back."""
    return BitMap([factor * np.array([[1.0, 1], [1, -1]])] * bits)


def with_identity(strings: np.ndarray, value: float = 1.0) -> np.ndarray:
    """The values of a group's strings, after that of the empty string."""
    whole = np.empty((*strings.shape[:-1], strings.shape[-1] + 1))
    whole[..., 0], whole[..., 1:] = value, strings
    return whole


def chances_of(strings: np.ndarray) -> np.ndarray:
    """From the values of a group's strings to the chances of its outcomes."""
    return walsh(strings.shape[-1].bit_length(), 0.5).apply(with_identity(strings))


def draw_counts(chances: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
    """How often each outcome occurs. Rounding may have left the chances a little off."""
    chances = np.maximum(chances, 0)
    return rng.multinomial(shots, chances / chances.sum(axis=-1, keepdims=True))
