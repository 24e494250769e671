"""Simulations in which the circuit itself, and so its noise, changes with the row or the weights."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit

from qiskit_qcnn_noise.circuits.device import DeviceCompiler, unshared
from qiskit_qcnn_noise.circuits.task import Request, Runner, Task, prepared
from qiskit_qcnn_noise.simulator.program import Gradients, PullBack

_NO_INPUTS = np.empty((1, 0))
_MAX_CACHED = 4096


class GateByGate:
    """Synthesises the SU(N) blocks anew for each weight set, so that each gate gets its noise."""

    def __init__(self, task: Task, simulate: Callable[[Task], Runner]) -> None:
        self._task, self._simulate = task, simulate

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [np.concatenate([self._values(rows, w) for w in sets]) for rows, sets in requests]

    def _values(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        values = dict(zip(self._task.weights, weights, strict=True))
        circuit = unshared(self._task.circuit).assign_parameters(values, strict=False)
        runner = self._simulate(replace(self._task, circuit=circuit, weights=()))
        return runner.run([Request(rows, _NO_INPUTS)])[0]


class PreparedOnDevice:
    """Rows that are circuits, under a device's model: their own gates get noise too."""

    def __init__(
        self, task: Task, compiler: DeviceCompiler, simulate: Callable[[Task, bool], Any]
    ) -> None:
        self._task, self._compiler, self._simulate = task, compiler, simulate
        self._known: dict[int, tuple[QuantumCircuit, Any]] = {}

    def _runner(self, row: QuantumCircuit) -> Any:
        known = self._known.get(id(row))
        if known is None or known[0] != row:
            if len(self._known) >= _MAX_CACHED:
                self._known.clear()
            known = self._known[id(row)] = row.copy(), self._build(row)
        return known[1]

    def _build(self, row: QuantumCircuit) -> Any:
        task = replace(self._task, takes_states=False)
        if self._compiler.numeric:
            return self._simulate(replace(task, circuit=prepared(row, task.circuit)), False)
        body, _, final = self._compiler.typical
        paulis = tuple(tuple(sorted((final[q], s) for q, s in pauli)) for pauli in task.paulis)
        circuit = prepared(self._compiler.preparation(row), body)
        return self._simulate(replace(task, circuit=circuit, paulis=paulis), True)

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [
            np.hstack([self._runner(row).run([Request(_NO_INPUTS, sets)])[0] for row in rows])
            for rows, sets in requests
        ]

    def differentiate(
        self, rows: np.ndarray, weights: np.ndarray, by_row: bool, by_states: bool
    ) -> tuple[np.ndarray, PullBack]:
        each = [self._runner(row).differentiate(_NO_INPUTS, weights) for row in rows]

        def pull_back(by_values: np.ndarray, wants_rows: bool) -> Gradients:
            shares = [
                back(pull[None], False)[0] for (_, back), pull in zip(each, by_values, strict=True)
            ]
            return np.array(shares) if by_row else np.sum(shares, axis=0), None

        return np.concatenate([values for values, _ in each]), pull_back
