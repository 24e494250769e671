"""Noise that acts around a circuit: the three kinds of Fan, Lau and Kwek, and your own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from qiskit_qcnn_noise.storage.registry import register
from qiskit_qcnn_noise.utils.checks import check_count, check_positive, check_range

_PROBE_ROWS, _PROBE_DRAWS = 64, 16


class OutputNoise(ABC):
    """Noise on the measured value of each Pauli string. Subclass it, and write `apply`.

    Slopes through it are taken numerically, unless you add a method ``pull_back(values, by_noisy)``
    that turns a gradient by the noisy values into one by the values.

    Example:
        >>> class Saturation(OutputNoise):
        ...     def apply(self, values, rng):
        ...         return np.tanh(values)
    """

    pull_back: Any = None
    precedes_shift_rule = False  # only a linear effect leaves the parameter-shift rule true

    def __init_subclass__(cls) -> None:
        if "apply" in vars(cls):  # what a base class knew of its own function no longer holds
            for name in {"pull_back", "precedes_shift_rule", "scatter"} - vars(cls).keys():
                setattr(cls, name, vars(OutputNoise)[name])

    @abstractmethod
    def apply(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return noisy copies of Pauli expectation values.

        Args:
            values: Shaped (..., rows, Pauli strings). Rows must not affect each other.
            rng: The source of any random draws.
        """

    def scatter(self, width: int) -> float:
        """How much the noise scatters a value, in rows of ``width``; 0 if it draws nothing."""
        rng = np.random.default_rng(0)
        values = rng.uniform(-1, 1, (_PROBE_ROWS, width))
        before = rng.bit_generator.state
        draws = np.array([self.apply(values.copy(), rng) for _ in range(_PROBE_DRAWS)])
        if draws.shape[1:] != values.shape or not np.isfinite(draws).all():
            raise ValueError(f"{self}.apply must return finite numbers in the shape that it gets.")
        if rng.bit_generator.state == before and (draws == draws[0]).all():
            return 0.0
        return max(float(np.sqrt(draws.var(axis=0, ddof=1).mean())), 1e-12)


@register
@dataclass(frozen=True)
class GaussianNoise(OutputNoise):
    """A fresh normal draw on the probability of each measured Pauli's outcome +1.

    The draw is truncated to [0, 1]. On the expectation value its width is ``2 * sigma``.
    """

    sigma: float

    precedes_shift_rule = True  # as a device would measure it

    def __post_init__(self) -> None:
        check_range("GaussianNoise's sigma", self.sigma, 0, 1)

    def scatter(self, width: int) -> float:
        return 2 * self.sigma

    def pull_back(self, values: np.ndarray, by_noisy: np.ndarray) -> np.ndarray:
        if not self.sigma:
            return by_noisy
        # Near the ends truncation flattens the mean, as much as it narrows the variance.
        low, high = ((end - np.clip(values, -1, 1)) / (2 * self.sigma) for end in (-1, 1))
        scale = np.sqrt(2 * np.pi) * (ndtr(high) - ndtr(low))
        at_low, at_high = (np.exp(-(end**2) / 2) / scale for end in (low, high))
        return by_noisy * (1 + low * at_low - high * at_high - (at_low - at_high) ** 2)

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
class DepolarizingNoise(OutputNoise):
    """The channel ``(1 - p) rho + p I / 2**n`` just before measurement.

    It scales each measured Pauli by ``1 - p``.
    """

    p: float

    precedes_shift_rule = True

    def __post_init__(self) -> None:
        check_range("DepolarizingNoise's p", self.p, 0, 1)

    def apply(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (1 - self.p) * values

    def pull_back(self, values: np.ndarray, by_noisy: np.ndarray) -> np.ndarray:
        return (1 - self.p) * by_noisy

    def scatter(self, width: int) -> float:
        return 0.0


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
