"""QMLP and DeepQMLP as scikit-learn estimators."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from qiskit_qcnn_noise.models.base import Model
from qiskit_qcnn_noise.models.encoding import ANGLES
from qiskit_qcnn_noise.models.supervised import Classifier, Regressor
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.neural_networks.qmlp import QMLP, DeepQMLP
from qiskit_qcnn_noise.storage.registry import register

_OF_THE_DESIGN = (
    "num_layers",
    "feature_map",
    "ansatz",
    "reencode",
    "entanglement",
    "bias",
    "num_blocks",
)
# Chosen on validation data: see docs/defaults.md.
_LATER = 0.6  # the first frequency of later stages, whose inputs span 2 pi
_WIDEST_PENALTY = 12
_CRZ_SHARE = 0.3
_FEWEST_ROWS = 50  # fewer could not outweigh the penalty, and every scale would go to 0


@dataclass(repr=False, eq=False, kw_only=True)
class _QMLPModel(Model):
    """An estimator around a `QMLP` or a `DeepQMLP`, of any targets."""

    num_layers: int = 2
    feature_map: Any = None
    ansatz: Any = None
    reencode: bool = True
    entanglement: Any = "ring"
    feature_range: tuple[float, float] | str | None = "auto"
    bias: bool = True

    network_type: ClassVar[type[QuantumNetwork]] = QMLP

    def design(self, num_outputs: int) -> dict[str, Any]:
        maps = self.feature_map
        first = maps[0] if isinstance(maps, list | tuple) else maps
        if getattr(first, "num_parameters", self.n_features_in_) != self.n_features_in_:
            raise ValueError(
                f"feature_map has {first.num_parameters} parameters, but X has "
                f"{self.n_features_in_} features."
            )
        ansatzes = self.ansatz if isinstance(self.ansatz, list | tuple) else [self.ansatz]
        if self.num_layers not in (1, 2) and all(each is not None for each in ansatzes):
            raise ValueError(
                f"num_layers={self.num_layers!r} would have no effect: ansatz takes the place of "
                "all layers. Repeat the ansatz itself."
            )
        design = {name: getattr(self, name) for name in _OF_THE_DESIGN if hasattr(self, name)}
        width = getattr(first, "num_qubits", self.n_features_in_)
        return design | {"num_qubits": width, "num_outputs": num_outputs}

    def first_angles(self, network: QuantumNetwork, draws: np.ndarray) -> np.ndarray:
        """Start near the model whose every Z is a sine of its own input, rising in the middle."""
        assert isinstance(network, DeepQMLP)
        roles, layers, depth = network.roles, network.layers, network.layers.max(initial=0) + 1
        is_later = _in_later_stage(network)
        draws = draws * np.where(is_later, 0.1, 1)  # so that later stages pass their input on
        angles = draws + math.pi / 2 * ((roles == "ry") & (layers == depth - 1))
        scales, offsets = roles == "scale", roles == "offset"
        if self.feature_map is not None:  # the user's encoding starts as it was written
            angles[scales], angles[offsets] = 1, 0
            return angles
        is_first = ~is_later[scales]
        # Few features need a high frequency to draw a wavy boundary, and many would overfit by it.
        frequency = np.where(is_first, max(7 / max(network.num_qubits, 2), 1), _LATER)
        ends: Any = ANGLES if self.feature_range == "auto" else self.feature_range
        middle = is_first * np.mean(ends or 0)
        angles[scales] = frequency / depth * (1 + 0.1 * draws[scales])
        angles[offsets] = math.pi / 2 / depth - middle * angles[scales] + 0.3 * draws[offsets]
        return angles

    def penalty(self, network: QuantumNetwork, total: float) -> np.ndarray:
        """Scales make the model wavy and CRZs make features interact; width adds room for both."""
        assert isinstance(network, DeepQMLP)
        factors, roles = super().penalty(network, total), network.roles
        strength = self.alpha * (min(network.num_qubits, _WIDEST_PENALTY) / 2) ** 2
        shares = (roles == "scale") + _CRZ_SHARE * (roles == "crz")
        shares[_in_later_stage(network)] *= math.pi**2  # their inputs come times pi
        factors[: len(roles)] = strength * shares / max(total, _FEWEST_ROWS)
        return factors


def _in_later_stage(network: DeepQMLP) -> np.ndarray:
    return np.arange(len(network.roles)) >= len(network.chain.stages[0].task.weights)


@register
@dataclass(repr=False, eq=False, kw_only=True)
class QMLPClassifier(_QMLPModel, Classifier):
    """A `QMLP` with one qubit a feature, and a softmax over its head.

    Args:
        num_layers: The layers, each of CRZs and then an RY on every qubit.
        feature_map: A circuit in place of H and RZ(x), with a parameter for each feature.
        ansatz: A circuit in place of the layers.
        reencode: Encode before every layer, each feature times a trained scale plus an offset.
        entanglement: The (control, target) pairs that get a CRZ: ``"ring"``, ``"line"`` or a list.
        feature_range: Each feature's range in the training data is mapped onto these angles, and
            later values beyond it take its nearer end. ``"auto"`` is [0, pi], with outliers and
            heavy tails drawn in. None leaves the features as they are.
        bias: Give the head a bias.

    `Model` lists the rest.
    """


@register
@dataclass(repr=False, eq=False, kw_only=True)
class QMLPRegressor(_QMLPModel, Regressor):
    """A `QMLP` with one qubit a feature. Its parameters are those of `QMLPClassifier`."""


@register
@dataclass(repr=False, eq=False, kw_only=True)
class DeepQMLPClassifier(_QMLPModel, Classifier):
    """A `DeepQMLP` with one qubit a feature, and a softmax over its head.

    Args:
        num_blocks: The stages: circuits in a row, each of ``num_layers`` layers.

    The rest is as in `QMLPClassifier`. ``feature_map`` and ``ansatz`` may list a circuit a stage.
    """

    num_blocks: int = 2

    network_type = DeepQMLP


@register
@dataclass(repr=False, eq=False, kw_only=True)
class DeepQMLPRegressor(_QMLPModel, Regressor):
    """A `DeepQMLP` with one qubit a feature. Its parameters are those of `DeepQMLPClassifier`."""

    num_blocks: int = 2

    network_type = DeepQMLP
