"""Gradients that plug into qiskit-machine-learning's ``EstimatorQNN``."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.primitives import BaseEstimatorV2
from qiskit.providers import Options
from qiskit_machine_learning.gradients import BaseEstimatorGradient, EstimatorGradientResult

from qiskit_qcnn_noise.circuits.observables import PauliSums, read_observable
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.gradients.frequencies import Frequencies
from qiskit_qcnn_noise.gradients.rules import Adjoint, FiniteDifference
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.primitives.exact_estimator import ExactEstimator
from qiskit_qcnn_noise.primitives.precision import scatter_of
from qiskit_qcnn_noise.primitives.templates import block_parameters
from qiskit_qcnn_noise.simulator.simulation import Simulation

Batch = tuple[QuantumCircuit, Any, np.ndarray, list[int]]
"""A circuit, an observable, rows of parameter values, and the columns to differentiate by."""


class _BatchedGradient(BaseEstimatorGradient):
    """A gradient that gathers upstream's requests, which come row by row, into batches."""

    @property
    def estimator(self) -> BaseEstimatorV2:
        """Where it evaluates."""
        return self._estimator

    @property
    def options(self) -> Options:
        """The default options of a run."""
        return self._default_options

    def _run(
        self,
        circuits: Sequence[QuantumCircuit],
        observables: Sequence[Any],
        parameter_values: Sequence[Sequence[float]],
        parameters: Sequence[Sequence[Parameter]],
        **options: Any,
    ) -> EstimatorGradientResult:
        groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for index, (circuit, observable) in enumerate(zip(circuits, observables, strict=True)):
            groups[id(circuit), id(observable), *parameters[index]].append(index)
        batches: list[Batch] = []
        for members in groups.values():
            first = members[0]
            positions = {parameter: i for i, parameter in enumerate(circuits[first].parameters)}
            rows = np.array([parameter_values[index] for index in members], float)
            columns = [positions[parameter] for parameter in parameters[first]]
            batches.append((circuits[first], observables[first], rows, columns))
        gradients: dict[int, np.ndarray] = {}
        for members, found in zip(groups.values(), self._gradients(batches, options), strict=True):
            gradients.update(zip(members, found, strict=True))
        return EstimatorGradientResult(
            [gradients[index] for index in range(len(circuits))],
            [{"parameters": wanted} for wanted in parameters],
            Options(**options),
        )

    @abstractmethod
    def _gradients(self, batches: list[Batch], options: dict[str, Any]) -> list[np.ndarray]:
        """For each batch, an array of (rows, columns)."""


class AdjointGradient(_BatchedGradient):
    """Exact gradients under an `ExactEstimator`'s noise, from one pass back through the circuit."""

    rule = Adjoint()

    def __init__(self, estimator: ExactEstimator) -> None:
        if not isinstance(estimator, ExactEstimator):
            raise TypeError(
                f"AdjointGradient needs an ExactEstimator, got {type(estimator).__name__}. "
                "FiniteDifferenceGradient works over any V2 estimator."
            )
        super().__init__(estimator)

    def _gradients(self, batches: list[Batch], options: dict[str, Any]) -> list[np.ndarray]:
        return [
            self._estimator.gradients(
                circuit, PauliSums([read_observable(observable, circuit.num_qubits)]), rows
            )[:, columns]
            for circuit, observable, rows, columns in batches
        ]


class FiniteDifferenceGradient(_BatchedGradient):
    """Central differences over any V2 estimator, in one job.

    Args:
        estimator: Where to evaluate.
        epsilon: The step to each side. By default it suits the estimator's precision and noise.
    """

    def __init__(self, estimator: BaseEstimatorV2, epsilon: float | None = None) -> None:
        super().__init__(estimator)
        self.rule = FiniteDifference(epsilon)

    def _gradients(self, batches: list[Batch], options: dict[str, Any]) -> list[np.ndarray]:
        precision = options.get("precision")
        rule = self.rule.suited(scatter_of(self._estimator, precision))
        # Our estimator then holds a block's error, or its Pauli strings, for both sides of a step.
        holds_errors = type(own := self._estimator) is ExactEstimator and (
            own.max_error or (own.errors.names and any(block_parameters(b[0]) for b in batches))
        )
        pubs, moves, found = [], [], []
        for circuit, observable, rows, columns in batches:
            sums = PauliSums([read_observable(observable, circuit.num_qubits)])
            frequencies = np.ones(rows.shape[1])
            if rule.is_suited:
                task = Task(circuit, (), tuple(circuit.parameters), sums.paulis)
                frequencies = Frequencies(task, Simulation(ErrorTable()), "weight").at(rows, rows.T)
            moves.append(move := rule.sets(np.zeros(len(columns)), frequencies[columns]))
            shifts = np.zeros((len(move) - 1, rows.shape[1]))
            shifts[:, columns] = move[1:].dense()
            if holds_errors:
                found.append(self._estimator.shifted(circuit, sums, rows, shifts))
            else:
                pubs.append((circuit, observable, rows + shifts[:, None, :]))
        if pubs:
            found = [
                each.data.evs for each in self._estimator.run(pubs, precision=precision).result()
            ]
        return [rule.slopes(move, values).T for move, values in zip(moves, found, strict=True)]
