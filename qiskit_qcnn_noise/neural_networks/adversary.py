"""The adversary of Fan, Lau and Kwek: one SU(2) a qubit after the encoding, for all rows alike."""

from dataclasses import replace

import numpy as np
from qiskit.circuit import ParameterVector

from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.execution.chain import Chain
from qiskit_qcnn_noise.execution.stage import Stage
from qiskit_qcnn_noise.gradients.rules import Adjoint, FiniteDifference
from qiskit_qcnn_noise.neural_networks.objective import Data, Objective
from qiskit_qcnn_noise.noise.binding import IDEAL
from qiskit_qcnn_noise.noise.injectors import AdversarialNoise


def _end_of_encoding(task: Task) -> int:
    """The first instruction after an input's that has weights and no inputs."""
    if task.takes_states:
        return 0
    inputs, encoded = set(task.inputs), not task.inputs
    for index, item in enumerate(task.circuit.data):
        own = {p for value in item.params for p in getattr(value, "parameters", ())}
        if encoded and own and own.isdisjoint(inputs):
            return index
        encoded |= not own.isdisjoint(inputs)
    return len(task.circuit.data)


def perturbed(chain: Chain) -> Chain:
    """The chain with the adversary's gates. Their weights follow all of the chain's own."""
    first = chain.stages[0]
    task, width = first.task, first.task.circuit.num_qubits
    numbers, position = ParameterVector("_adversary", 3 * width), _end_of_encoding(task)
    circuit = task.circuit.copy_empty_like()
    for item in task.circuit.data[:position]:
        circuit.append(item)
    for qubit in range(width):
        circuit.append(SpecialUnitaryGate(numbers[3 * qubit : 3 * qubit + 3], label=IDEAL), [qubit])
    for item in task.circuit.data[position:]:
        circuit.append(item)
    stage = Stage(
        replace(task, circuit=circuit, weights=(*task.weights, *numbers)), first.sums, first.place
    )
    own = np.arange(chain.num_weights)[chain.columns[0]]
    columns = np.append(own, chain.num_weights + np.arange(len(numbers)))
    return Chain([stage, *chain.stages[1:]], [columns, *chain.columns[1:]])


class AttackedObjective:
    """An objective on perturbed inputs, and the ascent that chooses the perturbation.

    Attributes:
        perturbation: The X, Y and Z coefficients of each qubit, flat.
    """

    def __init__(self, clean: Objective, chain: Chain, noise: AdversarialNoise) -> None:
        self._noise, self._split = noise, clean.chain.num_weights
        self._descent = Objective(chain, clean.head, clean.rule, clean.loss)
        rule = Adjoint() if chain.place.is_simulated else FiniteDifference().fitted_to(chain)
        self._ascent = Objective(chain, clean.head, rule, clean.loss)
        self.perturbation = np.zeros(chain.num_weights - self._split)

    @property
    def scatter(self) -> float:
        return self._descent.scatter

    def _with_perturbation(self, weights: np.ndarray) -> np.ndarray:
        return np.concatenate((weights[: self._split], self.perturbation, weights[self._split :]))

    def outputs(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._descent.outputs(rows, self._with_perturbation(weights))

    def value(self, data: Data, weights: np.ndarray) -> float:
        return self._descent.value(data, self._with_perturbation(weights))

    def evaluate(self, data: Data, weights: np.ndarray) -> tuple[float, np.ndarray]:
        return self._descent.evaluate(data, self._with_perturbation(weights), slice(self._split))

    def ascend(self, data: Data, weights: np.ndarray, greedy: bool = False) -> None:
        """Take the ascent's steps, each scaled back into the budget if it leaves it.

        ``greedy`` seeks the worst case, and not the paper's path: steps are as long as the budget
        however flat the loss, shorten when they overshoot, and the best point is kept.
        """
        budget, rate = self._noise.budget, self._noise.learning_rate
        best = (-np.inf, self.perturbation, self.perturbation)
        for _ in range(self._noise.steps + greedy):
            extended = self._with_perturbation(weights)
            value, slope = self._ascent.evaluate(data, extended, slice(self._split, None))
            start, slope = self.perturbation, slope[: len(self.perturbation)]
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
