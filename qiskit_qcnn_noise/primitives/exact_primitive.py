"""What the exact estimator and sampler share: noise, and one simulator for each circuit shape."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit_aer.noise import NoiseModel

from qiskit_qcnn_noise.circuits.observables import Sums
from qiskit_qcnn_noise.circuits.raw_vector import RawVector
from qiskit_qcnn_noise.circuits.steps import unshared
from qiskit_qcnn_noise.circuits.task import PauliTerm, Task
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.noise.mixture import Mixture
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.primitives.templates import Template, block_parameters
from qiskit_qcnn_noise.runner import Combined, Runner, jacobians
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.simulation import BLOCK_NOISES, Simulation
from qiskit_qcnn_noise.storage.snapshots import private_copy
from qiskit_qcnn_noise.utils.checks import check_choice, check_numbers, check_range
from qiskit_qcnn_noise.utils.progress import tracked
from qiskit_qcnn_noise.utils.threads import single_blas_thread

_CACHES = ("errors", "_compiled")
_MAX_CACHED = 128
_ROWS_WORTH_SHARING = 16

type Split = Callable[[QuantumCircuit], tuple[QuantumCircuit, dict[int, int]]]


class Shape:
    """A private copy of a circuit, and what has been made of it so far.

    Attributes:
        sources: For each classical bit that counts, where it comes from.
        in_blocks: The parameters of SU(N) blocks.
        must_share: Those that a simulator can take only as weights, equal for all its rows.
    """

    def __init__(self, template: Template, split: Split) -> None:
        circuit, self.parameters = template.circuit()
        self.raw = RawVector.find(circuit, self.parameters)
        body, self.sources = split(self.raw.body if self.raw else circuit)
        self.circuit, self.made = unshared(body), dict[Hashable, Any]()
        self.in_blocks = self._among(block_parameters(body))
        self.must_share = ~self._among(set(self.raw.parameters)) if self.raw else self.in_blocks

    def _among(self, chosen: set[Any]) -> np.ndarray:
        return np.array([parameter in chosen for parameter in self.parameters], bool)

    def task(self, shared: np.ndarray, paulis: Sequence[PauliTerm]) -> Task:
        """The task whose weights are the ``shared`` parameters."""
        parameters = np.array(self.parameters, object)
        if self.raw:
            return Task(self.circuit, (), tuple(parameters[shared]), paulis, True, self.raw.qubits)
        return Task(self.circuit, tuple(parameters[~shared]), tuple(parameters[shared]), paulis)

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        """Values of the other parameters, as that task's rows."""
        return self.raw.states(inputs) if self.raw else inputs


class Batch(NamedTuple):
    """A simulator, the columns that are its weights, and rows in which those are equal."""

    runner: Runner
    shared: np.ndarray
    members: np.ndarray
    inputs: np.ndarray
    weights: np.ndarray


