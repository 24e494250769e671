"""What an optimiser asks of a loss, and how far it has come."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qiskit_qcnn_noise.noise.formulas import EXACT_EPSILON

State = dict[str, Any]
Callback = Callable[[np.ndarray, float], Any]
"""Gets the weights after a step and the loss that the step saw. StopIteration ends training."""


@dataclass
class Progress:
    """The point that an optimiser has reached: all that it needs to go on, as plain data.

    Attributes:
        last_loss: The mean over the last epoch's batches.
    """

    weights: np.ndarray
    epoch: int = 0
    state: State = field(default_factory=dict)
    last_loss: float | None = None


class Problem(ABC):
    """A loss to minimise, perhaps in batches."""

    scatter = 0.0
    """About how much noise moved the last loss."""

    def begin_epoch(self, weights: np.ndarray) -> Iterable[tuple[Any, float]]:
        """Each batch, with its share of all data. None is all of it."""
        return ((None, 1.0),)

    @abstractmethod
    def evaluate(self, weights: np.ndarray, batch: Any = None) -> tuple[float, np.ndarray]:
        """The loss and its gradient."""

    @abstractmethod
    def value(self, weights: np.ndarray) -> float:
        """The loss on all data."""

    def loss_to_compare(self, weights: np.ndarray) -> float | None:
        """What a rule should compare between epochs, if not the loss that training sees."""
        return None

    def feasible(self, weights: np.ndarray) -> np.ndarray:
        """The nearest weights that are allowed."""
        return weights

    def end_epoch(self, progress: Progress) -> None:  # noqa: B027
        """Take note of an epoch. StopIteration ends training."""


def check_loss(loss: float, epoch: int, gradient: np.ndarray | float = 0.0) -> None:
    """Stop a fit that has left the numbers."""
    if not (math.isfinite(loss) and math.isfinite(np.dot(gradient, gradient))):
        cause = f"The loss is {loss}" if not math.isfinite(loss) else "The gradient is not finite"
        raise ValueError(
            f"{cause} in epoch {epoch + 1}, so training stopped. Lower the learning rate, or look "
            "for a NaN in the loss function or an undefined expression in the circuit."
        )


class FunctionProblem(Problem):
    """A problem given by plain functions, as ``Optimizer.minimize`` gets them."""

    def __init__(
        self, fun: Callable[..., Any], jac: Callable[..., Any] | None, bounds: Any
    ) -> None:
        self._fun, self._jac = fun, jac
        self._bounds = None if bounds is None else np.array(bounds, float).T  # None becomes NaN
        self.values_taken = self.gradients_taken = 0

    def value(self, weights: np.ndarray) -> float:
        self.values_taken += 1
        return float(np.squeeze(self._fun(weights)))

    def evaluate(self, weights: np.ndarray, batch: Any = None) -> tuple[float, np.ndarray]:
        loss = self.value(weights)
        self.gradients_taken += 1
        if self._jac is not None:
            return loss, np.ravel(self._jac(weights))
        steps = EXACT_EPSILON * np.eye(len(weights))
        rises = [self.value(weights + step) - self.value(weights - step) for step in steps]
        return loss, np.array(rises) / (2 * EXACT_EPSILON)

    def feasible(self, weights: np.ndarray) -> np.ndarray:
        if self._bounds is None:
            return weights
        return np.fmin(np.fmax(weights, self._bounds[0]), self._bounds[1])
