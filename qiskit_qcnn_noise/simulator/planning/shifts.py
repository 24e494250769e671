"""Many weight sets that each differ a little from one vector: evolve what they share only once."""

from collections.abc import Sequence

import numpy as np

from qiskit_qcnn_noise.runner import WeightSets
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.assembly.program import Program
from qiskit_qcnn_noise.simulator.assembly.writer import Wiring
from qiskit_qcnn_noise.simulator.cones.light_cones import LightCones
from qiskit_qcnn_noise.simulator.operations import Part, reads_rows, weights_of
from qiskit_qcnn_noise.simulator.planning.planner import Planner
from qiskit_qcnn_noise.simulator.sparse.route import SparseRoute

_MAX_SPLITS = 6
_WORTH_REUSING = 100 * costs.CYCLES_PER_JOB


class ReusingPlanner(Planner):
    """A planner that takes the shortcuts below where they pay."""

    _shortcut: SharedStart | UntouchedCones | None = None

    def shifted(self, rows: np.ndarray, sets: WeightSets) -> np.ndarray:
        """`Planner.values`, of sets that each differ in few weights."""
        if len(sets) < 4 or self.cost(len(rows), len(sets)) < _WORTH_REUSING:
            return self.values(rows, sets)
        first, *others = parts = self.direct.parts
        if self._shortcut is None:
            if others and not any(part.joint for part in parts):
                self._shortcut = UntouchedCones(self)
            elif others or first.mixed or isinstance(self.direct, SparseRoute):
                return self.values(rows, sets)
            else:
                self._shortcut = SharedStart(first, self._wiring, rows.shape[1], self._num_weights)
        return self._shortcut.values(self, rows, sets)


class _Split:
    """A pure part in two: the state after its first operations, and the rest from that state."""

    def __init__(
        self, part: Part, wiring: Wiring, position: int, inputs: int, weights: int
    ) -> None:
        self.position, self._size = position, costs.state_size(len(part.qubits), False)
        head, tail = part.operations[:position], part.operations[position:]
        self._head = Program(
            [part._replace(operations=head)], [wiring._replace(state_column=0)], weights, self._size
        )
        self._inputs = inputs if any(map(reads_rows, tail)) else 0
        rest = LightCones(tail, part.qubits).part(part.reads)._replace(joint=part.joint)
        self._tail = Planner([rest], Wiring(load_column=self._inputs), weights)

    def cost(self, rows: int, sets: int) -> float:
        return costs.CYCLES_PER_CALL + self._head.cost(rows) + self._tail.cost(rows, sets)

    def values(self, rows: np.ndarray, sets: WeightSets) -> np.ndarray:
        found = []
        for chunk in costs.chunks(len(rows), self._size):
            states = self._head.values(rows[chunk], np.array([sets.base]))[0]
            if self._inputs:
                states = np.hstack([rows[chunk], states])
            found.append(self._tail.values(states, sets))
        return np.concatenate(found, axis=1)


class SharedStart:
    """A shortcut that starts each weight set from the last split before its first change."""

    def __init__(self, part: Part, wiring: Wiring, num_inputs: int, num_weights: int) -> None:
        self._first_use = np.full(num_weights, len(part.operations))
        for position, operation in reversed(list(enumerate(part.operations))):
            self._first_use[list(weights_of(operation))] = position
        positions, counts = np.unique(self._first_use[self._first_use > 0], return_counts=True)
        if len(positions) > _MAX_SPLITS:  # split where about equal shares of the weights begin
            shares = np.linspace(0, counts.sum(), _MAX_SPLITS, endpoint=False)
            positions = np.unique(positions[np.searchsorted(counts.cumsum(), shares, side="right")])
        self._splits: Sequence[_Split] = [
            _Split(part, wiring, position, num_inputs, num_weights)
            for position in reversed(positions.tolist())
        ]

    def values(self, whole: Planner, rows: np.ndarray, sets: WeightSets) -> np.ndarray:
        """The outputs, shaped (weight sets, rows, outputs)."""
        last = self._first_use.max()
        first_change = np.where(sets.shift, self._first_use[sets.index], last).min(1, initial=last)
        left, count = np.arange(len(sets)), len(rows)
        groups = []
        for split in self._splits:
            late = first_change[left] >= split.position
            if late.any() and split.cost(count, late.sum()) < 0.9 * whole.cost(count, late.sum()):
                groups.append((left[late], split.values(rows, sets[left[late]])))
                left = left[~late]
        if len(left):
            groups.append((left, whole.values(rows, sets[left])))
        outputs = np.empty((len(sets), *groups[0][1].shape[1:]))
        for members, values in groups:
            outputs[members] = values
        return outputs


class UntouchedCones:
    """A shortcut that runs each light cone only for the sets that change one of its weights."""

    def __init__(self, whole: Planner) -> None:
        self._cones = []
        for part, planner in whole.apart():
            weights = sorted(frozenset().union(*map(weights_of, part.operations)))
            self._cones.append((planner, weights, [read.column for read in part.reads]))

    def values(self, whole: Planner, rows: np.ndarray, sets: WeightSets) -> np.ndarray:
        """The outputs, shaped (weight sets, rows, outputs)."""
        outputs = whole.values(rows, WeightSets(sets.base)).repeat(len(sets), axis=0)
        for planner, weights, columns in self._cones:
            uses = np.zeros(len(sets.base), bool)
            uses[weights] = True
            if (own := np.flatnonzero((uses[sets.index] & (sets.shift != 0)).any(axis=1))).size:
                outputs[own[:, None], :, columns] = planner.values(rows, sets[own]).mT
        return outputs
