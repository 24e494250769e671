"""A V2 estimator on the exact simulator."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.primitives import BaseEstimatorV2
from qiskit_aer.noise import NoiseModel

from qiskit_qcnn_noise.circuits.observables import PauliSums, read_observables
from qiskit_qcnn_noise.circuits.steps import unshared, without_final_measurements
from qiskit_qcnn_noise.circuits.task import PauliTerm, Task
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.noise.mixture import Mixture
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.primitives.finished_job import FinishedJob
from qiskit_qcnn_noise.primitives.pubs import PubReader, parameter_rows, pub_result
from qiskit_qcnn_noise.primitives.templates import Template, block_parameters
from qiskit_qcnn_noise.runner import Request, Runner, WeightSets
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.simulation import BLOCK_NOISES, Simulation
from qiskit_qcnn_noise.storage.snapshots import private_copy
from qiskit_qcnn_noise.utils.checks import check_choice, check_numbers, check_range
from qiskit_qcnn_noise.utils.threads import single_blas_thread

_CACHES = ("errors", "_compiled")
_MAX_CACHED = 128
_ROWS_WORTH_SHARING = 16


class ExactEstimator(BaseEstimatorV2):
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
        self.max_error = check_range("max_error", max_error)
        self.block_noise = check_choice("block_noise", block_noise, BLOCK_NOISES)
        mixture = Mixture.of(noise)
        if mixture.on_outputs or mixture.adversary:
            raise ValueError(
                "ExactEstimator takes Aer noise models. For noise on the outputs, wrap it in "
                "NoisyEstimator; AdversarialNoise needs a model and labels."
            )
        self.errors = ErrorTable(mixture.models)
        self._models = list(map(private_copy, mixture.models))
        self._compiled: dict[Hashable, Any] = {}

    def _identity(self) -> dict[str, Any]:
        """What its fingerprint sees: all but the caches."""
        return {name: part for name, part in vars(self).items() if name not in _CACHES}

    def run(self, pubs: Iterable[Any], *, precision: float | None = None) -> FinishedJob:
        """Estimate each pub. Pubs of one circuit shape and the same observables run together."""
        reader = PubReader(pubs, precision)
        templates: dict[int, tuple[int, Template]] = {}
        shapes: dict[Hashable, int] = {}
        batches: dict[tuple[int, tuple[PauliTerm, ...]], list[int]] = defaultdict(list)
        for index, pub in enumerate(reader.pubs):
            if id(pub.circuit) not in templates:
                template = Template.of(pub.circuit, keep_angles=bool(self.max_error))
                templates[id(pub.circuit)] = shapes.setdefault(template.key, len(shapes)), template
            batches[templates[id(pub.circuit)][0], reader.sums(pub).paulis].append(index)
        results: list[Any] = [None] * len(reader.pubs)
        for (_, paulis), indices in batches.items():
            members = [reader.pubs[index] for index in indices]
            own = [templates[id(pub.circuit)][1] for pub in members]
            rows = [
                np.tile(template.angles, (pub.parameter_values.size, 1))
                if template.angles
                else parameter_rows(pub)
                for pub, template in zip(members, own, strict=True)
            ]
            values = self._values(own[0], paulis, np.concatenate(rows))
            tables = np.split(values, np.cumsum([len(each) for each in rows]))
            for index, pub, table in zip(indices, members, tables, strict=False):
                evs = reader.sums(pub).combine(table)
                results[index] = pub_result(pub, evs, np.zeros_like(evs))
        return FinishedJob(results)

    def noise_report(self, circuit: QuantumCircuit, observables: Any) -> NoiseReport:
        """Which gates of a circuit get which noise."""
        paulis = PauliSums(read_observables(observables, circuit.num_qubits)).paulis
        return self._runner(Task(unshared(circuit), (), tuple(circuit.parameters), paulis)).report()

    def _values(
        self, template: Template, paulis: tuple[PauliTerm, ...], rows: np.ndarray
    ) -> np.ndarray:
        values = np.empty((len(rows), len(paulis)))
        with single_blas_thread:
            for simulator, shared, members in self._batches(template, paulis, rows, share=True):
                inputs, weights = rows[members][:, ~shared], rows[members][0, shared]
                values[members] = simulator.values(inputs, weights)
        return values

    def gradients(self, circuit: QuantumCircuit, sums: PauliSums, rows: np.ndarray) -> np.ndarray:
        """Each row's gradient of one observable, by ``circuit.parameters``."""
        found = np.empty(rows.shape)
        template = Template.of(circuit)
        for simulator, shared, members in self._batches(template, sums.paulis, rows, share=False):
            inputs, weights = rows[members][:, ~shared], rows[members][0, shared]
            slopes = np.empty((len(inputs), rows.shape[1]))
            for chunk in costs.chunks(len(inputs), simulator.floats_per_row()):
                values, back = simulator.vjp(inputs[chunk], weights, per_row=True)
                pull = sums.pull_back(np.ones((len(values), 1)))
                slopes[chunk, shared], slopes[chunk, ~shared] = back(pull, True)
            found[members] = slopes
        return found

    def shifted(
        self, circuit: QuantumCircuit, sums: PauliSums, rows: np.ndarray, shifts: np.ndarray
    ) -> np.ndarray:
        """One observable at each shift of each row, with the blocks' errors of the row itself."""
        found, template = np.empty((len(shifts), len(rows))), Template.of(circuit)
        for runner, shared, members in self._batches(template, sums.paulis, rows, share=False):
            inputs, weights = rows[members][:, ~shared], rows[members][0, shared]
            index = np.arange(len(weights))[None]
            requests = [
                Request(inputs + shift[~shared], WeightSets(weights, index, shift[None, shared]))
                for shift in shifts
            ]
            found[:, members] = sums.combine(np.concatenate(runner.run(requests)))[..., 0]
        return found

    def _batches(
        self, template: Template, paulis: tuple[PauliTerm, ...], rows: np.ndarray, share: bool
    ) -> Iterator[tuple[Runner, np.ndarray, Any]]:
        """A simulator, the columns that are its weights, and rows in which those are equal.

        Columns that never vary are worth treating as weights, always so for the sparse method,
        which suits its strings to them. Those of SU(N) blocks must be.
        """
        if not len(rows):
            return
        check_numbers("The parameter values", rows)
        shape = _cached(self._compiled, template.key, lambda: _Shape(template))
        shared = shape.in_blocks.copy()
        if self.max_error or (share and len(rows) >= _ROWS_WORTH_SHARING):
            shared |= (rows == rows[0]).all(axis=0)
        key = (paulis, shared.tobytes())
        runner = _cached(shape.runners, key, lambda: self._runner(shape.task(shared, paulis)))
        if not shape.in_blocks.any():
            yield runner, shared, slice(None)
            return
        _, groups = np.unique(rows[:, shape.in_blocks], axis=0, return_inverse=True)
        for group in range(groups.max() + 1):
            yield runner, shared, groups.ravel() == group

    def _runner(self, task: Task) -> Runner:
        laid_out = task.circuit.layout is not None
        simulation = Simulation(
            self.errors, self.block_noise, laid_out=laid_out, max_error=self.max_error
        )
        return simulation.runner(replace(task, circuit=without_final_measurements(task.circuit)))


def _cached[T](cache: dict[Hashable, T], key: Hashable, make: Callable[[], T]) -> T:
    found = cache.get(key)
    if found is None:
        if len(cache) >= _MAX_CACHED:
            cache.clear()
        found = cache[key] = make()
    return found


class _Shape:
    """A private copy of a circuit, and the simulators made of it so far."""

    def __init__(self, template: Template) -> None:
        circuit, self.parameters = template.circuit()
        self.circuit = unshared(circuit)
        in_blocks = block_parameters(circuit)
        self.in_blocks = np.array([parameter in in_blocks for parameter in self.parameters], bool)
        self.runners: dict[Hashable, Runner] = {}

    def task(self, shared: np.ndarray, paulis: tuple[PauliTerm, ...]) -> Task:
        parameters = np.array(self.parameters, object)
        return Task(self.circuit, tuple(parameters[~shared]), tuple(parameters[shared]), paulis)
