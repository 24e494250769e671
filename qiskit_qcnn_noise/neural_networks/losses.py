"""Losses. Each gives one value a row, and its gradient by that row's outputs."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit_machine_learning.utils import loss_functions as upstream

from qiskit_qcnn_noise.circuits.observables import PauliSums
from qiskit_qcnn_noise.storage.registry import register
from qiskit_qcnn_noise.utils.checks import check_choice, check_numbers
from qiskit_qcnn_noise.utils.jit import kernel

_LEAST_PROBABILITY = 1e-6
_LEAST_CHANCE = 1e-10  # as in upstream's VQC


class Loss(ABC):
    """A loss, which ``loss=`` takes besides a name. Outputs are shaped (rows, outputs)."""

    def targets(self, y: Any, shape: tuple[int, int]) -> np.ndarray:
        """Check ``y`` against outputs of this shape, and return it as `rows` takes it."""
        y = np.asarray(y, float)
        if y.shape != shape and not (shape[1] == 1 and y.shape == shape[:1]):
            raise ValueError(f"y must have the outputs' shape {shape}, got {y.shape}.")
        check_numbers("y", y)
        return y.reshape(shape)

    @abstractmethod
    def rows(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's loss, and its gradient."""

    def stack(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each row's loss, for each of a stack of outputs."""
        losses = [self.rows(each, targets)[0] for each in outputs]
        return np.reshape(losses, outputs.shape[:2])


@register
@dataclass(frozen=True)
class SquaredError(Loss):
    """The squared difference, summed over the outputs."""

    def rows(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors = outputs - targets
        return np.vecdot(errors, errors), 2 * errors

    def stack(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        errors = outputs - targets
        return np.einsum("sro,sro->sr", errors, errors)


@kernel
def _softmax_losses(
    logits: np.ndarray, labels: np.ndarray, unit: float
) -> tuple[np.ndarray, np.ndarray]:
    count, classes = logits.shape
    losses, slopes = np.empty(count), np.empty((count, classes))
    for row in range(count):
        largest, total, label = logits[row, 0], 0.0, labels[row % len(labels)]
        for column in range(classes):
            largest = max(largest, logits[row, column])
        for column in range(classes):
            slopes[row, column] = math.exp(logits[row, column] - largest)
            total += slopes[row, column]
        for column in range(classes):
            slopes[row, column] *= unit / total
        slopes[row, label] -= unit
        losses[row] = unit * (math.log(total) + largest - logits[row, label])
    return losses, slopes


def _class_indices(y: Any, rows: int, classes: int) -> np.ndarray:
    y = np.asarray(y)
    if y.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"y must hold one class index for each of {rows} rows, got shape {y.shape}."
        )
    if y.dtype.kind in "iub" or (y.dtype.kind == "f" and (y % 1 == 0).all()):
        labels = y.astype(np.int64).ravel()
        if labels.view(np.uint64).max() < classes:  # a negative label wraps to a huge one
            return labels
    raise ValueError(
        f"For cross-entropy, y must hold integers from 0 to {classes - 1}, got {np.unique(y)}."
    )


@register
@dataclass(frozen=True)
class CrossEntropy(Loss):
    """The cross-entropy of the softmax over the outputs, in nats or, with ``bits``, in bits.

    The outputs of a `SamplerNetwork` are probabilities already, and get no softmax.
    """

    bits: bool = False

    def targets(self, y: Any, shape: tuple[int, int]) -> np.ndarray:
        if shape[1] < 2:
            raise ValueError("A softmax needs at least two outputs; one would always give loss 0.")
        return _class_indices(y, *shape)

    def rows(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        unit = 1 / math.log(2) if self.bits else 1.0
        return _softmax_losses(np.ascontiguousarray(outputs), targets, unit)

    def stack(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        losses, _ = self.rows(outputs.reshape(-1, outputs.shape[-1]), targets)
        return losses.reshape(outputs.shape[:2])


@register
@dataclass(frozen=True)
class BinaryCrossEntropy(Loss):
    """The cross-entropy of one output that is a Pauli's value, whose outcome +1 means class 1.

    The probability is kept 1e-6 away from 0 and 1.
    """

    bits: bool = False

    def targets(self, y: Any, shape: tuple[int, int]) -> np.ndarray:
        if shape[1] != 1:
            raise ValueError(f"Binary cross-entropy needs one output, got {shape[1]}.")
        return 2.0 * _class_indices(y, shape[0], 2)[:, None] - 1

    @staticmethod
    def probability(values: np.ndarray) -> np.ndarray:
        """That of the outcome +1."""
        return np.clip((1 + values) / 2, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)

    def rows(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        right = self.probability(outputs * targets)
        inside = np.abs(outputs) < 1 - 2 * _LEAST_PROBABILITY
        unit = math.log(2) if self.bits else 1.0
        return self.stack(outputs, targets), inside * targets / (-2 * unit * right)

    def stack(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return -(np.log2 if self.bits else np.log)(self.probability(outputs * targets)[..., 0])


@kernel
def _chance_losses(
    chances: np.ndarray, labels: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Row ``r`` has the share ``shares[r, i]`` in its label ``labels[r, i]``."""
    losses, slopes = np.zeros(len(chances)), np.zeros(chances.shape)
    for row in range(len(chances)):
        for label, share in zip(labels[row % len(labels)], shares[row % len(shares)]):  # noqa: B905
            chance = chances[row, label]
            losses[row] -= share * math.log(max(chance, _LEAST_CHANCE))
            slopes[row, label] = -share / chance if chance > _LEAST_CHANCE else 0.0
    return losses, slopes


@dataclass(frozen=True)
class ChanceCrossEntropy(CrossEntropy):
    """The cross-entropy of outputs that are probabilities. ``y`` may hold probabilities too."""

    def targets(self, y: Any, shape: tuple[int, int]) -> np.ndarray:
        if np.shape(y) != shape:
            return _class_indices(y, *shape)
        y = Loss.targets(self, y, shape)
        if y.min() < 0 or not np.allclose(y.sum(axis=1), 1):
            raise ValueError("For cross-entropy, each row of y must be one-hot, or probabilities.")
        return y

    def rows(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        unit = 1 / math.log(2) if self.bits else 1.0
        if targets.ndim == 1:
            return _chance_losses(outputs, targets.reshape(-1, 1), np.array([[unit]]))
        return _chance_losses(outputs, np.arange(outputs.shape[1])[None], unit * targets)


@dataclass(frozen=True)
class _UpstreamLoss(Loss):
    loss: upstream.Loss

    def rows(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.ravel(self.loss.evaluate(outputs, targets)), self.loss.gradient(outputs, targets)


_NAMED = {"squared_error": SquaredError(), "cross_entropy": CrossEntropy()}


def choose_loss(loss: Any, observable: PauliSums | None) -> Loss:
    """The loss for ``loss=``. If the output is one ``observable``, cross-entropy is binary."""
    if isinstance(loss, upstream.CrossEntropyLoss):
        raise ValueError(
            "Upstream's CrossEntropyLoss gives a gradient that is not that of its value. Use "
            "loss='cross_entropy' or CrossEntropy(bits=True)."
        )
    if isinstance(loss, upstream.Loss):
        return _UpstreamLoss(loss)
    if not isinstance(loss, Loss):
        loss = _NAMED[check_choice("loss", loss, _NAMED)]
    if observable is not None and isinstance(loss, CrossEntropy):
        loss = BinaryCrossEntropy(loss.bits)
    if isinstance(loss, BinaryCrossEntropy) and not (observable and observable.norm() < 1 + 1e-9):
        raise ValueError(
            "Cross-entropy on one output reads it as a probability, so it must be an observable "
            "whose values lie in [-1, 1]. Scale the observable, give a head two outputs, or use "
            "loss='squared_error'."
        )
    return loss
