"""The QCNN's circuit: stages of convolution and pooling, and a last convolution on what remains."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from math import prod
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import ClassicalRegister, Parameter, ParameterVector, QuantumCircuit

from qiskit_qcnn_noise.ansatzes.qcnn_parts import CONVOLUTIONS, POOLINGS, qcnn_part
from qiskit_qcnn_noise.ansatzes.windows import (
    Shape,
    Windows,
    after_pooling,
    around_the_ends,
    brickwork,
    pooled_patch,
    tiles,
)
from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from qiskit_qcnn_noise.circuits.steps import unshared
from qiskit_qcnn_noise.utils.checks import check_count

MAX_FINAL_QUBITS = 4
MAX_BLOCK_QUBITS = 6
BLOCKS = ("su", "two_qubit")
POOLING = ("controlled", "measured")

type Part = str | QuantumCircuit
type Parts = Part | Sequence[Part]


class QCNNCircuit(NamedTuple):
    """A QCNN's circuit, its weights in order, and the qubits left after pooling."""

    circuit: QuantumCircuit
    weights: tuple[Parameter, ...]
    kept: tuple[int, ...]


def qcnn_circuit(
    num_qubits: int,
    pool_size: int,
    blocks: Parts = "su",
    pooling: Parts = "controlled",
    grid: Shape | None = None,
    encoding: QuantumCircuit | Sequence[QuantumCircuit | None] | None = None,
) -> QCNNCircuit:
    """Build a QCNN. `QCNN` explains the arguments. An encoding keeps its parameters."""
    check_count("pool_size", pool_size, 2)
    check_count(f"With pool_size={pool_size}, num_qubits", num_qubits, pool_size)
    shape = (1, num_qubits) if grid is None else read_grid(grid, num_qubits)
    patches = _plan(shape, pool_size, blocks=blocks, pooling=pooling, encoding=encoding)
    blocks = _one_each("blocks", blocks, len(patches), BLOCKS, CONVOLUTIONS)
    pooling = _one_each("pooling", pooling, len(patches), POOLING, POOLINGS)
    encodings = iter(encoding if isinstance(encoding, list | tuple) else [encoding])
    builder = _Builder(shape, pool_size, is_ring=grid is None)
    for block, pool, patch in zip(blocks, pooling, patches, strict=True):
        builder.encode(next(encodings, None))
        if not builder.convolve(block):
            raise ValueError(
                f"A block is wider than its stage, whose qubits are {builder.qubits.tolist()}."
            )
        builder.pool(pool, patch, with_blocks=block == "su")
    builder.finish(blocks[-1])
    return QCNNCircuit(builder.circuit, tuple(builder.weights), tuple(builder.kept))


def is_built_in(blocks: Any, pooling: Any, grid: Any) -> bool:
    """Whether these make the paper's line of layers, of either kind of block."""
    are_names = isinstance(blocks, str) and isinstance(pooling, str)
    return are_names and blocks in BLOCKS and pooling in POOLING and grid is None


def read_grid(grid: Any, num_qubits: int | None = None) -> Shape:
    """Check ``grid``, and that it holds so many qubits."""
    if not isinstance(grid, list | tuple) or len(grid) != 2:
        raise ValueError(f"grid must be a pair (rows, columns), got {grid!r}.")
    rows, columns = (check_count("Each side of grid", side) for side in grid)
    if num_qubits not in (None, rows * columns):
        raise ValueError(f"grid={grid} has {rows * columns} places for {num_qubits} qubits.")
    return rows, columns


def default_pool_size(pooling: Any) -> int:
    """The width of the widest circuit among ``pooling``, or else 2."""
    listed = pooling if isinstance(pooling, list | tuple) else [pooling]
    return max([2, *(part.num_qubits for part in listed if isinstance(part, QuantumCircuit))])


def num_kept(num_qubits: int, pool_size: int) -> int:
    """The qubits that remain after all stages of pooling. There is always a first stage."""
    kept = sum(divmod(num_qubits, pool_size))
    return num_kept(kept, pool_size) if kept > max(MAX_FINAL_QUBITS, pool_size - 1) else kept


