"""Applies Aer noise models to a task: every gate is followed by its channel."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import Gate
from qiskit.circuit.library import StatePreparation
from qiskit.quantum_info import Operator

from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from qiskit_qcnn_noise.circuits.steps import (
    Step,
    alone,
    flatten,
    is_standard,
    is_symbolic,
    noise_key,
    steps_within,
)
from qiskit_qcnn_noise.circuits.task import PauliTerm, Task, basis_change, relocated
from qiskit_qcnn_noise.noise.compiling import SEED, Compiler
from qiskit_qcnn_noise.noise.errors import READOUT, ErrorTable, fidelity
from qiskit_qcnn_noise.noise.pauli_basis import LETTERS, transfer_matrix
from qiskit_qcnn_noise.noise.report import NO_NOISE, NoiseReport
from qiskit_qcnn_noise.transpiling.compiler import measurement_gates, transpile_for_device

IDEAL = "adversary"
"""The label of blocks that stand for a change of the input, and are no gates to attract noise."""


class Noise(NamedTuple):
    """A channel among the steps. On a classical bit and no qubit, it is a readout error."""

    matrix: np.ndarray


class Scrambling(NamedTuple):
    """Depolarizing noise on any number of qubits: ``factor`` scales every Pauli on them."""

    factor: float


class NoisyCircuit(NamedTuple):
    """A task's steps with their noise, and its Pauli strings on the qubits where they end up."""

    steps: list[Step]
    paulis: tuple[PauliTerm, ...]
    report: NoiseReport


def bind_noise(
    task: Task,
    errors: ErrorTable,
    layout: Sequence[int] | None = None,
    laid_out: bool = False,
) -> NoisyCircuit:
    """Compile a task to the models' gates and pairs, and put their errors in.

    Args:
        task: What to run.
        errors: The noise.
        layout: Under a device's model, the physical qubits to use.
        laid_out: The circuit is on the device's qubits already.
    """
    return _Binder(task, errors.afresh()).bind(layout, laid_out)


def is_trained_block(operation: Any) -> bool:
    """Whether this is an SU(N) block with free weights."""
    return isinstance(operation, SpecialUnitaryGate) and is_symbolic(operation)


