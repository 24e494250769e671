"""Applies Aer noise models to a task: every gate is followed by its channel."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import Gate
from qiskit.circuit.library import StatePreparation, UnitaryGate

from qiskit_qcnn_noise.circuits.expressions import evaluate, leaves, to_node
from qiskit_qcnn_noise.circuits.outcomes import letters_read
from qiskit_qcnn_noise.circuits.perturbation import ADVERSARY, unperturbed, with_perturbation
from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from qiskit_qcnn_noise.circuits.steps import (
    NOISELESS,
    Step,
    alone,
    flatten,
    is_named,
    is_standard,
    is_symbolic,
    label_of,
    standard_gates,
    steps_within,
)
from qiskit_qcnn_noise.circuits.task import PauliTerm, Task, basis_change, relocated
from qiskit_qcnn_noise.noise.compiling import SEED, Compiler
from qiskit_qcnn_noise.noise.device_errors import READOUT
from qiskit_qcnn_noise.noise.errors import ErrorTable, fidelity
from qiskit_qcnn_noise.noise.pauli_basis import LETTERS, followed_by, transfer_matrix
from qiskit_qcnn_noise.noise.readout import reading
from qiskit_qcnn_noise.noise.report import NO_NOISE, NoiseReport
from qiskit_qcnn_noise.noise.scheduling import BARRIER, Schedule, schedule, seconds_on
from qiskit_qcnn_noise.transpiling.compiler import transpile_for_device

_MAX_FUSED_QUBITS = 4  # beyond this, a block's gates are cheaper than one matrix for its error


class Noise(NamedTuple):
    """A channel among the steps. On a classical bit and no qubit, it is a readout error."""

    matrix: np.ndarray


class Scrambling(NamedTuple):
    """Depolarizing noise on any number of qubits: ``factor`` scales every Pauli on them."""

    factor: float


class NoisyCircuit(NamedTuple):
    """A task's steps with their noise, and its Pauli strings on the qubits where they end up.

    Attributes:
        physical: The noise model's number for each qubit of the steps.
        is_estimated: Depolarizing noise stands in for that of a block, a pair or an input state.
        is_unrouted: The circuit that really runs is routed, and this one could not be.
    """

    steps: list[Step]
    paulis: Sequence[PauliTerm]
    report: NoiseReport
    physical: Sequence[int]
    is_estimated: bool
    is_unrouted: bool


class _Synthesis(NamedTuple):
    """A typical synthesis: its factor on every Pauli, its number of errors and its length."""

    factor: float
    noisy_gates: int
    seconds: float


def bind_noise(
    task: Task,
    errors: ErrorTable,
    layout: Sequence[int] | None = None,
    laid_out: bool = False,
    anchor: np.ndarray | None = None,
) -> NoisyCircuit:
    """Compile a task to the models' gates and pairs, and put their errors in.

    Args:
        task: What to run.
        errors: The noise.
        layout: Under a device's model, the physical qubits to use.
        laid_out: The circuit is on the device's qubits already.
        anchor: Weights at which the noise must be that of each gate. Every trained block is then
            followed by the error of its synthesis there, and not by an estimate.
    """
    return _Binder(task, errors.afresh(), anchor).bind(layout, laid_out)


def is_trained_block(operation: Any) -> bool:
    """Whether this is an SU(N) block with free weights, and not the adversary's."""
    is_block = isinstance(operation, SpecialUnitaryGate) and operation.label != ADVERSARY
    return is_block and is_symbolic(operation)


def trained_blocks(task: Task) -> list[SpecialUnitaryGate]:
    """Those of a task's circuit."""
    return [step.operation for step in flatten(task.circuit) if is_trained_block(step.operation)]


