"""The QCNN as scikit-learn estimators."""

from dataclasses import dataclass
from math import ceil, isqrt
from typing import Any, ClassVar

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
from qiskit_qcnn_noise.models.schedule import TrainingSchedule
from qiskit_qcnn_noise.models.supervised import Classifier, Regressor
from qiskit_qcnn_noise.models.validation import Samples, is_state_size, read_state_rows, read_table
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.neural_networks.qcnn import (
    MAX_READ_QUBITS,
    ONE_PAULI,
    QCNN,
    READOUTS,
    Encoding,
    first_encoding,
)
from qiskit_qcnn_noise.optimizers.step_rules import Adam
from qiskit_qcnn_noise.storage.registry import register
from qiskit_qcnn_noise.utils.checks import check_choice, check_count

_MOST_PADDED_QUBITS = 10
_BIAS_ON_STATES = 3.0  # times alpha; chosen on validation data
_ROUNDING = 0.02  # how far from 1 the length of a state may be once it is rounded to two decimals

_ENCODINGS = ("auto", "coherent", "offset", "amplitude", "angle")

# The recipe for the coherent encoding, chosen on validation data: see docs/qcnn.md.
_FEWEST_QUBITS = 4
_ALL_READ_UP_TO = 5  # qubits; wider networks read all only for more than two outputs
_FIRST_ANGLES = 0.03
_BIAS_ON_FEATURES = 10.0  # times alpha
_BATCHED_ROWS, _BATCHED_QUBITS = 1000, 7
_BATCHES, _EPOCHS, _RATE, _SLOWING = 80, 20, 0.015, 10


