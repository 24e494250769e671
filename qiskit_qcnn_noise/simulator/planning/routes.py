"""Ways from rows to Pauli values: evolve each row's state, or evolve the observables once."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from math import isqrt
from typing import Protocol

import numpy as np

from qiskit_qcnn_noise.noise.pauli_basis import pauli_sums, pauli_traces
from qiskit_qcnn_noise.runner import Gradients, PullBack
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.assembly.program import Program
from qiskit_qcnn_noise.simulator.assembly.writer import Wiring, pauli_index
from qiskit_qcnn_noise.simulator.operations import Operation, Part, reads_rows, transposed


class Route(Protocol):
    """One way to compute the same values. A planner picks the cheapest for each batch."""

    def cost(self, rows: int, sets: int) -> float:
        """The estimated cycles for so many rows and weight sets."""

    def values(self, rows: np.ndarray, weight_sets: np.ndarray) -> np.ndarray:
        """The outputs, shaped (weight sets, rows, outputs)."""

    def vjp(self, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, PullBack]:
        """The outputs, and their vector-Jacobian product."""


class StateRoute(Program):
    """The route that evolves the state of each row."""

    def __init__(self, parts: Sequence[Part], wiring: Wiring, num_weights: int) -> None:
        outputs = sum(part.num_outputs for part in parts)
        super().__init__(parts, [wiring] * len(parts), num_weights, outputs)

    def cost(self, rows: int, sets: int = 1) -> float:
        return costs.CYCLES_PER_CALL + sets * super().cost(rows)


class DensityRoute:
    """The route that evolves each row's density matrix, for mixed states or under noise."""

    def __init__(self, part: Part, wiring: Wiring, num_weights: int) -> None:
        self._states = StateRoute([part], Wiring(), num_weights)
        self._real_rows, self._size = wiring.real_rows, 4**part.loaded
        self._side = 2**part.loaded * wiring.density_rows
        self.check_memory, self.parts = self._states.check_memory, [part]
        self.floats_per_weight_set = self._states.floats_per_weight_set + self._size

    def cost(self, rows: int, sets: int) -> float:
        return self._states.cost(rows, sets) + 100.0 * rows * self._size

    def _densities(self, rows: np.ndarray) -> np.ndarray:
        states = rows if self._real_rows else rows.view(complex)
        if self._side:
            return pauli_traces(states.reshape(-1, self._side, self._side))
        return pauli_traces(states[:, :, None] * states[:, None, :].conj())

    def values(self, rows: np.ndarray, weight_sets: np.ndarray) -> np.ndarray:
        chunks = costs.chunks(len(rows), self._size)
        found = [self._states.values(self._densities(rows[c]), weight_sets) for c in chunks]
        return np.concatenate(found, axis=1)

    def vjp(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool = False
    ) -> tuple[np.ndarray, PullBack]:
        def pull_back(by_outputs: np.ndarray, wants_rows: bool) -> Gradients:
            by_weights, by_rows = [], np.empty(rows.shape) if wants_rows else None
            for chunk in costs.chunks(len(rows), self._size):
                back = self._states.vjp(self._densities(rows[chunk]), weights, per_row)[1]
                share, by_densities = back(by_outputs[chunk], wants_rows)
                by_weights.append(share)
                if by_rows is not None and by_densities is not None:
                    states = rows[chunk] if self._real_rows else rows[chunk].view(complex)
                    pulled = 2 * (pauli_sums(by_densities) @ states[:, :, None])[:, :, 0]
                    by_rows[chunk] = pulled.real if self._real_rows else pulled.view(float)
            return np.concatenate(by_weights) if per_row else np.sum(by_weights, axis=0), by_rows

        return self.values(rows, weights[None])[0], pull_back


class ObservableEvolution(Program):
    """A program that takes the parts' Pauli strings back through their operations.

    Row ``i`` of the output holds the ``i``-th string of every part, each from its ``starts`` on.
    """

    def __init__(self, parts: Sequence[Part], num_weights: int) -> None:
        *self.starts, width = accumulate((4 ** len(part.qubits) for part in parts), initial=0)
        self.count = max(len(part.reads) for part in parts)
        backward = [
            part._replace(
                operations=tuple(map(transposed, reversed(part.operations))),
                mixed=True,
                loaded=len(part.qubits),
            )
            for part in parts
        ]
        wirings = [Wiring(load_column=start, state_column=start) for start in self.starts]
        super().__init__(backward, wirings, num_weights, width)

    @cached_property
    def strings(self) -> np.ndarray:
        """The rows to start from."""
        rows = np.zeros((self.count, self.num_outputs))
        for part, start in zip(self.parts, self.starts, strict=True):
            positions = {qubit: position for position, qubit in enumerate(part.qubits)}
            for row, read in enumerate(part.reads):
                rows[row, start + pauli_index(read, positions)] = 1
        return rows