class ExactPrimitive:
    """The base of `ExactEstimator` and `ExactSampler`, which give the arguments."""

    _split: Split

    def __init__(
        self, noise: NoiseModel | list[NoiseModel] | None, block_noise: str, max_error: float
    ) -> None:
        self.max_error = check_range("max_error", max_error)
        self.block_noise = check_choice("block_noise", block_noise, BLOCK_NOISES)
        mixture = Mixture.of(noise)
        if mixture.on_outputs or mixture.adversary:
            raise ValueError(
                f"{type(self).__name__} takes Aer noise models. For noise on the outputs, use "
                "NoisyEstimator or a network; AdversarialNoise needs a model and labels."
            )
        self.errors = ErrorTable(mixture.models)
        self._models = list(map(private_copy, mixture.models))
        self._compiled: dict[Hashable, Shape] = {}

    def _identity(self) -> dict[str, Any]:
        """What its fingerprint sees: all but the caches."""
        return {name: part for name, part in vars(self).items() if name not in _CACHES}

    def __getstate__(self) -> dict[str, Any]:
        """Without the caches, which are large and which a later release could not read."""
        return self._identity()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, errors=ErrorTable(state["_models"]), _compiled={})

    def shape(self, template: Template) -> Shape:
        """The one that all circuits with this template's key share."""
        return cached(self._compiled, template.key, lambda: Shape(template, self._split))

    def _shapes_and_rows(
        self, pubs: Iterable[tuple[QuantumCircuit, np.ndarray]]
    ) -> Iterator[tuple[Shape, np.ndarray]]:
        """Each circuit's shape, and its rows as values for that shape's parameters."""
        known: dict[int, tuple[Shape, list[float]]] = {}
        for circuit, rows in pubs:
            if id(circuit) not in known:
                template = Template.of(circuit, keep_angles=bool(self.max_error))
                known[id(circuit)] = self.shape(template), template.angles
            shape, angles = known[id(circuit)]
            yield shape, np.tile(angles, (len(rows), 1)) if angles else rows

    def _values(
        self, shape: Shape, paulis: Sequence[PauliTerm], tables: list[np.ndarray]
    ) -> np.ndarray:
        """The strings' values for all rows of these tables."""
        rows = np.concatenate(tables)
        values = np.empty((len(rows), len(paulis)))
        with single_blas_thread:
            for batch in self.batches(shape, paulis, rows, len(rows) >= _ROWS_WORTH_SHARING):
                values[batch.members] = batch.runner.values(
                    shape.encode(batch.inputs), batch.weights
                )
        return values

    def jacobians(
        self, shape: Shape, sums: Sums, rows: np.ndarray, columns: list[int]
    ) -> np.ndarray:
        """The slopes by some of the parameters, shaped (rows, outputs, columns)."""
        found, wanted = (
            np.empty((len(rows), sums.count, len(columns))),
            np.zeros(rows.shape[1], bool),
        )
        wanted[columns] = True
        with single_blas_thread:
            for runner, shared, members, inputs, weights in self.batches(
                shape, sums.paulis, rows, wanted
            ):
                wants_rows, combined = bool(wanted[~shared].any()), Combined(runner, sums)
                floats = runner.floats_per_row() + len(sums.paulis) * len(wanted)
                for chunk in tracked(costs.chunks(len(inputs), floats)):
                    slopes = np.zeros((len(own := inputs[chunk]), sums.count, len(wanted)))
                    _, by_rows, slopes[..., shared] = jacobians(
                        combined, shape.encode(own), weights, wants_rows, sums.count
                    )
                    if by_rows is not None:
                        raw = shape.raw
                        slopes[..., ~shared] = raw.pull_back(own, by_rows) if raw else by_rows
                    found[members[chunk]] = slopes[..., columns]
        return found

    def batches(
        self, shape: Shape, paulis: Sequence[PauliTerm], rows: np.ndarray, share: Any
    ) -> Iterator[Batch]:
        """Cut rows into batches. ``share`` says which columns are weights if they never vary.

        For the sparse method all such are, since it suits its strings to them.
        """
        if not len(rows):
            return
        check_numbers("The parameter values", rows)
        shared = shape.must_share
        if not shape.raw:
            shared = shared | (rows == rows[0]).all(axis=0) & (bool(self.max_error) | share)
        key = (paulis, shared.tobytes())
        runner = cached(shape.made, key, lambda: self._runner(shape.task(shared, paulis)))
        groups = [np.arange(len(rows))]
        if (rows[:, shared] != rows[0, shared]).any():
            owners = np.unique(rows[:, shared], axis=0, return_inverse=True)[1].ravel()
            groups = np.split(owners.argsort(kind="stable"), np.bincount(owners).cumsum()[:-1])
        for members in groups:
            yield Batch(
                runner, shared, members, rows[members][:, ~shared], rows[members[0], shared]
            )

    def _simulation(self, task: Task) -> Simulation:
        laid_out = task.circuit.layout is not None
        return Simulation(
            self.errors, self.block_noise, laid_out=laid_out, max_error=self.max_error
        )

    def _runner(self, task: Task) -> Runner:
        return self._simulation(task).runner(task)

    def _report(self, shape: Shape, paulis: Sequence[PauliTerm]) -> NoiseReport:
        shared = shape.must_share if shape.raw else np.ones(len(shape.parameters), bool)
        return self._runner(shape.task(shared, paulis)).report()


def cached[T](cache: dict[Hashable, T], key: Hashable, make: Callable[[], T]) -> T:
    """An entry of a cache, which is emptied whenever it is full."""
    found = cache.get(key)
    if found is None:
        if len(cache) >= _MAX_CACHED:
            cache.clear()
        found = cache[key] = make()
    return found
