"""Simulations in which the circuit itself, and so its noise, changes with the row or weights."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit

from qiskit_qcnn_noise.circuits.steps import unshared
from qiskit_qcnn_noise.circuits.task import Request, Task, prepared, relocated
from qiskit_qcnn_noise.simulator.assembly.program import Gradients, PullBack
from qiskit_qcnn_noise.transpiling.compiler import DeviceCompiler, Transpiled

Simulate = Callable[[Task, bool], Any]
"""Gives the runner of a task, given whether its circuit is on a device's qubits already."""

_NOTHING = np.empty((1, 0))
_MAX_CACHED = 4096


def _as_sent(task: Task, device: DeviceCompiler, body: Transpiled, state: Any = None) -> Task:
    """The task as the device would get it."""
    circuit = body.circuit if state is None else prepared(device.preparation(state), body.circuit)
    return replace(
        task, circuit=circuit, paulis=relocated(task.paulis, body.final), takes_states=False
    )


class GateByGate:
    """Synthesises the SU(N) blocks anew for each weight set, so that each gate gets its noise."""

    def __init__(self, task: Task, device: DeviceCompiler | None, simulate: Simulate) -> None:
        self._task, self._device, self._simulate = task, device, simulate

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [np.concatenate([self._values(rows, w) for w in sets]) for rows, sets in requests]

    def _values(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        task, device = self._task, self._device
        values = dict(zip(task.weights, weights, strict=True))
        if device is None:
            task = replace(task, circuit=unshared(task.circuit).assign_parameters(values))
            return self._simulate(task, False).run([Request(rows, weights[None])])[0]
        body = device.body({parameter: values[parameter] for parameter in device.numeric})
        cases = [(state, _NOTHING) for state in rows] if task.takes_states else [(None, rows)]
        runners = [(self._simulate(_as_sent(task, device, body, s), True), r) for s, r in cases]
        return np.hstack([each.run([Request(r, weights[None])])[0] for each, r in runners])


class PreparedOnDevice:
    """Rows that are circuits, under a device's model: their own gates get noise too."""

    def __init__(self, task: Task, device: DeviceCompiler, simulate: Simulate) -> None:
        self._task, self._device, self._simulate = task, device, simulate
        self._known: dict[int, tuple[QuantumCircuit, Any]] = {}

    def _runner(self, row: QuantumCircuit) -> Any:
        known = self._known.get(id(row))
        if known is None or known[0] != row:
            if len(self._known) >= _MAX_CACHED:
                self._known.clear()
            known = self._known[id(row)] = row.copy(), self._build(row)
        return known[1]

    def _build(self, row: QuantumCircuit) -> Any:
        task, device = self._task, self._device
        if device.numeric:  # blocks stay whole, so the circuit cannot be routed
            whole = replace(task, circuit=prepared(row, task.circuit), takes_states=False)
            return self._simulate(whole, False)
        return self._simulate(_as_sent(task, device, device.typical, row), True)

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [
            np.hstack([self._runner(row).run([Request(_NOTHING, sets)])[0] for row in rows])
            for rows, sets in requests
        ]

    def differentiate(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool, by_states: bool
    ) -> tuple[np.ndarray, PullBack]:
        each = [self._runner(row).differentiate(_NOTHING, weights) for row in rows]

        def pull_back(by_values: np.ndarray, wants_rows: bool) -> Gradients:
            pairs = zip(each, by_values, strict=True)
            shares = [back(pull[None], False)[0] for (_, back), pull in pairs]
            return np.array(shares) if per_row else np.sum(shares, axis=0), None

        return np.concatenate([values for values, _ in each]), pull_back
