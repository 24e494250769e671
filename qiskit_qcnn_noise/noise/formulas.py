"""What Fan, Lau and Kwek derive about noise in training, and a step size that follows from it."""

import numpy as np
from numpy.typing import ArrayLike

from qiskit_qcnn_noise.utils.checks import check_count, check_positive, check_range

EXACT_EPSILON = 1e-5


def update_variance(
    sigma: float,
    learning_rate: float,
    epsilon: float,
    outputs_plus: ArrayLike,
    outputs_minus: ArrayLike,
    targets: ArrayLike,
) -> float:
    """The variance of one weight's update under Gaussian noise and squared error (Eq. A1).

    The outputs are the noiseless ones of each sample, with that weight shifted up and down.
    """
    up, down = np.subtract(outputs_plus, targets), np.subtract(outputs_minus, targets)
    errors = float(np.mean(up**2 + down**2))
    return (2 * sigma * learning_rate / epsilon) ** 2 * (4 * sigma**2 + errors) / up.size


def squared_error_variance_bound(
    sigma: float, learning_rate: float, epsilon: float, num_samples: int
) -> float:
    """The upper bound on `update_variance` for outputs and targets in [-1, 1] (Eq. 18)."""
    worst = np.ones(check_count("num_samples", num_samples))
    return update_variance(sigma, learning_rate, epsilon, worst, worst, -worst)


def cross_entropy_variance_bound(
    sigma: float, learning_rate: float, epsilon: float, num_samples: int
) -> float:
    """The lower bound on an update's variance under binary cross-entropy in bits (Eq. 21)."""
    samples = check_count("num_samples", num_samples)
    return float((learning_rate * sigma / (2 * np.log(2) * epsilon)) ** 2 / samples)


def depolarizing_over_layers(p: float, num_layers: int) -> float:
    """The one depolarizing probability that equals ``p`` after each of the layers (Eq. 34)."""
    return 1 - (1 - check_range("p", p, 0, 1)) ** check_count("num_layers", num_layers, 0)


def value_noise(sigma: float = 0.0, shots: int | None = None) -> float:
    """The most that a measured Pauli's value scatters, under Gaussian noise and finite shots."""
    sampling = 0.0 if shots is None else 1 / check_count("shots", shots)
    return float(np.sqrt((2 * check_range("sigma", sigma)) ** 2 + sampling))


def suggest_epsilon(sigma: float = 0.0, shots: int | None = None, frequency: float = 1.0) -> float:
    """The step of central differences that balances noise against bias.

    For an output like ``sin(f w)`` with scatter ``s``, the squared error of the estimate is
    ``s**2 / (2 epsilon**2) + (f**3 epsilon**2 / 6)**2``, which is least at ``(3 s)**(1/3) / f``.

    Args:
        sigma: That of `GaussianNoise`.
        shots: The shots of each value.
        frequency: How fast the output turns with one weight: 1 for a rotation's angle.
    """
    best = min((3 * value_noise(sigma, shots)) ** (1 / 3), np.pi / 2)
    return max(best / check_positive("frequency", frequency), EXACT_EPSILON)
