"""The simulator's front door: from a task to its runner."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from qiskit_qcnn_noise.circuits.outcomes import letters_read
from qiskit_qcnn_noise.circuits.perturbation import unperturbed, with_perturbation
from qiskit_qcnn_noise.circuits.steps import unshared
from qiskit_qcnn_noise.circuits.task import Task, relocated
from qiskit_qcnn_noise.noise.binding import trained_blocks
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.noise.readout import unbiasing
from qiskit_qcnn_noise.runner import Combined, Runner
from qiskit_qcnn_noise.simulator.cones.final_noise import before_channels
from qiskit_qcnn_noise.simulator.ensembles import Ensembles
from qiskit_qcnn_noise.simulator.gate_by_gate import GateByGate, PreparedRows, Smoothing
from qiskit_qcnn_noise.simulator.sampling import Shots
from qiskit_qcnn_noise.simulator.simulator import CompiledTask, Simulator
from qiskit_qcnn_noise.transpiling.compiler import DeviceCompiler, Transpiled

BLOCK_NOISES = ("gates", "channel")

_MAX_MITIGATED_TERMS = 2**12


@dataclass
class Simulation:
    """Our simulator as a place to run, with the settings of `QuantumNetwork`.

    Attributes:
        laid_out: Under a device's model, circuits come on the device's qubits already.
    """

    errors: ErrorTable
    block_noise: str = "gates"
    shots: int | None = None
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    layout: Sequence[int] | None = None
    mitigate_readout: bool = False
    laid_out: bool = False
    max_error: float = 0.0
    smoothing: Smoothing = field(default_factory=Smoothing)

    def compile(self, task: Task, laid_out: bool = False, anchor: Any = None) -> CompiledTask:
        """The task and its noise as operations. See `bind_noise`."""
        laid_out |= self.laid_out
        how = {"layout": self.layout, "laid_out": laid_out, "anchor": anchor}
        return CompiledTask(task, self.errors, self.max_error, **how)

    def runner(self, task: Task) -> Runner:
        """Compile a task, and so refuse what cannot run."""
        if task.takes_states and self.max_error:  # some become circuits, but no state is special
            return replace(self, max_error=0.0).runner(task)
        compiled = self.compile(task)
        runner, device = self._measured(compiled), None
        if compiled.is_unrouted and self.errors.target is not None and not self.laid_out:
            device = DeviceCompiler(unperturbed(task), self.errors.target, self.layout)
            if task.takes_states:
                runner = PreparedRows(runner, partial(self._unrouted, task, device), True)
        if self.block_noise == "channel" or not (compiled.is_estimated or compiled.is_unrouted):
            return runner
        blocks = trained_blocks(task)
        used = {
            p for block in blocks for each in block.params for p in getattr(each, "parameters", ())
        }
        deciding = [index for index, weight in enumerate(task.weights) if weight in used]
        if device is not None:
            at = partial(self._on_device, runner, device)
        elif compiled.is_unrouted:
            at = partial(self._routed, task, deciding)
            if not blocks:
                return at(np.zeros(len(task.weights)))
        else:
            at = partial(self._anchored, task)
        return GateByGate(runner, at, deciding, not compiled.is_unrouted, self.smoothing)

    def _measured(self, compiled: CompiledTask) -> Runner:
        sums = None
        if self.mitigate_readout:
            read = {qubit for qubit, _ in letters_read(compiled.paulis)}
            if any(qubit < 0 for qubit, _ in letters_read(compiled.task.paulis)):
                raise ValueError("mitigate_readout applies only to measurements at the end.")
            maps = {
                qubit: unbiasing(compiled.physical[qubit], self.errors.afresh()) for qubit in read
            }
            if (sums := before_channels(compiled.paulis, maps, _MAX_MITIGATED_TERMS)) is None:
                raise ValueError(
                    "In the simulator, mitigate_readout undoes unequal readout errors on at most "
                    "12 qubits of one Pauli string."
                )
            compiled.gain = sums.gain()
            compiled.report.note("Readout error is undone, as by a calibration without shot noise.")
        exact = Simulator(compiled, sums.paulis if sums else None)
        runner = Shots(exact, self.shots, self.rng) if self.shots else exact
        return runner if sums is None else Combined(runner, sums)

    def _anchored(self, task: Task, weights: np.ndarray) -> Runner:
        return self._measured(self.compile(task, anchor=weights))

    def _routed(self, task: Task, deciding: list[int], weights: np.ndarray) -> Runner:
        values = {task.weights[index]: weights[index] for index in deciding}
        bound = replace(task, circuit=unshared(task.circuit).assign_parameters(values))
        return self._anchored(bound, weights)

    def _on_device(self, typical: Runner, device: DeviceCompiler, weights: np.ndarray) -> Runner:
        task = typical.task
        values = dict(zip(task.weights, weights, strict=True))
        body = device.body({parameter: values[parameter] for parameter in device.numeric})
        build = partial(self._as_sent, task, device, body)
        return Ensembles(PreparedRows(typical, build, False)) if task.takes_states else build(None)

    def _unrouted(self, task: Task, device: DeviceCompiler, row: Any) -> Runner:
        """The smooth runner of a row that is a circuit. It can be routed unless it has blocks."""
        if not device.numeric:
            return self._as_sent(task, device, device.typical, row)
        whole = replace(task, circuit=task.prepared(row, task.circuit), takes_states=False)
        return self._measured(self.compile(whole))

    def _as_sent(self, task: Task, device: DeviceCompiler, body: Transpiled, state: Any) -> Runner:
        """The runner of the very circuit that the device would get."""
        circuit = with_perturbation(body.circuit, body.initial, task)
        if state is not None:
            circuit = circuit.compose(device.preparation(state), front=True)
        sent = Task(circuit, task.inputs, task.weights, relocated(task.paulis, body.final))
        compiled = self.compile(sent, laid_out=True)
        compiled.report.note(f"Laid out on the device's qubits {list(body.initial)}.")
        return self._measured(compiled)
