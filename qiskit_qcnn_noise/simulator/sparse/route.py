"""The route that evaluates expansions, and widens one wherever its bound is passed."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qiskit_qcnn_noise.runner import Gradients, PullBack
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.cones.leaving import cheapest
from qiskit_qcnn_noise.simulator.operations import Part, Read
from qiskit_qcnn_noise.simulator.sparse.bounded import BoundedProgram, member_cost
from qiskit_qcnn_noise.simulator.sparse.expansion import ANY_ANGLE, Expansion, Walk

HEADROOM = 2  # between the expected bound and max_error
_LEVEL = 4  # by which each level lowers the expected bound
_BLIND_LEVELS = 3
_DRIFT = 0.02  # of a weight, beyond which an expansion that fails is made anew and not widened
_STALE = 0.5  # and beyond which it is in any case, as its slopes may be off
_SLOW_ROOM, _MAX_ROOM = 2**19, 2**23  # entries of one expansion; the most take seconds to record
_HOPELESS = 4  # an expected bound so many times too large is not worth running

_Run = Callable[[BoundedProgram, np.ndarray], Any]


def worth(cycles: float, by_far: bool) -> float:
    """The entries up to which an expansion beats so many cycles. To drop terms it must, by far."""
    return cycles / costs.CYCLES_PER_TERM / (4 if by_far else 1.2)


def room_for(reads: int) -> int:
    """The entries that each of so many expansions may have within the memory limit."""
    return int(min(costs.memory_limit() / (300 + 100 * reads), _MAX_ROOM))


class SparseRoute:
    """The sparse method on each read's cone. It proves each value to be within ``max_error``.

    A row takes the first level of expansions that meets its bound. Where an exact part is about as
    quick as an expansion, that is the last level.

    Args:
        is_blind: Keep the terms that matter for any angles, so that no value depends on earlier
            calls. Otherwise, and at the higher levels, keep those that matter near the weights.
        exact: Gives the exact parts for all reads, in case few expansions turn out to pay.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        num_weights: int,
        max_error: float,
        is_blind: bool,
        exact: Callable[[], list[Part]] | None = None,
    ) -> None:
        self.parts, self.max_error, self.is_blind = parts, max_error, is_blind
        self.floats_per_weight_set = self._num_weights = num_weights
        self._columns = np.argsort([part.reads[0].column for part in parts])
        self._walks: dict[int, Walk] = {}
        self._exact = exact
        # By read and level, each with the weights that it suits if it is not blind.
        self._programs: dict[tuple[int | None, int], tuple[BoundedProgram, np.ndarray | None]] = {}

    def of(self, parts: Sequence[Part]) -> SparseRoute:
        """The same method on other cones."""
        return SparseRoute(parts, self._num_weights, self.max_error, self.is_blind)

    def cost(self, rows: int, sets: int) -> float:
        if not self.is_blind:
            return math.inf  # unknown until the weights are
        return costs.CYCLES_PER_CALL + sets * self._program(None, 0, np.empty(0))[0].cost(rows)

    def _is_aware(self, level: int) -> bool:
        return not self.is_blind or level >= _BLIND_LEVELS

    def _target(self, level: int) -> float:
        tightenings = level - _BLIND_LEVELS * (self.is_blind and self._is_aware(level))
        return self.max_error / HEADROOM / _LEVEL**tightenings

    def _member(self, read: int, level: int, weights: np.ndarray) -> Expansion | Part:
        cone, target = self.parts[self._columns[read]], self._target(level)
        walk = self._walks.get(read) or self._walks.setdefault(read, Walk(cone))
        shares = walk.shares(weights if self._is_aware(level) else ANY_ANGLE)
        room = room_for(len(self.parts))
        found = walk.expand(shares, target, min(room, 2**14))  # quicker than any exact part to plan
        if found and found.estimate <= target:
            return found
        if fits := costs.fits(exact := cheapest(cone)):
            room = min(room, int(worth(member_cost(exact), bool(self.max_error))))
        found = walk.expand(shares, target, room)
        if found is None or (fits and found.estimate > target):
            return exact
        is_hopeless = found.estimate > _HOPELESS * max(self.max_error, target)
        if is_hopeless and room > _SLOW_ROOM and self._is_aware(level):
            raise self._unmet(HEADROOM * found.estimate)  # before all other reads take as long
        return found

    def _members(
        self, reads: Sequence[int], level: int, weights: np.ndarray
    ) -> Sequence[Expansion | Part]:
        members: list[Expansion | Part] = []
        spent, whole, budget = 0.0, None, np.inf
        for column, read in enumerate(reads):
            if isinstance(member := self._member(read, level, weights), Part):
                member = member._replace(reads=(Read(column, member.reads[0].pauli),))
                if whole is None and self._exact and not level:
                    whole = self._exact()
                    budget = (
                        sum(map(member_cost, whole)) / 2 if all(map(costs.fits, whole)) else np.inf
                    )
            members.append(member)
            spent += member_cost(member)
            if whole and spent * len(reads) / len(members) > budget:
                return whole
        return members

    def _program(
        self, read: int | None, level: int, weights: np.ndarray
    ) -> tuple[BoundedProgram, np.ndarray | None]:
        """That of one read, or of all."""
        if (found := self._programs.get((read, level))) is None:
            reads = range(len(self.parts)) if read is None else [read]
            cones = [self.parts[self._columns[each]] for each in reads]
            program = BoundedProgram(self._members(reads, level, weights), cones, self._num_weights)
            anchor = weights.copy() if self._is_aware(level) else None
            found = self._programs[read, level] = program, anchor
        return found

    def _attempt(
        self, read: int | None, level: int, rows: np.ndarray, weights: np.ndarray, run: _Run
    ) -> tuple[np.ndarray, np.ndarray, PullBack, Sequence[Expansion | Part]]:
        """Run one program, or a new one if the weights have left it behind."""
        program, anchor = self._program(read, level, weights)
        outputs, back = run(program, rows)
        outputs[..., program.exact] = 0
        half = outputs.shape[-1] // 2
        bounds = outputs[..., half:].max(axis=0)  # one level for all weight sets, or slopes jump
        drift = 0 if anchor is None else np.abs(weights - anchor).max(initial=0)
        if drift > (_DRIFT if bounds.max() > self.max_error else _STALE):
            self._programs.pop((read, level), None)
            return self._attempt(read, level, rows, weights, run)
        return outputs[..., :half], bounds, back, program.members

    def _climb(
        self, rows: np.ndarray, weights: np.ndarray, run: _Run
    ) -> tuple[np.ndarray, np.ndarray, list[tuple[Any, Any, PullBack]]]:
        """The values and bounds, and the rows, reads and pull-back of each program that was run."""
        values, bounds, back, firsts = self._attempt(None, 0, rows, weights, run)
        runs: list[tuple[Any, Any, PullBack]] = [(slice(None), slice(None), back)]
        for read in np.flatnonzero((bounds > self.max_error).any(axis=0)).tolist():
            level, column, member = 0, slice(read, read + 1), firsts[read]
            while (failing := np.flatnonzero(bounds[:, read] > self.max_error)).size:
                is_full = isinstance(member, Expansion) and member.estimate > self._target(level)
                if is_full and self._is_aware(level):
                    break
                level = _BLIND_LEVELS if is_full else level + 1
                found = self._attempt(read, level, rows[failing], weights, run)
                values[:, failing, column], bounds[failing, column], back, (member,) = found
                runs.append((failing, column, back))
        if (bounds > self.max_error).any():
            raise self._unmet(bounds.max())
        return np.ascontiguousarray(values), bounds, runs

    def _unmet(self, bound: float) -> costs.TooLargeError:
        return costs.TooLargeError(
            f"This circuit is too wide to simulate exactly, and within the memory limit the sparse "
            f"method proves a bound of about {1.06 * bound:.2g}, not max_error={self.max_error:g}. "
            f"Raise max_error, or use fewer layers. {costs.MEMORY_VARIABLE} sets the limit."
        )

    def bounded(self, rows: np.ndarray, weight_sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`values`, and the bound of each row and read."""
        centre = np.median(weight_sets, axis=0) if len(weight_sets) > 1 else weight_sets[0]
        return self._climb(rows, centre, lambda p, r: (p.values(r, weight_sets), None))[:2]

    def values(self, rows: np.ndarray, weight_sets: np.ndarray) -> np.ndarray:
        return self.bounded(rows, weight_sets)[0]

    def vjp(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool = False
    ) -> tuple[np.ndarray, PullBack]:
        def run(program: BoundedProgram, own: np.ndarray) -> tuple[np.ndarray, PullBack]:
            outputs, back = program.vjp(own, weights, per_row)
            return outputs[None], back

        values, _, runs = self._climb(rows, weights, run)

        def pull_back(by_outputs: np.ndarray, wants_rows: bool) -> Gradients:
            left, by_rows = by_outputs.copy(), np.zeros(rows.shape) if wants_rows else None
            by_weights = np.zeros((len(rows), len(weights)) if per_row else len(weights))
            for own, reads, back in reversed(runs):  # a value's last run is the one that counts
                pull = left[own, reads]
                shares = back(np.hstack([pull, np.zeros_like(pull)]), wants_rows)
                by_weights[own if per_row else ...] += shares[0]
                if by_rows is not None:
                    by_rows[own] += shares[1]
                left[own, reads] = 0
            return by_weights, by_rows

        return values[0], pull_back
