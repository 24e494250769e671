"""A network's mean loss on checked data, as a function of its weights."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from qiskit_qcnn_noise.execution.chain import Chain
from qiskit_qcnn_noise.gradients.rules import GradientRule
from qiskit_qcnn_noise.neural_networks.heads import Head, Mix
from qiskit_qcnn_noise.neural_networks.losses import Loss
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.utils.progress import tracked


class Data(NamedTuple):
    """A loss's data: rows as a chain takes them, targets, and each row's share of the mean."""

    rows: np.ndarray
    targets: np.ndarray
    shares: np.ndarray

    def chunk(self, rows: slice | np.ndarray) -> Data:
        """Some rows, with the shares that they have in the whole."""
        return Data(self.rows[rows], self.targets[rows], self.shares[rows])

    def subset(self, rows: np.ndarray) -> Data:
        """Some rows, as a whole of their own."""
        part = self.chunk(rows)
        return part._replace(shares=part.shares / part.shares.sum())


class _MeanLoss:
    """The loss of some rows by a chain's outputs. It keeps what it learns on the way."""

    def __init__(self, head: Head, head_weights: np.ndarray, loss: Loss, data: Data) -> None:
        self._head, self._weights, self._loss, self._data = head, head_weights, loss, data

    def slope(self, outputs: np.ndarray) -> np.ndarray:
        _, targets, shares = self._data
        losses, by_outputs = self._loss.rows(self._head.apply(outputs, self._weights), targets)
        self.value = float(losses.dot(shares))
        by_outputs = by_outputs * shares[:, None]
        self.by_features, self.by_head = self._head.pull_back(outputs, self._weights, by_outputs)
        return self.by_features

    def values(self, outputs: np.ndarray) -> np.ndarray:
        _, targets, shares = self._data
        return self._loss.stack(self._head.apply(outputs, self._weights), targets) @ shares


class Objective:
    """A mean loss, as a function of the chain's weights, then the head's, and then the mix's.

    Attributes:
        rule: Gives the gradient rule, which values alone never ask for.
        scatter: About how much noise on the outputs moved the loss of the last `evaluate`.
    """

    def __init__(
        self,
        chain: Chain,
        head: Head,
        rule: Callable[[], GradientRule],
        loss: Loss,
        mix: Mix | None = None,
    ) -> None:
        self.chain, self.head, self.rule, self.loss = chain, head, rule, loss
        self.mix = mix
        self._of_head = slice(chain.num_weights, chain.num_weights + head.num_weights)
        self._value_scatter = chain.first.scatter * chain.first.gain
        self.scatter = 0.0

    @cached_property
    def _rule(self) -> GradientRule:
        return self.rule()

    @cached_property
    def _floats_per_row(self) -> int:
        return self._rule.evaluations(self.chain) * self.chain.num_outputs

    def _circuit_rows(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return rows.dot(self.mix.matrix(weights)) if self.mix else rows

    def _features(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        own = weights[: self.chain.num_weights]
        return self.chain.outputs(self._circuit_rows(rows, weights), own)

    def outputs(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The head's outputs."""
        return self.head.apply(self._features(rows, weights), weights[self._of_head])

    def mean(self, outputs: np.ndarray, data: Data) -> float:
        """The mean loss of these outputs."""
        return float(self.loss.rows(outputs, data.targets)[0] @ data.shares)

    def value(self, data: Data, weights: np.ndarray) -> float:
        """The mean loss."""
        return self.mean(self.outputs(data.rows, weights), data)

    def with_best_head(
        self, data: Data, weights: np.ndarray, penalty: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The weights with the head that is best under a penalty, and the loss without that."""
        own, features = penalty[self._of_head], self._features(data.rows, weights)

        def evaluate(head: np.ndarray) -> tuple[float, np.ndarray]:
            mean = _MeanLoss(self.head, head, self.loss, data)
            mean.slope(features)
            return mean.value + own @ head**2 / 2, mean.by_head + own * head

        best, head = weights.copy(), weights[self._of_head]
        if head.size:
            head = minimize(evaluate, head, jac=True, method="L-BFGS-B", tol=1e-12).x
        best[self._of_head] = head
        return best, evaluate(head)[0] - own @ head**2 / 2

    def evaluate(self, data: Data, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean loss, and its gradient."""
        count = len(data.rows)
        if count * self._floats_per_row <= costs.WORKING_SET:
            return self._evaluate(data, weights)
        value, gradient, variance = 0.0, 0.0, 0.0
        for chunk in tracked(costs.chunks(count, self._floats_per_row)):
            share, slope = self._evaluate(data.chunk(chunk), weights)
            value, gradient, variance = value + share, gradient + slope, variance + self.scatter**2
        self.scatter = math.sqrt(variance)
        return value, np.asarray(gradient)

    def _evaluate(self, data: Data, weights: np.ndarray) -> tuple[float, np.ndarray]:
        rows, own = data.rows, weights[: self.chain.num_weights]
        mean = _MeanLoss(self.head, weights[self._of_head], self.loss, data)
        inputs, offsets = self._circuit_rows(rows, weights), self.mix.offsets if self.mix else None
        by_chain, by_inputs = self._rule.gradient(self.chain, inputs, own, mean, offsets)
        if self._value_scatter:
            self.scatter = self._value_scatter * float(np.linalg.norm(mean.by_features))
        if by_inputs is None:
            return mean.value, np.concatenate((by_chain, mean.by_head))
        return mean.value, np.concatenate((by_chain, mean.by_head, rows.T.dot(by_inputs).ravel()))
