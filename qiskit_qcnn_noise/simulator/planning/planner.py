"""Chooses, for each batch, the cheapest route to the values of some parts."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from qiskit_qcnn_noise.runner import WeightSets
from qiskit_qcnn_noise.simulator.assembly.writer import Wiring
from qiskit_qcnn_noise.simulator.costs import CYCLES_PER_CALL, chunks
from qiskit_qcnn_noise.simulator.operations import MAX_PAULI_QUBITS, Block, Fixed, Part, reads_rows
from qiskit_qcnn_noise.simulator.planning import wide
from qiskit_qcnn_noise.simulator.planning.quadratic_forms import FormRoute, touched_qubits
from qiskit_qcnn_noise.simulator.planning.routes import (
    DensityRoute,
    ObservableRoute,
    Route,
    StateRoute,
    TraceRoute,
)
from qiskit_qcnn_noise.simulator.sparse.route import SparseRoute

_MAX_OBSERVABLE_FLOATS = 2**24


class Planner:
    """The routes that suit these parts. It refuses parts that fit in memory on none."""

    def __init__(
        self,
        parts: Sequence[Part],
        wiring: Wiring,
        num_weights: int,
        max_error: float = 0.0,
        direct: SparseRoute | None = None,
    ) -> None:
        self.parts, self._wiring, self._num_weights = parts, wiring, num_weights
        self.direct = direct or self._direct_route(max_error)
        """The route that always applies, and the only one that keeps rows' gradients apart."""
        self._choices: dict[tuple[int, int], Route] = {}

    def _direct_route(self, max_error: float) -> StateRoute | DensityRoute | SparseRoute:
        parts, wiring, count = self.parts, self._wiring, self._num_weights
        route: StateRoute | DensityRoute
        if parts[0].loaded and parts[0].mixed:
            route = DensityRoute(parts[0], wiring, count)
        elif wide.is_costly(parts, (route := StateRoute(parts, wiring, count)).tile_cost):
            if isinstance(planned := wide.plan(parts, count, max_error), SparseRoute):
                return planned
            route = StateRoute(planned, wiring, count)
        route.check_memory()
        return route

    def apart(self) -> Iterator[tuple[Part, Planner]]:
        """Each part of the direct route, with a planner of its own that takes the same method."""
        for part in self.direct.parts:
            reads = tuple(read._replace(column=index) for index, read in enumerate(part.reads))
            own, direct = [part._replace(reads=reads)], None
            if isinstance(self.direct, SparseRoute):
                direct = self.direct.of(own)
            yield part, Planner(own, self._wiring, self._num_weights, direct=direct)

    @cached_property
    def _shared(self) -> Route | None:
        """The route that evolves the observables, where there is one."""
        parts, first = self.parts, self.parts[0]
        if any(part.joint for part in parts):
            return None
        if first.cut or (isinstance(self.direct, SparseRoute) and self.direct.max_error):
            return None  # whether a value is exact must not depend on the batch
        if first.loaded:
            if first.loaded < len(first.qubits) or any(map(reads_rows, first.operations)):
                return None
            if self._wiring.density_rows:
                fits = len(first.reads) * 4**first.loaded <= _MAX_OBSERVABLE_FLOATS
                return TraceRoute(first, self._num_weights) if fits else None
            fits = len(first.reads) * 4 ** len(touched_qubits(first)) <= _MAX_OBSERVABLE_FLOATS
            if fits and not self._wiring.load_column:
                return FormRoute(first, self._wiring.real_rows, self._num_weights)
            return None
        floats = max(len(part.reads) for part in parts) * sum(4 ** len(p.qubits) for p in parts)
        if floats > _MAX_OBSERVABLE_FLOATS or any(
            isinstance(op, Fixed | Block) and len(op.qubits) > MAX_PAULI_QUBITS
            for part in parts
            for op in part.operations
        ):
            return None
        return ObservableRoute(parts, self._num_weights)

    def choose(self, rows: int, sets: int = 1) -> Route:
        """The cheapest route for so many rows and weight sets."""
        route = self._choices.get((rows, sets))
        if route is None:
            route, cost = self.direct, self.direct.cost(rows, sets)
            if cost > 2 * CYCLES_PER_CALL and self._shared and self._shared.cost(rows, sets) < cost:
                route = self._shared
            if len(self._choices) < 64:
                self._choices[rows, sets] = route
        return route

    def values(self, rows: np.ndarray, sets: WeightSets) -> np.ndarray:
        """The outputs on that route, shaped (weight sets, rows, outputs)."""
        route = self.choose(len(rows), len(sets))
        if len(sets) == 1:
            return route.values(rows, sets.dense())
        runs = chunks(len(sets), 4 * self._num_weights)
        found = [route.values(rows, sets[run].dense()) for run in runs]
        return found[0] if len(found) == 1 else np.concatenate(found)

    def cost(self, rows: int, sets: int) -> float:
        """The cycles on that route."""
        return self.choose(rows, sets).cost(rows, sets)
