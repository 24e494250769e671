"""What a fit adds to its loss to keep a model plain, and the choice of how much."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from qiskit_qcnn_noise.neural_networks.heads import Mix
from qiskit_qcnn_noise.neural_networks.losses import CrossEntropy
from qiskit_qcnn_noise.neural_networks.objective import Data, Objective
from qiskit_qcnn_noise.utils.progress import progress_bar

HELD_OUT = 0.25
_STEPS = 60  # under each candidate
_ROUNDED = 0.1  # a length that is shorter counts by its square, so that the penalty has a slope


class Penalty(NamedTuple):
    """Half of each weight's square times its factor, and a price for each feature that is mixed in.

    That price is ``sparsity`` times the length of the feature's row in the mix. It takes idle
    features out altogether, which squares never do.
    """

    factors: np.ndarray
    mix: Mix | None = None
    sparsity: float = 0.0
    centre: np.ndarray | float = 0.0  # from which the weights are measured

    def times(self, scale: float) -> Penalty:
        """One that is so many times as strong."""
        return self._replace(factors=scale * self.factors, sparsity=scale * self.sparsity)

    def __call__(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Its value and its gradient."""
        slopes = self.factors * (distances := weights - self.centre)
        value = float(slopes.dot(distances)) / 2
        if self.mix:
            rows, by_rows = self.mix.matrix(weights), self.mix.matrix(slopes)
            lengths = np.sqrt(np.vecdot(rows, rows) + _ROUNDED**2)
            by_rows += (self.sparsity / lengths)[:, None] * rows
            value += self.sparsity * float(lengths.sum() - len(rows) * _ROUNDED)
        return value, slopes


def usual(alphas: Sequence[float]) -> float:
    """The candidate to take without a search."""
    return alphas[len(alphas) // 2]


def choose_alpha(
    objective: Objective,
    parts: Sequence[Data],
    total: float,
    unit: Penalty,
    alphas: Sequence[float],
    weights: np.ndarray,
) -> tuple[float, np.ndarray]:
    """The strength that suits held-out rows, and the weights that were trained under the best one.

    One model is trained under ever stronger penalties, so it finds what there is to find before
    it is pruned. Under a strong penalty from the start, useful parts of it would die.

    Args:
        objective: The loss.
        parts: The rows to train on, and the `HELD_OUT` share.
        total: The weight of all rows together.
        unit: The penalty at a strength of 1.
        alphas: The candidates, in rising order.
        weights: Those to start from.
    """
    (kept, held), found, misfits = parts, [], []

    def evaluate(point: np.ndarray, penalty: Penalty) -> tuple[float, np.ndarray]:
        (loss, gradient), (price, pull) = objective.evaluate(kept, point), penalty(point)
        return loss + price, gradient + pull

    with progress_bar("choosing alpha", total=len(alphas) * _STEPS, unit="step") as bar:
        options = {"method": "L-BFGS-B", "jac": True, "tol": 1e-6, "options": {"maxiter": _STEPS}}
        options["callback"] = None if bar.disable else lambda _: bar.update()
        for alpha in alphas:
            weights = minimize(evaluate, weights, (unit.times(alpha),), **options).x
            found.append(weights)
            misfits.append(HELD_OUT * total * _misfit(objective, held, weights))
            bar.update(len(found) * _STEPS - bar.n)
    # A mean, weighted by how well each does, changes little when the data do.
    logs = np.log(alphas)
    shares = softmax(-np.array(misfits) - (logs - np.log(usual(alphas))) ** 2 / 4)
    return float(np.exp(shares @ logs)), found[shares.argmax()]


def _misfit(objective: Objective, data: Data, weights: np.ndarray) -> float:
    """Like minus a row's log-likelihood. For classes it is Brier's, which no one row can sway."""
    outputs = objective.outputs(data.rows, weights)
    if type(objective.loss) is not CrossEntropy:
        return np.log(max(objective.mean(outputs, data), 1e-12)) / 2
    errors = softmax(outputs, axis=1) - np.eye(outputs.shape[1])[data.targets]
    return np.vecdot(errors, errors) @ data.shares