class _Binder:
    """The state of one `bind_noise`."""

    def __init__(self, task: Task, table: ErrorTable, anchor: np.ndarray | None) -> None:
        self._task, self._table, self._anchor = task, table, anchor
        self._target: Any = table.target
        self._report, self._closed = NoiseReport(), {*table.names, ADVERSARY}
        if table.schedules:
            self._closed.add(BARRIER)
        self._steps = flatten(task.circuit, self._closed)
        width = task.circuit.num_qubits
        in_use = {step.operation.name for step in self._steps}
        self._compiler = Compiler(table, in_use, width)
        self._physical: Sequence[int] = range(width)  # where each step's qubits are on the device
        self._paulis = task.paulis
        self._known: dict[tuple[Any, ...], Any] = {}
        self._is_estimated = self._is_unrouted = False

    def bind(self, layout: Sequence[int] | None, laid_out: bool) -> NoisyCircuit:
        if self._table.names or self._target is not None:
            self._lay_out(layout, laid_out)
        steps = [*self._preparation()]
        read = {qubit for qubit, _ in letters_read(self._paulis) if qubit >= 0}
        timed = self._scheduled(self._steps, self._task.loaded, read)
        if self._table.schedules:
            self._report.note(
                f"Scheduled as late as possible, the circuit takes {timed.seconds * 1e6:.3g} µs. "
                "Idle qubits decay: each wait counts as a delay."
            )
        steps += self._with_noise(timed.steps)
        steps += self._readout()
        self._table.check_each_model_used(sorted({gate for gate, _, _ in self._report.counts}))
        self._report.unused = self._table.unused_names()
        flags = self._is_estimated, self._is_unrouted
        return NoisyCircuit(steps, self._paulis, self._report, self._physical, *flags)

    def _lay_out(self, layout: Sequence[int] | None, laid_out: bool) -> None:
        """Lay the circuit out and route it. Trained blocks cannot be, and stay put."""
        if self._target is not None and not laid_out:
            routed, initial, final = transpile_for_device(
                unperturbed(self._task), self._target, layout, self._table.is_former
            )
            self._report.note(f"Laid out on the device's qubits {list(initial)}.")
            if routed is None:
                self._physical, self._is_unrouted = initial, True
            else:
                self._adopt(routed, initial, final)
        elif (self._anchor is not None or not self._task.takes_states) and not any(
            is_trained_block(step.operation) for step in self._steps
        ):
            self._steps = list(self._compiled(self._steps))
            if any(self._lacks_pair(step) for step in self._steps):
                circuit, initial = unperturbed(self._task).circuit, tuple(self._physical)
                routed = self._compiler.route(circuit, initial, level=0)
                self._report.note("Routed on the qubit pairs that the noise model names.")
                self._adopt(routed, initial, routed.layout.final_index_layout())

    def _adopt(self, routed: Any, initial: tuple[int, ...], final: Sequence[int]) -> None:
        before = self._own_noise()
        self._steps = flatten(with_perturbation(routed, initial, self._task), self._closed)
        self._physical, self._paulis = range(routed.num_qubits), relocated(self._paulis, final)
        if lost := before - self._own_noise():
            raise ValueError(
                f"The circuit must be routed, which takes {sorted(lost)} apart and would lose the "
                "errors that are keyed on that. Key them on the noise model's basis gates."
            )

    def _own_noise(self) -> set[str]:
        """The labels and custom gates among the steps that decide their own noise."""
        gates = [step.operation for step in self._steps]
        words = {*map(label_of, gates), *(g.name for g in gates if g.name not in standard_gates())}
        return (self._table.names | ({NOISELESS} if self._target is None else set())) & words

    def _on_device(self, step: Step) -> tuple[int, ...]:
        return tuple([self._physical[qubit] for qubit in step.qubits])

    def _lacks_pair(self, step: Step) -> bool:
        return self._compiler.lacks_pair(step.operation.name, self._on_device(step))

    def _compiled(self, steps: Sequence[Step]) -> Iterator[Step]:
        """The steps in the model's gates. A gate stays as it is if that would bring no noise."""
        for step in steps:
            operation, parts = step.operation, None
            is_native = operation.name in self._compiler.native and is_standard(operation)
            if (
                self._compiler.native
                and isinstance(operation, Gate)
                and not (
                    is_native or is_named(operation, self._closed) or self._is_spared(operation)
                )
                and not is_trained_block(operation)
            ):
                parts = self._compiler.translate(operation)
            if parts is not None and not self._table.names.isdisjoint(parts.count_ops()):
                self._report.note(f"{operation.name} was compiled to the model's gates.")
                yield from steps_within(parts, step)
            else:
                yield step

    def _is_spared(self, operation: Any) -> bool:
        return label_of(operation) == NOISELESS and self._target is None

    def _scheduled(
        self, steps: Sequence[Step], loaded: Collection[int], read: Collection[int]
    ) -> Schedule:
        """The steps in the model's gates, with their waits if those count. See `schedule`."""
        compiled = list(self._compiled(steps))
        if not self._table.schedules:
            return Schedule(compiled, 0.0)
        return schedule(compiled, self._seconds, self._target.dt, loaded, read)

    def _seconds(self, step: Step) -> float:
        if self._needs_synthesis(step):
            return self._typical(step).seconds
        return seconds_on(self._target, Step(step.operation, self._on_device(step)))

    def _needs_synthesis(self, step: Step) -> bool:
        """Whether it is a block or a missing pair, which has no error of its own."""
        operation = step.operation
        return self._lacks_pair(step) or (
            is_trained_block(operation)
            and not (is_named(operation, self._table.names) or self._is_spared(operation))
        )

    def _with_noise(self, steps: Sequence[Step]) -> list[Step]:
        return [noisy for step in steps for noisy in self._noisy(step)]

    def _noisy(self, step: Step) -> Iterator[Step]:
        operation, qubits = step.operation, self._on_device(step)
        name, label = operation.name, label_of(operation)
        if label == ADVERSARY:
            yield step
            return
        if self._needs_synthesis(step):
            yield step
            yield from (self._estimated_noise if self._anchor is None else self._true_error)(step)
            return
        error = self._table.find(name, qubits, operation)
        shown = label if label in self._table.names else name
        self._report.counts[shown, qubits, error.description if error else NO_NOISE] += 1
        noise = [Step(Noise(error.matrix), step.qubits, (), step.condition)] if error else []
        if operation.name != "measure":
            yield from (step, *noise)
            return
        yield from (*noise, step)  # Aer puts a measurement's error before it
        if misread := self._table.find(READOUT, qubits):
            self._report.counts[READOUT, qubits, misread.description] += 1
            yield Step(Noise(misread.matrix), (), step.clbits)

    def _true_error(self, step: Step) -> list[Step]:
        """Undo a block as it is at the anchor, and run its noisy synthesis there."""
        block, width, anchor = step.operation, len(step.qubits), np.asarray(self._anchor)
        if (name := (block.name, *block.params)) not in self._known:
            known = leaves((), self._task.weights)
            values = [evaluate(to_node(value, known), anchor, anchor) for value in block.params]
            bound = SpecialUnitaryGate(list(map(float, values)), block.controlled)
            self._known[name] = bound, self._compiler.translate(bound)
        bound, synthesis = self._known[name]
        self._report.note(f"{block.name} was compiled to the model's gates.")
        steps = [step._replace(operation=UnitaryGate(bound.inverse().to_matrix()))]
        parts = list(steps_within(synthesis or alone(bound), step._replace(condition=None)))
        timed = self._scheduled(parts, step.qubits, step.qubits).steps
        steps += self._with_noise([part._replace(condition=step.condition) for part in timed])
        if width > _MAX_FUSED_QUBITS:
            return steps
        positions = [tuple(map(step.qubits.index, each.qubits)) for each in steps]
        noise = [
            (at, s.operation.matrix.tobytes())
            for at, s in zip(positions, steps, strict=True)
            if isinstance(s.operation, Noise)
        ]
        if (key := (name, *noise)) not in self._known:  # windows with like errors share the work
            error = np.eye(4**width)
            for at, (part, *_) in zip(positions, steps, strict=True):
                if isinstance(part, Noise):
                    error = followed_by(error, part.matrix, at)
                elif part.name != "delay":
                    error = followed_by(error, transfer_matrix([part.to_matrix()]), at)
            self._known[key] = Noise(error)
        return [step._replace(operation=self._known[key])] if noise else []

    def _preparation(self) -> Iterator[Step]:
        if not self._task.takes_states:
            return
        if self._target is None:
            self._report.note("Input states are prepared ideally.")
            return
        qubits = self._task.loaded
        typical = np.random.default_rng(SEED).normal(size=2 ** len(qubits))
        yield from self._estimated_noise(Step(StatePreparation(typical, normalize=True), qubits))

    def _estimated_noise(self, step: Step) -> Iterator[Step]:
        """Depolarize as much as the gates of a typical synthesis would."""
        operation, qubits = step.operation, self._on_device(step)
        factor, noisy_gates, _ = self._typical(step)
        description = f"depolarizing {1 - factor:.3g}, from {noisy_gates} noisy gates"
        self._report.counts[operation.name, qubits, description if noisy_gates else NO_NOISE] += 1
        pairs = [(gate, pair) for gate in self._table.names for pair in permutations(qubits, 2)]
        self._is_unrouted |= any(self._compiler.lacks_pair(*pair) for pair in pairs)
        if noisy_gates:
            self._is_estimated = True
            self._report.note(
                f"{operation.name} is its exact unitary, then depolarizing noise worked out from "
                "the gates of a typical synthesis."
            )
            yield Step(Scrambling(factor), step.qubits, (), step.condition)

    def _typical(self, step: Step) -> _Synthesis:
        if (key := (step.operation.name, self._on_device(step))) not in self._known:
            self._known[key] = self._estimate(step.operation, key[1])
        return self._known[key]

    def _estimate(self, operation: Any, qubits: tuple[int, ...]) -> _Synthesis:
        if not self._compiler.native:
            return _Synthesis(1.0, 0, 0.0)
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
        seconds = 0.0
        if self._table.schedules:
            loaded = () if isinstance(operation, StatePreparation) else qubits
            lengths = partial(seconds_on, self._target)
            gates, seconds = schedule(gates, lengths, self._target.dt, loaded, qubits)
        errors = [
            self._table.find(gate.name, on, gate if gate.name == "delay" else None)
            for gate, on, _, _ in gates
        ]
        fidelities = np.array([fidelity(error.matrix) for error in errors if error])
        # The gates around an error spread it evenly over all Paulis on the block but the identity.
        paulis = 4.0 ** len(qubits)
        factor = float(np.prod((paulis * fidelities - 1) / (paulis - 1)))
        return _Synthesis(factor, len(fidelities), seconds)

    def _readout(self) -> Iterator[Step]:
        """For each measured qubit, the linear map from its true Paulis to those that are read."""
        letters: dict[int, set[str]] = {}
        for qubit, letter in letters_read(self._paulis):
            if qubit >= 0:  # a record has had its error
                letters.setdefault(qubit, set()).add(letter)
        if self._target is None and self._table.names.isdisjoint(("measure", READOUT)):
            return
        for qubit, measured in letters.items():
            matrix = np.eye(4)
            for letter in sorted(measured):
                turn, physical = basis_change(letter), self._physical[qubit]
                matrix[LETTERS.index(letter)] = reading(turn, physical, self._table, self._report)
            if not np.allclose(matrix, np.eye(4), rtol=0, atol=1e-15):
                yield Step(Noise(matrix), (qubit,))
