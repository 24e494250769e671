"""From measured bits to Pauli values, with the readout error undone on request."""

from collections.abc import Sequence

import numpy as np
from qiskit.circuit import ClassicalRegister, QuantumCircuit
from qiskit.primitives import SamplerPubResult
from qiskit.transpiler import Target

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


def bits_of(result: SamplerPubResult) -> np.ndarray:
    """The bits, shaped (circuits, shots, measured qubits)."""
    bits = result.data[_REGISTER]
    return bits.to_bool_array(order="little").reshape(-1, bits.num_shots, bits.num_bits)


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
    false_ones, true_ones = (bits_of(result)[0].mean(axis=0) for result in (zeros, ones))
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
    bits, qubits = bits_of(result), measured_qubits(result)
    values = np.empty((len(bits), len(supports)))
    for column, support in enumerate(supports):
        product = np.ones(bits.shape[:2])
        for position in support:
            zero, one = (1, -1) if signs is None else signs[qubits[position]]
            product *= np.where(bits[..., position], one, zero)
        values[:, column] = product.mean(axis=1)
    return values.clip(-1, 1)
