"""The exact chances of classical bits, behind the reading methods of Qiskit's ``BitArray``."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np
from qiskit.primitives import BitArray

from qiskit_qcnn_noise.circuits.measured_bits import MAX_JOINT_BITS, values_of
from qiskit_qcnn_noise.circuits.outcomes import draw_counts
from qiskit_qcnn_noise.simulator.costs import TooLargeError


class Factor(NamedTuple):
    """Sources of bits that are independent of all others, and the chances of their outcomes."""

    sources: tuple[int, ...]
    chances: np.ndarray


class Distribution:
    """The chances of some bits, for each set of parameter values of a pub.

    It is read like a ``BitArray``, but each count is a probability.

    Attributes:
        shape: That of the pub.
        num_bits: How many bits an outcome has.
        num_shots: None.
    """

    num_shots = None

    def __init__(
        self, factors: Sequence[Factor], held: Sequence[int | None], shape: tuple[int, ...]
    ) -> None:
        self._factors, self._held, self.shape, self.num_bits = factors, held, shape, len(held)

    def __repr__(self) -> str:
        return f"Distribution(<shape={self.shape}, num_bits={self.num_bits}>)"

    def __getattr__(self, name: str) -> NoReturn:
        hint = " A BitArray has: run with shots to get one." * hasattr(BitArray, name)
        raise AttributeError(f"A Distribution has no {name!r}.{hint}")

    def __getitem__(self, loc: Any) -> Distribution:
        picks = np.arange(math.prod(self.shape)).reshape(self.shape)[loc]
        factors = [Factor(own, chances[np.ravel(picks)]) for own, chances in self._factors]
        return Distribution(factors, self._held, np.shape(picks))

    def slice_bits(self, indices: int | Sequence[int]) -> Distribution:
        """The distribution of only these bits."""
        held = [self._held[index] for index in np.ravel(indices).tolist()]
        return Distribution(self._factors, held, self.shape)

    @cached_property
    def _table(self) -> tuple[list[int], np.ndarray]:
        """The outcomes that can occur, and their chances in each row."""
        keys, table = [0], np.ones((rows := math.prod(self.shape), 1))
        for sources, chances in self._factors:
            if not (used := [source for source in sources if source in self._held]):
                continue
            if len(used) < len(sources):
                others = tuple(-1 - bit for bit, own in enumerate(sources) if own not in used)
                chances = chances.reshape(rows, *[2] * len(sources)).sum(others).reshape(rows, -1)
            own, (possible,) = values_of(self._held, used), chances.any(axis=0).nonzero()
            if len(keys) * len(possible) > 2**MAX_JOINT_BITS:
                raise TooLargeError(
                    f"These {self.num_bits} bits have too many outcomes to list. Take some of them "
                    "with slice_bits, run with shots, or measure before you transpile. In a "
                    "SamplerQNN, use AdjointSamplerGradient."
                )
            keys = [own[index] + key for index in possible.tolist() for key in keys]
            table = (chances[:, possible, None] * table[:, None, :]).reshape(rows, -1)
        return keys, table.reshape(*self.shape, len(keys))

    def get_int_counts(self, loc: Any = None) -> dict[int, float]:
        """The chance of each outcome that can occur, at one index or as a mean over all."""
        keys, table = self._table
        chances = table if loc is None else table[*np.index_exp[loc], :]
        if chances.ndim > 1:
            chances = chances.reshape(-1, len(keys)).mean(axis=0)
        return {key: chance for key, chance in zip(keys, chances.tolist(), strict=True) if chance}

    def get_counts(self, loc: Any = None) -> dict[str, float]:
        """The same, by bit strings."""
        form = f"0{self.num_bits}b"
        return {format(key, form): chance for key, chance in self.get_int_counts(loc).items()}

    get_probabilities = get_counts

    def draw(self, shots: int, rng: np.random.Generator) -> BitArray:
        """So many shots for each index."""
        rows = math.prod(self.shape)
        bits = np.zeros((rows, shots, self.num_bits), bool)
        for sources, chances in self._factors:
            counts, outcomes = draw_counts(chances, shots, rng), np.indices(chances.shape)[1]
            drawn = rng.permuted(outcomes.repeat(counts.ravel()).reshape(rows, shots), axis=1)
            for bit, source in enumerate(sources):
                bits[..., self._held.index(source)] = drawn >> bit & 1
        return BitArray.from_bool_array(bits.reshape(*self.shape, *bits.shape[1:]), order="little")
