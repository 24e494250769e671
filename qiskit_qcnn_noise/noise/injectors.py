"""The three kinds of noise of Fan, Lau and Kwek, which act around a circuit and not inside it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from qiskit_qcnn_noise.storage.options import register
from qiskit_qcnn_noise.utils.checks import check_count, check_positive, check_range


@register
@dataclass(frozen=True)
class GaussianNoise:
    """A fresh normal draw on the probability of each measured Pauli's outcome +1.

    The draw is truncated to [0, 1]. On the expectation value its width is ``2 * sigma``.
    """

    sigma: float

    def __post_init__(self) -> None:
        check_range("GaussianNoise's sigma", self.sigma, 0, 1)

    @property
    def scatter(self) -> float:
        return 2 * self.sigma

    def pull_back(self, values: np.ndarray, by_noisy: np.ndarray) -> np.ndarray:
        return by_noisy

    def apply(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        width = 2 * self.sigma
        if width == 0:
            return values
        noisy = rng.standard_normal(values.shape)
        noisy *= width
        noisy += values
        outside = np.abs(noisy) > 1
        if outside.any():  # redrawing only these from the truncated law leaves that law overall
            centre = np.clip(values[outside], -1, 1)
            quantile = rng.uniform(ndtr((-1 - centre) / width), ndtr((1 - centre) / width))
            noisy[outside] = np.clip(centre + width * ndtri(quantile), -1, 1)
        return noisy


@register
@dataclass(frozen=True)
class DepolarizingNoise:
    """The channel ``(1 - p) rho + p I / 2**n`` just before measurement.

    It scales each measured Pauli by ``1 - p``.
    """

    p: float
    scatter = 0.0

    def __post_init__(self) -> None:
        check_range("DepolarizingNoise's p", self.p, 0, 1)

    def apply(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return noisy copies of Pauli expectation values."""
        return (1 - self.p) * values

    def pull_back(self, values: np.ndarray, by_noisy: np.ndarray) -> np.ndarray:
        return (1 - self.p) * by_noisy


@register
@dataclass(frozen=True)
class AdversarialNoise:
    """One SU(2) per qubit after the first encoding, chosen to raise the training loss.

    Args:
        budget: The bound on the mean absolute value of the three numbers of each qubit.
        steps: Ascent steps before each epoch, going on from the last epoch's numbers.
        learning_rate: The rate of those steps.
    """

    budget: float
    steps: int = 10
    learning_rate: float = 1.0

    def __post_init__(self) -> None:
        check_range("AdversarialNoise's budget", self.budget, 0, np.pi)
        check_count("AdversarialNoise's steps", self.steps)
        check_positive("AdversarialNoise's learning_rate", self.learning_rate)


OutputNoise = GaussianNoise | DepolarizingNoise
