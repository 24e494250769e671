"""What classifiers and regressors each add to a model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import logit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from qiskit_qcnn_noise.models.base import Model
from qiskit_qcnn_noise.models.encoding import Learnt, unit_of
from qiskit_qcnn_noise.models.outliers import discount_far_targets
from qiskit_qcnn_noise.models.validation import Samples, read_targets
from qiskit_qcnn_noise.neural_networks.losses import BinaryCrossEntropy, CrossEntropy
from qiskit_qcnn_noise.neural_networks.objective import Data, Objective

_OUTGROWN = 4.0  # later targets that spread so many times as far get a new scale


@dataclass(repr=False, eq=False, kw_only=True)
class Classifier(ClassifierMixin, Model):
    """A classifier of any labels.

    Args:
        class_weight: A weight for each label, or ``"balanced"``.

    Attributes:
        classes_: The labels, in the order of the probabilities.
    """

    class_weight: dict[Any, float] | str | None = None

    _default_loss = "cross_entropy"

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train one more epoch. The first call needs all ``classes``."""
        is_fitted = self.__sklearn_is_fitted__()
        if classes is None and not is_fitted:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if is_fitted and not (classes is None or np.array_equal(np.unique(classes), self.classes_)):
            raise ValueError(f"classes={classes} is not the same as before: {self.classes_}.")
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all data at once; give partial_fit a dict."
            )
        return self._fit(X, y, sample_weight, one_epoch=True, classes=classes)

    def _read_targets(self, y: np.ndarray, reset: bool, classes: Any) -> np.ndarray:
        y = column_or_1d(y, warn=True)
        if y.dtype.kind == "f":
            check_array(y, ensure_2d=False, input_name="y")
        check_classification_targets(y)
        if reset:
            self.classes_ = np.unique(y if classes is None else classes)
            if len(self.classes_) < 2:
                raise ValueError(
                    f"y holds only one class, {self.classes_[0]!r}; a classifier needs two."
                )
        known = {label: index for index, label in enumerate(self.classes_.tolist())}
        labels, indices = np.unique(y, return_inverse=True)
        if unknown := [label for label in labels.tolist() if label not in known]:
            raise ValueError(f"y holds the labels {unknown}, which are not among {self.classes_}.")
        return np.array([known[label] for label in labels.tolist()])[indices]

    def _weigh(self, samples: Samples) -> Samples:
        totals = np.bincount(samples.targets, samples.weights, len(self.classes_))
        if self.class_weight == "balanced":
            factors = totals.sum() / np.count_nonzero(totals) / np.where(totals, totals, 1)
        elif isinstance(self.class_weight, dict):
            labels = self.classes_.tolist()
            if unknown := [label for label in self.class_weight if label not in labels]:
                raise ValueError(f"class_weight names {unknown}, which are not among {labels}.")
            factors = np.array([self.class_weight.get(label, 1.0) for label in labels], float)
            if not (factors.min() >= 0 and 0 < factors @ totals < np.inf):
                raise ValueError("class_weight must be finite, not negative, and not all zero.")
        elif self.class_weight is None:
            return samples
        else:
            raise ValueError(
                f"class_weight must be a dict or 'balanced', got {self.class_weight!r}."
            )
        return samples._replace(weights=samples.weights * factors[samples.targets])

    def _learn_targets(self, samples: Samples) -> Learnt:
        return {"outputs": len(self.classes_)}

    def _loss_targets(self, targets: np.ndarray, objective: Objective) -> np.ndarray:
        if isinstance(objective.loss, CrossEntropy | BinaryCrossEntropy):
            return targets
        count = objective.head.num_outputs  # other losses pull each class's output to +1, else -1
        return 2.0 * (targets[:, None] == (np.arange(count) if count > 1 else 1)) - 1

    def score_outputs(self, outputs: np.ndarray, data: Data) -> float:
        targets = data.targets if data.targets.ndim == 1 else _winners(data.targets)
        return float((_winners(outputs) == targets) @ data.shares)

    def _logits(self, outputs: np.ndarray) -> np.ndarray:
        return _logits(outputs)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label of each row."""
        return self._map_outputs(X, lambda outputs: self.classes_[_winners(outputs)])

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of ``classes_``."""
        return self._map_outputs(X, lambda outputs: softmax(self._logits(outputs), axis=1))

    def decision_function(self, X: Any) -> np.ndarray:
        """A logit for each class or, for two classes, the log-odds of the second."""
        logits = self._map_outputs(X, self._logits)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits


