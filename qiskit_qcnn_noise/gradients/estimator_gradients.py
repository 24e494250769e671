"""Gradients that plug into qiskit-machine-learning's ``EstimatorQNN``."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.primitives import BaseEstimatorV2
from qiskit.providers import Options
from qiskit_machine_learning.gradients import BaseEstimatorGradient, EstimatorGradientResult

from qiskit_qcnn_noise.circuits.observables import PauliSums, read_observable
from qiskit_qcnn_noise.circuits.raw_vector import RawVector
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.gradients.batching import Rows, batched_requests, in_order
from qiskit_qcnn_noise.gradients.frequencies import Frequencies
from qiskit_qcnn_noise.gradients.rules import Adjoint, FiniteDifference
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.primitives.exact_estimator import ExactEstimator
from qiskit_qcnn_noise.primitives.precision import scatter_of
from qiskit_qcnn_noise.primitives.templates import Template
from qiskit_qcnn_noise.simulator.simulation import Simulation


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
        batches = batched_requests(circuits, observables, parameter_values, parameters)
        return EstimatorGradientResult(
            in_order(batches, self._gradients(batches, options)),
            [{"parameters": wanted} for wanted in parameters],
            Options(**options),
        )

    @abstractmethod
    def _gradients(self, batches: list[Rows], options: dict[str, Any]) -> list[np.ndarray]:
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

    def _gradients(self, batches: list[Rows], options: dict[str, Any]) -> list[np.ndarray]:
        estimator, found = self._estimator, []
        for _, circuit, observable, rows, columns in batches:
            sums = PauliSums([read_observable(observable, circuit.num_qubits)])
            shape = estimator.shape(Template.of(circuit))
            found.append(estimator.jacobians(shape, sums, rows, columns)[:, 0])
        return found


class FiniteDifferenceGradient(_BatchedGradient):
    """Central differences over any V2 estimator, in one job.

    Args:
        estimator: Where to evaluate.
        epsilon: The step to each side. By default it suits the estimator's precision and noise.
    """

    def __init__(self, estimator: BaseEstimatorV2, epsilon: float | None = None) -> None:
        super().__init__(estimator)
        self.rule = FiniteDifference(epsilon)

    def _gradients(self, batches: list[Rows], options: dict[str, Any]) -> list[np.ndarray]:
        precision = options.get("precision")
        rule = self.rule.suited(scatter_of(self._estimator, precision))
        own, pubs, moves, found = self._estimator, [], [], dict[int, np.ndarray]()
        for index, (_, circuit, observable, rows, columns) in enumerate(batches):
            sums = PauliSums([read_observable(observable, circuit.num_qubits)])
            frequencies = np.ones(rows.shape[1])
            if rule.is_suited:
                raw = RawVector.find(circuit, circuit.parameters)
                task = Task(
                    raw.body if raw else circuit, (), tuple(circuit.parameters), sums.paulis
                )
                frequencies = Frequencies(task, Simulation(ErrorTable()), "weight").at(rows, rows.T)
            moves.append(move := rule.sets(np.zeros(len(columns)), frequencies[columns]))
            shifts = np.zeros((len(move) - 1, rows.shape[1]))
            shifts[:, columns] = move[1:].dense()
            shape = own.shape(Template.of(circuit)) if type(own) is ExactEstimator else None
            if shape and (own.max_error or (own.errors.names and shape.in_blocks.any())):
                # It then holds a block's error, or its Pauli strings, for both sides of a step.
                found[index] = own.shifted(shape, sums, rows, shifts)
            else:
                pubs.append((circuit, observable, rows + shifts[:, None, :]))
        results = iter(own.run(pubs, precision=precision).result() if pubs else ())
        return [
            rule.slopes(move, found[index] if index in found else next(results).data.evs).T
            for index, move in enumerate(moves)
        ]
