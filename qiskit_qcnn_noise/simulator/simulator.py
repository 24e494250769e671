"""The Pauli values of a task, and their gradients."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit.quantum_info import Statevector

from qiskit_qcnn_noise.circuits.expressions import leaves
from qiskit_qcnn_noise.circuits.observables import PauliSums
from qiskit_qcnn_noise.circuits.outcomes import ZStrings
from qiskit_qcnn_noise.circuits.task import PauliTerm, Task
from qiskit_qcnn_noise.noise.binding import bind_noise
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.runner import Gradients, PullBack, Request, Runner, Slopes, WeightSets
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.assembly.writer import Wiring
from qiskit_qcnn_noise.simulator.cones.final_noise import (
    MappedStrings,
    before_channels,
    split_final_noise,
)
from qiskit_qcnn_noise.simulator.cones.leaving import cheapest
from qiskit_qcnn_noise.simulator.cones.light_cones import LightCones, independent_parts
from qiskit_qcnn_noise.simulator.operations import Part, Read
from qiskit_qcnn_noise.simulator.planning.shifts import ReusingPlanner
from qiskit_qcnn_noise.simulator.planning.slopes import ShiftedAngles
from qiskit_qcnn_noise.simulator.sparse.route import SparseRoute
from qiskit_qcnn_noise.simulator.translation.entanglers import fold_entanglers
from qiskit_qcnn_noise.simulator.translation.translator import translate

_FEW_BITS = 4  # so few bits' strings are read one by one, which opens every route to them
_MOST_STRINGS = 2**10  # and so many, if that is the only way
_PLAIN, _REAL_STATES, _DENSITIES = Wiring(), Wiring(real_rows=True), Wiring(density_rows=True)


class CompiledTask:
    """A task and its noise, reduced once to the simulator's operations. See `bind_noise`."""

    def __init__(
        self, task: Task, errors: ErrorTable | None = None, max_error: float = 0.0, **how: Any
    ) -> None:
        self.errors, self.max_error = errors or ErrorTable(), max_error
        self.gain = 1.0  # by which readout mitigation will magnify an error
        noisy = bind_noise(task, self.errors, **how)
        _, _, self.report, self.physical, self.is_estimated, self.is_unrouted = noisy
        loaded = task.loaded
        operations, self.paulis = translate(noisy, leaves(task.inputs, task.weights), loaded)
        operations = fold_entanglers(operations)
        self.task, self.operations = task, operations
        self.cones = LightCones(operations, loaded)
        self._loaded, self._final_noise = loaded, split_final_noise(operations)

    def parts(
        self, paulis: Sequence[PauliTerm]
    ) -> tuple[list[Part], PauliSums | MappedStrings | None]:
        """What to simulate for these strings, and how they follow from it if not directly."""
        cones, sums = self.cones, None
        if self._final_noise and (sums := before_channels(paulis, self._final_noise[1])):
            cones, paulis = LightCones(self._final_noise[0], self._loaded), sums.paulis
        if isinstance(paulis, ZStrings) and max(map(len, paulis.groups)) > _FEW_BITS:
            parts = [
                cones.part([Read(own.start, ((q, "Z"),)) for q in group])._replace(
                    joint=len(group) > 1
                )
                for group, own in zip(paulis.groups, paulis.columns, strict=True)
            ]
            fits = (costs.fits(part) or part.loaded or costs.fits(cheapest(part)) for part in parts)
            if len(paulis) > _MOST_STRINGS or all(fits):
                return parts, sums
        return cones.split([Read(*read) for read in enumerate(paulis)]), sums

    def independent_strings(self) -> list[list[int]]:
        """The positions of the task's one-qubit strings, in groups that nothing links.

        Cones that do not meet would not do: a channel may act on both, and shrink in each.
        """
        positions = {qubit: index for index, ((qubit, _),) in enumerate(self.paulis)}
        if self.is_unrouted or self._loaded:
            return [list(positions.values())]
        whole = self.cones.part([Read(*read) for read in enumerate(self.paulis)])
        parts = independent_parts(whole.operations, whole.qubits, whole.mixed)
        groups = (sorted(positions[q] for q in part.qubits if q in positions) for part in parts)
        return sorted(filter(None, groups))

    def wire(self, rows: np.ndarray) -> tuple[np.ndarray, Wiring]:
        """Rows as kernels take them, and what they hold."""
        if not (rows.flags.c_contiguous and rows.flags.writeable):
            rows = np.array(rows, order="C")  # Numba would compile anew for another kind of array
        if rows.ndim == 3:
            return rows.reshape(len(rows), -1).view(float), _DENSITIES
        if rows.dtype.kind == "c":
            return rows.view(float), _PLAIN
        return rows, _REAL_STATES if self.task.takes_states else _PLAIN


