"""QMLP and DeepQMLP as scikit-learn estimators."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qiskit_qcnn_noise.models.encoding import Learnt, learn_angles, to_angles
from qiskit_qcnn_noise.models.fitting import Trainable
from qiskit_qcnn_noise.models.supervised import Classifier, Regressor
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.neural_networks.qmlp import QMLP, DeepQMLP


@dataclass(repr=False, eq=False, kw_only=True)
class _QMLPModel(Trainable):
    num_layers: int = 2
    feature_map: Any = None
    ansatz: Any = None
    reencode: bool = True
    feature_range: tuple[float, float] | None = (0.0, math.pi)
    bias: bool = True

    _network_type = QMLP

    def _learn_inputs(self, rows: np.ndarray, weights: np.ndarray) -> Learnt:
        return learn_angles(rows, self.feature_range)

    def _encode(self, rows: np.ndarray) -> np.ndarray:
        return to_angles(rows, self._inputs)

    def _design(self, num_outputs: int) -> dict[str, Any]:
        first = (
            self.feature_map[0] if isinstance(self.feature_map, list | tuple) else self.feature_map
        )
        if getattr(first, "num_parameters", self.n_features_in_) != self.n_features_in_:
            raise ValueError(
                f"feature_map has {first.num_parameters} parameters, but X has "
                f"{self.n_features_in_} features."
            )
        names = ("num_layers", "feature_map", "ansatz", "reencode", "bias")
        design = {name: getattr(self, name) for name in names}
        width = getattr(first, "num_qubits", self.n_features_in_)
        return design | {"num_qubits": width, "num_outputs": num_outputs}

    def _first_weights(self, network: QuantumNetwork, random: np.random.RandomState) -> np.ndarray:
        weights = super()._first_weights(network, random)
        assert isinstance(network, DeepQMLP)
        weights[np.flatnonzero(network.roles == "scale")] = 1
        return weights


@dataclass(repr=False, eq=False, kw_only=True)
class _DeepQMLPModel(_QMLPModel):
    num_blocks: int = 2

    _network_type = DeepQMLP  # type: ignore[assignment]

    def _design(self, num_outputs: int) -> dict[str, Any]:
        return super()._design(num_outputs) | {"num_blocks": self.num_blocks}


@dataclass(repr=False, eq=False, kw_only=True)
class QMLPClassifier(_QMLPModel, Classifier):
    """A `QMLP` with one qubit a feature, and a softmax over its head.

    Args:
        num_layers: The layers of a CRZ ring and RY on every qubit.
        feature_map: A circuit in place of H and RZ(x), with a parameter for each feature.
        ansatz: A circuit in place of the layers.
        reencode: Encode before every layer, each feature times a trained scale.
        feature_range: Each feature's range in the training data is mapped onto these angles, and
            later values beyond it take its nearer end. None leaves the features as they are.
        bias: Give the head a bias.

    `Parameters` lists the rest.
    """


@dataclass(repr=False, eq=False, kw_only=True)
class QMLPRegressor(_QMLPModel, Regressor):
    """A `QMLP` with one qubit a feature. Its parameters are those of `QMLPClassifier`."""


@dataclass(repr=False, eq=False, kw_only=True)
class DeepQMLPClassifier(_DeepQMLPModel, Classifier):
    """A `DeepQMLP` with one qubit a feature, and a softmax over its head.

    Args:
        num_blocks: The circuits in a row, each of ``num_layers`` layers.

    The rest is as in `QMLPClassifier`. ``feature_map`` and ``ansatz`` may list a circuit a block.
    """


@dataclass(repr=False, eq=False, kw_only=True)
class DeepQMLPRegressor(_DeepQMLPModel, Regressor):
    """A `DeepQMLP` with one qubit a feature. Its parameters are those of `DeepQMLPClassifier`."""
