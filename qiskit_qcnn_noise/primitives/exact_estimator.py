"""A V2 estimator on the exact simulator."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.primitives import BaseEstimatorV2
from qiskit_aer.noise import NoiseModel

from qiskit_qcnn_noise.circuits.observables import PauliSums, read_observables
from qiskit_qcnn_noise.circuits.steps import without_final_measurements
from qiskit_qcnn_noise.circuits.task import PauliTerm
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.primitives.exact_primitive import ExactPrimitive, Shape
from qiskit_qcnn_noise.primitives.finished_job import FinishedJob
from qiskit_qcnn_noise.primitives.pubs import PubReader, parameter_rows, pub_result
from qiskit_qcnn_noise.primitives.templates import Template
from qiskit_qcnn_noise.runner import Request, WeightSets


class ExactEstimator(ExactPrimitive, BaseEstimatorV2):
    """A V2 estimator of exact expectation values, under any Aer noise model.

    It meets any ``precision`` by being exact, and never adds noise for it. Like Runtime's
    estimator, it drops the measurements that end a circuit.

    Args:
        noise: An Aer ``NoiseModel`` or a list of them, as they are now: later changes to them
            have no effect.
        block_noise: As in `QuantumNetwork`.
        max_error: The most by which a Pauli's value may be off, where the sparse method is far
            quicker than exact simulation. By default it is never used.

    Example:
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.x(0)
        >>> float(ExactEstimator().run([(circuit, "Z")]).result()[0].data.evs)
        -1.0
    """

    def __init__(
        self,
        noise: NoiseModel | list[NoiseModel] | None = None,
        block_noise: str = "gates",
        max_error: float = 0.0,
    ) -> None:
        super().__init__(noise, block_noise, max_error)

    @staticmethod
    def _split(circuit: QuantumCircuit) -> tuple[QuantumCircuit, dict[int, int]]:
        return without_final_measurements(circuit), {}

    def run(self, pubs: Iterable[Any], *, precision: float | None = None) -> FinishedJob:
        """Estimate each pub. Pubs of one circuit shape and the same observables run together."""
        reader = PubReader(pubs, precision)
        alike: dict[tuple[Shape, Sequence[PauliTerm]], dict[int, np.ndarray]] = defaultdict(dict)
        for pub in {(id(pub.circuit), id(pub.observables)): pub for pub in reader.pubs}.values():
            _warn_of_spare_qubits(pub.circuit, reader.sums(pub).paulis)
        given = ((pub.circuit, parameter_rows(pub)) for pub in reader.pubs)
        for index, (shape, rows) in enumerate(self._shapes_and_rows(given)):
            alike[shape, reader.sums(reader.pubs[index]).paulis][index] = rows
        results: list[Any] = [None] * len(reader.pubs)
        for (shape, paulis), tables in alike.items():
            values = self._values(shape, paulis, list(tables.values()))
            ends = np.cumsum([len(rows) for rows in tables.values()])
            for index, table in zip(tables, np.split(values, ends[:-1]), strict=True):
                evs = reader.sums(pub := reader.pubs[index]).combine(table)
                results[index] = pub_result(pub, evs, np.zeros_like(evs))
        return FinishedJob(results)

    def noise_report(self, circuit: QuantumCircuit, observables: Any) -> NoiseReport:
        """Which gates of a circuit get which noise."""
        paulis = PauliSums(read_observables(observables, circuit.num_qubits)).paulis
        return self._report(self.shape(Template.of(circuit, keep_angles=True)), paulis)

    def shifted(
        self, shape: Shape, sums: PauliSums, rows: np.ndarray, shifts: np.ndarray
    ) -> np.ndarray:
        """One observable at each shift of each row, with the blocks' errors of the row itself."""
        found = np.empty((len(shifts), len(rows)))
        for runner, shared, members, inputs, weights in self.batches(
            shape, sums.paulis, rows, False
        ):
            index = np.arange(len(weights))[None]
            requests = [
                Request(
                    shape.encode(inputs + shift[~shared]),
                    WeightSets(weights, index, shift[None, shared]),
                )
                for shift in shifts
            ]
            found[:, members] = sums.combine(np.concatenate(runner.run(requests)))[..., 0]
        return found


def _warn_of_spare_qubits(circuit: QuantumCircuit, paulis: Sequence[PauliTerm]) -> None:
    if circuit.layout is None:
        return
    own = circuit.layout.final_index_layout()
    if spare := {qubit for pauli in paulis for qubit, _ in pauli}.difference(own):
        warnings.warn(
            f"An observable reads the device's qubits {sorted(spare)}, but the circuit was laid "
            f"out to end on {own}. Use observable.apply_layout(circuit.layout). EstimatorQNN and "
            "VQR do not lay out their default observable.",
            stacklevel=3,
        )