def _logits(outputs: np.ndarray) -> np.ndarray:
    """A single output is a Pauli's value, whose outcome +1 stands for the second class."""
    if outputs.shape[1] > 1:
        return outputs
    return np.hstack([np.zeros_like(outputs), logit(BinaryCrossEntropy.probability(outputs))])


def _winners(outputs: np.ndarray) -> np.ndarray:
    return _logits(outputs).argmax(axis=1)


@dataclass(repr=False, eq=False, kw_only=True)
class Regressor(RegressorMixin, Model):
    """A regressor of one target or several. With a head, it trains on standardised targets."""

    _default_loss = "squared_error"
    _largest_output = np.inf  # that of the circuit, without a head

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train one more epoch."""
        return self._fit(X, y, sample_weight, one_epoch=True)

    def _read_targets(self, y: np.ndarray, reset: bool, classes: Any) -> np.ndarray:
        return check_array(y, ensure_2d=False, dtype=float, order="C", input_name="y")

    def _discount(self, samples: Samples) -> Samples:
        is_ours_to_judge = self.loss is None and samples.rows.dtype != object
        return discount_far_targets(samples) if is_ours_to_judge else samples

    def _learn_targets(self, samples: Samples) -> Learnt:
        table, weights = samples.targets.reshape(len(samples.targets), -1), samples.weights
        count, unit = table.shape[1], unit_of(table)
        centre, scale = np.zeros(count), np.ones(count)
        design = self.design(count)
        if design.get("num_outputs"):
            if design.get("bias"):
                mean = np.average(table / unit, axis=0, weights=weights) * unit
                centre = np.where((table == table[0]).all(axis=0), table[0], mean)
            scale = _root_mean_square(table - centre, weights)
        elif np.abs(table).max() > self._largest_output + 1e-9:
            raise ValueError(
                f"Without a head the outputs stay within +-{self._largest_output:g}, but y "
                f"reaches {table.flat[np.abs(table).argmax()]:g}. Scale y, or use a head."
            )
        flat = samples.targets.ndim == 1
        return {"outputs": count, "centre": centre, "scale": scale, "flat": flat}

    def _widen_targets(self, samples: Samples) -> None:
        """Where targets have outgrown their scale, it grows, and the head shrinks to match."""
        old, of_head = self._targets["scale"], self._network.of_head
        spread = _root_mean_square(self._deviations(samples.targets), samples.weights)
        if self._network.head.num_weights and (outgrown := spread > _OUTGROWN * old).any():
            head = self.weights_[of_head].reshape(-1, len(old))
            head = head * np.divide(old, spread, out=np.ones(len(old)), where=outgrown)
            self.weights_: np.ndarray = self.weights_.copy()
            self.weights_[of_head] = head.ravel()
            self._targets = self._targets | {"scale": np.where(outgrown, spread, old)}

    def _deviations(self, targets: np.ndarray) -> np.ndarray:
        table, scale = targets.reshape(len(targets), -1), self._targets["scale"]
        if table.shape[1] != len(scale):
            raise ValueError(
                f"y has {table.shape[1]} columns, but the model has {len(scale)} targets."
            )
        return table - self._targets["centre"]

    def _loss_targets(self, targets: np.ndarray, objective: Objective) -> np.ndarray:
        scale = self._targets["scale"]  # 0 for a constant target
        return self._deviations(targets) / np.where(scale, scale, 1)

    def score_outputs(self, outputs: np.ndarray, data: Data) -> float:
        scored = len(outputs) > 1
        return r2_score(data.targets, outputs, sample_weight=data.shares) if scored else np.nan

    def predict(self, X: Any) -> np.ndarray:
        """The predicted targets."""
        values = self._map_outputs(X, np.asarray) * self._targets["scale"] + self._targets["centre"]
        return values[:, 0] if self._targets["flat"] else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination R², for targets of any size."""
        y, predicted = self._read_targets(read_targets(y), False, None), self.predict(X)
        unit = unit_of(y.reshape(len(y), -1))
        return r2_score(y / unit, predicted / unit, sample_weight=sample_weight)


def _root_mean_square(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    unit = unit_of(table)
    return np.sqrt(np.average((table / unit) ** 2, axis=0, weights=weights)) * unit