class Simulator(Runner):
    """The simulator as a runner. It measures the task's Pauli strings, or else ``paulis``.

    Unless exact values are demanded, it may leave them off by ``slack``.
    """

    is_exact = has_vjp = takes_densities = True

    def __init__(
        self, compiled: CompiledTask, paulis: Sequence[PauliTerm] | None = None, slack: float = 0.0
    ) -> None:
        self.compiled, self.task = compiled, compiled.task
        self._allowed = compiled.max_error and max(compiled.max_error, slack)
        self.paulis = compiled.paulis if paulis is None else paulis
        self._parts, self._sums = compiled.parts(self.paulis)
        self._gain = compiled.gain * (self._sums.gain() if self._sums else 1)
        self._planners: dict[Wiring, ReusingPlanner] = {}
        self._shifted: dict[tuple[Wiring, bool], ShiftedAngles] = {}
        direct = self._planner(_PLAIN).direct  # now, so that what is too large is refused at once
        self._is_sparse = isinstance(direct, SparseRoute)
        self._max_error = direct.max_error * self._gain if isinstance(direct, SparseRoute) else 0.0

    def __getstate__(self) -> dict[str, Any]:
        # Tables are quick to rebuild, and they depend on the processor.
        return vars(self) | {"_planners": {}, "_shifted": {}}

    def _planner(self, wiring: Wiring) -> ReusingPlanner:
        if (planner := self._planners.get(wiring)) is None:
            parts = [part._replace(mixed=part.mixed or wiring.density_rows) for part in self._parts]
            max_error = self._allowed / self._gain
            planner = ReusingPlanner(parts, wiring, len(self.task.weights), max_error)
            self._planners[wiring] = planner
        return planner

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        answers = [self._values(*request) for request in requests]
        return answers if self._sums is None else [self._sums.combine(each) for each in answers]

    def _values(self, rows: np.ndarray, sets: WeightSets) -> np.ndarray:
        rows, wiring = self.compiled.wire(rows)
        return self._planner(wiring).shifted(rows, sets)

    def slopes(
        self, rows: np.ndarray, weights: np.ndarray, wants_rows: bool, products: int
    ) -> Slopes | None:
        if self._is_sparse or (wants_rows and self.task.takes_states):
            return None
        rows, wiring = self.compiled.wire(rows)
        if (key := (wiring, wants_rows)) not in self._shifted:
            parts = self._planner(wiring).parts
            self._shifted[key] = ShiftedAngles(parts, wiring, len(weights), wants_rows)
        if self._shifted[key].count >= products:
            return None
        return self._shifted[key].slopes(rows, weights, self._sums)

    def floats_per_row(self) -> int:
        return self._planner(_PLAIN).direct.floats_per_weight_set

    def ready(self, rows: np.ndarray) -> np.ndarray:
        is_ideal = rows.dtype == object and self.compiled.errors.target is None
        return np.array([Statevector(row).data for row in rows]) if is_ideal else rows

    def report(self) -> NoiseReport:
        report = copy.deepcopy(self.compiled.report)
        report.note(
            f"The sparse method is used: each Pauli's value is proven within {self._max_error:g}."
            if self._max_error
            else "The simulation is exact."
        )
        return report

    def error_bound(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if not isinstance(route := self._planner(_PLAIN).direct, SparseRoute):
            return np.zeros(len(rows))
        bounds = route.bounded(self.compiled.wire(rows)[0], np.array([weights]))[1]
        return self._gain * bounds.max(axis=1)

    def vjp(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool = False, wants_rows: bool = False
    ) -> tuple[np.ndarray, PullBack]:
        by_states = wants_rows and self.task.takes_states
        wired, wiring = self.compiled.wire(rows)
        planner = self._planner(wiring)
        if per_row or by_states:
            values, back = planner.direct.vjp(wired, weights, per_row)
        else:
            values, back = planner.choose(len(rows)).vjp(wired, weights)
        sums = self._sums
        if sums is None and not by_states:
            return values, back

        def pull_back(by_values: np.ndarray, wants_rows: bool) -> Gradients:
            by_weights, by_rows = back(sums.pull_back(by_values) if sums else by_values, wants_rows)
            return by_weights, None if by_rows is None else by_rows.view(rows.dtype)

        return sums.combine(values) if sums else values, pull_back
