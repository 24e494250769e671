"""Runs SciPy's and upstream's optimisers, which own their loops, on a problem of ours."""

import copy
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit_machine_learning.optimizers import Optimizer
from scipy.optimize import OptimizeResult, minimize

from qiskit_qcnn_noise.optimizers.problems import Callback, Problem, Progress, check_loss

SCIPY_WITH_GRADIENT = ("l-bfgs-b", "bfgs", "cg", "newton-cg", "slsqp", "trust-constr")
SCIPY_WITHOUT_GRADIENT = ("cobyla", "cobyqa", "nelder-mead", "powell")


class _Stop(Exception):
    """The way out of a foreign loop, which may itself catch StopIteration."""


@dataclass
class _Watcher:
    """A problem as a foreign loop gets it, which counts each of that loop's steps as an epoch."""

    problem: Problem
    progress: Progress
    epochs: int | None
    callback: Callback | None
    is_called_off: bool = False
    _takes_gradients: bool = False

    def evaluate(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = self.problem.evaluate(np.array(weights, float))
        check_loss(loss, self.progress.epoch, gradient)
        return loss, gradient

    def value(self, weights: np.ndarray) -> float:
        loss = self.problem.value(np.array(weights, float))
        check_loss(loss, self.progress.epoch)
        return loss

    def record(self, weights: np.ndarray, loss: float) -> None:
        progress = self.progress
        progress.weights, progress.last_loss = np.array(weights, float), float(loss)
        progress.epoch += 1
        try:
            self.problem.end_epoch(progress)
        except StopIteration:
            self.epochs = progress.epoch
        try:
            if self.callback is not None:
                self.callback(progress.weights.copy(), progress.last_loss)
        except StopIteration:
            self.is_called_off = True
            raise _Stop from None
        if progress.epoch == self.epochs:
            raise _Stop
        self.problem.begin_epoch(progress.weights)

    def record_result(self, intermediate_result: OptimizeResult) -> None:
        self.record(intermediate_result.x, intermediate_result.fun)

    # Other optimisers share no callback, so a step is each gradient that they ask for or, for
    # those that never do, each value.

    def watched_value(self, weights: np.ndarray) -> float:
        loss = self.value(weights)
        if not self._takes_gradients:
            self.record(weights, loss)
        return loss

    def watched_gradient(self, weights: np.ndarray) -> np.ndarray:
        is_recorded = not self._takes_gradients and self.progress.last_loss is not None
        is_recorded = is_recorded and np.array_equal(weights, self.progress.weights)
        self._takes_gradients = True
        loss, gradient = self.evaluate(weights)
        if not is_recorded:
            self.record(weights, loss)
        return gradient


def minimize_with(
    optimizer: Any,
    problem: Problem,
    progress: Progress,
    epochs: int | None,
    tol: float,
    callback: Callback | None,
) -> bool:
    """Train until the optimiser is done, or ``progress.epoch`` reaches ``epochs``.

    ``optimizer`` is the name of a SciPy method, an upstream ``Optimizer``, or a function like
    ``scipy.optimize.minimize``. Returns whether the callback ended it.
    """
    if epochs is not None and progress.epoch >= epochs:
        return False
    watcher = _Watcher(problem, progress, epochs, callback)
    problem.begin_epoch(progress.weights)
    start = progress.weights.copy()
    with suppress(_Stop):
        if isinstance(optimizer, str):
            has_gradient = optimizer in SCIPY_WITH_GRADIENT
            result = minimize(
                watcher.evaluate if has_gradient else watcher.value,
                start,
                jac=has_gradient or None,
                method=optimizer,
                tol=tol or None if not has_gradient else tol,
                callback=watcher.record_result,
                options={"maxiter": 10**9},
            )
        else:
            if isinstance(optimizer, Optimizer):
                optimizer = copy.deepcopy(optimizer).minimize
            result = optimizer(fun=watcher.watched_value, x0=start, jac=watcher.watched_gradient)
        progress.weights = np.array(result.x, float)
    return watcher.is_called_off


def record_steps(
    steps: Iterable[tuple[np.ndarray, float]],
    problem: Problem,
    progress: Progress,
    epochs: int,
    callback: Callback | None,
) -> None:
    """Take each of these weights, with their loss, as an epoch until ``epochs`` is reached."""
    watcher = _Watcher(problem, progress, epochs, callback)
    with suppress(_Stop):
        for weights, loss in steps:
            watcher.record(weights, loss)
