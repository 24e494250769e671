"""The QCNN as scikit-learn estimators."""

from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from qiskit_qcnn_noise.ansatzes.qcnn import (
    MAX_FINAL_QUBITS,
    Parts,
    default_pool_size,
    is_built_in,
    num_kept,
    read_grid,
)
from qiskit_qcnn_noise.circuits.states import check_states, holds_circuits, read_states
from qiskit_qcnn_noise.models.amplitudes import learn_amplitudes, to_amplitudes
from qiskit_qcnn_noise.models.base import Model
from qiskit_qcnn_noise.models.encoding import Learnt, learn_range, rescale, widen
from qiskit_qcnn_noise.models.supervised import Classifier, Regressor
from qiskit_qcnn_noise.models.validation import Samples, is_state_size, read_state_rows, read_table
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.neural_networks.qcnn import ONE_PAULI, QCNN, Encoding, first_encoding
from qiskit_qcnn_noise.storage.registry import register
from qiskit_qcnn_noise.utils.checks import check_choice, check_count

_MOST_PADDED_QUBITS = 10
_BIAS_PENALTY = 3.0  # times alpha; chosen on validation data
_ROUNDING = 0.02  # how far from 1 the length of a state may be once it is rounded to two decimals


@dataclass(repr=False, eq=False, kw_only=True)
class _QCNNModel(Model):
    """An estimator around a `QCNN`, of any targets."""

    pool_size: int | None = None
    encoding: Encoding = "auto"
    blocks: Parts = "su"
    pooling: Parts = "controlled"
    grid: tuple[int, int] | None = None
    readout: str = "outcomes"
    bias: bool | None = None

    network_type = QCNN
    _iterations = 300

    def _read(self, X: Any, reset: bool) -> np.ndarray:
        X = read_states(X)
        takes_states = self.encoding == "amplitude" if reset else not self._inputs["learnt"]
        if not holds_circuits(rows := np.asarray(X)):
            is_square = rows.ndim == 3 and rows.shape[1] == rows.shape[2]
            if is_square and takes_states and not reset and rows.shape[1] == self.n_features_in_:
                rows = rows.astype(complex, copy=False)
            if rows.ndim > 2 and not (is_square and rows.dtype.kind == "c"):  # a stack of images
                if rows.ndim == 3 and self.grid and rows.shape[1:] != read_grid(self.grid):
                    raise ValueError(f"X holds images of {rows.shape[1:]}, but grid={self.grid}.")
                X = rows = rows.reshape(len(rows), -1)
            if rows.dtype.kind != "c":
                rows = read_table(self, X, reset)
                if reset and self.encoding in ("auto", "amplitude"):
                    _refuse_ambiguous(rows, is_square, takes_states)
                if takes_states:
                    check_states(rows)
                return rows
        rows = read_state_rows(self, X, rows, reset)
        if self._fills_in_angles if reset else self._inputs["learnt"]:
            raise ValueError("X holds quantum states, but this model encodes real features.")
        return rows

    @property
    def _fills_in_angles(self) -> bool:
        return self.encoding == "angle" or not isinstance(self.encoding, str)

    def _learn_inputs(self, samples: Samples, more_may_come: bool = False) -> Learnt:
        rows, targets, _ = samples
        size, are_features = self.n_features_in_, rows.dtype.kind == "f"
        if not isinstance(self.encoding, str):
            if size != (circuit := first_encoding(self.encoding)).num_parameters:
                raise ValueError(
                    f"X has {size} features, but the encoding {circuit.num_parameters} parameters."
                )
            return self._sized(True, learn_range(samples), circuit.num_qubits)
        encoding = check_choice("encoding", self.encoding, ("auto", "offset", "amplitude", "angle"))
        if self.grid is not None and are_features and encoding != "amplitude":
            if encoding == "offset":
                raise ValueError("grid lays out one qubit a feature, so it needs encoding='angle'.")
            return self._sized(True, learn_range(samples), size)
        learnt = {}
        if encoding == "angle":
            learnt = learn_range(samples)
        elif encoding != "amplitude" and are_features:
            learnt = learn_amplitudes(samples, more_may_come)
            size = max(size, learnt["constant_at"] + 1)
        qubits = size if encoding == "angle" else (size - 1).bit_length()
        if not holds_circuits(rows):
            qubits = max(qubits, self._pool_size(qubits) + 1)
        is_listed = any(isinstance(part, list | tuple) for part in (self.blocks, self.pooling))
        if "constant_at" in learnt and self.readout == "outcomes" and not is_listed:
            needed = len(self.classes_) if is_classifier(self) else targets[0].size + 1
            qubits = self._wide_enough(qubits, needed)
        return self._sized(encoding == "angle", learnt, qubits)

    def _sized(self, angles: bool, learnt: Learnt, qubits: int) -> Learnt:
        pool_size = self._pool_size(qubits)
        return {"angles": angles, "learnt": learnt, "qubits": qubits, "pool_size": pool_size}

    def _widen_inputs(self, samples: Samples) -> Learnt:
        learn = learn_range if self._inputs["angles"] else learn_amplitudes
        return self._inputs | {"learnt": widen(self._inputs["learnt"], samples, learn)}

    def _pool_size(self, qubits: int) -> int:
        if self.pool_size is not None:
            return check_count("pool_size", self.pool_size, 2)
        if not is_built_in(self.blocks, self.pooling, self.grid):
            return default_pool_size(self.pooling)
        return 3 if qubits >= 8 and num_kept(qubits, 3) >= num_kept(qubits, 2) else 2

    def _wide_enough(self, qubits: int, outcomes: int) -> int:
        """The least width from ``qubits`` on whose kept qubits have so many outcomes, if near."""
        for width in range(qubits, max(qubits, _MOST_PADDED_QUBITS) + 1):
            kept = num_kept(width, self._pool_size(width))
            if 2**kept >= min(outcomes, 2**MAX_FINAL_QUBITS):
                return width
        return qubits

    def _encode(self, rows: np.ndarray) -> np.ndarray:
        learnt, qubits = self._inputs["learnt"], self._inputs["qubits"]
        if not isinstance(self._architecture["encoding"], str):
            return rescale(rows, learnt)
        if self._inputs["angles"]:  # too few features to pool are repeated
            return rescale(rows, learnt)[:, np.arange(qubits) % rows.shape[1]]
        return rows if holds_circuits(rows) else to_amplitudes(rows, learnt, 2**qubits)

    def design(self, num_outputs: int) -> dict[str, Any]:
        has_head = self.readout not in ONE_PAULI or num_outputs > (2 if is_classifier(self) else 1)
        if self.bias not in (None, False, has_head):
            raise ValueError(f"bias must be None, False or, with a head, True; got {self.bias!r}.")
        default = self._inputs.get("bias", True)  # version 0.1 chose it by the targets
        named = "angle" if self._inputs["angles"] else "amplitude"
        return {
            "num_qubits": self._inputs["qubits"],
            "pool_size": self._inputs["pool_size"],
            "encoding": named if isinstance(self.encoding, str) else self.encoding,
            "blocks": self.blocks,
            "pooling": self.pooling,
            "grid": self.grid,
            "readout": self.readout,
            "num_outputs": num_outputs if has_head else None,
            "bias": has_head and (default if self.bias is None else self.bias),
        }


