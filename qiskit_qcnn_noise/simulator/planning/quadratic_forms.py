"""For rows that are states: evolve each observable to a matrix O, then take ``x* O x``.

Complex vectors count as real ones of twice the length, so every matrix is real and symmetric.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from qiskit_qcnn_noise.noise.pauli_basis import pauli_sums, pauli_traces
from qiskit_qcnn_noise.runner import Gradients, PullBack
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.assembly import stacks
from qiskit_qcnn_noise.simulator.assembly.program import Program
from qiskit_qcnn_noise.simulator.assembly.writer import Wiring, pauli_masks
from qiskit_qcnn_noise.simulator.matrices import complex_gradient, real_form
from qiskit_qcnn_noise.simulator.operations import Part
from qiskit_qcnn_noise.simulator.planning.routes import ObservableEvolution

_CYCLES_PER_NUMPY_ENTRY = 3

ToWeights = Callable[[np.ndarray], np.ndarray]


class _PureObservables:
    """``U* P U``, from the images of the basis states."""

    def __init__(self, part: Part, real_rows: bool, num_weights: int) -> None:
        self._part, self._real_rows, self._dimension = part, real_rows, 2 ** len(part.qubits)
        wiring = Wiring(real_rows=True, state_column=0)
        self._program = Program([part], [wiring], num_weights, 2 * self._dimension)

    def cost(self, size: int) -> float:
        per_entry = 3 * _CYCLES_PER_NUMPY_ENTRY + size / 2 * stacks.CYCLES_PER_TERM
        multiplying = len(self._part.reads) * 2 * self._dimension * size * per_entry
        return self._program.cost(self._dimension) + multiplying

    @cached_property
    def _basis(self) -> np.ndarray:
        return np.eye(self._dimension)

    @cached_property
    def _paulis(self) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """Each Pauli string as where every amplitude comes from, and its factor unless 1."""
        positions = {qubit: position for position, qubit in enumerate(self._part.qubits)}
        found = []
        for read in self._part.reads:
            flip, signs, y_count = pauli_masks(read, positions)
            sources = np.arange(self._dimension) ^ flip
            factors = 1j**y_count * (-1.0) ** np.bitwise_count(sources & signs)
            found.append((sources, factors if signs else None))
        return found

    def _images(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The images of the real basis vectors, and each Pauli string applied to them."""
        images = states.view(complex)
        if not self._real_rows:
            images = np.stack([images, 1j * images], axis=2).reshape(
                len(states), -1, self._dimension
            )
        measured = np.empty((len(self._paulis), *images.shape), complex)
        for target, (sources, factors) in zip(measured, self._paulis, strict=True):
            images.take(sources, axis=-1, out=target, mode="clip")
            if factors is not None:
                target *= factors
        return images.view(float), measured.reshape(-1, *images.shape[1:]).view(float)

    def values(self, weight_sets: np.ndarray) -> np.ndarray:
        return stacks.symmetric_product(
            *self._images(self._program.values(self._basis, weight_sets))
        )

    def vjp(self, weights: np.ndarray) -> tuple[np.ndarray, ToWeights]:
        states, through_circuit = self._program.vjp(self._basis, weights)
        images, measured = self._images(states[None])

        def pull_back(by_matrices: np.ndarray) -> np.ndarray:
            shares = stacks.product(by_matrices, measured)
            by_images = shares[0] if len(shares) == 1 else shares.sum(axis=0)
            if not self._real_rows:
                pairs = by_images.view(complex)
                by_images = (pairs[::2] - 1j * pairs[1::2]).view(float)
            return 2 * through_circuit(by_images, False)[0]

        return stacks.symmetric_product(images, measured), pull_back


class _MixedObservables:
    """The same matrices under noise, from the observables' Pauli coefficients."""

    def __init__(self, part: Part, real_rows: bool, num_weights: int) -> None:
        self._evolution, self._real_rows = ObservableEvolution([part], num_weights), real_rows

    def cost(self, size: int) -> float:
        evolution = self._evolution
        return evolution.cost(evolution.count) + 100.0 * evolution.count * evolution.num_outputs

    def _matrices(self, coefficients: np.ndarray) -> np.ndarray:
        matrices = pauli_sums(coefficients.reshape(-1, coefficients.shape[-1]))
        return np.ascontiguousarray(matrices.real) if self._real_rows else real_form(matrices)

    def values(self, weight_sets: np.ndarray) -> np.ndarray:
        return self._matrices(
            self._evolution.values(self._evolution.strings, weight_sets).swapaxes(0, 1)
        )

    def vjp(self, weights: np.ndarray) -> tuple[np.ndarray, ToWeights]:
        coefficients, back = self._evolution.vjp(self._evolution.strings, weights)

        def pull_back(by_matrices: np.ndarray) -> np.ndarray:
            hermitian = by_matrices if self._real_rows else complex_gradient(by_matrices)
            return back(pauli_traces(hermitian), False)[0]

        return self._matrices(coefficients), pull_back


