"""From one round of requests to the circuits of its jobs, and from their bits back to values."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from operator import add
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.primitives import PrimitiveResult
from qiskit.transpiler import Target

from qiskit_qcnn_noise.circuits.task import Task, basis_change, measurement_groups
from qiskit_qcnn_noise.hardware import measurements
from qiskit_qcnn_noise.hardware.job_limits import Footprint, footprint_of
from qiskit_qcnn_noise.hardware.terms import JobTerms
from qiskit_qcnn_noise.runner import Request
from qiskit_qcnn_noise.storage.fingerprints import fingerprint_or_new
from qiskit_qcnn_noise.transpiling.compiler import DeviceCompiler, one_qubit_gates
from qiskit_qcnn_noise.transpiling.targets import check_supported

Pub = tuple[QuantumCircuit, np.ndarray | None]

_KEPT_CIRCUITS = 512


class DeviceTask:
    """A task laid out on a device, which gives the circuit to send for any row and weight set.

    Where our simulator may run a circuit, its metadata has the ``supports`` that will be read,
    which of its parameters ``are_inputs``, and the ``max_error``.
    """

    def __init__(
        self,
        task: Task,
        target: Target,
        layout: Sequence[int] | None,
        terms: JobTerms,
        max_error: float = 0.0,
    ) -> None:
        task = replace(task, paulis=tuple(task.paulis))
        self.task, self.target, self.terms, self._max_error = task, target, terms, max_error
        self.compiler = DeviceCompiler(task, target, layout)
        self.groups = [group for group in measurement_groups(task.paulis) if group[0]]
        self.columns = {parameter: i for i, parameter in enumerate(task.inputs + task.weights)}
        self.numeric_columns = [self.columns[parameter] for parameter in self.compiler.numeric]
        axes = {letter for pauli in task.paulis for _, letter in pauli}
        self._basis_changes = {axis: one_qubit_gates(basis_change(axis), target) for axis in axes}
        self._compiled: dict[Hashable, Any] = {}
        # What would be refused later is refused now.
        self.typical = [self._measured(self.compiler.typical, g) for g in range(len(self.groups))]
        for circuit in self.typical:
            terms.check(circuit)
        self._footprint = _largest([footprint_of(circuit, target) for circuit in self.typical])
        self.circuits_per_job(self._footprint)

    @cached_property
    def fingerprint(self) -> str:
        """The same in every process, and whatever the device's calibration."""
        names = [parameter.name for parameter in self.columns]
        return fingerprint_or_new(self.task.circuit, names, self.task.paulis, self.terms.mitigates)

    def footprint(self, tables: Sequence[np.ndarray]) -> Footprint:
        """The most that a circuit takes for any row of these tables."""
        if not self.task.takes_states:
            return self._footprint
        states = [state for rows in tables for state in _costliest(rows)]
        each = [self._once((_state_key(s), "size"), self._preparation_size, s) for s in states]
        return Footprint(*map(add, self._footprint, _largest(each), strict=True))

    def circuits_per_job(self, footprint: Footprint) -> int:
        """How many circuits of that size fit in one job."""
        swept = not (self.task.takes_states or self.compiler.numeric)
        return self.terms.circuits_per_job(footprint, len(self.columns), swept)

    def circuit(self, state: Any, values: np.ndarray, group: int) -> QuantumCircuit:
        """The checked circuit for an input state (or None), parameter values and a group."""
        numeric = values[self.numeric_columns]
        bindings = dict(zip(self.compiler.numeric, numeric, strict=True))
        body = self._once(numeric.tobytes(), self.compiler.body, bindings)
        circuit = self._once((numeric.tobytes(), group), self._measured, body, group)
        if state is None:
            return circuit
        preparation = self._once((_state_key(state), "state"), self._preparation, state)
        return circuit.compose(preparation, front=True)

    def supports(self, group: int) -> list[list[int]]:
        """For each Pauli string of a group, the positions of its bits."""
        letters, members = self.groups[group]
        position = {qubit: index for index, qubit in enumerate(letters)}
        return [[position[qubit] for qubit, _ in self.task.paulis[member]] for member in members]

    def _once(self, key: Hashable, build: Any, *arguments: Any) -> Any:
        """Keep the circuits that were used last."""
        built = self._compiled.pop(key) if key in self._compiled else build(*arguments)
        self._compiled[key] = built
        if len(self._compiled) > _KEPT_CIRCUITS:
            del self._compiled[next(iter(self._compiled))]
        return built

    def _preparation(self, state: Any) -> QuantumCircuit:
        preparation = self.compiler.preparation(state)
        check_supported(preparation, self.target)
        return preparation

    def _preparation_size(self, state: Any) -> Footprint:
        preparation = self._once((_state_key(state), "state"), self._preparation, state)
        return footprint_of(preparation, self.target)

    def _measured(self, body: Any, group: int) -> QuantumCircuit:
        letters, _ = self.groups[group]
        circuit = body.circuit.copy()
        for qubit, letter in letters.items():
            circuit.compose(self._basis_changes[letter], [body.final[qubit]], inplace=True)
        measurements.measure(circuit, [body.final[qubit] for qubit in letters])
        check_supported(circuit, self.target)
        if self.terms.may_bypass_aer:
            circuit.metadata |= {
                "supports": self.supports(group),
                "are_inputs": [self.columns[p] < len(self.task.inputs) for p in circuit.parameters],
                "max_error": self._max_error,
            }
        return circuit