@np.errstate(over="ignore", invalid="ignore")
def _refuse_ambiguous(rows: np.ndarray, were_square: bool, are_amplitudes: bool) -> None:
    """Raise for real rows that could be features, but look like states."""
    if not is_state_size(rows):
        return
    if were_square:
        matrices = rows.reshape(len(rows), -1, isqrt(rows.shape[1]))
        traces = np.einsum("rii->r", matrices)
        if np.allclose(traces, 1, atol=_ROUNDING) and np.allclose(matrices, matrices.mT):
            raise ValueError(
                "The rows of X are real, but look like density matrices. If they are, pass "
                "X.astype(complex). If they are images, pass encoding='offset'."
            )
    if not are_amplitudes and np.allclose(np.sqrt(np.vecdot(rows, rows)), 1, atol=_ROUNDING):
        raise ValueError(
            "The rows of X are real, but look like quantum states. If they are states, whose sign "
            "means nothing, pass encoding='amplitude' or X.astype(complex). If they are features, "
            "pass encoding='offset'."
        )


@register
@dataclass(repr=False, eq=False, kw_only=True)
class QCNNClassifier(_QCNNModel, Classifier):
    """A `QCNN` that classifies quantum states, images or rows of features.

    Complex rows, complex square matrices, ``Statevector`` and ``DensityMatrix`` objects and
    circuits are states. Real rows are encoded.

    Args:
        pool_size: How many qubits are pooled into one. By default 2, or a pooling circuit's width.
            The built-in layers take 3 from 8 qubits on, unless that leaves fewer qubits to read.
        encoding: ``"offset"`` centres and scales the features and adds a constant amplitude, which
            keeps sign and length. ``"amplitude"``, the paper's, only normalises. ``"angle"`` takes
            one qubit a feature. ``"auto"`` is ``"offset"``, but refuses real rows that look like
            states. A circuit, or a list of one for each stage, gets the features scaled to [0, π].
        blocks: ``"su"`` for SU(N) blocks, ``"two_qubit"`` for rotations that suit a device, or
            parts of your own as in `QCNN`.
        pooling: ``"controlled"`` gates, ``"measured"`` qubits and ``if_test``, or your own parts.
        grid: The rows and columns of the images, to lay windows and pooling out in two dimensions.
            Each pixel is then an angle on a qubit of its own.
        readout: ``"outcomes"`` puts a dense head on the outcomes of the kept qubits, and ``"all"``
            on those of all qubits. ``"x"``, the paper's, and ``"z"`` read one Pauli, and have a
            head only for more than two classes or one target.
        bias: Give the head a bias. By default it has one. A regressor on states then starts it at
            the value nearest to 0 within the targets' range, and ``alpha`` holds it there unless
            the data need another: a state unlike any seen gets that value. True leaves it free.

    `Model` lists the rest.
    """

    _first_head = 2.0  # the values of Z strings are small, and logits must be large


@register
@dataclass(repr=False, eq=False, kw_only=True)
class QCNNRegressor(_QCNNModel, Regressor):
    """A `QCNN` that predicts numbers. Its parameters are those of `QCNNClassifier`."""

    _largest_output = 1.0

    def _learn_targets(self, samples: Samples) -> Learnt:
        """States say nothing of those orthogonal to them, on which Z strings average to about 0.

        The bias decides what such states get, so it is held at the most modest of the targets.
        """
        learnt = super()._learn_targets(samples)
        takes_states = not self._inputs["learnt"]
        if not (takes_states and self.bias is None and self.design(learnt["outputs"])["bias"]):
            return learnt
        table = samples.targets.reshape(len(samples.targets), -1)
        return learnt | {"centre": np.clip(0, table.min(axis=0), table.max(axis=0)), "held": True}

    def penalty(self, network: QuantumNetwork, total: float) -> np.ndarray:
        factors = super().penalty(network, total)
        if self._targets.get("held") and network.head.num_weights:
            first_bias = network.chain.num_weights + network.head.matrix_size
            factors[first_bias:] = _BIAS_PENALTY * self.alpha / total
        return factors
