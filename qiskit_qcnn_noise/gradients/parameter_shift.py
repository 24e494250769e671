"""The parameter-shift rule, for shared parameters and nonlinear angles too.

Each use of a parameter in a gate gets an offset of its own, as one more weight. Shifting that
gives the slope by the gate's angle, and the chain rule does the rest.
"""

from collections import Counter
from collections.abc import Sequence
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
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.execution.chain import Chain, Stage
from qiskit_qcnn_noise.execution.place import Place
from qiskit_qcnn_noise.noise.binding import IDEAL, is_trained_block
from qiskit_qcnn_noise.runner import Gradients, PullBack, Request, Runner, WeightSets, Wrapper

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


class NoShiftRule(ValueError):
    """Parameter shift does not apply to a circuit."""


class Shifted(Wrapper):
    """A runner that gets its `vjp` by measuring a twin circuit, with every angle shifted alone."""

    def __init__(self, task: Task, place: Place, wants_rows: bool) -> None:
        gates = [step.operation for step in flatten(task.circuit)]
        if blocks := sorted({g.name for g in gates if is_trained_block(g) and g.label != IDEAL}):
            raise NoShiftRule(
                f"Parameter shift has no rule for the SU(N) blocks {', '.join(blocks)}. "
                "Use gradient='finite_difference' or 'spsa', or two-qubit blocks."
            )
        self._leaves = leaves(task.inputs, task.weights)
        self._wanted = set(task.weights + (task.inputs if wants_rows else ()))
        self._noisy_names = place.errors.names
        self._num_weights, self._offsets = len(task.weights), ParameterVector("_shift", 0)
        self._counts = Counter(
            parameter
            for gate in gates
            for value in gate.params
            for parameter in getattr(value, "parameters", ())
        )
        self._uses: list[_Use] = []
        circuit = self._rewrite(task.circuit, nested=False)
        twin = replace(task, circuit=circuit, weights=task.weights + tuple(self._offsets))
        super().__init__(place.runner(twin if self._offsets else task))
        self.task = task
        rules = [shift_rule(*use.spectrum) for use in self._uses]
        self._starts = np.cumsum([0] + [len(shifts) for shifts, _ in rules])
        self._factors = np.concatenate([[], *(factors for _, factors in rules)])
        self._amounts = np.concatenate([[0], *(shifts for shifts, _ in rules)])[:, None]
        columns = [0] + [use.column for use in self._uses]
        self._columns = np.repeat(columns, np.diff(self._starts, prepend=-1))[:, None]

    def _rewrite(self, circuit: QuantumCircuit, nested: bool) -> QuantumCircuit:
        twin = circuit.copy_empty_like()
        for item in circuit.data:
            gate = item.operation
            if isinstance(gate, IfElseOp):
                blocks = [self._rewrite(block, nested) for block in gate.blocks]
                twin.append(gate.replace_blocks(blocks), item.qubits, item.clbits)
            elif item.is_control_flow():
                raise NoShiftRule(f"Parameter shift does not support {gate.name}; unroll it first.")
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
                raise NoShiftRule(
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

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        raise NotImplementedError("Values alone come from the task's own runner.")

    def vjp(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool = False, wants_rows: bool = False
    ) -> tuple[np.ndarray, PullBack]:
        base = np.append(weights, np.zeros(len(self._offsets)))
        (values,) = self.inner.run([Request(rows, WeightSets(base, self._columns, self._amounts))])

        def pull_back(by_outputs: np.ndarray, wants_rows: bool) -> Gradients:
            terms = self._factors[:, None] * np.vecdot(values[1:], by_outputs)
            by_angles = np.add.reduceat(terms, self._starts[:-1]) if self._uses else ()
            totals = {
                "weight": np.zeros((len(rows), len(weights))),
                "input": np.zeros((len(rows), len(self.task.inputs))),
            }
            for use, by_angle in zip(self._uses, by_angles, strict=True):
                for (kind, column), slope in use.slopes:
                    totals[kind][:, column] += by_angle * evaluate(slope, rows, weights)
            by_weights = totals["weight"] if per_row else totals["weight"].sum(axis=0)
            return by_weights, totals["input"] if wants_rows else None

        return values[0], pull_back


def shiftable(chain: Chain, wants_rows: bool) -> tuple[Chain, int]:
    """The chain with a `vjp` by parameter shift, and the circuits that it runs for each row."""
    if (Shifted, wants_rows) not in chain.derived:
        runners: list[Shifted] = []

        def measure(task: Task) -> Runner:
            runners.append(Shifted(task, chain.place, wants_rows or bool(runners)))
            return runners[-1]

        stages = [Stage(s.task, s.sums, measure, s.held, s.free) for s in chain.stages]
        count = sum(len(runner._columns) for runner in runners)
        chain.derived[Shifted, wants_rows] = Chain(stages, chain.place), count
    return chain.derived[Shifted, wants_rows]
