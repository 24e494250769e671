"""Reduces a circuit's steps, gates and noise alike, to the simulator's operations."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import count, pairwise
from typing import Any

import numpy as np
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import Operator
from scipy.linalg import expm, hadamard

from qiskit_qcnn_noise.circuits.expressions import Node, split_scale, to_node
from qiskit_qcnn_noise.circuits.outcomes import letters_read, record
from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from qiskit_qcnn_noise.circuits.steps import (
    BitTest,
    Step,
    commuting_terms,
    definition,
    hamiltonian,
    is_standard,
    is_symbolic,
    standard_gates,
    steps_within,
)
from qiskit_qcnn_noise.circuits.task import PauliTerm, basis_change, relocated
from qiskit_qcnn_noise.noise.binding import Noise, NoisyCircuit, Scrambling
from qiskit_qcnn_noise.noise.pauli_basis import DEPHASE, LETTERS, PAULIS, RESET, transfer_matrix
from qiskit_qcnn_noise.simulator.matrices import Matrix, channel, controlled, unitary
from qiskit_qcnn_noise.simulator.operations import (
    Z_AXIS,
    Angle,
    Block,
    Coefficients,
    Depolarize,
    Fixed,
    Operation,
    Rotation,
)

MAX_ROTATION_QUBITS = 4  # wider strings are folded onto one qubit first
MAX_CHANNEL_QUBITS = 5
MAX_EVOLUTION_QUBITS = 8

_PHASE = [("IZ", 0, 0.5), ("ZI", 0, 0.5), ("ZZ", 0, -0.5)]
_EULER = [("Z", 2, 1.0), ("Y", 0, 1.0), ("Z", 1, 1.0)]
# Each gate as Pauli rotations, up to a phase: (a letter a qubit, which argument, its factor).
_ROTATIONS = {
    **{f"r{s}": [(s.upper(), 0, 1.0)] for s in ("x", "y", "z", "xx", "yy", "zz", "zx")},
    **{f"cr{s}": [(f"I{s.upper()}", 0, 0.5), (f"Z{s.upper()}", 0, -0.5)] for s in "xyz"},
    **dict.fromkeys(("p", "u1"), (("Z", 0, 1.0),)),
    **dict.fromkeys(("cp", "cu1"), _PHASE),
    **dict.fromkeys(("u", "u3"), _EULER),
}


@cache
def standard_matrix(name: str) -> Matrix:
    """A standard gate without arguments."""
    return unitary(standard_gates()[name].to_matrix())


def translate(
    noisy: NoisyCircuit, leaves: Mapping[Parameter, Node], loaded: Sequence[int]
) -> tuple[list[Operation], Sequence[PauliTerm]]:
    """The operations, and the strings to read after them. ``loaded`` qubits start from a row.

    A measured bit is kept in a qubit: the measured one if nothing touches it again, else a new one.
    """
    gates = _Gates(leaves)
    observed = {qubit for qubit, _ in letters_read(noisy.paulis)}
    last_touch = {qubit: i for i, step in enumerate(noisy.steps) for qubit in step.qubits}
    last_read = {
        bit: i
        for i, step in enumerate(noisy.steps)
        if step.condition
        for bit in step.condition.bits
    }
    last_write = {s.clbits: i for i, s in enumerate(noisy.steps) if s.qubits and s.clbits}
    spare_qubits = count(width := 1 + max([*loaded, *observed, *last_touch]))
    homes = {read: next(spare_qubits) for read in sorted(observed) if read < 0}
    records: dict[int, int] = {}
    started = set(loaded)
    operations: list[Operation] = []
    for index, step in enumerate(noisy.steps):
        name = getattr(step.operation, "name", None)
        if name == "measure":
            (qubit,), (bit,) = step.qubits, step.clbits
            retired = last_touch[qubit] == index and qubit not in observed
            records.pop(bit, None)
            if record(bit) in homes and last_write[step.clbits] == index:
                records[bit] = homes[record(bit)]
                operations.append(Fixed((qubit, records[bit]), standard_matrix("cx")))
            elif last_read.get(bit, -1) > index:
                records[bit] = qubit if retired else next(spare_qubits)
                if not retired:
                    operations.append(Fixed((qubit, records[bit]), standard_matrix("cx")))
            elif not retired:
                operations.append(Fixed(step.qubits, channel(DEPHASE)))
        elif not step.qubits:
            if step.clbits[0] in records:
                misread = channel(step.operation.matrix)
                operations.append(Fixed((records[step.clbits[0]],), misread))
        elif name != "reset" or step.qubits[0] in started:
            started.update(step.qubits)
            for operation in gates.translate(step):
                operations += _conditioned(operation, step.condition, records)
    return operations, relocated(noisy.paulis, range(width), homes) if homes else noisy.paulis


def _conditioned(
    operation: Operation, condition: BitTest | None, records: dict[int, int]
) -> list[Operation]:
    if condition is None:
        return [operation]
    written = [position for position, bit in enumerate(condition.bits) if bit in records]
    controls = tuple(records[condition.bits[position]] for position in written)
    truth = tuple(  # a bit that nothing has written is 0
        condition.truth[sum((value >> i & 1) << position for i, position in enumerate(written))]
        for value in range(2 ** len(written))
    )
    if len(set(truth)) == 1:
        return [operation] if truth[0] else []
    qubits = controls + operation.qubits
    if isinstance(operation, Rotation):
        return [
            piece
            for chosen, share in _z_strings(np.array(truth, float), controls)
            for piece in _rotation(
                chosen + operation.qubits,
                (Z_AXIS,) * len(chosen) + operation.axes,
                operation.angle,
                share * operation.scale,
            )
        ]
    if len(qubits) > MAX_CHANNEL_QUBITS:
        raise ValueError(
            f"A gate under if_test spans {len(qubits)} qubits and measured bits; the limit is "
            f"{MAX_CHANNEL_QUBITS}."
        )
    if isinstance(operation, Block):
        both = tuple(inner and outer for inner in operation.truth for outer in truth)
        return [Block(qubits, operation.coefficients, both)]
    if isinstance(operation, Depolarize):
        factors = [1.0] + [operation.factor] * (4 ** len(operation.qubits) - 1)
        operation = Fixed(operation.qubits, channel(np.diag(factors)))
    assert isinstance(operation, Fixed)
    return [Fixed(qubits, controlled(operation.matrix, truth))]


def _z_strings(
    diagonal: np.ndarray, qubits: tuple[int, ...]
) -> list[tuple[tuple[int, ...], float]]:
    """A diagonal matrix as a sum of Z strings: the qubits and the factor of each."""
    shares = hadamard(len(diagonal)) @ diagonal / len(diagonal)
    return [
        (tuple(qubit for i, qubit in enumerate(qubits) if string >> i & 1), float(shares[string]))
        for string in np.flatnonzero(np.abs(shares) > 1e-15)
    ]


def _rotation(
    qubits: tuple[int, ...], axes: tuple[int, ...], angle: Angle, scale: float
) -> list[Operation]:
    if len(qubits) <= MAX_ROTATION_QUBITS:
        if angle.node[0] != "constant":
            return [Rotation(qubits, axes, angle, scale)]
        pauli, half = np.eye(1), angle.node[1] * scale / 2
        for axis in axes:
            pauli = np.kron(PAULIS[axis], pauli)
        return [
            Fixed(qubits, unitary(np.cos(half) * np.eye(len(pauli)) - 1j * np.sin(half) * pauli))
        ]
    fold = [
        Fixed((qubit,), unitary(Operator(basis_change(LETTERS[axis])).data))
        for qubit, axis in zip(qubits, axes, strict=True)
    ]
    fold += [Fixed(pair, standard_matrix("cx")) for pair in pairwise(qubits)]
    unfold = [Fixed(gate.qubits, unitary(gate.matrix.data.conj().T)) for gate in reversed(fold)]
    return [*fold, *_rotation(qubits[-1:], (Z_AXIS,), angle, scale), *unfold]


class _Gates:
    """A translator of single steps, which leaves their conditions aside."""

    def __init__(self, leaves: Mapping[Parameter, Node]) -> None:
        self._leaves = leaves
        self._channels: dict[int, Matrix] = {}
        self._blocks: dict[tuple[Any, ...], Coefficients] = {}

    def translate(self, step: Step) -> Iterator[Operation]:
        gate, qubits = step.operation, step.qubits
        if isinstance(gate, Noise):
            if id(gate.matrix) not in self._channels:
                self._channels[id(gate.matrix)] = channel(gate.matrix)
            yield Fixed(qubits, self._channels[id(gate.matrix)])
        elif isinstance(gate, Scrambling):
            yield Depolarize(qubits, gate.factor)
        elif gate.name in ("reset", "kraus"):
            yield Fixed(qubits, channel(RESET if gate.name == "reset" else _kraus(gate.params)))
        elif isinstance(gate, PauliEvolutionGate):
            yield from self._evolution(gate, qubits)
        elif gate.name in ("delay", "id") and is_standard(gate):
            return
        elif is_standard(gate) and not gate.params:
            yield Fixed(qubits, standard_matrix(gate.name))
        elif gate.name in _ROTATIONS and is_standard(gate):
            for letters, argument, factor in _ROTATIONS[gate.name]:
                yield from self._turn(letters, qubits, gate.params[argument], factor)
        elif hasattr(gate, "__array__") and not is_symbolic(gate):
            yield Fixed(qubits, unitary(gate.to_matrix()))
        elif isinstance(gate, SpecialUnitaryGate):
            yield Block(qubits, self._coefficients(gate), (False, True)[not gate.controlled :])
        else:
            for inner in steps_within(definition(gate), step):
                yield from self.translate(inner)

    def _turn(self, letters: str, qubits: Any, value: Any, factor: float) -> list[Operation]:
        node, scale = split_scale(to_node(value, self._leaves))
        acted = [i for i, letter in enumerate(letters) if letter != "I"]
        on = tuple([qubits[i] for i in acted])
        axes = tuple([LETTERS.index(letters[i]) for i in acted])
        return _rotation(on, axes, Angle.of(node), scale * factor) if acted else []

    def _coefficients(self, gate: SpecialUnitaryGate) -> Coefficients:
        terms = tuple([split_scale(to_node(value, self._leaves)) for value in gate.params])
        if terms not in self._blocks:
            if any(node[0] not in ("weight", "constant") for node, _ in terms):
                raise ValueError(
                    f"Each coefficient of {gate.name} must be a number or a multiple of a weight."
                )
            rows = [
                (node[1], scale, 0.0) if node[0] == "weight" else (0, 0.0, scale * node[1])
                for node, scale in terms
            ]
            self._blocks[terms] = Coefficients(*map(np.array, zip(*rows, strict=True)))
        return self._blocks[terms]

    def _evolution(self, gate: PauliEvolutionGate, qubits: tuple[int, ...]) -> Iterator[Operation]:
        """The exact exponential, as Qiskit's Statevector takes it."""
        total, time = hamiltonian(gate), gate.params[0]
        if commuting_terms(gate):
            for letters, acting, factor in total.to_sparse_list():
                yield from self._turn(letters, [qubits[i] for i in acting], time, 2 * factor.real)
        elif len(qubits) > MAX_EVOLUTION_QUBITS:
            raise ValueError(
                f"A PauliEvolutionGate whose terms do not commute spans {len(qubits)} qubits; the "
                f"limit is {MAX_EVOLUTION_QUBITS}. Use circuit.decompose() for its product formula."
            )
        elif is_symbolic(gate):
            levels, vectors = np.linalg.eigh(total.to_matrix())
            yield Fixed(qubits, unitary(vectors.conj().T))
            for chosen, share in _z_strings(levels, qubits):
                yield from self._turn("Z" * len(chosen), chosen, time, 2 * share)
            yield Fixed(qubits, unitary(vectors))
        else:
            yield Fixed(qubits, unitary(expm(-1j * float(time) * total.to_matrix())))


def _kraus(operators: list[np.ndarray]) -> np.ndarray:
    if len(operators[0]) > 2**MAX_CHANNEL_QUBITS:
        raise ValueError(f"A channel on more than {MAX_CHANNEL_QUBITS} qubits is not supported.")
    return transfer_matrix(operators)
