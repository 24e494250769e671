"""From measured bits to Pauli values, with the readout error undone on request."""

from collections.abc import Iterator, Sequence

import numpy as np
from qiskit.circuit import ClassicalRegister, QuantumCircuit
from qiskit.primitives import DataBin, SamplerPubResult
from qiskit.transpiler import Target

from qiskit_qcnn_noise.circuits.outcomes import BitMap
from qiskit_qcnn_noise.transpiling.compiler import one_qubit_gates

CALIBRATION_CIRCUITS = 2
_REGISTER = "qcnn_readout"


def measure(circuit: QuantumCircuit, qubits: Sequence[int]) -> None:
    """Add to a circuit the measurements of these physical qubits.

    The result names them itself, so it can be read after the device's best layout has changed.
    """
    record = ClassicalRegister(len(qubits), _REGISTER)
    circuit.add_register(record)
    circuit.measure(qubits, record)
    circuit.metadata = {"qubits": list(qubits)}


def measured_qubits(result: SamplerPubResult) -> list[int]:
    """The physical qubit of each bit."""
    return [int(qubit) for qubit in result.metadata["circuit_metadata"]["qubits"]]


def result_of_means(
    circuit: QuantumCircuit, strings: Sequence[tuple[int, ...]], means: np.ndarray
) -> SamplerPubResult:
    """A result without bits. For each circuit it has the mean sign of each set of bit positions."""
    data = DataBin(means=means, shape=means.shape)
    return SamplerPubResult(data, {"circuit_metadata": circuit.metadata, "strings": strings})


def calibration_circuits(qubits: Sequence[int], target: Target) -> list[QuantumCircuit]:
    """The circuits that read the qubits all in 0, and all in 1."""
    flip = QuantumCircuit(1)
    flip.x(0)
    flip = one_qubit_gates(flip, target)
    zeros, ones = QuantumCircuit(target.num_qubits), QuantumCircuit(target.num_qubits)
    for qubit in qubits:
        ones.compose(flip, [qubit], inplace=True)
    measure(zeros, qubits)
    measure(ones, qubits)
    return [zeros, ones]


def unbiased_signs(zeros: SamplerPubResult, ones: SamplerPubResult) -> dict[int, np.ndarray]:
    """For each qubit, what a 0 and a 1 must count for their mean to be Z before readout."""
    signs = {}
    each_bit = [[position] for position in range(len(measured_qubits(zeros)))]
    false_ones, true_ones = ((1 - pauli_values(r, each_bit, None)[0]) / 2 for r in (zeros, ones))
    for qubit, false, true in zip(measured_qubits(zeros), false_ones, true_ones, strict=True):
        if true <= false:
            raise ValueError(
                f"Readout cannot be mitigated: qubit {qubit} did not tell 0 from 1 in its "
                "calibration circuits. Use more shots or another layout."
            )
        signs[qubit] = np.linalg.solve([[1 - false, false], [1 - true, true]], [1, -1])
    return signs


def pauli_values(
    result: SamplerPubResult,
    supports: Sequence[Sequence[int]],
    signs: dict[int, np.ndarray] | None,
) -> np.ndarray:
    """The mean sign of each set of bit positions, shaped (circuits, supports)."""
    qubits = measured_qubits(result)
    worth = [np.array([1.0, -1.0]) if signs is None else signs[qubit] for qubit in qubits]
    read = _from_means if "strings" in result.metadata else _from_bits
    return np.stack(list(read(result, supports, worth)), axis=1).clip(-1, 1)


def _from_bits(
    result: SamplerPubResult, supports: Sequence[Sequence[int]], worth: list[np.ndarray]
) -> Iterator[np.ndarray]:
    packed = result.data[_REGISTER]
    bits = packed.to_bool_array(order="little").reshape(-1, packed.num_shots, packed.num_bits)
    if len(supports) + 1 == (size := 2**packed.num_bits):  # all of them follow from the counts
        outcomes = bits @ 2 ** np.arange(packed.num_bits)
        counts = np.array([np.bincount(each, minlength=size) for each in outcomes])
        means = BitMap([np.array([[1, 1], own]) for own in worth]).apply(counts) / packed.num_shots
        yield from (means[:, sum(1 << position for position in support)] for support in supports)
        return
    for support in supports:
        total = np.ones(bits.shape[:2])
        for position in support:
            zero, one = worth[position]
            total *= np.where(bits[..., position], one, zero)
        yield total.mean(axis=1)


def _from_means(
    result: SamplerPubResult, supports: Sequence[Sequence[int]], worth: list[np.ndarray]
) -> Iterator[np.ndarray]:
    """A bit is worth an offset plus a multiple of its sign, so a product is a sum over subsets."""
    table = result.data.means
    means = {(): np.ones(len(table))} | dict(zip(result.metadata["strings"], table.T, strict=True))
    for support in supports:
        terms: dict[tuple[int, ...], float] = {(): 1.0}
        for position in support:
            zero, one = worth[position]
            parts = {(): (zero + one) / 2, (position,): (zero - one) / 2}
            terms = {a + b: x * y for a, x in terms.items() for b, y in parts.items() if y}
        yield np.sum([factor * means[subset] for subset, factor in terms.items()], axis=0)
