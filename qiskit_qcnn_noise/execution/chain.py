"""Stages one after another: each one's outputs, times pi, are the next one's inputs."""

from collections.abc import Callable, Sequence

import numpy as np

from qiskit_qcnn_noise.circuits.task import Request
from qiskit_qcnn_noise.execution.stage import Stage
from qiskit_qcnn_noise.simulator.assembly.program import Gradients, PullBack

Linearize = Callable[[Stage, np.ndarray, np.ndarray, bool, bool], tuple[np.ndarray, PullBack]]
"""Has the signature of `Stage.differentiate`."""


class Chain:
    """The quantum part of a network. ``columns`` picks each stage's weights out of all of them."""

    def __init__(self, stages: Sequence[Stage], columns: Sequence[slice | np.ndarray]) -> None:
        self.stages, self.columns, self.place = stages, columns, stages[0].place
        self.num_weights = sum(len(stage.task.weights) for stage in stages)
        self.num_outputs = stages[-1].sums.count
        self._links = list(zip(stages, columns, strict=True))

    def outputs(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The last stage's outputs."""
        for index, (stage, columns) in enumerate(self._links):
            request = Request(np.pi * rows if index else rows, weights[columns][None])
            rows = stage.measure([request])[0][0]
        return rows

    def shifted(self, rows: np.ndarray, weights: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The outputs at the weights, then at each shift of them, in one round a stage.

        A shift's path is that of the unshifted weights until it reaches a stage that it changes.
        """
        shifts = np.vstack([np.zeros(len(weights)), shifts])
        apart = np.zeros(len(shifts), bool)
        inputs = rows[None]
        for index, (stage, columns) in enumerate(self._links):
            sets, changes = weights[columns] + shifts[:, columns], shifts[:, columns].any(axis=1)
            parting = np.flatnonzero(~apart & (changes | (index == len(self._links) - 1)))
            groups = [np.union1d([0], parting)]
            requests = [Request(inputs[0], sets[groups[0]])]
            if (carried := np.flatnonzero(apart & ~changes)).size:
                groups.append(carried)
                requests.append(Request(inputs[carried].reshape(-1, inputs.shape[-1]), sets[:1]))
            for member in np.flatnonzero(apart & changes):
                groups.append(np.array([member]))
                requests.append(Request(inputs[member], sets[member][None]))
            answers = stage.measure(requests)
            if len(self._links) == 1:
                return answers[0]
            outputs = np.empty((len(shifts), len(rows), stage.sums.count))
            for group, answer in zip(groups, answers, strict=True):
                outputs[group] = answer.reshape(len(group), len(rows), -1)
            apart |= changes
            inputs = np.zeros_like(outputs)
            inputs[0], inputs[apart] = np.pi * outputs[0], np.pi * outputs[apart]
        return outputs

    def linearize(
        self,
        method: Linearize,
        rows: np.ndarray,
        weights: np.ndarray,
        per_row: bool,
        wants_rows: bool,
    ) -> tuple[np.ndarray, PullBack]:
        """The outputs, and the way back through all stages by the chain rule."""
        if len(self._links) == 1 and isinstance(self.columns[0], slice):
            return method(self.stages[0], rows, weights, per_row, wants_rows)
        backs = []
        for index, (stage, columns) in enumerate(self._links):
            inputs = np.pi * rows if index else rows
            rows, back = method(stage, inputs, weights[columns], per_row, wants_rows or index > 0)
            backs.append(back)

        def pull_back(by_outputs: np.ndarray, wants_rows: bool) -> Gradients:
            by_weights = np.empty((len(by_outputs), len(weights)) if per_row else len(weights))
            for index in range(len(backs) - 1, 0, -1):
                by_weights[..., self.columns[index]], by_inputs = backs[index](by_outputs, True)
                by_outputs = np.multiply(np.pi, by_inputs)  # type: ignore[arg-type]
            by_weights[..., self.columns[0]], by_rows = backs[0](by_outputs, wants_rows)
            return by_weights, by_rows

        return rows, pull_back
