"""The circuit of one QMLP stage."""

from collections import Counter
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import Parameter, ParameterVector, QuantumCircuit

from qiskit_qcnn_noise.circuits.steps import unshared


class QMLPCircuit(NamedTuple):
    """A stage, with its inputs, its weights in order, and each weight's role and layer."""

    circuit: QuantumCircuit
    inputs: tuple[Parameter, ...]
    weights: tuple[Parameter, ...]
    roles: tuple[str, ...]
    layers: tuple[int, ...]


def entangled_pairs(entanglement: Any, num_qubits: int) -> list[tuple[int, int]]:
    """The control and the target of each CRZ of a layer."""
    if isinstance(entanglement, str) and entanglement in ("ring", "line"):
        count = num_qubits if entanglement == "ring" and num_qubits > 1 else num_qubits - 1
        return [(qubit, (qubit + 1) % num_qubits) for qubit in range(count)]
    listed = entanglement.tolist() if isinstance(entanglement, np.ndarray) else entanglement
    if not isinstance(listed, list | tuple):
        raise ValueError(
            f"entanglement must be 'ring', 'line' or a list of pairs, got {entanglement!r}."
        )
    for pair in listed:
        qubits = list(pair) if isinstance(pair, list | tuple | np.ndarray) else []
        are_numbers = all(isinstance(q, Integral) and not isinstance(q, bool) for q in qubits)
        if not (are_numbers and len(qubits) == len(set(qubits) & set(range(num_qubits))) == 2):
            raise ValueError(
                f"Each pair of entanglement must be two different qubits from 0 to "
                f"{num_qubits - 1}, got {pair!r}."
            )
    pairs = [(int(control), int(target)) for control, target in listed]
    if repeated := [pair for pair, count in Counter(pairs).items() if count > 1]:
        raise ValueError(f"entanglement lists the pair {repeated[0]} more than once.")
    return pairs


def qmlp_circuit(
    num_qubits: int,
    num_layers: int,
    feature_map: QuantumCircuit | None = None,
    ansatz: QuantumCircuit | None = None,
    reencode: bool = False,
    entanglement: Any = "ring",
    mixed: bool = False,
) -> QMLPCircuit:
    """Build a stage: the encoding, then layers of CRZs and an RY on every qubit.

    Args:
        num_qubits: The width.
        num_layers: How many layers. An ansatz is used once, as it is.
        feature_map: Replaces H and RZ(x) on each qubit.
        ansatz: Replaces all layers.
        reencode: Encode before every layer, each input times a scale plus an offset. A layer's
            weights start with its scales, then its offsets.
        entanglement: The pairs that get a CRZ.
        mixed: Each encoding has inputs of its own, and adds an offset to each but has no scales.
    """
    for name, given in (("feature_map", feature_map), ("ansatz", ansatz)):
        if given is not None and getattr(given, "num_qubits", None) != num_qubits:
            raise ValueError(f"{name} must be a QuantumCircuit on {num_qubits} qubits.")
    pairs = entangled_pairs(entanglement, num_qubits)
    count = num_qubits if feature_map is None else feature_map.num_parameters
    depth = num_layers if ansatz is None else 1
    inputs = ParameterVector("x", count * depth if mixed and reencode else count)
    weights = ParameterVector("θ", 0)
    circuit = QuantumCircuit(num_qubits, name="QMLP")
    roles: list[str] = []
    layers: list[int] = []

    def take(role: str, count: int) -> list[Parameter]:
        roles.extend([role] * count)
        layers.extend([layer] * count)
        weights.resize(len(weights) + count)
        return weights[len(weights) - count :]

    def append(part: QuantumCircuit, values: list) -> None:
        circuit.add_bits([bit for bit in part.clbits if bit not in circuit.clbits])
        circuit.add_register(*(each for each in part.cregs if each not in circuit.cregs))
        circuit.compose(unshared(part).assign_parameters(values), clbits=part.clbits, inplace=True)

    if feature_map is None:
        circuit.h(range(num_qubits))
    for layer in range(depth):
        if reencode or layer == 0:
            angles = list(inputs)
            if mixed:
                own = zip(inputs[layer * count :], take("offset", count), strict=False)
                angles = [x + b for x, b in own]
            elif reencode:
                scales, offsets = take("scale", len(inputs)), take("offset", len(inputs))
                angles = [a * x + b for a, x, b in zip(scales, inputs, offsets, strict=True)]
            if feature_map is not None:
                append(feature_map, angles)
            else:
                for qubit, angle in enumerate(angles):
                    circuit.rz(angle, qubit)
        if ansatz is not None:
            append(ansatz, take("ansatz", ansatz.num_parameters))
            continue
        for pair, angle in zip(pairs, take("crz", len(pairs)), strict=True):
            circuit.crz(angle, *pair)
        for qubit, angle in enumerate(take("ry", num_qubits)):
            circuit.ry(angle, qubit)
    return QMLPCircuit(circuit, tuple(inputs), tuple(weights), tuple(roles), tuple(layers))
