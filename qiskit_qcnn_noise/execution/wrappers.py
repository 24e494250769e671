"""Small runners that change what another one measures. They compose in any order."""

import math
from collections.abc import Sequence

import numpy as np

from qiskit_qcnn_noise.noise.injectors import OutputNoise
from qiskit_qcnn_noise.runner import (
    Gradients,
    Mapped,
    PullBack,
    Request,
    Runner,
    WeightSets,
    Wrapper,
)

_STEP = 1e-6


class Disturbed(Mapped):
    """A runner with noise on its outputs."""

    def __init__(self, inner: Runner, noise: OutputNoise, rng: np.random.Generator) -> None:
        super().__init__(inner)
        self._noise, self._rng, self.note = noise, rng, f"{noise} acts on each measured Pauli."
        own = noise.scatter(len(inner.task.paulis))
        self.scatter, self.is_exact = math.hypot(inner.scatter, own), inner.is_exact and not own

    def apply(self, values: np.ndarray) -> np.ndarray:
        # A user's own function may write into its argument, which `pull_back` still needs.
        return self._noise.apply(
            values if self._noise.precedes_shift_rule else values.copy(), self._rng
        )

    def pull_back(self, values: np.ndarray, by_result: np.ndarray) -> np.ndarray:
        if self._noise.pull_back is not None:
            return self._noise.pull_back(values, by_result)
        seed, slopes = self._rng.integers(2**63), np.empty_like(values)
        for column, middle in enumerate(values.T):
            ends = [
                np.clip(middle + step, np.minimum(middle, -1), np.maximum(middle, 1))
                for step in (_STEP, -_STEP)
            ]
            sides = np.array([values, values])
            sides[:, :, column] = ends
            # Both sides get the same draws, which then cancel.
            up, down = (self._noise.apply(side, np.random.default_rng(seed)) for side in sides)
            slopes[:, column] = np.vecdot(up - down, by_result) / (ends[0] - ends[1])
        return slopes


class Mitigated(Mapped):
    """A runner that divides depolarizing noise of probability ``p`` out of each value."""

    def __init__(self, inner: Runner, p: float) -> None:
        super().__init__(inner)
        self._factor = 1 / (1 - p)
        self.gain = inner.gain * self._factor
        self.note = f"Mitigation multiplies each measured Pauli by {self._factor:.4g}."

    def apply(self, values: np.ndarray) -> np.ndarray:
        return self._factor * values

    def pull_back(self, values: np.ndarray, by_result: np.ndarray) -> np.ndarray:
        return self._factor * by_result

    def error_bound(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._factor * self.inner.error_bound(rows, weights)


class Held(Wrapper):
    """A runner of only the ``free`` weights of another. The rest are read from ``held``."""

    def __init__(self, inner: Runner, held: np.ndarray, free: slice) -> None:
        super().__init__(inner)
        self._held, self._free = held, free

    def with_held(self, weights: np.ndarray) -> np.ndarray:
        """The weights of the inner runner."""
        return np.concatenate(
            (self._held[: self._free.start], weights, self._held[self._free.stop :])
        )

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        def widened(sets: WeightSets) -> WeightSets:
            return WeightSets(self.with_held(sets.base), sets.index + self._free.start, sets.shift)

        return self.inner.run([Request(rows, widened(sets)) for rows, sets in requests])

    def vjp(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool = False, wants_rows: bool = False
    ) -> tuple[np.ndarray, PullBack]:
        values, back = self.inner.vjp(rows, self.with_held(weights), per_row, wants_rows)

        def pull_back(by_values: np.ndarray, wants_rows: bool) -> Gradients:
            by_weights, by_rows = back(by_values, wants_rows)
            return by_weights[..., self._free], by_rows

        return values, pull_back