class Round:
    """Requests that are measured together.

    A point is a row under a weight set, and has one circuit for each group of Pauli strings.
    """

    def __init__(self, on_device: DeviceTask, requests: Sequence[Request]) -> None:
        self.on_device = on_device
        self.requests = [(rows, sets.dense()) for rows, sets in requests]
        self._starts = np.cumsum([0, *(len(rows) * len(weights) for rows, weights in requests)])
        self.num_points = int(self._starts[-1])
        self.num_circuits = self.num_points * len(on_device.groups)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal work."""
        arrays = [_rounded(array) for request in self.requests for array in request]
        return fingerprint_or_new(self.on_device.fingerprint, arrays)

    @cached_property
    def footprint(self) -> Footprint:
        """That of its largest circuit."""
        return self.on_device.footprint([rows for rows, _ in self.requests])

    def split(self, size: int | None = None) -> list[range]:
        """Cut its circuits, in order, into jobs of that size or as few as the limits allow."""
        size = size or self.on_device.circuits_per_job(self.footprint)
        circuits = range(self.num_circuits)
        return [circuits[start : start + size] for start in circuits[::size]]

    def point(self, index: int) -> tuple[Any, np.ndarray]:
        """The input state of a point, or None, and its parameter values."""
        request = int(np.searchsorted(self._starts, index, side="right")) - 1
        rows, weights = self.requests[request]
        weight_set, row = divmod(index - self._starts[request], len(rows))
        if self.on_device.task.takes_states:
            return rows[row], weights[weight_set]
        return None, np.concatenate([rows[row], weights[weight_set]])

    def answers(self, values: np.ndarray) -> list[np.ndarray]:
        """Shape values, a row a point, as ``Runner.run`` returns them."""
        values[:, [not pauli for pauli in self.on_device.task.paulis]] = 1
        parts = np.split(values, self._starts[1:-1])
        return [
            part.reshape(len(weights), len(rows), values.shape[1])
            for part, (rows, weights) in zip(parts, self.requests, strict=False)
        ]


class Payload:
    """The circuits of a round that go in one job.

    Attributes:
        points: The points whose values it measures, wholly or in part.
        usage: Its size and price.
    """

    def __init__(self, work: Round, circuits: range) -> None:
        self._work, self._circuits, self._mitigate = work, circuits, work.on_device.terms.mitigates
        groups = len(work.on_device.groups)
        self.points = slice(circuits[0] // groups, circuits[-1] // groups + 1)
        self.usage = work.on_device.terms.usage(len(circuits), work.footprint)

    def pubs(self) -> list[Pub]:
        """One pub for each distinct circuit, swept over its parameter values."""
        on_device = self._work.on_device
        pubs: list[Pub] = []
        for group, points in self._sweeps():
            circuit = on_device.circuit(*self._work.point(points[0]), group)
            if columns := [on_device.columns[parameter] for parameter in circuit.parameters]:
                pubs.append((circuit, np.array([self._work.point(i)[1][columns] for i in points])))
            else:
                pubs += [(circuit, None)] * len(points)
        if self._mitigate:
            qubits = sorted({qubit for circuit, _ in pubs for qubit in circuit.metadata["qubits"]})
            for circuit in measurements.calibration_circuits(qubits, on_device.target):
                check_supported(circuit, on_device.target)
                pubs.append((circuit, None))
        return pubs

    def read(self, result: PrimitiveResult) -> np.ndarray:
        """The values at ``points``, with zeros for those that other jobs measure."""
        on_device = self._work.on_device
        signs = measurements.unbiased_signs(result[-2], result[-1]) if self._mitigate else None
        values = np.zeros((self.points.stop - self.points.start, len(on_device.task.paulis)))
        results = iter(result)
        for group, points in self._sweeps():
            members, supports = on_device.groups[group][1], on_device.supports(group)
            measured: list[np.ndarray] = []
            while len(measured) < len(points):
                measured.extend(measurements.pauli_values(next(results), supports, signs))
            values[np.array(points)[:, None] - self.points.start, members] = measured
        return values

    def _sweeps(self) -> Iterator[tuple[int, list[int]]]:
        """The group and the points of each distinct circuit."""
        on_device = self._work.on_device
        sweeps: dict[tuple[int, Hashable, bytes], list[int]] = defaultdict(list)
        for circuit in self._circuits:
            point, group = divmod(circuit, len(on_device.groups))
            state, values = self._work.point(point)
            which = state.tobytes() if isinstance(state, np.ndarray) else id(state)
            sweeps[group, which, values[on_device.numeric_columns].tobytes()].append(point)
        return ((key[0], points) for key, points in sweeps.items())


def _costliest(states: np.ndarray) -> np.ndarray:
    """Rows among which is the longest to prepare: all circuits, or the fullest amplitudes."""
    if states.dtype == object or not len(states):
        return states
    fullness = np.count_nonzero(states.real, axis=1) + np.count_nonzero(states.imag, axis=1)
    return states[[fullness.argmax()]]


def _largest(footprints: Sequence[Footprint]) -> Footprint:
    return Footprint(*map(max, zip(*footprints, strict=True)))


def _state_key(state: np.ndarray | QuantumCircuit) -> Hashable:
    return state.tobytes() if isinstance(state, np.ndarray) else fingerprint_or_new(state)


def _rounded(array: np.ndarray) -> np.ndarray:
    """Another process may compute the same weights with other last bits."""
    return array if array.dtype == object else array.round(10) + 0.0
