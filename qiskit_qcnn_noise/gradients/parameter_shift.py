"""The parameter-shift rule, for shared parameters and nonlinear angles too.

Each use of a parameter in a gate gets an offset of its own, as one more weight. Shifting that
gives the slope by the gate's angle, and the chain rule does the rest.
"""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import IfElseOp, Parameter, ParameterVector, QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate

from qiskit_qcnn_noise.circuits.expressions import Node, evaluate, leaves, to_node
from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from qiskit_qcnn_noise.circuits.steps import (
    commuting_terms,
    definition,
    flatten,
    is_standard,
    is_symbolic,
    noise_key,
)
from qiskit_qcnn_noise.circuits.task import Request
from qiskit_qcnn_noise.execution.stage import Stage
from qiskit_qcnn_noise.noise.binding import IDEAL
from qiskit_qcnn_noise.simulator.assembly.program import Gradients, PullBack

# An output is a Fourier series in a gate's angle: (the lowest frequency, how many there are).
_TWO_TERMS, _FOUR_TERMS, _FOUR_FAST_TERMS = (1.0, 1), (0.5, 2), (1.0, 2)
_SPECTRA = {
    **{(name, 0): _FOUR_TERMS for name in ("crx", "cry", "crz", "cu", "cu3")},
    **{(name, 0): _FOUR_TERMS for name in ("xx_plus_yy", "xx_minus_yy")},
    **{(name, 1): _FOUR_FAST_TERMS for name in ("r", "xx_plus_yy", "xx_minus_yy")},
}


def shift_rule(frequency: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The shifts and factors whose sum is the exact slope of such a series."""
    steps = np.arange(1 - count, count + 1)
    phases = (2 * steps - 1) * np.pi / (2 * count)
    return phases / frequency, frequency * (-1.0) ** (steps - 1) / (
        4 * count * np.sin(phases / 2) ** 2
    )


class _Use(NamedTuple):
    """One angle of one gate: the weight that shifts it, and its slope by each parameter."""

    column: int
    spectrum: tuple[float, int]
    slopes: list[tuple[Node, Node]]


class ShiftableStage:
    """A stage's twin in which every angle can be shifted on its own."""

    def __init__(self, stage: Stage, wants_rows: bool) -> None:
        task = stage.task
        if stage.block_names:
            raise ValueError(
                f"Parameter shift has no rule for the SU(N) blocks {', '.join(stage.block_names)}. "
                "Use gradient='finite_difference' or 'spsa', or two-qubit blocks."
            )
        self._leaves = leaves(task.inputs, task.weights)
        self._wanted = set(task.weights + (task.inputs if wants_rows else ()))
        self._noisy_names = stage.place.errors.names
        self._num_weights, self._offsets = len(task.weights), ParameterVector("_shift", 0)
        self._counts = Counter(
            parameter
            for step in flatten(task.circuit)
            for value in step.operation.params
            for parameter in getattr(value, "parameters", ())
        )
        self._uses: list[_Use] = []
        circuit = self._rewrite(task.circuit, nested=False)
        if self._offsets:
            weights = task.weights + tuple(self._offsets)
            stage = Stage(replace(task, circuit=circuit, weights=weights), stage.sums, stage.place)
        self._stage = stage
        rules = [shift_rule(*use.spectrum) for use in self._uses]
        self._starts = np.cumsum([0] + [len(shifts) for shifts, _ in rules])
        self._factors = np.concatenate([[], *(factors for _, factors in rules)])
        self._amounts = np.concatenate([[], *(shifts for shifts, _ in rules)])
        self._columns = np.repeat([use.column for use in self._uses], np.diff(self._starts))
        self.num_shifts = len(self._factors)

    def _rewrite(self, circuit: QuantumCircuit, nested: bool) -> QuantumCircuit:
        twin = circuit.copy_empty_like()
        for item in circuit.data:
            gate = item.operation
            if isinstance(gate, IfElseOp):
                blocks = [self._rewrite(block, nested) for block in gate.blocks]
                twin.append(gate.replace_blocks(blocks), item.qubits, item.clbits)
            elif item.is_control_flow():
                raise ValueError(f"Parameter shift does not support {gate.name}; unroll it first.")
            elif not is_symbolic(gate) or (
                isinstance(gate, SpecialUnitaryGate) and gate.label == IDEAL
            ):
                twin.append(item)
            elif is_standard(gate):
                shiftable = gate.base_class(
                    *(self._angle(gate, i, nested) for i in range(len(gate.params)))
                )
                shiftable.label = gate.label
                twin.append(shiftable, item.qubits)
            elif noise_key(gate) in self._noisy_names or (
                isinstance(gate, PauliEvolutionGate) and not commuting_terms(gate)
            ):
                raise ValueError(
                    f"Parameter shift would have to open the gate {noise_key(gate)!r}, which would "
                    "change its effect or lose its noise. Use gradient='finite_difference'."
                )
            else:
                twin.compose(
                    self._rewrite(definition(gate), True), item.qubits, item.clbits, inplace=True
                )
        return twin

    def _angle(self, gate: Any, index: int, nested: bool) -> Any:
        value = gate.params[index]
        wanted = self._wanted.intersection(getattr(value, "parameters", ()))
        if not wanted:
            return value
        slopes = sorted((self._leaves[p], to_node(value.gradient(p), self._leaves)) for p in wanted)
        is_own = isinstance(value, Parameter) and self._counts[value] == 1 and not nested
        if is_own and self._leaves[value][0] == "weight":
            column = self._leaves[value][1]
        else:
            column = self._num_weights + len(self._offsets)
            self._offsets.resize(len(self._offsets) + 1)
            value = value + self._offsets[-1]
        self._uses.append(_Use(column, _SPECTRA.get((gate.name, index), _TWO_TERMS), slopes))
        return value

    def linearize(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool
    ) -> tuple[np.ndarray, PullBack]:
        """The outputs and the way back, from one round of measurements."""
        sets = np.tile(np.append(weights, np.zeros(len(self._offsets))), (1 + self.num_shifts, 1))
        if self._uses:
            sets[1 + np.arange(self.num_shifts), self._columns] += self._amounts
        (values,) = self._stage.measure([Request(rows, sets)])

        def pull_back(by_outputs: np.ndarray, wants_rows: bool) -> Gradients:
            terms = self._factors[:, None] * np.vecdot(values[1:], by_outputs)
            by_angles = np.add.reduceat(terms, self._starts[:-1]) if self._uses else ()
            totals = {
                "weight": np.zeros((len(rows), len(weights))),
                "input": np.zeros((len(rows), len(self._stage.task.inputs))),
            }
            for use, by_angle in zip(self._uses, by_angles, strict=True):
                for (kind, column), slope in use.slopes:
                    totals[kind][:, column] += by_angle * evaluate(slope, rows, weights)
            by_weights = totals["weight"] if per_row else totals["weight"].sum(axis=0)
            return by_weights, totals["input"] if wants_rows else None

        return values[0], pull_back


def shiftable(stage: Stage, wants_rows: bool) -> ShiftableStage:
    """The stage's twin, made once."""
    key = ("parameter shift", wants_rows)
    if key not in stage.variants:
        stage.variants[key] = ShiftableStage(stage, wants_rows)
    return stage.variants[key]


def linearize(
    stage: Stage, rows: np.ndarray, weights: np.ndarray, per_row: bool, wants_rows: bool
) -> tuple[np.ndarray, PullBack]:
    """`Stage.differentiate`, by parameter shift."""
    return shiftable(stage, wants_rows).linearize(rows, weights, per_row)
