"""Exact Pauli values of a task, and their gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qiskit_qcnn_noise.circuits.expressions import leaves
from qiskit_qcnn_noise.circuits.task import PauliTerm, Request, Task
from qiskit_qcnn_noise.noise.binding import bind_noise
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.simulator.assembly import Wiring
from qiskit_qcnn_noise.simulator.cones import LightCones
from qiskit_qcnn_noise.simulator.costs import CYCLES_PER_JOB
from qiskit_qcnn_noise.simulator.fusion import fold_parities
from qiskit_qcnn_noise.simulator.operations import Read
from qiskit_qcnn_noise.simulator.planner import Planner
from qiskit_qcnn_noise.simulator.program import Gradients, PullBack
from qiskit_qcnn_noise.simulator.shifts import SharedStart
from qiskit_qcnn_noise.simulator.translation import translate

_WORTH_CUTTING = 100 * CYCLES_PER_JOB


class CompiledTask:
    """A task and its noise, reduced once to the simulator's operations. See `bind_noise`."""

    def __init__(self, task: Task, errors: ErrorTable | None = None, **placing: Any) -> None:
        noisy = bind_noise(task, errors, **placing)
        loaded = task.circuit.num_qubits if task.takes_states else 0
        operations = translate(noisy, leaves(task.inputs, task.weights), loaded)
        self.task, self.paulis, self.report = task, noisy.paulis, noisy.report
        self.cones = LightCones(fold_parities(operations), range(loaded))

    def wire(self, rows: np.ndarray) -> tuple[np.ndarray, bool]:
        """Rows as kernels take them, and whether they are real amplitudes."""
        if not (rows.flags.c_contiguous and rows.flags.writeable):
            rows = np.array(rows, order="C")  # Numba would compile anew for another kind of array
        if rows.dtype.kind == "c":
            return rows.view(float), False
        return rows, self.task.takes_states


class Simulator:
    """The exact runner. It measures the task's Pauli strings, or ``paulis`` in their place."""

    def __init__(self, compiled: CompiledTask, paulis: Sequence[PauliTerm] | None = None) -> None:
        self._compiled, self._task, self.report = compiled, compiled.task, compiled.report
        reads = [Read(*read) for read in enumerate(compiled.paulis if paulis is None else paulis)]
        self._parts = compiled.cones.split(reads)
        self._planners: dict[bool, Planner] = {}
        self._shared_starts: dict[bool, SharedStart] = {}
        self._planner(False)  # so that what is too large is refused now

    def __getstate__(self) -> dict[str, Any]:
        # Tables are quick to rebuild, and they depend on the processor.
        return vars(self) | {"_planners": {}, "_shared_starts": {}}

    def _planner(self, real_states: bool) -> Planner:
        if real_states not in self._planners:
            wiring = Wiring(real_rows=real_states)
            self._planners[real_states] = Planner(self._parts, wiring, len(self._task.weights))
        return self._planners[real_states]

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        """The values of each request, shaped (weight sets, rows, Pauli strings)."""
        return [self._values(*request) for request in requests]

    def _values(self, rows: np.ndarray, weight_sets: np.ndarray) -> np.ndarray:
        rows, real_states = self._compiled.wire(rows)
        planner, (first, *others) = self._planner(real_states), self._parts[:2]
        weight_sets = np.array(weight_sets, order="C")
        sets, task = len(weight_sets), self._task
        if (
            sets > 3
            and not (others or first.mixed)
            and planner.cost(len(rows), sets) > _WORTH_CUTTING
        ):
            if real_states not in self._shared_starts:
                self._shared_starts[real_states] = SharedStart(
                    first, Wiring(real_rows=real_states), len(task.inputs), len(task.weights)
                )
            return self._shared_starts[real_states].values(planner, rows, weight_sets)
        return planner.choose(len(rows), sets).values(rows, weight_sets)

    def floats_per_row(self) -> int:
        """What `differentiate` holds for each row if it keeps rows apart."""
        return self._planner(False).direct.floats_per_weight_set

    def differentiate(
        self, rows: np.ndarray, weights: np.ndarray, by_row: bool = False, by_states: bool = False
    ) -> tuple[np.ndarray, PullBack]:
        """The values, and the way back from a gradient by them.

        Args:
            rows: The inputs.
            weights: One weight set.
            by_row: Keep each row's gradient by the weights apart.
            by_states: The gradient by rows that are states will be asked for. For complex rows it
                is d/dRe + i d/dIm.
        """
        wired, real_states = self._compiled.wire(rows)
        planner = self._planner(real_states)
        if not (by_row or by_states):
            return planner.choose(len(rows)).differentiate(wired, weights)
        values, back = planner.direct.differentiate(wired, weights, by_row)

        def pull_back(by_values: np.ndarray, wants_rows: bool) -> Gradients:
            by_weights, by_rows = back(by_values, wants_rows)
            return by_weights, None if by_rows is None else by_rows.view(rows.dtype)

        return values, pull_back