def count_weights(num_qubits: int, pool_size: int, blocks: str) -> int:
    """The weights of a built-in circuit, without the time and memory that building it takes."""
    stages, width, last = [], num_qubits, num_kept(num_qubits, pool_size)
    while width > last:
        stages.append(width)
        width = sum(divmod(width, pool_size))
    pooling = len(stages) * 3 * (pool_size - 1)
    if blocks == "two_qubit":  # a layer has weights only if it has a window
        return pooling + sum(8 * min(width - 1, 2) for width in [*stages, last]) + 2 * last
    wide = sum(width > pool_size for width in stages)
    narrow = sum(min(width - pool_size + 1, pool_size) for width in stages)
    return pooling + wide * (4 ** (pool_size + 1) - 1) + narrow * (4**pool_size - 1) + 4**last - 1


def _plan(shape: Shape, pool_size: int, **parts: Any) -> list[Shape]:
    """The patch that each stage pools: as many as parts are listed, or until few qubits remain."""
    listed = {name: len(part) for name, part in parts.items() if isinstance(part, list | tuple)}
    if len(counts := set(listed.values())) > 1 or 0 in counts:
        raise ValueError(f"A list has one entry for each stage, but the lengths are {listed}.")
    count, start = max(counts, default=0), shape
    patches: list[Shape] = []
    while len(patches) < (count or 1) or (not count and prod(shape) > MAX_FINAL_QUBITS):
        if (patch := pooled_patch(shape, pool_size)) is None:
            break
        patches.append(patch)
        shape = after_pooling(shape, patch)
    if len(patches) < (count or 1):
        raise ValueError(
            f"With pool_size={pool_size}, {start[0]} x {start[1]} qubits allow {len(patches)} "
            f"stages, not {count or 1}."
        )
    return patches


def _one_each(
    name: str, parts: Any, count: int, built_in: Collection[str], named: Collection[str]
) -> list[Part]:
    """A part for each stage: a circuit, or the name of a built-in kind."""
    listed = parts if isinstance(parts, list | tuple) else [parts] * count
    choices = (*built_in, *named)
    for part in listed:
        is_named = isinstance(part, str) and part in choices
        if not (is_named or (isinstance(part, QuantumCircuit) and part.num_qubits)):
            raise ValueError(
                f"{name} must be one of {choices}, a QuantumCircuit with qubits, or a list of "
                f"those; got {part!r}."
            )
    return [qcnn_part(part) if part in tuple(named) else part for part in listed]


