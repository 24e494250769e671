"""QMLP and DeepQMLP as scikit-learn estimators."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier

from qiskit_qcnn_noise.models.base import Model
from qiskit_qcnn_noise.models.encoding import ANGLES, Learnt, rescale, widen
from qiskit_qcnn_noise.models.penalties import Penalty
from qiskit_qcnn_noise.models.supervised import Classifier, Regressor
from qiskit_qcnn_noise.models.validation import Samples
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.neural_networks.qmlp import QMLP, DeepQMLP
from qiskit_qcnn_noise.storage.registry import register
from qiskit_qcnn_noise.utils.checks import check_count

_OF_THE_DESIGN = ("feature_map", "ansatz", "reencode", "entanglement", "bias", "num_blocks")
_WITHOUT_MIX = {"alpha": 0.1, "num_layers": 2, "entanglement": "ring"}
# Chosen on validation data: see docs/defaults.md.
_LATER, _MIXED_LATER = 0.6, 0.3  # the first frequency of later stages, whose inputs span 2 pi
_FOR_CLASSES, _WIDEST = 4, 64  # the most qubits for one feature's classes, and for many features
_FEWEST_ANGLES, _DEEPEST = 16, 4
_ALPHAS = (0.003, 0.03, 0.1, 0.3, 0.75)
_MIX_SHARE, _MIXED_CRZ_SHARE, _LATER_SHARE, _SPARSITY = 7.0, 33.0, 2000.0, 17.0  # times alpha
_FREQUENCY, _MIXED_FREQUENCY = 7.0, 10.0
_WIDEST_PENALTY = 12
_CRZ_SHARE = 0.3
_FEWEST_ROWS = 50  # fewer could not outweigh the penalty, and every scale would go to 0


@dataclass(repr=False, eq=False, kw_only=True)
class _QMLPModel(Model):
    """An estimator around a `QMLP` or a `DeepQMLP`, of any targets."""

    num_qubits: int | None = None
    num_layers: int | None = None
    mix_features: bool | None = None
    feature_map: Any = None
    ansatz: Any = None
    reencode: bool = True
    entanglement: Any = None
    feature_range: tuple[float, float] | str | None = "auto"
    bias: bool = True
    alpha: Any = None

    network_type: ClassVar[type[QuantumNetwork]] = QMLP
    _former_recipe: ClassVar[dict[str, Any]] = {"mix_features": False}

    def _identifying(self, given: dict[str, Any]) -> dict[str, Any]:
        if _mixes(given):
            return given
        rest = {k: v for k, v in given.items() if k not in ("num_qubits", "mix_features")}
        return rest | {name: value for name, value in _WITHOUT_MIX.items() if given[name] is None}

    def _learn_inputs(self, samples: Samples, more_may_come: bool = False) -> Learnt:
        learnt = super()._learn_inputs(samples)
        if not _mixes(self._given()):
            return learnt
        return learnt | {"centre": _mean(samples, learnt)}

    @property
    def _ranges(self) -> Learnt:
        return {name: value for name, value in self._inputs.items() if name != "centre"}

    def _widen_inputs(self, samples: Samples) -> Learnt:
        learnt = widen(old := self._ranges, samples, super()._learn_inputs)
        if learnt is old or "centre" not in self._inputs:
            return self._inputs | learnt
        has_moved = (learnt["least"] != old["least"]) | (learnt["most"] != old["most"])
        return learnt | {
            "centre": np.where(has_moved, _mean(samples, learnt), self._inputs["centre"])
        }

    def _encode(self, rows: np.ndarray) -> np.ndarray:
        angles = rescale(rows, self._ranges)
        return angles - self._inputs["centre"] if "centre" in self._inputs else angles

    def _width(self, num_outputs: int) -> int:
        """The qubits of a model with a mix: those that its other parameters imply, or its own."""
        if self.num_qubits is not None:
            return check_count("num_qubits", self.num_qubits)
        for circuit in map(_first, (self.feature_map, self.ansatz)):
            if hasattr(circuit, "num_qubits"):
                return circuit.num_qubits
        if (layout := getattr(self.device_options, "layout", None)) is not None:
            return len(layout)
        if not isinstance(self.entanglement, str | None):
            return self.n_features_in_
        features = self.n_features_in_
        # A head has no more rank than there are qubits, but few qubits can tell many classes apart.
        needed = num_outputs
        if is_classifier(self):
            needed = min(num_outputs, _FOR_CLASSES) if features == 1 else 0
        return max(min(features, _WIDEST), needed, 2)

    def design(self, num_outputs: int) -> dict[str, Any]:
        design = {name: getattr(self, name) for name in _OF_THE_DESIGN if hasattr(self, name)}
        first, features = _first(self.feature_map), self.n_features_in_
        width, depth = getattr(first, "num_qubits", features), 2
        if "centre" in self._inputs:
            width, design["num_features"] = self._width(num_outputs), features
            depth = min(max(depth, math.ceil(_FEWEST_ANGLES / width)), _DEEPEST)
        elif getattr(first, "num_parameters", features) != features:
            raise ValueError(
                f"feature_map has {first.num_parameters} parameters, but X has {features} features."
            )
        elif self.num_qubits not in (None, width):
            raise ValueError(
                f"Without mix_features the circuit has {width} qubits, so num_qubits cannot be "
                f"{self.num_qubits!r}."
            )
        ansatzes = self.ansatz if isinstance(self.ansatz, list | tuple) else [self.ansatz]
        if self.num_layers not in (None, 1, 2) and all(each is not None for each in ansatzes):
            raise ValueError(
                f"num_layers={self.num_layers!r} would have no effect: ansatz takes the place of "
                "all layers. Repeat the ansatz itself."
            )
        if self.entanglement is None:  # a line needs no routing on a device
            design["entanglement"] = (
                "line" if "num_features" in design and self.ansatz is None else "ring"
            )
        depth = depth if self.num_layers is None else self.num_layers
        return design | {"num_qubits": width, "num_layers": depth, "num_outputs": num_outputs}

    def _first_weights(self, network: QuantumNetwork, random: np.random.RandomState) -> np.ndarray:
        """Each angle of a mix starts as its qubit's own feature, and a little of all."""
        assert isinstance(network, DeepQMLP)
        weights = super()._first_weights(network, random)
        if network.mix and self.init_range is None:
            matrix, (features, angles) = network.mix.matrix(weights), network.mix.shape
            encodings = network.layers[network.mix.offsets[-1]] + 1
            matrix *= math.sqrt(2 / features)
            matrix[np.arange(angles) % (angles // encodings) % features, range(angles)] += 1
            matrix *= _frequency(features, _MIXED_FREQUENCY) / encodings
        return weights

    def first_angles(self, network: QuantumNetwork, draws: np.ndarray) -> np.ndarray:
        """Start near the model whose every Z is a sine of its own input, rising in the middle."""
        assert isinstance(network, DeepQMLP)
        roles, layers, depth = network.roles, network.layers, network.layers.max(initial=0) + 1
        is_later = _in_later_stage(network)
        # Later stages start near passing their input on.
        draws = draws * np.where(is_later, 0.1, 0.6 if network.mix else 1)
        angles = draws + math.pi / 2 * ((roles == "ry") & (layers == depth - 1))
        scales, offsets = roles == "scale", roles == "offset"
        if self.feature_map is not None:  # the user's encoding starts as it was written
            angles[scales], angles[offsets] = 1, 0
            return angles
        is_first = ~is_later[scales]
        frequency = np.where(
            is_first,
            _frequency(network.num_qubits, _FREQUENCY),
            _MIXED_LATER if network.mix else _LATER,
        )
        ends: Any = ANGLES if self.feature_range == "auto" else self.feature_range
        middle = is_first * np.mean(ends or 0)
        angles[scales] = frequency / depth * (1 + 0.1 * draws[scales])
        shifts = 0 if network.mix else middle * angles[scales]  # a mix's features are centred
        angles[offsets] = math.pi / 2 / depth - shifts + 0.3 * draws[offsets]
        return angles

    def penalty(self, network: QuantumNetwork, total: float) -> np.ndarray:
        """Scales and the mix make the model wavy, and CRZs make features interact."""
        assert isinstance(network, DeepQMLP)
        factors, roles = super().penalty(network, total), network.roles
        unit, is_later = self.alpha / max(total, _FEWEST_ROWS), _in_later_stage(network)
        if network.mix:
            shares = np.where(is_later, _LATER_SHARE, _MIXED_CRZ_SHARE * (roles == "crz"))
            factors[: len(roles)] = unit * shares * (roles != "ansatz")
            factors[network.of_head.stop :] = unit * _MIX_SHARE
            return factors
        strength = self.alpha * (min(network.num_qubits, _WIDEST_PENALTY) / 2) ** 2
        shares = (roles == "scale") + _CRZ_SHARE * (roles == "crz")
        shares[is_later] *= math.pi**2  # their inputs come times pi
        factors[: len(roles)] = strength * shares / max(total, _FEWEST_ROWS)
        return factors

    def _whole_penalty(self, network: QuantumNetwork, total: float) -> Penalty:
        """With a mix, later stages are held near passing their input on, and not near 0."""
        assert isinstance(network, DeepQMLP)
        penalty = super()._whole_penalty(network, total)
        if network.mix is None:
            return penalty
        centre, (later,) = np.zeros(network.num_weights), _in_later_stage(network).nonzero()
        centre[later] = self.first_angles(network, np.zeros(len(network.roles)))[later]
        sparsity = self.alpha * _SPARSITY / max(total, _FEWEST_ROWS)
        return Penalty(penalty.factors, network.mix, sparsity, centre)

    def _alphas(self, network: QuantumNetwork) -> tuple[float, ...]:
        return _ALPHAS if network.mix else super()._alphas(network)


def _mixes(given: dict[str, Any]) -> bool:
    """Whether these parameters ask for a mix."""
    if (choice := given["mix_features"]) not in (None, True, False):
        raise ValueError(f"mix_features must be None, True or False, got {choice!r}.")
    is_usual = given["reencode"] and given["feature_map"] is None
    return bool(is_usual or given["num_qubits"] is not None if choice is None else choice)


def _mean(samples: Samples, learnt: Learnt) -> np.ndarray:
    return np.average(rescale(samples.rows, learnt), axis=0, weights=samples.weights)


def _first(circuits: Any) -> Any:
    return circuits[0] if isinstance(circuits, list | tuple) else circuits


def _frequency(features: int, total: float) -> float:
    """Few features need a high one to draw a wavy boundary, and many would overfit by it."""
    return max(total / max(features, 2), 1)


def _in_later_stage(network: DeepQMLP) -> np.ndarray:
    return np.arange(len(network.roles)) >= len(network.chain.stages[0].task.weights)


@register
@dataclass(repr=False, eq=False, kw_only=True)
class QMLPClassifier(_QMLPModel, Classifier):
    """A `QMLP` with a softmax over its head.

    Args:
        num_qubits: The width. By default one qubit a feature, but from 2 to 64; at least one for
            each of a regressor's targets; and with one feature, one for each of up to 4 classes.
        num_layers: The layers, each of an encoding, CRZs and an RY on every qubit. By default 2,
            and with a mix on fewer than 8 qubits 3 or 4.
        mix_features: Make each encoded angle a trained, classical mix of all features. Without it
            each feature has a qubit of its own. By default it is on, unless there is a
            ``feature_map`` or no ``reencode``, and no ``num_qubits``.
        feature_map: A circuit in place of H and RZ(x), with a parameter for each feature.
        ansatz: A circuit in place of the layers.
        reencode: Encode before every layer. Without a mix, each feature then has a trained scale
            and offset in each layer.
        entanglement: The (control, target) pairs that get a CRZ: ``"ring"``, ``"line"`` or a list.
            By default a line with a mix, and a ring without.
        feature_range: Each feature's range in the training data is mapped onto these angles, and
            later values beyond it take its nearer end. ``"auto"`` is [0, pi], with outliers and
            heavy tails drawn in. None leaves the features as they are.
        bias: Give the head a bias.

    `Model` lists the rest.
    """


@register
@dataclass(repr=False, eq=False, kw_only=True)
class QMLPRegressor(_QMLPModel, Regressor):
    """A `QMLP` that predicts numbers. Its parameters are those of `QMLPClassifier`."""


@register
@dataclass(repr=False, eq=False, kw_only=True)
class DeepQMLPClassifier(_QMLPModel, Classifier):
    """A `DeepQMLP` with a softmax over its head.

    Args:
        num_blocks: The stages: circuits in a row, each of ``num_layers`` layers.

    The rest is as in `QMLPClassifier`. ``feature_map`` and ``ansatz`` may list a circuit a stage.
    """

    num_blocks: int = 2

    network_type = DeepQMLP


@register
@dataclass(repr=False, eq=False, kw_only=True)
class DeepQMLPRegressor(_QMLPModel, Regressor):
    """A `DeepQMLP` that predicts numbers. Its parameters are those of `DeepQMLPClassifier`."""

    num_blocks: int = 2

    network_type = DeepQMLP
