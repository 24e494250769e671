"""The circuit of one QMLP block."""

from typing import NamedTuple

from qiskit.circuit import Parameter, ParameterVector, QuantumCircuit

from qiskit_qcnn_noise.circuits.device import unshared


class QMLPCircuit(NamedTuple):
    """A block, with its inputs, its weights in order, and those of them that scale an input."""

    circuit: QuantumCircuit
    inputs: tuple[Parameter, ...]
    weights: tuple[Parameter, ...]
    scales: tuple[Parameter, ...]


def qmlp_circuit(
    num_qubits: int,
    num_layers: int,
    feature_map: QuantumCircuit | None = None,
    ansatz: QuantumCircuit | None = None,
    reencode: bool = False,
) -> QMLPCircuit:
    """Build a block: the encoding, then layers of a CRZ ring and RY on every qubit.

    Args:
        num_qubits: The width.
        num_layers: How many layers. An ansatz is used once, as it is.
        feature_map: Takes the place of H and RZ(x) on each qubit.
        ansatz: Takes the place of all layers.
        reencode: Encode before every layer, each input times a weight of its own. A layer's
            scales come before its other weights.
    """
    for name, given in (("feature_map", feature_map), ("ansatz", ansatz)):
        if given is not None and getattr(given, "num_qubits", None) != num_qubits:
            raise ValueError(f"{name} must be a QuantumCircuit on {num_qubits} qubits.")
    inputs = ParameterVector("x", num_qubits if feature_map is None else feature_map.num_parameters)
    weights = ParameterVector("θ", 0)
    circuit, scales = QuantumCircuit(num_qubits, name="QMLP"), []

    def take(count: int) -> list[Parameter]:
        weights.resize(len(weights) + count)
        return weights[len(weights) - count :]

    def append(part: QuantumCircuit, values: list) -> None:
        circuit.add_bits([bit for bit in part.clbits if bit not in circuit.clbits])
        circuit.add_register(*(each for each in part.cregs if each not in circuit.cregs))
        circuit.compose(unshared(part).assign_parameters(values), clbits=part.clbits, inplace=True)

    if feature_map is None:
        circuit.h(range(num_qubits))
    for layer in range(num_layers if ansatz is None else 1):
        if reencode or layer == 0:
            angles = list(inputs)
            if reencode:
                scales += (factors := take(len(inputs)))
                angles = [factor * value for factor, value in zip(factors, inputs, strict=True)]
            if feature_map is not None:
                append(feature_map, angles)
            else:
                for qubit, angle in enumerate(angles):
                    circuit.rz(angle, qubit)
        if ansatz is not None:
            append(ansatz, take(ansatz.num_parameters))
            continue
        for qubit, angle in enumerate(take(num_qubits if num_qubits > 1 else 0)):
            circuit.crz(angle, qubit, (qubit + 1) % num_qubits)
        for qubit, angle in enumerate(take(num_qubits)):
            circuit.ry(angle, qubit)
    return QMLPCircuit(circuit, tuple(inputs), tuple(weights), tuple(scales))
