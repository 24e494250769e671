"""The QCNN's circuit: shared convolutions, pooling, and a last block on the qubits that remain."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from qiskit.circuit import ClassicalRegister, Parameter, ParameterVector, QuantumCircuit

from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from qiskit_qcnn_noise.utils.checks import check_choice, check_count

MAX_FINAL_QUBITS = 4
MAX_BLOCK_QUBITS = 6


class QCNNCircuit(NamedTuple):
    """The trained part of a QCNN, its weights in order, and the qubits left after pooling."""

    circuit: QuantumCircuit
    weights: tuple[Parameter, ...]
    kept: tuple[int, ...]


def qcnn_circuit(
    num_qubits: int, pool_size: int, blocks: str = "su", pooling: str = "controlled"
) -> QCNNCircuit:
    """Build a QCNN.

    Args:
        num_qubits: The width, above ``pool_size``.
        pool_size: How many qubits are pooled into one.
        blocks: ``"su"`` for SU(N) blocks, or ``"two_qubit"`` for a template of rotations around
            two CX, which stays symbolic on a device.
        pooling: ``"controlled"`` for controlled gates, ``"measured"`` for measurement and
            ``if_test``.
    """
    check_count("pool_size", pool_size, 2)
    check_count(f"With pool_size={pool_size}, num_qubits", num_qubits, pool_size + 1)
    check_choice("pooling", pooling, ("controlled", "measured"))
    builder_type = _BUILDERS[check_choice("blocks", blocks, _BUILDERS)]
    builder = builder_type(num_qubits, measured=pooling == "measured")
    kept, last = list(range(num_qubits)), num_kept(num_qubits, pool_size)
    while len(kept) > last:
        builder.convolve(kept, pool_size)
        kept = builder.pool(kept, pool_size)
    builder.finish(kept)
    return QCNNCircuit(builder.circuit, tuple(builder.weights), tuple(kept))


def num_kept(num_qubits: int, pool_size: int) -> int:
    """The qubits that remain after all stages of pooling. There is always a first stage."""
    kept = sum(divmod(num_qubits, pool_size))
    return num_kept(kept, pool_size) if kept > max(MAX_FINAL_QUBITS, pool_size - 1) else kept


def count_weights(num_qubits: int, pool_size: int, blocks: str) -> int:
    """The weights of `qcnn_circuit`, without the time and memory that building it takes."""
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


def _windows(qubits: Sequence[int], size: int, start: int, stride: int) -> list[Sequence[int]]:
    return [qubits[first : first + size] for first in range(start, len(qubits) - size + 1, stride)]


class _Builder:
    """A builder of the paper's layers, each with one SU(N) block shared by all its windows."""

    def __init__(self, num_qubits: int, measured: bool) -> None:
        self.circuit = QuantumCircuit(num_qubits, name="QCNN")
        self.weights = ParameterVector("θ", 0)
        self._measured = measured

    def take(self, count: int) -> list[Parameter]:
        self.weights.resize(len(self.weights) + count)
        return self.weights[-count:]

    def layer(self, windows: list[Sequence[int]]) -> None:
        if not windows:
            return
        if len(windows[0]) > MAX_BLOCK_QUBITS:
            raise ValueError(
                f"An SU(N) block on {len(windows[0])} qubits has {4 ** len(windows[0]) - 1} "
                f"weights; the limit is {MAX_BLOCK_QUBITS} qubits. Lower pool_size, or use "
                "blocks='two_qubit'."
            )
        coefficients = self.take(4 ** len(windows[0]) - 1)
        for window in windows:
            self.circuit.append(SpecialUnitaryGate(coefficients), window)

    def convolve(self, qubits: list[int], pool_size: int) -> None:
        self.layer(_windows(qubits, pool_size + 1, 0, pool_size))
        for start in range(pool_size):
            self.layer(_windows(qubits, pool_size, start, pool_size))

    def pool(self, qubits: list[int], pool_size: int) -> list[int]:
        groups = _windows(qubits, pool_size, 0, pool_size)
        middle = pool_size // 2
        for member in (index for index in range(pool_size) if index != middle):
            weights = self.take(3)
            for group in groups:
                self.circuit.h(group[member])
                if self._measured:
                    record = ClassicalRegister(1, f"pooled{group[member]}")
                    self.circuit.add_register(record)
                    self.circuit.measure(group[member], record[0])
                    with self.circuit.if_test((record[0], 1)):
                        self.rotate(weights, group[middle])
                else:
                    self.rotate_if(weights, group[member], group[middle])
        return [group[middle] for group in groups] + qubits[len(groups) * pool_size :]

    def rotate(self, weights: list[Parameter], qubit: int) -> None:
        self.circuit.append(SpecialUnitaryGate(weights), [qubit])

    def rotate_if(self, weights: list[Parameter], control: int, qubit: int) -> None:
        self.circuit.append(SpecialUnitaryGate(weights, controlled=True), [control, qubit])

    def finish(self, qubits: list[int]) -> None:
        self.layer([qubits])


class _TwoQubitBuilder(_Builder):
    """A builder of brickwork layers of one shared template: two CX and eight rotations."""

    def layer(self, windows: list[Sequence[int]]) -> None:
        weights = self.take(8) if windows else []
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

    def convolve(self, qubits: list[int], pool_size: int) -> None:
        for start in (0, 1):
            self.layer(_windows(qubits, 2, start, 2))

    def rotate(self, weights: list[Parameter], qubit: int) -> None:
        self.circuit.rz(weights[0], qubit)
        self.circuit.ry(weights[1], qubit)
        self.circuit.rz(weights[2], qubit)

    def rotate_if(self, weights: list[Parameter], control: int, qubit: int) -> None:
        # The same gate as `rotate` under a control, for two CX in place of six.
        first, tilt, last = weights
        self.circuit.rz((first - last) / 2, qubit)
        self.circuit.cx(control, qubit)
        self.circuit.rz(-(first + last) / 2, qubit)
        self.circuit.ry(-tilt / 2, qubit)
        self.circuit.cx(control, qubit)
        self.circuit.ry(tilt / 2, qubit)
        self.circuit.rz(last, qubit)

    def finish(self, qubits: list[int]) -> None:
        self.convolve(qubits, 2)
        self._turn(qubits, iter(self.take(2 * len(qubits))))


_BUILDERS = {"su": _Builder, "two_qubit": _TwoQubitBuilder}