class TraceRoute:
    """The route for density matrices that evolves each observable O once, for tr(rho O)."""

    def __init__(self, part: Part, num_weights: int) -> None:
        self._evolution = ObservableEvolution([part], num_weights)
        self._length = self._evolution.count * self._evolution.num_outputs

    def cost(self, rows: int, sets: int) -> float:
        each = self._evolution.cost(self._evolution.count) + (100 + rows) * self._length
        return 3 * costs.CYCLES_PER_CALL + sets * each

    def _traces(self, rows: np.ndarray, evolved: np.ndarray) -> np.ndarray:
        return rows @ pauli_sums(evolved).reshape(len(evolved), -1).view(float).T

    def values(self, rows: np.ndarray, weight_sets: np.ndarray) -> np.ndarray:
        evolve, strings = self._evolution.values, self._evolution.strings
        runs = (
            evolve(strings, weight_sets[run])
            for run in costs.chunks(len(weight_sets), self._length)
        )
        return np.array([self._traces(rows, evolved) for run in runs for evolved in run])

    def vjp(self, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, PullBack]:
        evolved, back = self._evolution.vjp(self._evolution.strings, weights)

        def pull_back(by_outputs: np.ndarray, wants_rows: bool) -> Gradients:
            side = isqrt(evolved.shape[1])
            weighted = (by_outputs.T @ rows).view(complex).reshape(-1, side, side)
            return back(pauli_traces(weighted), False)

        return self._traces(rows, evolved), pull_back


class ObservableRoute:
    """The route that evolves rows through their encoding, and observables through the rest."""

    def __init__(self, parts: Sequence[Part], num_weights: int) -> None:
        encodings, tails = zip(*map(split_encoding, parts), strict=True)
        self._observables = evolution = ObservableEvolution(tails, num_weights)
        self._length = evolution.count * evolution.num_outputs
        wirings = [
            Wiring(
                dots=tuple(
                    num_weights + row * evolution.num_outputs + start
                    for row in range(len(part.reads))
                )
            )
            for part, start in zip(parts, evolution.starts, strict=True)
        ]
        outputs = sum(len(part.reads) for part in parts)
        self._encodings = Program(encodings, wirings, num_weights + self._length, outputs)

    def cost(self, rows: int, sets: int) -> float:
        each = self._observables.cost(self._observables.count) + self._encodings.cost(rows)
        return 2 * costs.CYCLES_PER_CALL + sets * (each + 4 * self._length)

    def values(self, rows: np.ndarray, weight_sets: np.ndarray) -> np.ndarray:
        found = []
        for chunk in costs.chunks(len(weight_sets), self._length):
            sets = weight_sets[chunk]
            evolved = self._observables.values(self._observables.strings, sets)
            found.append(
                self._encodings.values(rows, np.hstack([sets, evolved.reshape(len(sets), -1)]))
            )
        return found[0] if len(found) == 1 else np.concatenate(found)

    def vjp(self, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, PullBack]:
        evolved, through_tail = self._observables.vjp(self._observables.strings, weights)
        extended = np.concatenate([weights, evolved.ravel()])
        outputs, through_encoding = self._encodings.vjp(rows, extended)

        def pull_back(by_outputs: np.ndarray, wants_rows: bool) -> Gradients:
            by_extended, by_rows = through_encoding(by_outputs, wants_rows)
            by_tail, _ = through_tail(by_extended[len(weights) :].reshape(evolved.shape), False)
            return by_extended[: len(weights)] + by_tail, by_rows

        return outputs, pull_back


def split_encoding(part: Part) -> tuple[Part, Part]:
    """The operations that read a row, with all that must come before them; and the others."""
    encoding: list[Operation] = []
    tail: list[Operation] = []
    waiting: set[int] = set()
    for operation in reversed(part.operations):
        if reads_rows(operation) or not waiting.isdisjoint(operation.qubits):
            waiting.update(operation.qubits)
            encoding.append(operation)
        else:
            tail.append(operation)
    return (
        part._replace(operations=tuple(reversed(encoding)), mixed=True),
        part._replace(operations=tuple(reversed(tail))),
    )
