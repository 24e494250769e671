"""One circuit with its observables, made ready for a place, with the noise on its outputs."""

import copy
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from qiskit.quantum_info import Statevector

from qiskit_qcnn_noise.circuits.observables import PauliSums
from qiskit_qcnn_noise.circuits.steps import flatten
from qiskit_qcnn_noise.circuits.task import Request, Runner, Task
from qiskit_qcnn_noise.execution.place import Place
from qiskit_qcnn_noise.execution.rebuilding import GateByGate, PreparedOnDevice
from qiskit_qcnn_noise.noise.binding import IDEAL, is_trained_block
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.simulator.assembly.program import Gradients, PullBack
from qiskit_qcnn_noise.simulator.sampling import ShotSampler
from qiskit_qcnn_noise.simulator.simulator import CompiledTask, Simulator
from qiskit_qcnn_noise.transpiling.compiler import DeviceCompiler


class Stage:
    """Building it compiles, and so refuses what cannot run.

    Attributes:
        variants: Stages that gradient rules derive from this one, kept for their next call.
    """

    def __init__(self, task: Task, sums: PauliSums, place: Place) -> None:
        self.task, self.sums, self.place = task, sums, place
        self.variants: dict[Any, Any] = {}
        self._factor = place.noise.shrinkage * place.gain
        self._is_plain = not (place.noise.on_outputs or place.gain != 1)
        self._runner: Runner
        if not place.is_simulated:
            self._runner = place.foreign_runner(task)
            return
        self._compiled = self._compile(task)
        self._runner = self._simulate(self._compiled)
        if place.block_noise == "gates":
            self._runner = GateByGate(task, self._device, partial(self._run_anew, sampled=True))

    def _compile(self, task: Task, placed: bool = False) -> CompiledTask:
        return CompiledTask(task, self.place.errors, layout=self.place.layout, placed=placed)

    def _simulate(self, compiled: CompiledTask) -> Runner:
        shots = self.place.shots
        return ShotSampler(compiled, shots, self.place.rng) if shots else Simulator(compiled)

    def _run_anew(self, task: Task, placed: bool, sampled: bool) -> Runner:
        compiled = self._compile(task, placed)
        return self._simulate(compiled) if sampled else Simulator(compiled)

    @cached_property
    def _exact(self) -> Simulator:
        return self._runner if isinstance(self._runner, Simulator) else Simulator(self._compiled)

    @cached_property
    def _device(self) -> DeviceCompiler | None:
        target = self.place.errors.target
        return None if target is None else DeviceCompiler(self.task, target, self.place.layout)

    @cached_property
    def _for_circuits(self) -> dict[bool, PreparedOnDevice]:
        assert self._device is not None
        return {
            shots: PreparedOnDevice(self.task, self._device, partial(self._run_anew, sampled=shots))
            for shots in (False, True)
        }

    @cached_property
    def block_names(self) -> list[str]:
        """The trained SU(N) blocks in the circuit."""
        operations = (step.operation for step in flatten(self.task.circuit))
        return sorted({op.name for op in operations if is_trained_block(op) and op.label != IDEAL})

    def ready(self, rows: np.ndarray) -> np.ndarray:
        """Rows as this place takes them: where circuits run ideally, their states do as well."""
        if rows.dtype == object and self.place.is_simulated and self.place.errors.target is None:
            return np.array([Statevector(circuit).data for circuit in rows])
        return rows

    def _finish(self, values: np.ndarray) -> np.ndarray:
        if not self._is_plain:
            values = self.place.noise.disturb(values, self.place.rng) * self.place.gain
        return self.sums.combine(values)

    def measure(self, requests: Sequence[Request]) -> list[np.ndarray]:
        """One round. Each answer is shaped (weight sets, rows, observables)."""
        runner = self._runner
        if requests[0].rows.dtype == object and isinstance(runner, Simulator | ShotSampler):
            runner = self._for_circuits[True]
        return [self._finish(values) for values in runner.run(requests)]

    def floats_per_row(self) -> int:
        """What each row takes while its gradient is kept apart."""
        return self._exact.floats_per_row() if self.place.is_simulated else len(self.task.weights)

    def differentiate(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool, wants_rows: bool
    ) -> tuple[np.ndarray, PullBack]:
        """The outputs as measured, and the exact way back through their mean."""
        simulator: Any = self._exact if rows.dtype != object else self._for_circuits[False]
        by_states = wants_rows and self.task.takes_states
        values, back = simulator.differentiate(rows, weights, per_row, by_states)
        if self.place.shots:
            outputs = self.measure([Request(rows, weights[None])])[0][0]
        else:
            outputs = self._finish(values)

        def pull_back(by_outputs: np.ndarray, wants_rows: bool) -> Gradients:
            by_values = self.sums.pull_back(by_outputs)
            return back(by_values if self._is_plain else self._factor * by_values, wants_rows)

        return outputs, pull_back

    def report(self) -> NoiseReport:
        """What noise the circuit gets."""
        place = self.place
        report = copy.deepcopy(self._compiled.report) if place.is_simulated else NoiseReport()
        if place.device is not None:
            report.note(f"Runs on {place.device.name}, with that backend's own noise.")
        elif place.estimator is not None:
            report.note(f"Runs on {type(place.estimator).__name__}, with that one's own noise.")
        if place.block_noise == "gates":
            report.note(
                "With block_noise='gates', each gate of a block's synthesis gets noise instead."
            )
        if place.shots:
            report.note(f"Each value is estimated from {place.shots:,} shots.")
        for item in place.noise.on_outputs:
            report.notes.append(f"{item} acts on each measured Pauli.")
        if place.noise.adversary:
            report.note(f"{place.noise.adversary} acts after the encoding, in training only.")
        if place.gain != 1:
            report.note(f"Mitigation multiplies each measured Pauli by {place.gain:.4g}.")
        return report
