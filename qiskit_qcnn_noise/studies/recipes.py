"""The papers' recipes, as unfitted estimators. Every choice is spelt out, so no default counts."""

import math
from typing import Any

from qiskit_aer.noise import NoiseModel

from qiskit_qcnn_noise.models.qcnn import QCNNClassifier, QCNNRegressor
from qiskit_qcnn_noise.models.qmlp import DeepQMLPClassifier, QMLPClassifier
from qiskit_qcnn_noise.neural_networks.losses import CrossEntropy, SquaredError
from qiskit_qcnn_noise.noise.builders import depolarizing_model
from qiskit_qcnn_noise.noise.mixture import Mixture
from qiskit_qcnn_noise.optimizers.step_rules import Adagrad, BoldDriver
from qiskit_qcnn_noise.utils.checks import check_count

__all__ = ["deep_qmlp", "gate_noise", "mnist_qcnn", "phase_qcnn", "qmlp"]

_BOTH_PAPERS: dict[str, Any] = {
    "init_range": (0.0, 2 * math.pi),
    "max_iter": 50,
    "alpha": 0.0,
    "early_stopping": False,
}


def phase_qcnn(
    noise: Any = None, *, gradient: str = "finite_difference", epsilon: float = 1e-4
) -> QCNNRegressor:
    """The QCNN of Fan, Lau and Kwek for the phase states: 513 weights, squared error."""
    return QCNNRegressor(pool_size=3, loss=SquaredError(), **_qcnn(noise, gradient, epsilon))


def mnist_qcnn(
    noise: Any = None, *, gradient: str = "finite_difference", epsilon: float = 1e-4
) -> QCNNClassifier:
    """Their QCNN for two classes of images: 351 weights at 16 x 16, cross-entropy in bits."""
    loss = CrossEntropy(bits=True)
    return QCNNClassifier(pool_size=2, loss=loss, **_qcnn(noise, gradient, epsilon))


def _qcnn(noise: Any, gradient: str, epsilon: float) -> dict[str, Any]:
    tolerance = 4.0 * Mixture.of(noise).sigma
    return _BOTH_PAPERS | {
        "encoding": "amplitude",
        "blocks": "su",
        "pooling": "controlled",
        "readout": "x",
        "noise": noise,
        "gradient": gradient,
        "epsilon": None if gradient == "adjoint" else epsilon,
        "batch_size": None,
        "optimizer": BoldDriver(
            learning_rate=1.0, growth=1.05, shrinkage=0.5, tolerance=tolerance, after_small_rise=1.0
        ),
        # Noise enters the gradients only: the paper reports, and compares, the noiseless loss.
        "track_clean_loss": True,
        "compare_clean_loss": True,
    }


def qmlp(depth: int) -> QMLPClassifier:
    """The QMLP of Alam and Ghosh with ``depth`` layers."""
    return QMLPClassifier(num_layers=depth, **_qmlp())


def deep_qmlp(depth: int) -> DeepQMLPClassifier:
    """Their DeepQMLP with ``depth`` layers in all, in two circuits."""
    if check_count("depth", depth, 2) % 2:
        raise ValueError(f"depth counts the layers of both circuits and must be even, got {depth}.")
    return DeepQMLPClassifier(num_layers=depth // 2, num_blocks=2, **_qmlp())


def _qmlp() -> dict[str, Any]:
    return _BOTH_PAPERS | {
        "feature_range": (0.0, 2 * math.pi),
        "reencode": False,
        "bias": False,
        "loss": CrossEntropy(),
        "gradient": "adjoint",
        "optimizer": Adagrad(learning_rate=0.5),
        "batch_size": 30,
    }


def gate_noise(scale: float = 1.0) -> NoiseModel:
    """Their depolarizing errors, 0.1% a one-qubit gate and 1% a two-qubit gate, times ``scale``."""
    return depolarizing_model(0.001 * scale, 0.01 * scale)
