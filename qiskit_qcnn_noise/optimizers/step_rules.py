"""Our optimisers. Each is a rule for one step, with plain state; one loop runs them all."""

import math
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from qiskit_machine_learning.optimizers import Optimizer, OptimizerResult, OptimizerSupportLevel

from qiskit_qcnn_noise.optimizers.problems import (
    Callback,
    FunctionProblem,
    Problem,
    Progress,
    State,
    check_loss,
)
from qiskit_qcnn_noise.storage.registry import register
from qiskit_qcnn_noise.utils.checks import check_count, check_positive, check_range

_SCATTERS_OF_TOLERANCE = 4.0


@dataclass
class StepRule(Optimizer):
    """A qiskit-machine-learning ``Optimizer``, and what our estimators' ``optimizer=`` takes.

    Args:
        learning_rate: The rate to start from.
        maxiter: The steps of `minimize`, and an estimator's epochs unless it has ``max_iter``.
    """

    learning_rate: float
    maxiter: int

    compares_losses: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_positive("learning_rate", self.learning_rate)
        check_count("maxiter", self.maxiter, 0)
        self.callback: Callback | None = None
        """`minimize` calls it after each step, with the new weights and the loss before it."""
        Optimizer.__init__(self)

    def get_support_level(self) -> dict[str, OptimizerSupportLevel]:
        level = OptimizerSupportLevel
        return {
            "gradient": level.supported,
            "bounds": level.supported,
            "initial_point": level.required,
        }

    @property
    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def start(self, size: int) -> State:
        """The state before the first step."""
        return {"rate": self.learning_rate}

    def adapt(self, state: State, loss: float, scatter: float) -> State:
        """The state for a new epoch, given a loss on all data and how much noise scatters it."""
        return state

    @abstractmethod
    def step(self, state: State, gradient: np.ndarray) -> tuple[State, np.ndarray]:
        """The next state, and what to take off the weights."""

    def descend(
        self, problem: Problem, progress: Progress, epochs: int, callback: Callback | None
    ) -> None:
        """Train until ``progress.epoch`` reaches ``epochs``."""
        progress.state = progress.state or self.start(len(progress.weights))
        with suppress(StopIteration):
            while progress.epoch < epochs:
                total = 0.0
                for index, (batch, share) in enumerate(problem.begin_epoch(progress.weights)):
                    loss, gradient = problem.evaluate(progress.weights, batch)
                    check_loss(loss, progress.epoch, gradient)
                    if index == 0 and self.compares_losses:
                        # Always on all data: one batch's loss says little of the next one's.
                        compared = problem.loss_to_compare(progress.weights)
                        if compared is None:
                            compared = loss if batch is None else problem.value(progress.weights)
                        scatter = problem.scatter * math.sqrt(share)
                        progress.state = self.adapt(progress.state, compared, scatter)
                    progress.state, change = self.step(progress.state, gradient)
                    progress.weights = problem.feasible(progress.weights - change)
                    total += share * loss
                    if callback is not None:
                        callback(progress.weights.copy(), loss)
                progress.epoch, progress.last_loss = progress.epoch + 1, total
                problem.end_epoch(progress)

    def minimize(
        self,
        fun: Callable[[np.ndarray], float],
        x0: np.ndarray,
        jac: Callable[[np.ndarray], np.ndarray] | None = None,
        bounds: list[tuple[float, float]] | None = None,
    ) -> OptimizerResult:
        """Take ``maxiter`` steps. Without ``jac``, central differences stand in for it."""
        problem = FunctionProblem(fun, jac, bounds)
        progress = Progress(problem.feasible(np.array(x0, float).ravel()))
        self.descend(problem, progress, self.maxiter, self.callback)
        result = OptimizerResult()
        result.x, result.nit = progress.weights, progress.epoch
        result.fun = problem.value(progress.weights)
        result.nfev, result.njev = problem.values_taken, problem.gradients_taken
        return result


@register
@dataclass
class BoldDriver(StepRule):
    """Gradient descent whose rate grows after the loss falls and shrinks after it rises.

    No step is undone.

    Args:
        growth: The factor after a fall.
        shrinkage: The factor after a rise beyond the tolerance.
        tolerance: A rise that noise alone may cause. By default, in our estimators, four times the
            loss's scatter; in `minimize`, 0.
        after_small_rise: The factor after a rise within the tolerance. By default it undoes one
            growth, so that noise alone moves the rate neither up nor down.
    """

    learning_rate: float = 1.0
    maxiter: int = 50
    growth: float = 1.05
    shrinkage: float = 0.5
    tolerance: float | None = None
    after_small_rise: float | None = None

    compares_losses: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("growth", self.growth, 1)
        check_range("shrinkage", check_positive("shrinkage", self.shrinkage), 0, 1)
        check_range("tolerance", self.tolerance or 0)
        if self.after_small_rise is not None:
            check_positive("after_small_rise", self.after_small_rise)

    def adapt(self, state: State, loss: float, scatter: float) -> State:
        tolerance = _SCATTERS_OF_TOLERANCE * scatter if self.tolerance is None else self.tolerance
        if "loss" not in state:
            factor = 1.0
        elif loss < state["loss"]:
            factor = self.growth
        elif loss - state["loss"] < tolerance:
            factor = self.after_small_rise or 1 / self.growth
        else:
            factor = self.shrinkage
        return {"rate": state["rate"] * factor, "loss": loss}

    def step(self, state: State, gradient: np.ndarray) -> tuple[State, np.ndarray]:
        return state, state["rate"] * gradient


@register
@dataclass
class Adagrad(StepRule):
    """A rule that divides each weight's rate by the root of the sum of its squared gradients."""

    learning_rate: float = 0.5
    maxiter: int = 50
    epsilon: float = 1e-10

    def start(self, size: int) -> State:
        return super().start(size) | {"squares": np.zeros(size)}

    def step(self, state: State, gradient: np.ndarray) -> tuple[State, np.ndarray]:
        squares = state["squares"] + gradient * gradient
        change = state["rate"] * gradient / (np.sqrt(squares) + self.epsilon)
        return state | {"squares": squares}, change


@register
@dataclass
class Adam(StepRule):
    """A rule that steps along a running mean of the gradient, over the root of one of its square.

    Args:
        decay: Step ``t`` has the rate ``learning_rate / (1 + decay * t)``, which calms noise.
    """

    learning_rate: float = 0.05
    maxiter: int = 100
    beta_1: float = 0.9
    beta_2: float = 0.99
    epsilon: float = 1e-8
    decay: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("decay", self.decay)
        for name in ("beta_1", "beta_2"):
            check_range(name, getattr(self, name), 0, 1 - 1e-12)

    def start(self, size: int) -> State:
        return super().start(size) | {"steps": 0, "mean": np.zeros(size), "squares": np.zeros(size)}

    def step(self, state: State, gradient: np.ndarray) -> tuple[State, np.ndarray]:
        steps = state["steps"] + 1
        mean = self.beta_1 * state["mean"] + (1 - self.beta_1) * gradient
        squares = self.beta_2 * state["squares"] + (1 - self.beta_2) * gradient * gradient
        size = np.sqrt(squares / (1 - self.beta_2**steps)) + self.epsilon
        rate = self.learning_rate / (1 + self.decay * state["steps"])
        change = rate / (1 - self.beta_1**steps) * mean / size
        return {"rate": rate, "steps": steps, "mean": mean, "squares": squares}, change
