"""The classical layers: the head after the circuits, and the mix before them."""

import numpy as np


class Head:
    """A layer that passes the circuit's outputs on as they are."""

    def __init__(self, num_features: int) -> None:
        self.num_features = self.num_outputs = num_features
        self.num_weights = self.matrix_size = 0

    def matrix(self, weights: np.ndarray) -> np.ndarray | None:
        """The slope of the outputs by the features, shaped (features, outputs), or None for 1."""
        return None

    def apply(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return features

    def pull_back(
        self, features: np.ndarray, weights: np.ndarray, by_outputs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gradients by the features and by the weights."""
        return by_outputs, weights

    def jacobian(self, features: np.ndarray) -> np.ndarray:
        """Each row's slopes by the weights."""
        return np.empty((len(features), self.num_outputs, 0))


class DenseHead(Head):
    """A matrix of (features, outputs), row-major, and then perhaps a bias for each output."""

    def __init__(self, num_features: int, num_outputs: int, bias: bool) -> None:
        self.num_features, self.num_outputs, self._bias = num_features, num_outputs, bias
        self.matrix_size = num_features * num_outputs
        self.num_weights = self.matrix_size + bias * num_outputs

    def matrix(self, weights: np.ndarray) -> np.ndarray:
        return weights[: self.matrix_size].reshape(self.num_features, self.num_outputs)

    def apply(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        matrix = self.matrix(weights)
        outputs = features.dot(matrix) if features.ndim == 2 else features @ matrix
        if self._bias:
            outputs += weights[self.matrix_size :]
        return outputs

    def pull_back(
        self, features: np.ndarray, weights: np.ndarray, by_outputs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        by_weights = features.T.dot(by_outputs).ravel()
        if self._bias:
            by_weights = np.concatenate([by_weights, by_outputs.sum(axis=0)])
        return by_outputs.dot(self.matrix(weights).T), by_weights

    def jacobian(self, features: np.ndarray) -> np.ndarray:
        if self._bias:
            features = np.column_stack([features, np.ones(len(features))])
        slopes = np.einsum("rf,oc->rofc", features, np.eye(self.num_outputs))
        return slopes.reshape(len(features), self.num_outputs, -1)


class Mix:
    """A matrix of (features, angles), row-major, that turns a row into the first circuit's inputs.

    Attributes:
        offsets: For each input, the circuit's weight that is added to it. A row's slope by the one
            is that by the other, so training the matrix takes no circuits of its own.
    """

    def __init__(self, num_features: int, offsets: np.ndarray) -> None:
        self.offsets, self.shape = offsets, (num_features, len(offsets))
        self.num_weights = num_features * len(offsets)

    def matrix(self, weights: np.ndarray) -> np.ndarray:
        """The matrix, which is the last of a network's weights."""
        return weights[-self.num_weights :].reshape(self.shape)
