"""The ways to simulate parts that are costly as they are: let qubits leave, or go sparse.

The choice depends on the circuit alone, never on rows or weights.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.cones.leaving import cheapest
from qiskit_qcnn_noise.simulator.cones.light_cones import LightCones
from qiskit_qcnn_noise.simulator.operations import Part
from qiskit_qcnn_noise.simulator.sparse.expansion import ANY_ANGLE, Walk, is_expandable
from qiskit_qcnn_noise.simulator.sparse.route import (
    HEADROOM,
    SparseRoute,
    room_for,
    worth,
)

_QUICK = 1e6  # cycles for a tile of rows, or for each 50 reads: a third of a millisecond
_SMALL_STATE, _BEARABLE = 4**8, 1e8  # what is small, quick, or bearable as it is stays exact
_TINY_STATE = 4**5  # however deep its circuit, a search for a better way costs more than it saves
_SLOW = 2e9  # under this, the sparse method must win for any angles, and not only for small ones
_BLIND_ROOM, _PROBE_ROOM = 2**16, 2**19
_SMALL_ANGLE, _MODEST_ANGLE, _USELESS = 0.25, 0.35, 0.1


def is_costly(parts: Sequence[Part], cost: float) -> bool:
    """Whether parts that take so many cycles are worth a search for a better way."""
    reads = sum(len(part.reads) for part in parts)
    is_slow = not (parts[0].loaded or parts[0].cut) and cost > _QUICK * max(reads / 50, 1)
    return is_slow and _whole_size(parts) > _TINY_STATE


def _whole_size(parts: Sequence[Part]) -> int:
    width = len({qubit for part in parts for qubit in part.qubits})
    return costs.state_size(width, any(part.mixed for part in parts))


def _cones(part: Part) -> Iterator[Part]:
    """One for each read, from the last, which tends to be the widest."""
    if len(part.reads) == 1:
        return iter([part])
    cones = LightCones(part.operations)
    return (cones.part([read]) for read in reversed(part.reads))


def _cost(parts: Sequence[Part]) -> float:
    return sum(map(costs.part_cost, parts))


def plan(parts: Sequence[Part], num_weights: int, max_error: float) -> SparseRoute | list[Part]:
    """The sparse route, or else the cheapest exact form of the parts."""
    if any(part.joint for part in parts):
        return list(map(cheapest, parts))
    hardest = max(parts, key=lambda part: (part.width, len(part.operations)))
    exact, sparse = _exact_forms(hardest), None
    if len(parts) > 1 and _cost(exact) > _QUICK:  # then the others need no planning
        sparse = _sparse_route(parts, exact, num_weights, max_error)
    if sparse is None:
        exact += _all_exact_forms([part for part in parts if part is not hardest])
    return sparse or _sparse_route(parts, exact, num_weights, max_error) or exact


def _all_exact_forms(parts: Sequence[Part]) -> list[Part]:
    return [form for part in parts for form in _exact_forms(part)]


def _exact_forms(part: Part) -> list[Part]:
    """The cheapest of the part as it is or narrowed, whole or read by read."""
    whole, apart, total = cheapest(part), [], 0.0
    if (count := len(part.reads)) > 1:
        budget = costs.part_cost(whole)
        for cone in _cones(part):
            apart.append(cheapest(cone))
            total += costs.part_cost(apart[-1])
            if total > budget * min((len(apart) + 1) / count, 1):
                return [whole]
    return apart or [whole]


def _sparse_route(
    parts: Sequence[Part], exact: Sequence[Part], num_weights: int, max_error: float
) -> SparseRoute | None:
    """The sparse route, if the ``exact`` parts do not fit or their hardest read is far slower."""
    if not all(map(is_expandable, parts)):
        return None
    fit, reads = all(map(costs.fits, exact)), sum(len(part.reads) for part in parts)
    plain = _cost(parts)
    is_small = _whole_size(parts) <= _SMALL_STATE
    each = [(costs.part_cost(part), part.reads) for part in exact]
    if fit and (is_small or plain < _BEARABLE or sum(cost for cost, _ in each) < _QUICK):
        max_error = 0
    cycles, column = max((cost / len(own), own[-1].column) for cost, own in each)
    owner = next(part for part in parts if any(read.column == column for read in part.reads))
    walk = Walk(next(cone for cone in _cones(owner) if cone.reads[0].column == column))
    most = worth(cycles, by_far=bool(max_error) or not owner.mixed) if fit else _PROBE_ROOM

    def expected_bound(angle: float, target: float, room: int) -> float:
        found = walk.expand(walk.shares(angle), target, int(min(room, most, room_for(reads))))
        return math.inf if found is None else found.estimate

    target = max_error / HEADROOM
    room = _BLIND_ROOM if max_error else _PROBE_ROOM
    is_blind = expected_bound(ANY_ANGLE, target, room) <= target
    if not (is_blind or (max_error and (not fit or plain > _SLOW))):
        return None
    # Where nothing else fits, only what is hopeless is refused before the weights are known.
    angle, target = (_SMALL_ANGLE, target) if fit else (_MODEST_ANGLE, max(max_error, _USELESS))
    if not is_blind and (bound := expected_bound(angle, target, _PROBE_ROOM)) > target:
        widest = max(exact, key=lambda part: costs.state_size(part.width, part.mixed))
        remark = f" For modest angles, the sparse method could prove only {1.06 * bound:.2g}."
        costs.check_memory(2 * costs.state_size(widest.width, widest.mixed), widest, remark)
        return None
    cones = [cone for part in parts for cone in _cones(part)]
    return SparseRoute(cones, num_weights, max_error, is_blind, partial(_all_exact_forms, parts))
