"""How fast the outputs can turn with each weight or input, by the compiled circuit.

A rotation by the angle ``a`` puts ``exp(+-ia)`` into an output, so the rates at which a parameter
turns all its rotations add up to the highest frequency in it.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from qiskit.circuit.library import PauliEvolutionGate

from qiskit_qcnn_noise.circuits.expressions import Node, derivative, evaluate, uses
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.execution.chain import Chain
from qiskit_qcnn_noise.simulator.operations import Block, Operation, Rotation
from qiskit_qcnn_noise.simulator.simulation import Simulation

Rate = tuple[float, Node]
"""A factor and an expression, whose product is how fast one angle turns."""

_ONE = ("constant", 1.0)


def rates(operations: Iterable[Operation], kind: str) -> dict[int, list[Rate]]:
    """For each ``"weight"`` or ``"input"``, its rate in every operation that it turns."""
    found: dict[int, list[Rate]] = defaultdict(list)
    for operation in operations:
        if isinstance(operation, Rotation):
            for index in uses(node := operation.angle.node, kind):
                slope, scale = derivative(node, (kind, index)), abs(operation.scale)
                is_fixed = slope[0] == "constant"
                found[index].append((scale * abs(slope[1]), _ONE) if is_fixed else (scale, slope))
        elif isinstance(operation, Block) and kind == "weight":
            for index, scale in zip(
                operation.coefficients.index, operation.coefficients.scale, strict=True
            ):
                found[index].append((2 * abs(scale), _ONE))  # a generator's levels lie 2 apart
    return found


class Frequencies:
    """The highest frequency of each ``"weight"`` or ``"input"`` of a task, over its light cones."""

    def __init__(self, task: Task, simulation: Simulation, kind: str) -> None:
        if not simulation.errors.names:  # the product formula is near enough, at any width
            task = replace(task, circuit=task.circuit.decompose(PauliEvolutionGate))
        compiled = simulation.compile(task)
        self._fixed = np.zeros(len(task.weights if kind == "weight" else task.inputs))
        self._varying: set[tuple[int, tuple[Rate, ...]]] = set()
        for part in compiled.parts(compiled.paulis)[0]:
            for index, own in rates(part.operations, kind).items():
                if all(slope == _ONE for _, slope in own):
                    self._fixed[index] = max(self._fixed[index], sum(factor for factor, _ in own))
                else:
                    self._varying.add((index, tuple(own)))
        # A rate that passes through 0 says nothing of how far a step may go.
        varying = [index for index, _ in self._varying]
        self._fixed[varying] = np.maximum(self._fixed[varying], 1)
        self._fixed[self._fixed == 0] = 1

    def at(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The frequencies near these weights, for the worst of these rows."""
        found = self._fixed.copy()
        for index, own in self._varying:
            total = sum(factor * np.abs(evaluate(slope, rows, weights)) for factor, slope in own)
            found[index] = np.fmax(found[index], np.max(total))
        return found


def chain_frequencies(chain: Chain, rows: np.ndarray, weights: np.ndarray, kind: str) -> np.ndarray:
    """Those of a chain's weights, each within its stage, or of the first stage's inputs."""
    found, known = [], chain.place.derived
    for stage, columns in zip(chain.stages, chain.columns, strict=True):
        if (key := (stage.task, kind)) not in known:
            known[key] = Frequencies(stage.task, chain.place.simulation, kind)
        frequencies = known[key].at(rows, stage.all_weights(weights[columns]))
        if kind == "input":
            return frequencies
        found.append(frequencies[stage.free])
        if len(found) < len(chain.stages):  # the next inputs are not measured yet: take their ends
            rows = np.outer([-1, 1], stage.sums.combine(np.ones(len(stage.sums.paulis))))
    return np.concatenate(found)
