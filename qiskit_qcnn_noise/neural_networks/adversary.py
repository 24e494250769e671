"""The adversary of Fan, Lau and Kwek, who changes all rows alike to raise the loss."""

from functools import partial

import numpy as np

from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.execution.chain import Chain, Stage
from qiskit_qcnn_noise.gradients.rules import Adjoint, FiniteDifference
from qiskit_qcnn_noise.neural_networks.objective import Data, Objective
from qiskit_qcnn_noise.noise.injectors import AdversarialNoise


class AttackedObjective(Objective):
    """An objective on perturbed inputs, and the ascent that chooses the perturbation.

    Training and the ascent run the same circuits, and each holds the other's weights.
    """

    def __init__(self, clean: Objective, task: Task, noise: AdversarialNoise) -> None:
        (first, *later), place = clean.chain.stages, clean.chain.place
        self._noise, own, size = noise, first.num_weights, len(task.weights)
        self._held = [np.zeros(size), *(np.zeros(stage.num_weights) for stage in later)]
        descent = Stage(task, first.sums, place.runner, self._held[0], slice(0, own))
        chain = Chain([descent, *later], place)
        super().__init__(chain, clean.head, clean.rule, clean.loss, clean.mix)
        ascent = [Stage(task, first.sums, place.runner, self._held[0], slice(own, size))]
        for stage, held in zip(later, self._held[1:], strict=True):
            ascent.append(Stage(stage.task, stage.sums, place.runner, held, slice(0, 0)))
        chain = Chain(ascent, place)
        rule = Adjoint() if chain.first.has_vjp else FiniteDifference()
        self._ascent = Objective(chain, clean.head, partial(rule.fitted_to, chain), clean.loss)

    @property
    def perturbation(self) -> np.ndarray:
        """The X, Y and Z coefficients of each qubit, flat."""
        return self._held[0][self.chain.columns[0].stop :].copy()

    @perturbation.setter
    def perturbation(self, numbers: np.ndarray) -> None:
        self._held[0][self.chain.columns[0].stop :] = numbers

    def ascend(self, data: Data, weights: np.ndarray, greedy: bool = False) -> None:
        """Take the ascent's steps, each scaled back into the budget if it leaves it.

        ``greedy`` seeks the worst case, and not the paper's path: steps are as long as the budget
        however flat the loss, shorten when they overshoot, and the best point is kept.
        """
        budget, rate = self._noise.budget, self._noise.learning_rate
        for held, columns in zip(self._held, self.chain.columns, strict=True):
            held[: columns.stop - columns.start] = weights[columns]
        data = data._replace(rows=self._circuit_rows(data.rows, weights))
        best = (-np.inf, self.perturbation, self.perturbation)
        for _ in range(self._noise.steps + greedy):
            start = self.perturbation
            value, slope = self._ascent.evaluate(data, np.append(start, weights[self._of_head]))
            slope = slope[: len(start)]
            if greedy:
                if value > best[0]:
                    best = (value, start, slope * budget / max(np.abs(slope).mean(), 1e-300))
                else:
                    rate /= 2
                _, start, slope = best
            moved = start + rate * slope
            size = np.abs(moved).mean()
            self.perturbation = moved * (budget / size) if size > budget else moved
        if greedy:
            self.perturbation = best[1]