def touched_qubits(part: Part) -> tuple[int, ...]:
    """The qubits of a part that an operation or a read involves."""
    touched = {qubit for operation in part.operations for qubit in operation.qubits}
    touched.update(qubit for read in part.reads for qubit, _ in read.pauli)
    return tuple(qubit for qubit in part.qubits if qubit in touched)


class FormRoute:
    """The route on the touched qubits alone; each value of the others is one more vector."""

    def __init__(self, part: Part, real_rows: bool, num_weights: int) -> None:
        touched = touched_qubits(part)
        small = part._replace(qubits=touched, loaded=len(touched))
        kind = _MixedObservables if part.mixed else _PureObservables
        self._observables, self._count = kind(small, real_rows, num_weights), len(part.reads)
        self._size = 2 ** len(touched) * (1 if real_rows else 2)
        self._vectors = 2 ** (len(part.qubits) - len(touched))
        highest_first = part.qubits[::-1]
        self._shape = (2,) * len(highest_first) + (1 if real_rows else 2,)
        order = sorted(range(len(highest_first)), key=lambda axis: highest_first[axis] in touched)
        self._axes = (0, *(1 + axis for axis in order), len(self._shape))

    def _uses_densities(self, sets: int) -> bool:
        """With many matrices, it pays to sum each row's vectors into a density matrix first."""
        return self._vectors > 1 and sets * self._count > 8

    def cost(self, rows: int, sets: int) -> float:
        form = self._size**2 * stacks.CYCLES_PER_TERM
        forms = self._count * sets
        if self._uses_densities(sets):
            per_row = 4 * form * (self._vectors + forms)
        else:
            per_row = (form / 2 + 2 * self._size) * self._vectors * forms
        arranging = 10 * self._size * self._vectors * (self._vectors > 1)
        evolving = sets * self._observables.cost(self._size)
        return 6 * costs.CYCLES_PER_CALL + evolving + rows * (per_row + arranging)

    def _arrange(self, rows: np.ndarray) -> np.ndarray:
        if self._vectors > 1:
            rows = np.ascontiguousarray(rows.reshape(-1, *self._shape).transpose(self._axes))
        return rows.reshape(-1, self._size)

    def _contract(self, vectors: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        """The values, shaped (weight sets, rows, outputs), of matrices ordered by output first."""
        sets = len(matrices) // self._count
        if self._uses_densities(sets):
            grouped = vectors.reshape(-1, self._vectors, self._size)
            flat = matrices.reshape(len(matrices), -1)
            values = np.empty((len(matrices), len(grouped)))
            for chunk in costs.chunks(len(grouped), self._size**2):
                densities = grouped[chunk].mT @ grouped[chunk]
                values[:, chunk] = flat @ densities.reshape(len(densities), -1).T
        else:
            values = stacks.quadratic_forms(vectors, matrices)
            if self._vectors > 1:
                values = values.reshape(len(matrices), -1, self._vectors).sum(axis=2)
        return values.reshape(self._count, sets, -1).transpose(1, 2, 0)

    def values(self, rows: np.ndarray, weight_sets: np.ndarray) -> np.ndarray:
        vectors = self._arrange(rows)
        outputs = np.empty((len(weight_sets), len(rows), self._count))
        for chunk in costs.chunks(len(weight_sets), 6 * self._count * self._size**2):
            outputs[chunk] = self._contract(vectors, self._observables.values(weight_sets[chunk]))
        return outputs

    def vjp(self, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, PullBack]:
        vectors = self._arrange(rows)
        matrices, back = self._observables.vjp(weights)

        def pull_back(by_outputs: np.ndarray, wants_rows: bool) -> Gradients:
            assert not wants_rows, "the planner takes another route for those"
            shares = np.ascontiguousarray(by_outputs.T).repeat(self._vectors, axis=1)
            return back(stacks.weighted_grams(vectors, shares)), None

        return np.ascontiguousarray(self._contract(vectors, matrices)[0]), pull_back
