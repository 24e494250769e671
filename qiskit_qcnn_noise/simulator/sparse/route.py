"""The route that evaluates expansions, and widens one wherever its bound is passed."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from qiskit_qcnn_noise.runner import Gradients, PullBack
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.assembly.program import Program
from qiskit_qcnn_noise.simulator.assembly.records import assemble
from qiskit_qcnn_noise.simulator.assembly.writer import PartWriter, Wiring
from qiskit_qcnn_noise.simulator.cones.leaving import cheapest
from qiskit_qcnn_noise.simulator.kernels.simd import LANES
from qiskit_qcnn_noise.simulator.operations import Part, Read
from qiskit_qcnn_noise.simulator.sparse.expansion import Expansion, ExpansionWriter, Walk

ANY_ANGLE = np.pi / 4
FAR_QUICKER = 4  # by entries, of which about half are sums that a step must run
HEADROOM = 2  # between the expected bound and max_error
_LEVEL = 4  # by which each level lowers the expected bound
_BLIND_LEVELS = 3
_DRIFT = 0.02  # of a weight, beyond which an expansion that fails is made anew and not widened
_SLOW_ROOM, _MAX_ROOM = 2**19, 2**23  # entries of one expansion; the most take seconds to record
_HOPELESS = 4


def room_for(reads: int) -> int:
    """The entries that each of so many expansions may have within the memory limit."""
    return int(min(costs.memory_limit() / (300 + 100 * reads), _MAX_ROOM))


class _Bounded(Program):
    """A program of expansions and exact parts. It gives all their values, and then all bounds."""

    def __init__(
        self, members: Sequence[Expansion | Part], cones: list[Part], weights: int
    ) -> None:
        super().__init__(cones, (), weights, 2 * len(cones))
        self.members, parts = members, [each for each in members if isinstance(each, Part)]
        self.exact = [len(cones) + read.column for part in parts for read in part.reads]
        self._state_size = max(
            costs.state_size(each.width, each.mixed) if isinstance(each, Part) else each.size
            for each in members
        )

    @cached_property
    def tile_cost(self) -> float:
        return sum(map(_cost, self.members))

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        return assemble(
            partial(PartWriter, each, Wiring(), self._blocks)
            if isinstance(each, Part)
            else partial(ExpansionWriter, each, (index, index + len(self.parts)))
            for index, each in enumerate(self.members)
        )

    def _is_narrow(self, rows: int) -> bool:
        return super()._is_narrow(rows) and (bool(self.exact) or 4 * rows <= LANES)


def _cost(member: Expansion | Part) -> float:
    return (
        costs.part_cost(member) if isinstance(member, Part) else costs.CYCLES_PER_TERM * member.size
    )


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
        self._programs: dict[tuple[int | None, int], _Bounded] = {}
        self._exact = exact
        self._anchor: np.ndarray | None = None

    def of(self, parts: Sequence[Part]) -> "SparseRoute":
        """The same method on other cones."""
        return SparseRoute(parts, self._num_weights, self.max_error, self.is_blind)

    def cost(self, rows: int, sets: int) -> float:
        return costs.CYCLES_PER_CALL + 4e4 * len(self.parts) * sets * -(-rows // LANES)

    def _target(self, level: int) -> float:
        return self.max_error / HEADROOM / _LEVEL**level

    def _is_aware(self, level: int) -> bool:
        return not self.is_blind or level >= _BLIND_LEVELS

    def _member(self, read: int, level: int, weights: np.ndarray) -> Expansion | Part:
        cone, target = self.parts[self._columns[read]], self._target(level)
        walk = self._walks.get(read) or self._walks.setdefault(read, Walk(cone))
        angles: np.ndarray | float = ANY_ANGLE
        if self._is_aware(level):
            angles = self._anchor = weights.copy() if self._anchor is None else self._anchor
        shares = walk.shares(angles)
        room = room_for(len(self.parts))
        found = walk.expand(shares, target, min(room, 2**14))  # quicker than any exact part to plan
        if found and found.estimate <= target:
            return found
        if fits := costs.fits(exact := cheapest(cone)):
            room = min(room, int(_cost(exact) / costs.CYCLES_PER_TERM / FAR_QUICKER))
        found = walk.expand(shares, target, room)
        if found is None or (fits and found.estimate > target):
            return exact
        if room > _SLOW_ROOM and found.estimate > _HOPELESS * max(self.max_error, target):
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
                    budget = sum(map(_cost, whole)) / 2 if all(map(costs.fits, whole)) else np.inf
            members.append(member)
            spent += _cost(member)
            if whole and spent * len(reads) / len(members) > budget:
                return whole
        return members

    def _program(self, read: int | None, level: int, weights: np.ndarray) -> _Bounded:
        """That of one read, or of all."""
        if (read, level) not in self._programs:
            reads = range(len(self.parts)) if read is None else [read]
            cones = [self.parts[self._columns[each]] for each in reads]
            members = self._members(reads, level, weights)
            self._programs[read, level] = _Bounded(members, cones, self._num_weights)
        return self._programs[read, level]

    def _climb(
        self, rows: np.ndarray, weights: np.ndarray, run: Callable[[_Bounded, np.ndarray], Any]
    ) -> tuple[np.ndarray, np.ndarray, list[tuple[Any, Any, PullBack]]]:
        """The values and bounds, and the rows, reads and pull-back of each program that was run."""

        def attempt(read: int | None, level: int, own: np.ndarray) -> Any:
            program = self._program(read, level, weights)
            outputs, back = run(program, own)
            outputs[..., program.exact] = 0
            half = outputs.shape[-1] // 2  # one level serves all weight sets, or differences jump
            return outputs[..., :half], outputs[..., half:].max(axis=0), back

        values, bounds, back = attempt(None, 0, rows)
        runs: list[tuple[Any, Any, PullBack]] = [(slice(None), slice(None), back)]
        for read in np.flatnonzero((bounds > self.max_error).any(axis=0)).tolist():
            level, column = 0, slice(read, read + 1)
            while (failing := np.flatnonzero(bounds[:, read] > self.max_error)).size:
                if self._is_aware(level) and np.abs(weights - self._anchor).max(initial=0) > _DRIFT:
                    kept = (
                        item for item in self._programs.items() if not self._is_aware(item[0][1])
                    )
                    self._programs, self._anchor = dict(kept), None
                    return self._climb(rows, weights, run)
                if self._is_aware(level) and self._is_full(read, level):
                    break
                level += 1
                values[:, failing, column], bounds[failing, column], back = attempt(
                    read, level, rows[failing]
                )
                runs.append((failing, column, back))
        if (bounds > self.max_error).any():
            raise self._unmet(bounds.max())
        return np.ascontiguousarray(values), bounds, runs

    def _is_full(self, read: int, level: int) -> bool:
        program = self._programs[read if level else None, level]
        member = program.members[0 if level else read]
        return isinstance(member, Expansion) and member.estimate > self._target(level)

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
        def run(program: _Bounded, own: np.ndarray) -> tuple[np.ndarray, PullBack]:
            outputs, back = program.vjp(own, weights, per_row)
            return outputs[None], back

        values, _, runs = self._climb(rows, weights, run)

        def pull_back(by_outputs: np.ndarray, wants_rows: bool) -> Gradients:
            left, by_rows = by_outputs.copy(), np.zeros(rows.shape) if wants_rows else None
            by_weights = np.zeros((len(rows), len(weights)) if per_row else len(weights))
            for own, reads, back in reversed(
                runs
            ):  # the last run of a value is the one that counts
                pull = left[own, reads]
                shares = back(np.hstack([pull, np.zeros_like(pull)]), wants_rows)
                by_weights[own if per_row else ...] += shares[0]
                if by_rows is not None:
                    by_rows[own] += shares[1]
                left[own, reads] = 0
            return by_weights, by_rows

        return values[0], pull_back
