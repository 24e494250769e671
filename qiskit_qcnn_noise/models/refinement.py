"""Training with a line search where gate-by-gate noise makes the loss jump.

A line search needs a smooth loss, so it runs on a stand-in. `refinements` then lowers the true one.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import minimize

from qiskit_qcnn_noise.execution.chain import Chain
from qiskit_qcnn_noise.optimizers.problems import Problem

_FIRST_RADIUS, _LEAST_RADIUS = 0.02, 1e-3  # a synthesis lasts for changes of 0.01 to 0.1
_ITERATIONS = 10
_LEAST_GAIN = 1e-3  # of the loss


def refinements(
    problem: Problem,
    chain: Chain,
    weights: np.ndarray,
    with_best_head: Callable[[np.ndarray], tuple[np.ndarray, float]],
) -> Iterator[tuple[np.ndarray, float]]:
    """Ever better weights and their true loss, by a trust-region method.

    Each round holds every block's true error fixed, and minimises near the present weights. It
    counts only if the loss with the new synthesis is lower.
    """
    weights, loss = with_best_head(weights)
    yield weights, loss
    radius, reach = _FIRST_RADIUS, np.where(np.arange(len(weights)) < chain.num_weights, 1, np.inf)
    while radius > _LEAST_RADIUS and chain.first.stand_in == "held" and chain.first.is_exact:
        problem.value(weights)  # so that their errors are those that are held
        with chain.place.smoothed("held"):
            found = minimize(
                problem.evaluate,
                weights,
                jac=True,
                method="L-BFGS-B",
                bounds=np.column_stack([weights - radius * reach, weights + radius * reach]),
                options={"maxiter": _ITERATIONS},
            )
        if found.fun > loss - _LEAST_GAIN * abs(loss):
            return
        trial, trial_loss = with_best_head(found.x)
        if trial_loss < loss:
            weights, loss, radius = trial, trial_loss, 1.5 * radius
        else:
            radius /= 2
        yield weights, loss
