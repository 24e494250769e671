"""Runs a task on somebody else's V2 estimator."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import transpile
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.primitives import BaseEstimatorV2, StatevectorEstimator
from qiskit_aer.primitives import EstimatorV2 as AerEstimator

from qiskit_qcnn_noise.circuits.observables import to_operator
from qiskit_qcnn_noise.circuits.steps import flatten, label_of, sweeps_controlled_gate, unshared
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.noise.binding import is_trained_block
from qiskit_qcnn_noise.noise.compiling import SEED
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.primitives.exact_estimator import ExactEstimator
from qiskit_qcnn_noise.primitives.noisy_estimator import NoisyEstimator
from qiskit_qcnn_noise.primitives.precision import scatter_of
from qiskit_qcnn_noise.runner import Request, Runner


class EstimatorRunner(Runner):
    """A runner that compiles for the estimator's backend, and sweeps what can stay symbolic."""

    is_remote, scatter_is_known = True, False

    def __init__(
        self, task: Task, estimator: BaseEstimatorV2, shots: int | None, max_error: float
    ) -> None:
        self.task, self._estimator, self._precision = task, estimator, shots and shots**-0.5
        self.scatter = scatter_of(estimator, self._precision)
        while isinstance(estimator, NoisyEstimator):
            estimator = estimator.estimator
        if shots and isinstance(estimator, ExactEstimator):
            raise ValueError(
                "An ExactEstimator inside another estimator ignores shots. Pass its noise and the "
                "other's together as noise=, with shots=."
            )
        self._bound = estimator.max_error if isinstance(estimator, ExactEstimator) else 0.0
        if self._bound > max_error:
            raise ValueError(
                f"The ExactEstimator's max_error={self._bound:g} is above the {max_error:g} that "
                "the network allows. Lower the one, or raise the other."
            )
        operations = [step.operation for step in flatten(task.circuit)]
        self._has_blocks = any(map(is_trained_block, operations))
        collapses = any(operation.name in ("reset", "measure") for operation in operations)
        if isinstance(estimator, StatevectorEstimator) and collapses:
            raise ValueError(
                "StatevectorEstimator samples one outcome of a reset and cannot measure, so its "
                "values would be wrong. Leave estimator= out to simulate this circuit exactly."
            )
        self._is_aer = isinstance(estimator, AerEstimator)
        # Aer's estimator shows its backend nowhere in public, and Runtime's has a method.
        backend = estimator._backend if self._is_aer else getattr(estimator, "backend", None)
        self._backend = backend() if callable(backend) else backend

    def error_bound(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.full(len(rows), self._bound)

    def report(self) -> NoiseReport:
        notes = [f"Runs on {type(self._estimator).__name__}, with that one's own noise."]
        if self._precision:
            notes.append(f"Each value is asked for with the precision {self._precision:.3g}.")
        return NoiseReport(notes=notes)

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        """Measure in one job. Each answer is shaped (weight sets, rows, Pauli strings)."""
        pubs = [pub for rows, sets in requests for pub in self._pubs(rows, sets.dense())]
        results = self._estimator.run(pubs, precision=self._precision).result()
        count = len(self.task.paulis)
        values = np.concatenate([result.data.evs.reshape(-1, count) for result in results])
        ends = np.cumsum([len(rows) * len(weights) for rows, weights in requests])
        return [
            answer.reshape(len(weights), len(rows), count)
            for answer, (rows, weights) in zip(np.split(values, ends[:-1]), requests, strict=True)
        ]

    def _pubs(self, rows: np.ndarray, weight_sets: np.ndarray) -> Iterator[tuple[Any, ...]]:
        task = self.task
        if not (task.takes_states or self._has_blocks):
            inputs = np.tile(rows, (len(weight_sets), 1))
            points = np.hstack([inputs, weight_sets.repeat(len(rows), 0)])
            yield from self._sweep(self._symbolic, task.inputs + task.weights, points)
            return
        for weights in weight_sets:
            values = dict(zip(task.weights, weights, strict=True))
            body = unshared(task.circuit).assign_parameters(values, strict=False)
            if not task.takes_states:
                yield from self._sweep(self._compile(body), task.inputs, rows)
                continue
            for state in rows:
                whole = self._compile(task.prepared(state, body))
                yield from self._sweep(whole, (), np.empty((1, 0)))

    @cached_property
    def _symbolic(self) -> QuantumCircuit:
        return self._compile(self.task.circuit)

    def _compile(self, circuit: QuantumCircuit) -> QuantumCircuit:
        if self._backend is None:
            return circuit
        level = 0 if self._backend.coupling_map is None else 1  # level 0 keeps every noisy gate
        compiled = transpile(circuit, self._backend, optimization_level=level, seed_transpiler=SEED)
        model = self._backend.options.noise_model if self._is_aer else None
        if model is not None and not model.is_ideal():
            operations = (step.operation for step in flatten(compiled))
            present = {label_of(operation) or operation.name for operation in operations}
            if present.isdisjoint(model.noise_instructions):
                raise ValueError(
                    "The noise model of Aer's estimator touches nothing: it names "
                    f"{sorted(model.noise_instructions)}, and the estimator runs {sorted(present)} "
                    "and never measures. Pass the model as noise= instead."
                )
        return compiled

    def _sweep(
        self, circuit: QuantumCircuit, parameters: tuple[Parameter, ...], points: np.ndarray
    ) -> Iterator[tuple[Any, ...]]:
        width = self.task.circuit.num_qubits
        observables = [to_operator({pauli: 1.0}, width) for pauli in self.task.paulis]
        if self._backend is not None:
            observables = [observable.apply_layout(circuit.layout) for observable in observables]
        columns = {parameter: column for column, parameter in enumerate(parameters)}
        points = points[:, [columns[parameter] for parameter in circuit.parameters]]
        if self._is_aer and sweeps_controlled_gate(circuit):
            yield from ((circuit.assign_parameters(point), observables) for point in points)
        elif circuit.num_parameters:
            yield circuit, observables, points[:, None, :]
        else:
            yield circuit, [observables] * len(points)
