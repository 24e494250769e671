"""A model that can be trained, and the hooks by which subclasses shape that."""

import copy
from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_consistent_length

from qiskit_qcnn_noise.models.base import Model, in_double
from qiskit_qcnn_noise.models.fit_call import Fit
from qiskit_qcnn_noise.models.validation import Samples, read_sample_weight, read_targets
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.neural_networks.objective import Data, Objective


class Trainable(Model):
    """Adds ``fit``. Subclasses say what targets are, and may change the default recipe."""

    _default_loss: str
    _default_iterations = 200
    """Those of a SciPy method."""
    _first_head = 0.1
    """The largest of the head's first weights."""

    @abstractmethod
    def _read_targets(self, y: np.ndarray, reset: bool) -> np.ndarray:
        """Check ``y``, and return it as class indices or numbers."""

    def _weigh(self, samples: Samples) -> Samples:
        """The samples with the weights that they have in training."""
        return samples

    @abstractmethod
    def _learn_targets(self, samples: Samples) -> int:
        """Learn what the targets need, and return the number of outputs."""

    @abstractmethod
    def _loss_targets(self, targets: np.ndarray, objective: Objective) -> np.ndarray:
        """Targets as the loss takes them."""

    @abstractmethod
    def _score_outputs(self, outputs: np.ndarray, data: Data) -> float:
        """What ``score`` would say of these outputs."""

    def _first_weights(self, network: QuantumNetwork, random: np.random.RandomState) -> np.ndarray:
        count = int(network.num_weights)
        if self.init_range is not None:
            return random.uniform(*self.init_range, size=count)
        draws = random.uniform(-1, 1, size=count)
        split = network.chain.num_weights
        return np.append(
            self._first_angles(network, draws[:split]), self._first_head * draws[split:]
        )

    def _first_angles(self, network: QuantumNetwork, draws: np.ndarray) -> np.ndarray:
        """The circuits' first weights, from uniform draws in [-1, 1]."""
        return draws

    def _penalty(self, network: QuantumNetwork, total: float) -> np.ndarray:
        """For each weight, the factor of half its square in the mean loss of ``total`` rows."""
        factors = np.zeros(network.num_weights)
        factors[network.chain.num_weights :][: network.head.matrix_size] = self.alpha / total
        return factors

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train afresh, or further with ``warm_start``. Ctrl-C leaves what was learnt so far."""
        return self._fit(X, y, sample_weight, self.warm_start, one_epoch=False)

    def _samples(self, X: Any, y: Any, sample_weight: Any, reset: bool) -> Samples:
        y = read_targets(y)
        rows = in_double(self._read(X, reset))
        check_consistent_length(rows, y)
        return Samples(
            rows, self._read_targets(y, reset), read_sample_weight(sample_weight, len(rows))
        )

    def _data(self, network: QuantumNetwork, samples: Samples) -> tuple[Objective, Data]:
        objective = network.objective(self._default_loss if self.loss is None else self.loss)
        targets = self._loss_targets(samples.targets, objective)
        return objective, network.data(
            objective, self._encode(samples.rows), targets, samples.weights
        )

    def _fit(self, X: Any, y: Any, sample_weight: Any, go_on: bool, one_epoch: bool) -> Self:
        Fit(self, go_on, one_epoch).run(X, y, sample_weight)
        return self

    def mean_loss(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The loss that the model trains on, without the penalty, where the model runs."""
        network = self.network_
        objective, data = self._data(network, self._samples(X, y, sample_weight, reset=False))
        return objective.mean(network.forward(data.rows, self.weights_), data)

    def refit_head(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A copy whose head is trained again, on outputs measured once where the model runs."""
        network = self.network_
        if not network.head.num_weights:
            raise ValueError("This model has no classical head to refit.")
        samples = self._weigh(self._samples(X, y, sample_weight, reset=False))
        objective, data = self._data(network, samples)
        features = network.features(data.rows, self.weights_)
        split = network.chain.num_weights
        penalty = self._penalty(network, samples.weights.sum())[split:]
        twin = self._copy()
        twin._connect(copy.deepcopy(network.place.rng))
        twin.weights_[split:] = objective.best_head(
            data._replace(rows=features), self.weights_[split:], penalty
        )
        return twin
