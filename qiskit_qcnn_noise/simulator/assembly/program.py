"""Parts compiled to tables, and run by the kernels on as many threads as pay off."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from qiskit_qcnn_noise.runner import Gradients, PullBack
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.assembly.blocks import BlockMatrices
from qiskit_qcnn_noise.simulator.assembly.records import assemble
from qiskit_qcnn_noise.simulator.assembly.writer import PartWriter, Wiring
from qiskit_qcnn_noise.simulator.kernels import layout as at, machine
from qiskit_qcnn_noise.simulator.kernels.simd import ALIGNMENT, LANES
from qiskit_qcnn_noise.simulator.operations import Block, Part
from qiskit_qcnn_noise.utils.threads import run_watched, run_workers

MAX_JOBS = 32
MAX_KEPT_FLOATS = 2**21
_LARGE_STATE = 2**18  # a tile of these falls out of the cache, so rows go one by one
_MEDIUM_STATE = 2**13  # the same pays off for these, if most lanes would be idle

_NO_STATES, _NO_ROWS = np.empty(0), np.empty((0, 0))
_WIDE, _NARROW = (0,) * LANES, (0,)


class _Launch(NamedTuple):
    """The way that one call is cut into jobs, and the floats that it needs."""

    lanes: tuple[int, ...]
    chunks: int
    workers: int
    scratch: int
    kept: int
    steps: int  # for a progress bar; 0 if the call is too short to watch


class Program:
    """Parts as one map from rows and weights to ``num_outputs`` numbers, on C-ordered floats."""

    def __init__(
        self, parts: Sequence[Part], wirings: Sequence[Wiring], num_weights: int, num_outputs: int
    ) -> None:
        self.parts, self._wirings, self.num_outputs = parts, wirings, num_outputs
        self._largest = max(parts, key=lambda p: costs.state_size(p.width, p.mixed))
        self._state_size = costs.state_size(self._largest.width, self._largest.mixed)
        blocks = [(op, p.mixed) for p in parts for op in p.operations if isinstance(op, Block)]
        self._blocks, self._has_blocks = BlockMatrices(blocks, num_weights), bool(blocks)
        self._launches: dict[tuple[int, int, bool], _Launch] = {}

    @cached_property
    def tile_cost(self) -> float:
        total = sum(map(costs.part_cost, self.parts))
        for part, wiring in zip(self.parts, self._wirings, strict=True):
            passes = 8 if wiring.state_column is not None else len(wiring.dots) / 2
            total += passes * float(costs.state_size(min(len(part.qubits), 200), part.mixed))
        return total

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        self.check_memory(self._state_size)
        pairs = zip(self.parts, self._wirings, strict=True)
        return assemble(partial(PartWriter, *pair, self._blocks) for pair in pairs)

    @property
    def floats_per_weight_set(self) -> int:
        """The weights, and the matrices made of them."""
        return self._blocks.length

    def check_memory(self, floats: int = 0) -> None:
        """Refuse a program that cannot hold ``floats``, or even its state and that's gradient."""
        needed = floats or 2 * self._state_size
        costs.check_memory(needed, self._largest)

    def _is_narrow(self, rows: int) -> bool:
        return self._state_size >= (_MEDIUM_STATE if 4 * rows <= LANES else _LARGE_STATE)

    def cost(self, rows: int) -> float:
        """The cycles that the values of ``rows`` rows take under one weight set."""
        return self.tile_cost * (0.7 * rows if self._is_narrow(rows) else -(-rows // LANES))

    def _launch(self, rows: int, sets: int, backward: bool) -> _Launch:
        if known := self._launches.get((rows, sets, backward)):
            return known
        header = self._tables[0][: at.HEADER_WORDS].tolist()
        vectors = header[at.MAX_REGISTERS] + header[at.MAX_GATHER] + header[at.MAX_STATE]
        if backward:
            vectors += header[at.MAX_FOOTPRINT] + header[at.MAX_REGISTERS]
        self.check_memory(vectors)
        room = int(costs.memory_limit() // (8 * vectors))
        lanes = _NARROW if self._is_narrow(rows) or room < LANES else _WIDE
        tiles = -(-rows // len(lanes))
        cycles = self.cost(rows) * sets * (3 if backward else 1)
        jobs = max(int(min(cycles / costs.CYCLES_PER_JOB, 1e6)), 1)
        chunks = max(min(-(-min(jobs, MAX_JOBS) // sets), tiles), 1)
        if backward:  # each job has a gradient of its own
            chunks = min(chunks, max(costs.WORKING_SET // 16 // max(self._blocks.length, 1), 2))
        if 2 < chunks < tiles:
            chunks -= chunks % 2
        kept = tiles * len(lanes) * header[at.ALL_FOOTPRINTS]
        launch = _Launch(
            lanes,
            chunks,
            max(min(jobs // costs.JOBS_PER_THREAD, chunks * sets, room // len(lanes)), 1),
            vectors * len(lanes) + ALIGNMENT,
            kept + ALIGNMENT if kept <= MAX_KEPT_FLOATS else 0,
            sets * tiles * len(self.parts) if cycles > costs.CYCLES_TO_WATCH else 0,
        )
        if len(self._launches) < 64:
            self._launches[rows, sets, backward] = launch
        return launch

    def _execute(self, launch: _Launch, mode: int, *arrays: np.ndarray) -> None:
        lanes, chunks, workers, scratch, _, steps = launch
        code, constants = self._tables

        def work(tickets: np.ndarray) -> None:
            machine.execute(
                lanes, code, constants, mode, *arrays, chunks, np.empty(scratch), tickets
            )

        if steps:
            run_watched(work, workers, steps)
        elif workers == 1:
            work(np.zeros(1, np.int64))
        else:
            run_workers(work, workers)

    def values(self, rows: np.ndarray, weight_sets: np.ndarray) -> np.ndarray:
        """The outputs, shaped (weight sets, rows, outputs)."""
        outputs = np.empty((len(weight_sets), len(rows), self.num_outputs))
        for chunk in costs.chunks(len(weight_sets), self._blocks.length):
            extended = self._blocks.extend_sets(weight_sets[chunk])
            launch = self._launch(len(rows), len(extended), False)
            arrays = (rows, extended, outputs[chunk], _NO_STATES, _NO_ROWS, _NO_ROWS)
            self._execute(launch, machine.VALUES, *arrays)
        return outputs

    def vjp(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool = False
    ) -> tuple[np.ndarray, PullBack]:
        """The outputs, and their vector-Jacobian product. See `Runner.vjp`."""
        backward = self._launch(len(rows), 1, True)
        forward = self._launch(len(rows), 1, False)
        if self._has_blocks:
            weights, through_blocks = self._blocks.extend(weights)
        weight_sets = weights[None]
        outputs = np.empty((1, len(rows), self.num_outputs))
        kept = np.empty(backward.kept if forward.lanes == backward.lanes else 0)
        mode = machine.VALUES_KEPT if kept.size else machine.VALUES
        self._execute(forward, mode, rows, weight_sets, outputs, kept, _NO_ROWS, _NO_ROWS)

        def pull_back(by_outputs: np.ndarray, wants_rows: bool) -> Gradients:
            nonlocal kept
            states, kept = kept, _NO_STATES  # the backward pass uses them up
            by_weights = np.zeros((len(rows) if per_row else backward.chunks, len(weights)))
            by_rows = np.zeros(rows.shape) if wants_rows else _NO_ROWS
            self._execute(
                backward,
                machine.ROW_GRADIENTS if per_row else machine.SUMMED_GRADIENT,
                *(rows, weight_sets, by_outputs[None], states, by_weights, by_rows),
            )
            if backward.chunks > 1 and not per_row:
                by_weights = by_weights.sum(axis=0, keepdims=True)
            if self._has_blocks:
                by_weights = through_blocks(by_weights)
            return by_weights if per_row else by_weights[0], by_rows if wants_rows else None

        return outputs[0], pull_back
