"""Where a ring of qubits fits on a device, with few swaps and small errors."""

import math
from collections import defaultdict
from collections.abc import Iterator, Set
from typing import NamedTuple

import rustworkx as rx
from qiskit.circuit import QuantumCircuit
from qiskit.transpiler import Target

from qiskit_qcnn_noise.transpiling.targets import Region, couplers_of, error_of, operations

_KEPT = 30  # the loops of each length from which the search goes on
_GATES_A_PAIR, _GATES_A_SWAP = 4, 9  # in two layers: a pair's own, and those that a misfit adds

Pair = tuple[int, int]


class _Loop(NamedTuple):
    """A closed path of couplers that visits no qubit twice."""

    qubits: frozenset[int]
    pairs: frozenset[Pair]


class _Seating(NamedTuple):
    """A ring on a loop. The least is the best: routing past a skipped qubit takes more swaps."""

    misfits: int
    skips: bool
    cost: float
    qubits: list[int]


def ring_order(circuit: QuantumCircuit) -> list[int] | None:
    """The qubits in the order of the ring that the circuit's gates join them in, if they do."""
    sites = {site for operation, site in operations(circuit) if len(site) > 1}
    if not sites or any(len(site) > 2 for site in sites):
        return None
    order = _walk({(min(site), max(site)) for site in sites})
    return order if len(order) == circuit.num_qubits else None


def ring_layout(order: list[int], region: Region) -> list[int] | None:
    """The physical qubit of each of a ring's, or None if no loop of couplers suits it.

    A device has loops of some lengths only. So the ring may skip qubits of a longer loop, or take
    in neighbours of a shorter one. Each such misfit costs a swap wherever its pair has a gate.
    """
    if (couplers := couplers_of(region.target)) is None:
        return None
    search = _Search(couplers.graph.to_undirected(multigraph=False), region.target)
    seatings = (search.seat(loop, len(order)) for loop in search.loops(len(order)))
    if (best := min(filter(None, seatings), default=None)) is None:
        return None
    return [region.qubits[index] for _, index in sorted(zip(order, best.qubits, strict=True))]


class _Search:
    """The loops of a device, and what each costs by its calibration."""

    def __init__(self, graph: rx.PyGraph, target: Target) -> None:
        self._graph = graph
        errors: dict[tuple[int, ...], list[float]] = defaultdict(list)
        for name in target:
            for site in filter(None, target[name]):
                errors[tuple(sorted(site))].append(error_of(target, name, site))
        pairs = sorted((min(pair), max(pair)) for pair in graph.edge_list())
        self._of_pair = {pair: min(errors[pair], default=0.0) for pair in pairs}
        self._of_qubit = [sum(errors[q,]) for q in graph.node_indices()]

    def _cost(self, loop: _Loop) -> float:
        gates = math.fsum(map(self._of_pair.__getitem__, loop.pairs))
        return _GATES_A_PAIR * gates + math.fsum(map(self._of_qubit.__getitem__, loop.qubits))

    def _cells(self) -> list[_Loop]:
        """The shortest loop through each coupler."""
        cells: dict[_Loop, None] = {}
        for first, last in self._of_pair:
            self._graph.remove_edge(first, last)
            for path in sorted(rx.all_shortest_paths(self._graph, first, last))[:2]:
                ends = zip(path, [*path[1:], first], strict=True)
                cells[_Loop(frozenset(path), frozenset((min(e), max(e)) for e in ends))] = None
            self._graph.add_edge(first, last, None)
        return list(cells)

    def loops(self, width: int) -> Iterator[_Loop]:
        """Good loops of each length to a little over ``width``, grown from one cell by others."""
        cells, found = self._cells(), defaultdict[int, dict[_Loop, float]](dict)
        for cell in cells:
            found[len(cell.qubits)][cell] = self._cost(cell)
        for length in range(width + width // 4 + 1):
            for loop in sorted(found[length], key=found[length].__getitem__)[:_KEPT]:
                yield loop
                for cell in cells:
                    shared = loop.pairs & cell.pairs
                    if shared and len(loop.qubits & cell.qubits) == len(shared) + 1:  # one stretch
                        pairs = loop.pairs ^ cell.pairs
                        grown = _Loop(frozenset(q for pair in pairs for q in pair), pairs)
                        if grown not in found[len(pairs)]:
                            found[len(pairs)][grown] = self._cost(grown)

    def seat(self, loop: _Loop, width: int) -> _Seating | None:
        """The ring on a loop, with the cheapest misfits that keep out of each other's way."""
        misfits, skips = abs(width - len(loop.qubits)), len(loop.qubits) > width
        if misfits > width // 4:
            return None
        path, options = _walk(loop.pairs), []
        for index, qubit in enumerate(path):
            if skips:
                swaps = _GATES_A_SWAP * self._between(path[index - 1], qubit)
                options.append((swaps - self._of_qubit[qubit], index, qubit))
            for other in () if skips else set(self._graph.neighbors(qubit)) - loop.qubits:
                gates = (_GATES_A_SWAP + _GATES_A_PAIR) * self._between(qubit, other)
                options.append((gates + self._of_qubit[other], index, other))
        cost, chosen = self._cost(loop), dict[int, int]()
        for price, index, qubit in sorted(options):
            near = {(index + step) % len(path) for step in range(-2, 3)}
            if len(chosen) < misfits and near.isdisjoint(chosen) and qubit not in chosen.values():
                cost, chosen[index] = cost + price, qubit
        for index in sorted(chosen, reverse=True):
            path[index : index + 1] = [] if skips else [path[index], chosen[index]]
        return _Seating(misfits, skips, cost, path) if len(path) == width else None

    def _between(self, *pair: int) -> float:
        return self._of_pair[min(pair), max(pair)]


def _walk(pairs: Set[Pair]) -> list[int]:
    """The qubits around the loop of the lowest, or none unless each qubit is in two pairs."""
    neighbours = defaultdict(list)
    for first, second in sorted(pairs):
        neighbours[first].append(second)
        neighbours[second].append(first)
    if any(len(each) != 2 for each in neighbours.values()):
        return []
    path = [start := min(neighbours), neighbours[start][0]]
    while (ahead := sum(neighbours[path[-1]]) - path[-2]) != start:
        path.append(ahead)
    return path
