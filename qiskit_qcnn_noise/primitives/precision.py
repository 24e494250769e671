"""How much the values of a V2 estimator scatter."""

import math

from qiskit.primitives import BaseEstimatorV2

from qiskit_qcnn_noise.primitives.exact_estimator import ExactEstimator
from qiskit_qcnn_noise.primitives.noisy_estimator import NoisyEstimator

USUAL_PRECISION = 1 / 64
"""Assumed of an estimator that does not say: that of Qiskit's usual 4,096 shots."""


def scatter_of(estimator: BaseEstimatorV2, precision: float | None = None) -> float:
    """The scatter of one Pauli's value, when ``precision`` is asked for."""
    if isinstance(estimator, ExactEstimator):
        return 0.0
    if isinstance(estimator, NoisyEstimator):
        return math.hypot(scatter_of(estimator.estimator, precision), estimator.noise.scatter(1))
    if precision is not None:
        return precision
    # Under a noise model, Aer's estimator may sample while it claims to be exact.
    simulator = getattr(getattr(estimator, "_backend", None), "options", None)
    samples = getattr(simulator, "noise_model", None) and simulator.method != "density_matrix"  # type: ignore[union-attr]
    options = getattr(estimator, "options", estimator)
    if isinstance(shots := getattr(options, "default_shots", None), int):  # Runtime's come first
        return shots**-0.5
    stated = getattr(options, "default_precision", None)
    if not isinstance(stated, float | int):
        return USUAL_PRECISION
    return max(stated, 2 * USUAL_PRECISION) if samples else stated
