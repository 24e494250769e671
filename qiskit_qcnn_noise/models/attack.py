"""Attacks a fitted model with the adversary of `AdversarialNoise`."""

from typing import Any, NamedTuple

import numpy as np

from qiskit_qcnn_noise.models.base import Model
from qiskit_qcnn_noise.noise.injectors import AdversarialNoise


class Attack(NamedTuple):
    """A model's score and training loss under attack, beside those without.

    Attributes:
        perturbation: The X, Y and Z coefficients of each qubit's SU(2), shaped (qubits, 3).
    """

    score: float
    loss: float
    clean_score: float
    clean_loss: float
    perturbation: np.ndarray


def attack(
    model: Model, X: Any, y: Any, budget: float | AdversarialNoise, steps: int = 30
) -> Attack:
    """Find the one change of all encoded inputs that raises the loss most, and score the model.

    Args:
        model: A fitted estimator. It runs where it is set to, with its noise.
        X: The rows to attack.
        y: Their targets.
        budget: The bound on the mean absolute coefficient.
        steps: The steps of ascent.
    """
    bound = budget.budget if isinstance(budget, AdversarialNoise) else budget
    noise = AdversarialNoise(bound, steps)
    network, weights = model.network_, model.weights_
    objective, data = model.objective(X, y)
    attacked = network.attacked(objective, noise)

    def judge(outputs: np.ndarray) -> tuple[float, float]:
        return model.score_outputs(outputs, data), objective.mean(outputs, data)

    with network.call("attack", data.rows, data.targets, weights, noise.budget, steps):
        clean = judge(objective.outputs(data.rows, weights))
        attacked.ascend(data, weights, greedy=True)
        worst = judge(attacked.outputs(data.rows, weights)) if noise.budget else clean
    return Attack(*worst, *clean, attacked.perturbation.reshape(-1, 3))
