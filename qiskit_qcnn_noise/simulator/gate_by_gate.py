"""Simulations in which the circuit itself, and so its noise, changes with the row or weights."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qiskit_qcnn_noise.circuits.steps import unshared
from qiskit_qcnn_noise.circuits.task import Task, prepared, relocated
from qiskit_qcnn_noise.runner import Gradients, PullBack, Request, Runner, Wrapper
from qiskit_qcnn_noise.transpiling.compiler import DeviceCompiler, Transpiled

Simulate = Callable[[Task, bool], Runner]
"""Gives the runner of a task, given whether its circuit is on a device's qubits already."""

_NOTHING = np.empty((1, 0))
_MAX_CACHED = 4096


def _as_sent(task: Task, device: DeviceCompiler, body: Transpiled, state: Any = None) -> Task:
    """The task as the device would get it."""
    circuit = body.circuit if state is None else prepared(device.preparation(state), body.circuit)
    return replace(
        task, circuit=circuit, paulis=relocated(task.paulis, body.final), takes_states=False
    )


class GateByGate(Wrapper):
    """A runner that synthesises the SU(N) blocks for each weight set, so each gate gets noise."""

    note = "With block_noise='gates', each gate of a block's synthesis gets noise instead."

    def __init__(self, inner: Runner, device: DeviceCompiler | None, simulate: Simulate) -> None:
        super().__init__(inner)
        self._device, self._simulate = device, simulate

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [np.array([self.values(rows, w) for w in sets.dense()]) for rows, sets in requests]

    def values(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        task, device = self.task, self._device
        values = dict(zip(task.weights, weights, strict=True))
        if device is None:
            task = replace(task, circuit=unshared(task.circuit).assign_parameters(values))
            return self._simulate(task, False).values(rows, weights)
        body = device.body({parameter: values[parameter] for parameter in device.numeric})
        cases = [(state, _NOTHING) for state in rows] if task.takes_states else [(None, rows)]
        runners = [(self._simulate(_as_sent(task, device, body, s), True), r) for s, r in cases]
        return np.vstack([each.values(r, weights) for each, r in runners])


class PreparedOnDevice(Wrapper):
    """A runner under a device's model, where rows that are circuits get their own gates' noise."""

    def __init__(self, inner: Runner, device: DeviceCompiler, simulate: Simulate) -> None:
        super().__init__(inner)
        self._device, self._simulate = device, simulate
        self._known: dict[int, tuple[Any, Runner]] = {}

    def _runner(self, row: Any) -> Runner:
        known = self._known.get(id(row))
        if known is None or known[0] != row:
            if len(self._known) >= _MAX_CACHED:
                self._known.clear()
            known = self._known[id(row)] = row.copy(), self._build(row)
        return known[1]

    def _build(self, row: Any) -> Runner:
        task, device = self.task, self._device
        if device.numeric:  # blocks stay whole, so the circuit cannot be routed
            whole = replace(task, circuit=prepared(row, task.circuit), takes_states=False)
            return self._simulate(whole, False)
        return self._simulate(_as_sent(task, device, device.typical, row), True)

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        if requests[0].rows.dtype != object:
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
