"""The real matrices of trained SU(N) blocks, and their gradients carried back to the weights."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qiskit_qcnn_noise.circuits.special_unitary import Exponential
from qiskit_qcnn_noise.noise.pauli_basis import pauli_strings, pauli_sums, pauli_traces
from qiskit_qcnn_noise.simulator.matrices import complex_gradient, real_form
from qiskit_qcnn_noise.simulator.operations import Block, Coefficients


class Form(NamedTuple):
    """What blocks must share for their matrices to be worked out in one batch."""

    size: int  # of the unitary
    mixed: bool
    truth: tuple[bool, ...]  # controls are part of the matrix in the Pauli basis only
    transposed: bool

    @classmethod
    def of(cls, block: Block, mixed: bool) -> Form:
        size = 2 ** (len(block.qubits) - block.controls)
        return cls(size, mixed, block.truth if mixed else (True,), block.transposed)

    @property
    def real_size(self) -> int:
        return (self.size * len(self.truth)) ** 2 if self.mixed else 2 * self.size

    def real_matrices(self, unitaries: np.ndarray) -> np.ndarray:
        if not self.mixed:
            return real_form(unitaries)
        whole = self._with_controls(unitaries)[..., None, :, :]
        size = whole.shape[-1]
        images = whole @ pauli_strings(size.bit_length() - 1) @ whole.conj().mT
        transposes = pauli_traces(images).reshape(*unitaries.shape[:-2], size**2, size**2) / size
        return transposes if self.transposed else transposes.mT

    def pull_back(self, unitaries: np.ndarray, by_real: np.ndarray) -> np.ndarray:
        """Turn gradients by `real_matrices` into gradients by the unitaries."""
        if not self.mixed:
            return complex_gradient(by_real)
        whole = self._with_controls(unitaries)
        size, batch = whole.shape[-1], by_real.shape[:-2]
        by_images = pauli_sums((by_real if self.transposed else by_real.mT).reshape(-1, size**2))
        left = by_images.reshape(*batch, size**2, size, size).swapaxes(-3, -2)
        right = whole[..., None, :, :] @ pauli_strings(size.bit_length() - 1)
        by_whole = left.reshape(*batch, size, -1) @ right.reshape(*whole.shape[:-2], -1, size)
        step = len(self.truth)
        acting = (by_whole[..., value::step, value::step] for value in np.flatnonzero(self.truth))
        return 2 / size * sum(acting)

    def _with_controls(self, unitaries: np.ndarray) -> np.ndarray:
        idle = np.kron(np.eye(self.size), np.diag(np.logical_not(self.truth)))
        return np.kron(unitaries, np.diag(self.truth)) + idle


class _Batch(NamedTuple):
    form: Form
    columns: slice
    sources: np.ndarray
    scale: np.ndarray
    offset: np.ndarray


class BlockMatrices:
    """The matrices of a program's blocks, laid out behind its weights."""

    def __init__(self, blocks: list[tuple[Block, bool]], num_weights: int) -> None:
        members: dict[Form, dict[Coefficients, None]] = defaultdict(dict)
        for block, mixed in blocks:
            members[Form.of(block, mixed)][block.coefficients] = None
        self.num_weights = self.length = num_weights
        self.positions: dict[tuple[Form, Coefficients], int] = {}
        self._batches = []
        for form, group in members.items():
            start = self.length
            for coefficients in group:
                self.positions[form, coefficients] = self.length
                self.length += form.real_size**2
            arrays = zip(*((each.index, each.scale, each.offset) for each in group), strict=True)
            self._batches.append(_Batch(form, slice(start, self.length), *map(np.array, arrays)))

    def extend_sets(self, weight_sets: np.ndarray) -> np.ndarray:
        """Append the matrices to each weight set. Blocks that equal the first set's are copied."""
        if not self._batches:
            return weight_sets
        extended = np.empty((len(weight_sets), self.length))
        extended[:, : self.num_weights] = weight_sets
        for form, columns, index, scale, offset in self._batches:
            coefficients = weight_sets[:, index] * scale + offset
            fresh = (coefficients != coefficients[0]).any(axis=-1)
            fresh[0] = True
            computed = form.real_matrices(Exponential(coefficients[fresh]).unitary)
            source = np.where(fresh, fresh.cumsum().reshape(fresh.shape) - 1, np.arange(len(index)))
            extended[:, columns] = computed[source].reshape(len(weight_sets), -1)
        return extended

    def extend(self, weights: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """Append the matrices to one weight set, with a vector-Jacobian product."""
        exponentials = [Exponential(weights[b.sources] * b.scale + b.offset) for b in self._batches]
        pairs = list(zip(self._batches, exponentials, strict=True))
        matrices = [batch.form.real_matrices(each.unitary).ravel() for batch, each in pairs]

        def pull_back(by_extended: np.ndarray) -> np.ndarray:
            by_weights = by_extended[:, : self.num_weights].copy()
            for (form, columns, index, scale, _), each in pairs:
                by_real = by_extended[:, columns].reshape(-1, len(index), *[form.real_size] * 2)
                by_coefficients = each.pull_back(form.pull_back(each.unitary, by_real))
                np.add.at(by_weights.T, index, np.moveaxis(by_coefficients * scale, 0, -1))
            return by_weights

        return np.concatenate([weights, *matrices]), pull_back