@dataclass(repr=False, eq=False, kw_only=True)
class _QCNNModel(Model):
    """An estimator around a `QCNN`, of any targets."""

    pool_size: int | None = None
    encoding: Encoding = "auto"
    blocks: Parts = "su"
    pooling: Parts = "controlled"
    grid: tuple[int, int] | None = None
    readout: str = "auto"
    bias: bool | None = None

    network_type = QCNN
    _former_recipe: ClassVar[dict[str, Any]] = {"encoding": "offset"}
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
        encoding = check_choice("encoding", self.encoding, _ENCODINGS)
        if self.grid is not None and are_features and encoding != "amplitude":
            if encoding not in ("auto", "angle"):
                raise ValueError("grid lays out one qubit a feature, so it needs encoding='angle'.")
            return self._sized(True, learn_range(samples), size)
        learnt = {}
        if encoding == "angle":
            learnt = learn_range(samples)
        elif encoding != "amplitude" and are_features:
            learnt = learn_amplitudes(samples, more_may_come)
            size = max(size, learnt["constant_at"] + 1)
        qubits = size if encoding == "angle" else (size - 1).bit_length()
        is_coherent = "constant_at" in learnt and encoding != "offset"
        if not holds_circuits(rows):
            qubits = max(qubits, self._pool_size(qubits) + 1, is_coherent * _FEWEST_QUBITS)
        is_listed = any(isinstance(part, list | tuple) for part in (self.blocks, self.pooling))
        if "constant_at" in learnt and self.readout not in ONE_PAULI and not is_listed:
            needed = len(self.classes_) if is_classifier(self) else targets[0].size + 1
            qubits = self._wide_enough(qubits, needed)
        return self._sized(encoding == "angle", learnt, qubits) | {"coherent": is_coherent}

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
        if holds_circuits(rows):
            return rows
        return to_amplitudes(rows, learnt, 2**qubits, self._is_coherent)

    @property
    def _is_coherent(self) -> bool:
        """That encoding has a recipe of its own. All others keep the one of version 0.1."""
        return self._inputs.get("coherent", False)

    def _readout(self, num_outputs: int) -> str:
        if check_choice("readout", self.readout, ("auto", *READOUTS)) != "auto":
            return self.readout
        most = MAX_READ_QUBITS if num_outputs > 2 else _ALL_READ_UP_TO
        return "all" if self._is_coherent and self._inputs["qubits"] <= most else "outcomes"

    def _first_weights(self, network: QuantumNetwork, random: np.random.RandomState) -> np.ndarray:
        weights = super()._first_weights(network, random)
        if self._is_coherent and self.init_range is None and network.head.num_weights:
            split = network.chain.num_weights
            weights[:split] *= _FIRST_ANGLES
            weights[split:] *= Model._first_head / self._first_head
        return weights

    def penalty(self, network: QuantumNetwork, total: float) -> np.ndarray:
        """Noise shrinks the strings but not the bias, so a large bias would shift decisions."""
        factors = super().penalty(network, total) * self._architecture.get("gain", 1.0) ** 2
        if network.head.num_weights and self.bias is not True:
            held = _BIAS_ON_STATES * self._targets.get("held", False)
            first_bias = network.chain.num_weights + network.head.matrix_size
            strength = _BIAS_ON_FEATURES if self._is_coherent else held
            factors[first_bias:] = strength * self.alpha / total
        return factors

    def _schedule(self, settings: Any, rows: int, one_epoch: bool) -> TrainingSchedule:
        """On many wide rows, batches get further than L-BFGS does in ten times as long."""
        usual, network = super()._schedule(settings, rows, one_epoch), self._network
        is_ours = self.optimizer is self.batch_size is None and self.tol == Model.tol
        is_exact = usual.name == "l-bfgs-b" and not network.chain.first.stand_in
        is_large = rows >= _BATCHED_ROWS and network.num_qubits >= _BATCHED_QUBITS
        if not (self._is_coherent and is_ours and is_exact and is_large):
            return usual
        adam = Adam(_RATE, decay=_SLOWING / (_EPOCHS * _BATCHES))
        epochs = _EPOCHS if self.max_iter is None else self.max_iter
        return TrainingSchedule(adam, ceil(rows / _BATCHES), epochs)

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
            "readout": self._readout(num_outputs),
            "gain": 2 ** (self._inputs["qubits"] / 2) if self._is_coherent and has_head else 1.0,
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
                "X.astype(complex). If they are images, pass encoding='coherent'."
            )
    if not are_amplitudes and np.allclose(np.sqrt(np.vecdot(rows, rows)), 1, atol=_ROUNDING):
        raise ValueError(
            "The rows of X are real, but look like quantum states. If they are states, whose sign "
            "means nothing, pass encoding='amplitude' or X.astype(complex). If they are features, "
            "pass encoding='coherent'."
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
            keeps sign and length. ``"coherent"`` also fills the spare amplitudes with their powers
            and products, and trains by a recipe made for that. ``"auto"`` is ``"coherent"``, but
            refuses real rows that look like states. ``"amplitude"``, the paper's, only normalises.
            ``"angle"`` takes one qubit a feature. A circuit, or a list of one for each stage, gets
            the features scaled to [0, π].
        blocks: ``"su"`` for SU(N) blocks, ``"two_qubit"`` for rotations that suit a device, or
            parts of your own as in `QCNN`.
        pooling: ``"controlled"`` gates, ``"measured"`` qubits and ``if_test``, or your own parts.
        grid: The rows and columns of the images, to lay windows and pooling out in two dimensions.
            Each pixel is then an angle on a qubit of its own.
        readout: ``"outcomes"`` puts a dense head on the outcomes of the kept qubits, and ``"all"``
            on those of all qubits. ``"x"``, the paper's, and ``"z"`` read one Pauli, and have a
            head only for more than two classes or one target. ``"auto"`` is ``"all"`` for the
            coherent encoding, on up to 5 qubits or for more than two outputs; else ``"outcomes"``.
        bias: Give the head a bias. By default it has one, which ``alpha`` keeps small under the
            coherent encoding. A regressor on states starts it at the value nearest to 0 within the
            targets' range, and ``alpha`` holds it there unless the data need another: a state
            unlike any seen gets that value. True leaves it free.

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
