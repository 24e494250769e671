"""Simulations in which the circuit itself, and so its noise, changes with the weights or row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.runner import Gradients, PullBack, Request, Runner, WeightSets, Wrapper

_NOTHING = np.empty((1, 0))
_MAX_CACHED = 4096


@dataclass
class Smoothing:
    """A switch by which training asks for a stand-in's values too, so that they match its slopes.

    Attributes:
        mode: ``"typical"``; ``"held"`` to keep the errors of the last weights; or nothing.
    """

    mode: str = ""


class GateByGate(Wrapper):
    """A runner of the circuit as it is synthesised for the weights, with noise on each gate.

    A synthesis jumps as its weights change, so slopes and shifted weights go through a stand-in.

    Args:
        typical: The runner in which depolarizing noise stands in for the synthesis.
        at: Gives the runner that is true to the synthesis at some weights.
        deciding: The weights that the synthesis depends on.
        holds: That runner takes other weights too, and keeps its errors.
        smoothing: The switch.
    """

    def __init__(
        self,
        typical: Runner,
        at: Callable[[np.ndarray], Runner],
        deciding: list[int],
        holds: bool,
        smoothing: Smoothing,
    ) -> None:
        super().__init__(typical)
        self._at, self._deciding, self._smoothing = at, deciding, smoothing
        self.stand_in = "held" if holds else "typical"
        self._last: tuple[bytes, Runner] | None = None

    def _runners(self, weights: np.ndarray) -> tuple[Runner, Runner]:
        """Those for values at these weights, and for all else."""
        mode, key, last = self._smoothing.mode, weights[self._deciding].tobytes(), self._last
        if mode == "typical":
            return self.inner, self.inner
        if last is None or not (mode or last[0] == key):
            last = self._last = key, self._at(weights)
        return last[1], last[1] if self.stand_in == "held" else self.inner

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [self._values(*request) for request in requests]

    def _values(self, rows: np.ndarray, sets: WeightSets) -> np.ndarray:
        true, smooth = self._runners(sets.base)
        if true is smooth or not sets.shift.any():
            return true.run([Request(rows, sets)])[0]
        gap = true.values(rows, sets.base) - smooth.values(rows, sets.base)
        return smooth.run([Request(rows, sets)])[0] + gap

    def vjp(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool = False, wants_rows: bool = False
    ) -> tuple[np.ndarray, PullBack]:
        true, smooth = self._runners(weights)
        values, back = smooth.vjp(rows, weights, per_row, wants_rows)
        return values if true is smooth else true.values(rows, weights), back

    def error_bound(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._runners(weights)[0].error_bound(rows, weights)

    def report(self) -> NoiseReport:
        report = self._at(np.random.default_rng(0).normal(size=len(self.task.weights))).report()
        report.note("These are the gates of a typical synthesis; each call works out its own.")
        return report


class PreparedRows(Wrapper):
    """A runner of one circuit for each row, which prepares that row's state with noisy gates.

    With ``circuits_only``, it leaves amplitudes to the inner runner.
    """

    def __init__(self, inner: Runner, build: Callable[[Any], Runner], circuits_only: bool) -> None:
        super().__init__(inner)
        self._build, self._circuits_only, self.takes_densities = build, circuits_only, circuits_only
        self._known: dict[int, tuple[Any, Runner]] = {}

    def _runner(self, row: Any) -> Runner:
        if isinstance(row, np.ndarray):
            return self._build(row)
        known = self._known.get(id(row))
        if known is None or known[0] != row:
            if len(self._known) >= _MAX_CACHED:
                self._known.clear()
            known = self._known[id(row)] = row.copy(), self._build(row)
        return known[1]

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        if self._circuits_only and requests[0].rows.dtype != object:
            return self.inner.run(requests)
        return [
            np.hstack([self._runner(row).run([Request(_NOTHING, sets)])[0] for row in rows])
            for rows, sets in requests
        ]

    def vjp(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool = False, wants_rows: bool = False
    ) -> tuple[np.ndarray, PullBack]:
        if rows.dtype != object:
            return self.inner.vjp(rows, weights, per_row, wants_rows)
        each = [self._runner(row).vjp(_NOTHING, weights) for row in rows]

        def pull_back(by_values: np.ndarray, wants_rows: bool) -> Gradients:
            pairs = zip(each, by_values, strict=True)
            shares = [back(pull[None], False)[0] for (_, back), pull in pairs]
            return np.array(shares) if per_row else np.sum(shares, axis=0), None

        return np.concatenate([values for values, _ in each]), pull_back

    def error_bound(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.zeros(len(rows))  # states are always simulated exactly

    def report(self) -> NoiseReport:
        if self._circuits_only:
            return self.inner.report()
        state = np.random.default_rng(0).normal(size=2 ** len(self.task.loaded))
        return self._build(state).report()