class _Builder:
    """A builder of layers, in each of which all windows share their weights.

    Attributes:
        qubits: The grid of those that are still kept.
    """

    def __init__(self, shape: Shape, pool_size: int, is_ring: bool) -> None:
        self.circuit = QuantumCircuit(prod(shape), name="QCNN")
        self.weights = ParameterVector("θ", 0)
        self.qubits = np.arange(prod(shape)).reshape(shape)
        self._pool_size, self._is_ring = pool_size, is_ring

    @property
    def kept(self) -> list[int]:
        return self.qubits.ravel().tolist()

    def encode(self, part: QuantumCircuit | None) -> None:
        if part is None:
            return
        if part.num_qubits not in (self.qubits.size, self.circuit.num_qubits):
            raise ValueError(
                f"An encoding has {part.num_qubits} qubits, but its stage has {self.qubits.size}."
            )
        is_whole = part.num_qubits == self.circuit.num_qubits
        self._append(part, list(range(part.num_qubits)) if is_whole else self.kept)

    def convolve(self, block: Part) -> bool:
        """Add a convolution, and say whether it had any window."""
        size = self._pool_size if block == "su" else getattr(block, "num_qubits", 2)
        layers, line = brickwork(self.qubits, size), self.kept
        if isinstance(block, QuantumCircuit):
            closing = around_the_ends(line, size) if self._is_ring else []
            self._repeat(block, [window for layer in layers for window in layer] + closing)
            return bool(layers)
        if block == "su" and 1 in self.qubits.shape:
            starts = range(0, len(line) - size, size)
            self._su_layer([line[start : start + size + 1] for start in starts])
        for layer in layers:
            (self._su_layer if block == "su" else self._two_qubit_layer)(layer)
        return bool(layers)

    def pool(self, part: Part, patch: Shape, with_blocks: bool) -> None:
        groups, middle = tiles(self.qubits, patch), self._pool_size // 2
        members = [index for index in range(self._pool_size) if index != middle]
        if isinstance(part, QuantumCircuit) and part.num_qubits != 2:
            if part.num_qubits != self._pool_size:
                raise ValueError(
                    f"A pooling circuit must have 2 qubits, or pool_size={self._pool_size} of "
                    f"them; got {part.num_qubits}."
                )
            self._repeat(part, groups)
        else:
            for member in members:
                pairs = [[group[member], group[middle]] for group in groups]
                if isinstance(part, QuantumCircuit):
                    self._repeat(part, pairs)
                else:
                    self._pool_layer(pairs, part == "measured", with_blocks)
        is_kept = ~np.isin(self.qubits, np.array(groups)[:, members])
        self.qubits = self.qubits[is_kept].reshape(after_pooling(self.qubits.shape, patch))

    def finish(self, block: Part) -> None:
        if block == "su" and self.qubits.size <= max(MAX_FINAL_QUBITS, self._pool_size - 1):
            self._su_layer([self.kept])
        else:
            self.convolve(block)
        if block == "two_qubit":
            self._turn(self.kept, iter(self._take(2 * self.qubits.size)))

    def _take(self, count: int) -> list[Parameter]:
        self.weights.resize((used := len(self.weights)) + count)
        return self.weights[used:]

    def _append(self, part: QuantumCircuit, qubits: list[int]) -> None:
        """Each use of a part that measures gets bits of its own."""
        bits = []
        if part.num_clbits:
            record = ClassicalRegister(part.num_clbits, f"record{self.circuit.num_clbits}")
            self.circuit.add_register(record)
            bits = list(record)
        self.circuit.compose(unshared(part), qubits, bits, inplace=True)

    def _repeat(self, part: QuantumCircuit, windows: Windows) -> None:
        if windows:
            shared = unshared(part).assign_parameters(self._take(part.num_parameters))
            for window in windows:
                self._append(shared, window)

    def _su_layer(self, windows: Windows) -> None:
        if not windows:
            return
        if len(windows[0]) > MAX_BLOCK_QUBITS:
            raise ValueError(
                f"An SU(N) block on {len(windows[0])} qubits has {4 ** len(windows[0]) - 1} "
                f"weights; the limit is {MAX_BLOCK_QUBITS} qubits. Lower pool_size, or use "
                "blocks='two_qubit'."
            )
        coefficients = self._take(4 ** len(windows[0]) - 1)
        for window in windows:
            self.circuit.append(SpecialUnitaryGate(coefficients), window)

    def _two_qubit_layer(self, windows: Windows) -> None:
        """Two CX and eight rotations on each pair."""
        weights = self._take(8)
        for pair in windows:
            angles = iter(weights)
            self._turn(pair, angles)
            for _ in range(2):
                self.circuit.cx(*pair)
                self.circuit.ry(next(angles), pair[0])
                self.circuit.ry(next(angles), pair[1])

    def _turn(self, qubits: Sequence[int], angles: Iterator[Parameter]) -> None:
        for qubit in qubits:
            about_z, about_y = islice(angles, 2)
            self.circuit.rz(about_z, qubit)
            self.circuit.ry(about_y, qubit)

    def _pool_layer(self, pairs: Windows, is_measured: bool, with_blocks: bool) -> None:
        """The first of each pair gets H, and controls any SU(2) on the second."""
        circuit, weights = self.circuit, self._take(3)
        for control, qubit in pairs:
            circuit.h(control)
            if is_measured:
                record = ClassicalRegister(1, f"pooled{control}")
                circuit.add_register(record)
                circuit.measure(control, record[0])
                with circuit.if_test((record[0], 1)):
                    self._rotate(weights, qubit, with_blocks)
            elif with_blocks:
                circuit.append(SpecialUnitaryGate(weights, controlled=True), [control, qubit])
            else:
                self._rotate_if(weights, control, qubit)

    def _rotate(self, weights: list[Parameter], qubit: int, with_blocks: bool) -> None:
        if with_blocks:
            self.circuit.append(SpecialUnitaryGate(weights), [qubit])
        else:
            self.circuit.rz(weights[0], qubit)
            self.circuit.ry(weights[1], qubit)
            self.circuit.rz(weights[2], qubit)

    def _rotate_if(self, weights: list[Parameter], control: int, qubit: int) -> None:
        # The rotations of `_rotate` under a control, for two CX in place of six.
        first, tilt, last = weights
        self.circuit.rz((first - last) / 2, qubit)
        self.circuit.cx(control, qubit)
        self.circuit.rz(-(first + last) / 2, qubit)
        self.circuit.ry(-tilt / 2, qubit)
        self.circuit.cx(control, qubit)
        self.circuit.ry(tilt / 2, qubit)
        self.circuit.rz(last, qubit)
