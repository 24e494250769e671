"""The one training loop of our optimisers, and what it asks of a problem."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from qiskit_qcnn_noise.noise.formulas import EXACT_EPSILON

State = dict[str, Any]
Callback = Callable[[np.ndarray, float], Any]
"""Gets the weights after a step and the loss that the step saw. StopIteration ends training."""


class Rule(Protocol):
    """See `StepRule`."""

    compares_losses: ClassVar[bool]

    def start(self, size: int) -> State: ...
    def adapt(self, state: State, loss: float, scatter: float) -> State: ...
    def step(self, state: State, gradient: np.ndarray) -> tuple[State, np.ndarray]: ...


@dataclass
class Progress:
    """All that the loop needs to go on. It is plain data.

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


def descend(
    problem: Problem, rule: Rule, progress: Progress, epochs: int, callback: Callback | None
) -> None:
    """Train until ``progress.epoch`` reaches ``epochs``."""
    progress.state = progress.state or rule.start(len(progress.weights))
    with suppress(StopIteration):
        while progress.epoch < epochs:
            total = 0.0
            for index, (batch, share) in enumerate(problem.begin_epoch(progress.weights)):
                loss, gradient = problem.evaluate(progress.weights, batch)
                check_loss(loss, progress.epoch, gradient)
                if index == 0 and rule.compares_losses:
                    # Always on all data: one batch's loss says little of the next one's.
                    compared = problem.loss_to_compare(progress.weights)
                    if compared is None:
                        compared = loss if batch is None else problem.value(progress.weights)
                    scatter = problem.scatter * math.sqrt(share)
                    progress.state = rule.adapt(progress.state, compared, scatter)
                progress.state, change = rule.step(progress.state, gradient)
                progress.weights = problem.feasible(progress.weights - change)
                total += share * loss
                if callback is not None:
                    callback(progress.weights.copy(), loss)
            progress.epoch, progress.last_loss = progress.epoch + 1, total
            problem.end_epoch(progress)


class FunctionProblem(Problem):
    """Plain functions, as ``Optimizer.minimize`` gets them."""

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
