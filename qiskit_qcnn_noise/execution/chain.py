"""Circuits one after another: each one's outputs are the next one's inputs."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from qiskit_qcnn_noise.circuits.observables import PauliSums, Sums
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.execution.place import Place
from qiskit_qcnn_noise.execution.wrappers import Held
from qiskit_qcnn_noise.runner import (
    Combined,
    Gradients,
    PullBack,
    Request,
    Runner,
    Slopes,
    WeightSets,
)


class Stage:
    """One circuit of a network, with its observables and the runner that measures them.

    Attributes:
        free: The task's weights that the stage takes. The others keep their values in ``held``.
    """

    def __init__(
        self,
        task: Task,
        sums: Sums,
        measure: Callable[[Task], Runner],
        held: np.ndarray | None = None,
        free: slice = slice(None),
    ) -> None:
        self.task, self.sums, self.held, self.free = task, sums, held, free
        self.num_weights = len(task.weights[free])
        is_trivial = isinstance(sums, PauliSums) and sums.is_trivial
        runner = measure(task) if is_trivial else Combined(measure(task), sums)
        self.runner = runner if held is None else Held(runner, held, free)

    def all_weights(self, weights: np.ndarray) -> np.ndarray:
        """The task's weights, given the free ones."""
        return self.runner.with_held(weights) if isinstance(self.runner, Held) else weights


class Chain:
    """The quantum part of a network. Its weights are those of its stages, in order.

    Attributes:
        first: The first stage's runner, which speaks for all: they run in one place.
        columns: The weights of each stage.
    """

    def __init__(self, stages: Sequence[Stage], place: Place) -> None:
        self.stages, self.place, self.first = stages, place, stages[0].runner
        ends = list(accumulate((stage.num_weights for stage in stages), initial=0))
        self.columns = [slice(*pair) for pair in pairwise(ends)]
        self.num_weights, self.num_outputs = ends[-1], stages[-1].sums.count
        self._links = [(s.runner, own) for s, own in zip(stages, self.columns, strict=True)]

    def outputs(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The last stage's outputs."""
        for runner, columns in self._links:
            rows = runner.values(rows, weights[columns])
        return rows

    def error_bound(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each row, the largest bound of any stage on the inputs that it gets."""
        bound = np.zeros(len(rows))
        for runner, columns in self._links:
            bound = np.maximum(bound, runner.error_bound(rows, weights[columns]))
            if columns is not self.columns[-1]:
                rows = runner.values(rows, weights[columns])
        return bound

    def shifted(self, rows: np.ndarray, sets: WeightSets) -> np.ndarray:
        """The outputs under each set, of which the first is unshifted, in one round a stage.

        A set's path is that of the first until it reaches a stage that it changes.
        """
        if len(self._links) == 1:
            return self.first.run([Request(rows, sets)])[0]
        apart, inputs = np.zeros(len(sets), bool), rows[None]
        for position, (runner, columns) in enumerate(self._links):
            own = sets.within(columns)
            changes = own.shift.any(axis=1)
            parting = np.flatnonzero(~apart & (changes | (position == len(self._links) - 1)))
            groups = [np.union1d([0], parting)]
            requests = [Request(inputs[0], own[groups[0]])]
            if (carried := np.flatnonzero(apart & ~changes)).size:
                groups.append(carried)
                requests.append(Request(inputs[carried].reshape(-1, inputs.shape[-1]), own[:1]))
            for member in np.flatnonzero(apart & changes)[:, None]:
                groups.append(member)
                requests.append(Request(inputs[member[0]], own[member]))
            answers = runner.run(requests)
            inputs = np.empty((len(sets), *answers[0].shape[1:]))
            for group, answer in zip(groups, answers, strict=True):
                inputs[group] = answer.reshape(len(group), len(rows), -1)
            apart |= changes
        return inputs

    def slopes(
        self, rows: np.ndarray, weights: np.ndarray, wants_rows: bool, products: int
    ) -> Slopes | None:
        """`Runner.slopes` of a single stage."""
        is_single = len(self._links) == 1
        return self.first.slopes(rows, weights, wants_rows, products) if is_single else None

    def vjp(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool, wants_rows: bool
    ) -> tuple[np.ndarray, PullBack]:
        """`Runner.vjp` through all stages, by the chain rule."""
        if len(self._links) == 1:
            return self.first.vjp(rows, weights, per_row, wants_rows)
        backs: list[PullBack] = []
        for runner, columns in self._links:
            rows, back = runner.vjp(rows, weights[columns], per_row, wants_rows or bool(backs))
            backs.append(back)

        def pull_back(pull: Any, wants_rows: bool) -> Gradients:
            by_weights = np.empty((len(pull), len(weights)) if per_row else len(weights))
            for i in reversed(range(len(backs))):
                by_weights[..., self.columns[i]], pull = backs[i](pull, wants_rows or i > 0)
            return by_weights, pull

        return rows, pull_back
