"""Jacobians of many outputs: two evolutions for each rotation, not a way back for each output."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from qiskit_qcnn_noise.circuits.expressions import derivative, evaluate, uses
from qiskit_qcnn_noise.circuits.observables import Sums
from qiskit_qcnn_noise.runner import Slopes, WeightSets
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.assembly.writer import Wiring
from qiskit_qcnn_noise.simulator.operations import Angle, Block, Operation, Part, Rotation
from qiskit_qcnn_noise.simulator.planning.shifts import ReusingPlanner


class ShiftedAngles:
    """Parts in which each rotation has one more weight, by which it is turned further.

    A quarter turn to each side gives its exact slope, under any noise.

    Attributes:
        count: The number of rotations, which is infinite if there is an SU(N) block.
    """

    def __init__(
        self, parts: Sequence[Part], wiring: Wiring, num_weights: int, wants_rows: bool
    ) -> None:
        self._parts, self._wiring, self._num_weights = parts, wiring, num_weights
        self._kinds = ("weight", "input") if wants_rows else ("weight",)
        operations = [operation for part in parts for operation in part.operations]
        self._rotations = {  # light cones that overlap hold the very same objects
            id(op): op
            for op in operations
            if isinstance(op, Rotation)
            and (op.angle.weights or (wants_rows and op.angle.reads_inputs))
        }
        has_blocks = any(isinstance(operation, Block) for operation in operations)
        self.count = math.inf if has_blocks else len(self._rotations)

    @cached_property
    def _planner(self) -> ReusingPlanner:
        turned: dict[int, Operation] = {}
        for index, (key, rotation) in enumerate(self._rotations.items(), self._num_weights):
            node = ("multiply", ("constant", rotation.scale), rotation.angle.node)
            turned[key] = rotation._replace(
                angle=Angle.of(("add", node, ("weight", index))), scale=1
            )
        parts = [
            part._replace(operations=tuple([turned.get(id(op), op) for op in part.operations]))
            for part in self._parts
        ]
        return ReusingPlanner(parts, self._wiring, self._num_weights + len(turned))

    def slopes(self, rows: np.ndarray, weights: np.ndarray, sums: Sums | None) -> Slopes:
        """`Runner.slopes` of the parts' outputs, or of ``sums`` of them."""
        count, split = len(self._rotations), len(weights)
        base = np.append(weights, np.zeros(count))

        def at(sets: WeightSets) -> np.ndarray:
            values = self._planner.shifted(rows, sets)
            return sums.combine(values) if sums else values

        values, rotations = at(WeightSets(base))[0], list(self._rotations.values())
        slopes = np.zeros((split + rows.shape[1] * ("input" in self._kinds), *values.shape))
        for run in costs.chunks(count, values.size):
            index = np.tile(split + np.arange(count)[run], 2)[:, None]
            turns = np.repeat([[math.pi / 2], [-math.pi / 2]], len(index) // 2, axis=0)
            up, down = np.split(at(WeightSets(base, index, turns)), 2)
            rises = (up - down) / 2
            for (_, _, (node, _, _), scale), rise in zip(rotations[run], rises, strict=True):
                for kind, first in zip(self._kinds, (0, split), strict=False):
                    for column in uses(node, kind):
                        rate = scale * evaluate(derivative(node, (kind, column)), rows, weights)
                        slopes[first + column] += np.reshape(rate, (-1, 1)) * rise
        return values, slopes
