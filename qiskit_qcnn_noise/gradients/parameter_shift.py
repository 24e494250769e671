"""The parameter-shift rule, for shared parameters and nonlinear angles too.

Each use of a parameter in a gate gets an offset of its own, as one more weight. Shifting that
gives the slope by the gate's angle, and the chain rule does the rest. The rule for an offset comes
from the rotations that its gate is compiled to, since noise between them brings new frequencies.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import IfElseOp, Parameter, ParameterVector, QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate

from qiskit_qcnn_noise.circuits.expressions import Node, derivative, evaluate, leaves, to_node
from qiskit_qcnn_noise.circuits.perturbation import ADVERSARY
from qiskit_qcnn_noise.circuits.steps import (
    commuting_terms,
    definition,
    flatten,
    is_named,
    is_standard,
    is_symbolic,
)
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.execution.chain import Chain, Stage
from qiskit_qcnn_noise.execution.place import Place
from qiskit_qcnn_noise.gradients.frequencies import Rate, rates
from qiskit_qcnn_noise.noise.binding import trained_blocks
from qiskit_qcnn_noise.runner import Gradients, PullBack, Request, Runner, WeightSets, Wrapper

_MAX_FREQUENCIES = 64


def shift_rule(frequency: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The shifts and factors that give the exact slope of ``count`` multiples of a frequency."""
    steps = np.arange(1 - count, count + 1)
    phases = (2 * steps - 1) * np.pi / (2 * count)
    return phases / frequency, frequency * (-1.0) ** (steps - 1) / (
        4 * count * np.sin(phases / 2) ** 2
    )


def _spectrum(turns: list[Rate]) -> tuple[float, int]:
    """The frequency of which all sums of these rates are multiples, and the highest multiple."""
    least = min(factor for factor, _ in turns)
    for parts in range(1, _MAX_FREQUENCIES):
        multiples = np.array([factor for factor, _ in turns]) * parts / least
        if np.allclose(multiples, multiples.round(), rtol=0, atol=1e-9):
            return least / parts, round(multiples.sum())
    raise NoShiftRule("A gate's frequencies have no common divisor. Use 'finite_difference'.")


class _Use(NamedTuple):
    """One angle of one gate: the weight that shifts it, and its slope by each parameter."""

    column: int
    slopes: list[tuple[Node, Node]]


class NoShiftRule(ValueError):
    """The error for a circuit that parameter shift does not apply to."""


class Shifted(Wrapper):
    """A runner that gets its `vjp` by measuring a twin circuit, with every angle shifted alone."""

    def __init__(self, task: Task, place: Place, wants_rows: bool) -> None:
        if blocks := sorted({block.name for block in trained_blocks(task)}):
            raise NoShiftRule(
                f"Parameter shift has no rule for the SU(N) blocks {', '.join(blocks)}. "
                "Use gradient='finite_difference' or 'spsa', or two-qubit blocks."
            )
        self._leaves = leaves(task.inputs, task.weights)
        self._wanted = set(task.weights + (task.inputs if wants_rows else ()))
        self._noisy_names = place.simulation.errors.names
        self._num_weights, self._offsets = len(task.weights), ParameterVector("_shift", 0)
        self._counts = Counter(
            parameter
            for step in flatten(task.circuit)
            for value in step.operation.params
            for parameter in getattr(value, "parameters", ())
        )
        self._uses: list[_Use] = []
        circuit = self._rewrite(task.circuit, nested=False)
        twin = replace(task, circuit=circuit, weights=task.weights + tuple(self._offsets))
        super().__init__(place.linear_runner(twin if self._offsets else task))
        self.task = task
        turns = rates(place.simulation.compile(twin).operations, "weight")
        self._uses = [use for use in self._uses if use.column in turns]
        rules = [shift_rule(*_spectrum(turns[use.column])) for use in self._uses]
        self._starts = np.cumsum([0] + [len(shifts) for shifts, _ in rules])
        self._factors = np.concatenate([[], *(factors for _, factors in rules)])
        self._amounts = np.concatenate([[0], *(shifts for shifts, _ in rules)])[:, None]
        columns = [0] + [use.column for use in self._uses]
        self._columns = np.repeat(columns, np.diff(self._starts, prepend=-1))[:, None]
        self.num_circuits = len(self._columns)

    def _rewrite(self, circuit: QuantumCircuit, nested: bool) -> QuantumCircuit:
        twin = circuit.copy_empty_like()
        for item in circuit.data:
            gate = item.operation
            if isinstance(gate, IfElseOp):
                bodies = [self._rewrite(body, nested) for body in gate.blocks]
                twin.append(gate.replace_blocks(bodies), item.qubits, item.clbits)
            elif item.is_control_flow():
                raise NoShiftRule(f"Parameter shift does not support {gate.name}; unroll it first.")
            elif not is_symbolic(gate) or gate.label == ADVERSARY:
                twin.append(item)
            elif is_standard(gate):
                shiftable = gate.base_class(
                    *(self._angle(gate, i, nested) for i in range(len(gate.params)))
                )
                shiftable.label = gate.label
                twin.append(shiftable, item.qubits)
            elif is_named(gate, self._noisy_names) or (
                isinstance(gate, PauliEvolutionGate) and not commuting_terms(gate)
            ):
                raise NoShiftRule(
                    f"Parameter shift would have to open the gate {gate.name!r}, which would "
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
        node = to_node(value, self._leaves)
        slopes = [
            (leaf, derivative(node, leaf)) for leaf in sorted(map(self._leaves.__getitem__, wanted))
        ]
        is_own = isinstance(value, Parameter) and self._counts[value] == 1 and not nested
        if is_own and self._leaves[value][0] == "weight":
            column = self._leaves[value][1]
        else:
            column = self._num_weights + len(self._offsets)
            self._offsets.resize(len(self._offsets) + 1)
            value = value + self._offsets[-1]
        self._uses.append(_Use(column, slopes))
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
    place, runners = chain.place, list[Shifted]()

    def measure(task: Task) -> Runner:
        if (key := (task, wants_rows or bool(runners))) not in place.derived:
            place.derived[key] = Shifted(task, place, key[1])
        runners.append(place.derived[key])
        return place.finished(runners[-1])

    stages = [Stage(s.task, s.sums, measure, s.held, s.free) for s in chain.stages]
    return Chain(stages, place), sum(runner.num_circuits for runner in runners)
