"""The fidelity kernel, for upstream's support vector machines and kernel trainer."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit_machine_learning.kernels import TrainableKernel
from scipy.linalg.lapack import dpotrf

from qiskit_qcnn_noise.circuits.steps import unshared, without_final_measurements
from qiskit_qcnn_noise.execution.place import Place
from qiskit_qcnn_noise.fidelity.methods import choose_method
from qiskit_qcnn_noise.neural_networks.circuit_network import OwnCircuit
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.utils.checks import check_choice, check_numbers

_DUPLICATES = ("all", "off_diagonal", "none")


class FidelityKernel(TrainableKernel):
    """The chance of reading all zeros after ``U(x)`` and then ``U(y)`` inverted.

    It is a trainable kernel of qiskit-machine-learning, for ``QSVC``, ``QSVR``, ``PegasosQSVC`` and
    ``QuantumKernelTrainer``. Its `evaluate` also serves as the ``kernel`` of scikit-learn's SVMs.

    Args:
        feature_map: The circuit ``U``. It is copied, without the measurements that end it. The
            columns of a row are its parameters other than the weights, in Qiskit's order.
        weight_params: The parameters that are trained, or set by ``assign_training_parameters``.
        enforce_psd: Replace the matrix of a set of rows with itself by the nearest one without
            negative eigenvalues.
        evaluate_duplicates: Which entries of equal rows are measured; the others are 1.
            ``"off_diagonal"`` leaves out the diagonal of a set of rows with itself, ``"none"``
            leaves out all of them, and ``"all"`` measures all.
        **options: Where it runs, as for `QuantumNetwork`: ``noise``, ``shots``, ``backend``,
            ``estimator``, ``seed``, ``mitigation``, ``device_options`` and ``block_noise``.

    Example:
        >>> from qiskit.circuit.library import z_feature_map
        >>> FidelityKernel(z_feature_map(1, reps=1)).evaluate([[0], [np.pi / 4]]).round(3)
        array([[1. , 0.5],
               [0.5, 1. ]])
    """

    def __init__(
        self,
        feature_map: QuantumCircuit,
        weight_params: Iterable[Parameter] | None = None,
        *,
        enforce_psd: bool = True,
        evaluate_duplicates: str = "off_diagonal",
        **options: Any,
    ) -> None:
        if not isinstance(feature_map, QuantumCircuit) or not feature_map.num_qubits:
            raise TypeError(
                f"feature_map must be a QuantumCircuit with qubits, got {feature_map!r}."
            )
        body = unshared(without_final_measurements(feature_map))
        weights = () if weight_params is None else tuple(weight_params)
        trained = set(weights)
        inputs = tuple(parameter for parameter in body.parameters if parameter not in trained)
        own = OwnCircuit(body, inputs, weights, takes_states=False)
        if not inputs:
            raise ValueError("The feature map has no parameters for a row's features.")
        super().__init__(feature_map=body, training_parameters=weights, enforce_psd=enforce_psd)
        self._num_features, self._raw = len(inputs), own.inputs
        choice = str(evaluate_duplicates).lower()
        self._duplicates = check_choice("evaluate_duplicates", choice, _DUPLICATES)
        each_z = tuple(((qubit, "Z"),) for qubit in range(body.num_qubits))
        self._method = choose_method(own.task(own.circuit, each_z), options)

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    @property
    def evaluate_duplicates(self) -> str:
        """Which entries of equal rows are measured."""
        return self._duplicates

    @property
    def place(self) -> Place:
        """Where it runs."""
        return self._method.place

    def noise_report(self) -> NoiseReport:
        """Which gates of both halves get which noise, and which get none."""
        return self._method.report()

    def evaluate(self, x_vec: Any, y_vec: Any = None) -> np.ndarray:
        """The kernel of each row of ``x_vec`` with each row of ``y_vec``.

        If the two are equal, the entries above the diagonal are measured and then mirrored.

        Args:
            x_vec: Rows of features, or one row.
            y_vec: The same. By default ``x_vec``.
        """
        x = self._rows("x_vec", x_vec)
        y = x if y_vec is None else self._rows("y_vec", y_vec)
        weights, is_symmetric = self._weights(), y is x or np.array_equal(x, y)
        matrix, wanted = np.ones((len(x), len(y))), np.ones((len(x), len(y)), bool)
        if is_symmetric:
            wanted = np.triu(wanted, self._duplicates != "all")
        if self._duplicates == "none":
            labels = np.unique(np.vstack([x, y]), axis=0, return_inverse=True)[1]
            wanted &= labels[: len(x), None] != labels[len(x) :]
        if not wanted.any():
            return matrix
        second = None if is_symmetric else self._encoded(y)
        matrix[wanted] = self._method.measure(self._encoded(x), second, wanted, weights)
        if not is_symmetric:
            return matrix
        matrix = np.where(np.tri(len(x), dtype=bool), matrix.T, matrix)
        is_settled = self._method.is_positive or not self.enforce_psd
        return matrix if is_settled else _nearest_positive(matrix)

    def _rows(self, name: str, given: Any) -> np.ndarray:
        rows = np.asarray(given)
        if rows.dtype == object and rows.ndim:  # as a DataFrame with columns of several types is
            rows = np.array(rows.tolist())
        if rows.dtype.kind not in "fiub":
            raise ValueError(f"{name} must be a dense array of real numbers, got {rows.dtype}.")
        if rows.ndim not in (1, 2) or rows.shape[-1] != self.num_features:
            raise ValueError(
                f"{name} must be one row or a table of rows with {self.num_features} features, got "
                f"shape {rows.shape}."
            )
        rows = np.atleast_2d(rows).astype(float, copy=False)
        check_numbers(name, rows)
        return rows

    def _encoded(self, rows: np.ndarray) -> np.ndarray:
        if self._raw is None:
            return rows
        return self._raw.encode(rows, wants_slopes=False).astype(complex, order="C").view(float)

    def _weights(self) -> np.ndarray:
        self._check_trainable_parameters()
        weights = self.parameter_values
        if weights.ndim != 1 or weights.dtype.kind not in "fiu":
            raise ValueError(f"Each training parameter must be a real number, got {weights}.")
        weights = weights.astype(float, copy=False)
        check_numbers("The training parameters", weights)
        return weights


def _nearest_positive(matrix: np.ndarray) -> np.ndarray:
    """The nearest matrix without negative eigenvalues. Cholesky tells quickly if it has none."""
    if not dpotrf(matrix)[1]:
        return matrix
    levels, vectors = np.linalg.eigh(matrix)
    root = vectors * np.sqrt(np.maximum(levels, 0))
    return root @ root.T
