"""The ways to simulate parts that are costly as they are: let qubits leave, or go sparse.

The choice depends on the circuit alone, never on rows or weights.
"""

from collections.abc import Iterator, Sequence

from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.cones.leaving import cheapest
from qiskit_qcnn_noise.simulator.cones.light_cones import LightCones
from qiskit_qcnn_noise.simulator.operations import Part
from qiskit_qcnn_noise.simulator.sparse.expansion import Walk, is_expandable
from qiskit_qcnn_noise.simulator.sparse.route import ANY_ANGLE, HEADROOM, SparseRoute, room_for

_QUICK = 1e6  # cycles for a tile of rows, or for each 50 reads: a third of a millisecond
_SMALL_STATE = 4**8  # parts that are quick, or have no larger state, stay exact
_FAR_QUICKER = 4  # by entries, of which about half are sums that a step must run
_BLIND_ROOM, _PROBE_ROOM = 2**16, 2**19
_MODEST_ANGLE, _USELESS = 0.35, 0.1


def is_costly(parts: Sequence[Part], cost: float) -> bool:
    """Whether parts that take so many cycles are worth a search for a better way."""
    reads = sum(len(part.reads) for part in parts)
    return not (parts[0].loaded or parts[0].cut) and cost > _QUICK * max(reads / 50, 1)


def _cones(part: Part) -> Iterator[Part]:
    """One for each read, from the last, which tends to be the widest."""
    if len(part.reads) == 1:
        return iter([part])
    cones = LightCones(part.operations)
    return (cones.part([read]) for read in reversed(part.reads))


def _cost(parts: Sequence[Part]) -> float:
    return sum(map(costs.part_cost, parts))


def exact_parts(parts: Sequence[Part]) -> list[Part]:
    """The cheapest form of each part: as it is or narrowed, whole or read by read."""
    found = []
    for part in parts:
        whole, apart = [cheapest(part)], []
        for cone in _cones(part) if len(part.reads) > 1 else ():
            apart.append(cheapest(cone))
            if _cost(apart) * len(part.reads) / len(apart) > (1 + 1 / len(apart)) * _cost(whole):
                apart = whole
                break
        found += min(whole, apart or whole, key=_cost)
    return found


def sparse_route(
    parts: Sequence[Part], exact: Sequence[Part], num_weights: int, max_error: float
) -> SparseRoute | None:
    """The sparse route, if the ``exact`` parts do not fit or its hardest read is far quicker so."""
    if not all(map(is_expandable, parts)):
        return None
    fit, reads = all(map(costs.fits, exact)), sum(len(part.reads) for part in parts)
    is_small = all(costs.state_size(part.width, part.mixed) <= _SMALL_STATE for part in parts)
    if fit and (is_small or _cost(exact) < _QUICK):
        max_error = 0
    hardest = max(exact, key=lambda part: costs.part_cost(part) / len(part.reads))
    column, cycles = hardest.reads[-1].column, costs.part_cost(hardest) / len(hardest.reads)
    owner = next(part for part in parts if any(read.column == column for read in part.reads))
    walk = Walk(next(cone for cone in _cones(owner) if cone.reads[0].column == column))
    worth = cycles / costs.CYCLES_PER_TERM / _FAR_QUICKER if fit else _PROBE_ROOM

    def meets(angle: float, target: float, room: int) -> bool:
        found = walk.expand(walk.shares(angle), target, int(min(room, worth, room_for(reads))))
        return found is not None and found.estimate <= target

    is_blind = meets(ANY_ANGLE, max_error / HEADROOM, _BLIND_ROOM if max_error else _PROBE_ROOM)
    # Where nothing else fits, only what is hopeless even for the least angles is refused now.
    angle, target = (
        (_MODEST_ANGLE, max_error / HEADROOM) if fit else (0.0, max(max_error, _USELESS))
    )
    if not (is_blind or (max_error and meets(angle, target, _PROBE_ROOM))):
        return None
    cones = [cone for part in parts for cone in _cones(part)]
    return SparseRoute(cones, num_weights, max_error, is_blind)