class _Binder:
    def __init__(self, task: Task, table: ErrorTable) -> None:
        self._task, self._table, self._target = task, table, table.target
        self._report = NoiseReport()
        self._steps = flatten(task.circuit, table.names)
        width = task.circuit.num_qubits
        in_use = {step.operation.name for step in self._steps}
        self._compiler = Compiler(table, in_use, width)
        self._physical: Sequence[int] = range(width)  # where each step's qubits are on the device
        self._paulis = task.paulis
        self._estimates: dict[tuple[Any, ...], tuple[float, int]] = {}

    def bind(self, layout: Sequence[int] | None, laid_out: bool) -> NoisyCircuit:
        if self._table.names or self._target is not None:
            self._lay_out(layout, laid_out)
        steps = [*self._preparation()]
        steps += [noisy for step in self._compiled() for noisy in self._with_noise(step)]
        steps += self._readout()
        self._table.check_each_model_used(sorted({gate for gate, _, _ in self._report.counts}))
        self._report.unused = self._table.unused_names()
        return NoisyCircuit(steps, self._paulis, self._report)

    def _lay_out(self, layout: Sequence[int] | None, laid_out: bool) -> None:
        """Lay the circuit out and route it. Blocks and input states cannot be, and stay put."""
        if self._target is not None and not laid_out:
            transpiled = transpile_for_device(self._task, self._target, layout)
            self._report.note(f"Laid out on the device's qubits {list(transpiled.initial)}.")
            if transpiled.circuit is None:
                self._physical = transpiled.initial
            else:
                self._adopt(transpiled.circuit, transpiled.final)
        elif not self._task.takes_states and not any(
            is_trained_block(step.operation) for step in self._steps
        ):
            self._steps = list(self._compiled())
            if any(self._lacks_pair(step) for step in self._steps):
                routed = self._compiler.route(self._task.circuit, self._physical, level=0)
                self._report.note("Routed on the qubit pairs that the noise model names.")
                self._adopt(routed, routed.layout.final_index_layout())

    def _adopt(self, circuit: Any, final: Sequence[int]) -> None:
        self._steps, self._physical = flatten(circuit, self._table.names), range(circuit.num_qubits)
        self._paulis = relocated(self._paulis, final)

    def _on_device(self, step: Step) -> tuple[int, ...]:
        return tuple([self._physical[qubit] for qubit in step.qubits])

    def _lacks_pair(self, step: Step) -> bool:
        return self._compiler.lacks_pair(noise_key(step.operation), self._on_device(step))

    def _compiled(self) -> Iterator[Step]:
        """The steps in the model's gates. A gate stays as it is if that would bring no noise."""
        for step in self._steps:
            operation, parts = step.operation, None
            is_native = operation.name in self._compiler.native and is_standard(operation)
            if (
                self._compiler.native
                and isinstance(operation, Gate)
                and not (is_native or noise_key(operation) in self._table.names)
                and not is_trained_block(operation)
            ):
                parts = self._compiler.translate(operation)
            if parts is not None and not self._table.names.isdisjoint(parts.count_ops()):
                self._report.note(f"{operation.name} was compiled to the model's gates.")
                yield from steps_within(parts, step)
            else:
                yield step

    def _with_noise(self, step: Step) -> Iterator[Step]:
        operation, qubits = step.operation, self._on_device(step)
        name = noise_key(operation)
        if name == "delay" and self._table.hides_delays:
            raise ValueError(
                "Relaxation during a delay is not supported: Aer does not show that part of a "
                "backend's noise model. Remove the delay, or put a thermal channel in its place."
            )
        if name == IDEAL:
            yield step
            return
        if self._lacks_pair(step) or (
            is_trained_block(operation) and name not in self._table.names
        ):
            yield step
            yield from self._estimated_noise(step)
            return
        error = self._table.find(name, qubits)
        self._report.counts[name, qubits, error.description if error else NO_NOISE] += 1
        noise = [Step(Noise(error.matrix), step.qubits, (), step.condition)] if error else []
        if operation.name != "measure":
            yield from (step, *noise)
            return
        yield from (*noise, step)  # Aer puts a measurement's error before it
        if misread := self._table.find(READOUT, qubits):
            self._report.counts[READOUT, qubits, misread.description] += 1
            yield Step(Noise(misread.matrix), (), step.clbits)

    def _preparation(self) -> Iterator[Step]:
        if not self._task.takes_states:
            return
        if self._target is None:
            self._report.note("Input states are prepared ideally.")
            return
        width = self._task.circuit.num_qubits
        typical = StatePreparation(
            np.random.default_rng(SEED).normal(size=2**width), normalize=True
        )
        yield from self._estimated_noise(Step(typical, tuple(range(width))))

    def _estimated_noise(self, step: Step) -> Iterator[Step]:
        """Depolarize as much as the gates of a typical synthesis would."""
        operation, qubits = step.operation, self._on_device(step)
        key = (operation.name, qubits)
        if key not in self._estimates:
            self._estimates[key] = self._estimate(operation, qubits)
        factor, noisy_gates = self._estimates[key]
        description = f"depolarizing {1 - factor:.3g}, from {noisy_gates} noisy gates"
        self._report.counts[operation.name, qubits, description if noisy_gates else NO_NOISE] += 1
        if noisy_gates:
            self._report.note(
                f"{operation.name} is its exact unitary, then depolarizing noise worked out from "
                "the gates of a typical synthesis."
            )
            yield Step(Scrambling(factor), step.qubits, (), step.condition)

    def _estimate(self, operation: Any, qubits: tuple[int, ...]) -> tuple[float, int]:
        if not self._compiler.native:
            return 1.0, 0
        if is_trained_block(operation):
            coefficients = np.random.default_rng(SEED).normal(size=len(operation.params))
            operation = SpecialUnitaryGate(coefficients.tolist(), operation.controlled)
        synthesis = self._compiler.translate(operation)
        if synthesis is None:
            raise ValueError(
                f"{operation.name} cannot be compiled to the noise model's basis gates "
                f"{sorted(self._compiler.native)}, so its noise is unknown."
            )
        gates = list(steps_within(synthesis, Step(None, qubits)))
        if any(self._compiler.lacks_pair(gate.operation.name, gate.qubits) for gate in gates):
            gates = flatten(self._compiler.route(alone(operation), qubits, level=1))
        errors = [self._table.find(gate.operation.name, gate.qubits) for gate in gates]
        fidelities = np.array([fidelity(error.matrix) for error in errors if error])
        # The gates around an error spread it evenly over all Paulis on the block but the identity.
        paulis = 4.0 ** len(qubits)
        return float(np.prod((paulis * fidelities - 1) / (paulis - 1))), len(fidelities)

    def _readout(self) -> Iterator[Step]:
        """For each measured qubit, the linear map from its true Paulis to those that are read."""
        letters: dict[int, set[str]] = {}
        for pauli in self._paulis:
            for qubit, letter in pauli:
                letters.setdefault(qubit, set()).add(letter)
        for qubit, measured in letters.items():
            matrix = np.eye(4)
            for letter in sorted(measured):
                if (row := self._reading(letter, (self._physical[qubit],))) is not None:
                    matrix[LETTERS.index(letter)] = row
            if not np.allclose(matrix, np.eye(4), rtol=0, atol=1e-15):
                yield Step(Noise(matrix), (qubit,))

    def _reading(self, letter: str, qubit: tuple[int]) -> np.ndarray | None:
        if self._target is None and self._table.names.isdisjoint(("measure", READOUT)):
            return None
        stages: list[tuple[np.ndarray, str | None]]
        if self._target is None:
            stages = [(transfer_matrix([Operator(basis_change(letter)).data]), None)]
        else:
            gates = [step.operation for step in flatten(measurement_gates(letter, self._target))]
            stages = [(transfer_matrix([gate.to_matrix()]), gate.name) for gate in gates]
        total = np.eye(4)
        for matrix, name in [*stages, (np.eye(4), "measure"), (np.eye(4), READOUT)]:
            total = matrix @ total
            if name and (error := self._table.find(name, qubit)):
                self._report.counts[name, qubit, error.description] += 1
                total = error.matrix @ total
        return total[3]
