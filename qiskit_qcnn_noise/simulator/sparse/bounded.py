"""Expansions as a program for the kernel."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.assembly.program import Program
from qiskit_qcnn_noise.simulator.assembly.records import Pool, Writer, assemble
from qiskit_qcnn_noise.simulator.assembly.writer import PartWriter, Wiring
from qiskit_qcnn_noise.simulator.kernels import layout as at
from qiskit_qcnn_noise.simulator.kernels.simd import LANES
from qiskit_qcnn_noise.simulator.kernels.sums import SOURCE_BITS
from qiskit_qcnn_noise.simulator.operations import Part, Rotation
from qiskit_qcnn_noise.simulator.sparse.expansion import Expansion

_ONE = np.ones(1)


class BoundedProgram(Program):
    """A program of expansions and exact parts. It gives all their values, and then all bounds."""

    def __init__(
        self, members: Sequence[Expansion | Part], cones: list[Part], weights: int
    ) -> None:
        super().__init__(cones, (), weights, 2 * len(cones))
        self.members, parts = members, [each for each in members if isinstance(each, Part)]
        self.exact = [len(cones) + read.column for part in parts for read in part.reads]
        self._state_size = max(
            costs.state_size(each.width, each.mixed) if isinstance(each, Part) else each.size
            for each in members
        )

    @cached_property
    def tile_cost(self) -> float:
        return sum(map(member_cost, self.members))

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        return assemble(
            partial(PartWriter, each, Wiring(), self._blocks)
            if isinstance(each, Part)
            else partial(ExpansionWriter, each, (index, index + len(self.parts)))
            for index, each in enumerate(self.members)
        )

    def _is_narrow(self, rows: int) -> bool:
        return super()._is_narrow(rows) and (bool(self.exact) or 4 * rows <= LANES)


def member_cost(member: Expansion | Part) -> float:
    """The cycles that it takes for one tile."""
    if isinstance(member, Part):
        return costs.part_cost(member)
    return costs.CYCLES_PER_TERM * member.size


class ExpansionWriter(Writer):
    """The writer of an expansion, whose value and bound go to the two ``columns``."""

    def __init__(
        self, expansion: Expansion, columns: tuple[int, int], words: Pool, constants: Pool
    ) -> None:
        super().__init__(words, constants)
        self._expansion, self._columns = expansion, columns
        self.state = self.footprint = len(expansion.nodes.steps)

    def write(self) -> list[int]:
        operations, nodes, needed, leaks, *_ = self._expansion
        registers = np.full(len(operations) + 1, -2)  # the last stands for FIXED
        used = np.union1d(nodes.steps, leaks.steps // 2)[1:].tolist()
        rotations = {step: each for step in used if isinstance(each := operations[step], Rotation)}
        for reads_inputs in (False, True):
            shared = len(self.tape.code), self.tape.size
            for step, (_, _, angle, scale) in rotations.items():
                if angle.reads_inputs == reads_inputs:
                    registers[step] = self.tape.phases(((0, angle.node, scale),), 1)
        pairs = nodes.sources[:, 0] | nodes.sources[:, 1] << SOURCE_BITS
        table = self._words.add(np.append(pairs, leaks.sources))
        data = self._constants.add(np.append(nodes.factors, leaks.factors))
        result = _runs(registers[nodes.steps[1:needed]], 1)
        others = _runs(registers[nodes.steps[needed:]], needed)
        dropped = _runs(registers[leaks.steps // 2] + leaks.steps % 2, 0)
        self._emit(at.FILL, count=1, data=self._constants.add_array(_ONE))
        runs = self._words.add(result)
        self._emit(at.SUMS, 1, spread=runs, count=len(result) // 2, table=table, data=data)
        first_read = len(self._code)
        self._emit(at.READ_ENTRIES, needed - 1, count=1, data=self._columns[0])
        runs = self._words.add(np.append(others, dropped))
        fields = {"inner": len(dropped) // 2, "count": len(others) // 2, "spread": runs}
        self._emit(at.BOUND, needed, table=table, data=data, adjoint=self._columns[1], **fields)
        return self._record(shared, first_read, 0, 0)


def _runs(registers: np.ndarray, start: int) -> np.ndarray:
    """Each run of equal registers, as that register and its end."""
    ends = np.flatnonzero(np.diff(registers, append=-3))
    return np.column_stack([registers[ends], start + ends + 1]).ravel()
