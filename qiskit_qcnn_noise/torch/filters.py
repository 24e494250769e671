"""The circuit that a convolution slides over an image, unless the user brings one."""

import math
from typing import Any

import torch
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qiskit_qcnn_noise.neural_networks.circuit_network import CircuitNetwork

_COUPLING_SPREAD, _TURN_SPREAD = 0.3, 0.5


def filter_network(patch_size: int, num_qubits: int, **options: Any) -> CircuitNetwork:
    """Qubits that each take in a whole patch, meet their neighbours, and are read along Z.

    The axes of the encoding alternate, so no two gates in a row commute. The weights are each
    qubit's scales, then the couplings, then each qubit's last two angles.
    """
    values = ParameterVector("x", patch_size)
    scales = ParameterVector("scale", num_qubits * patch_size)
    couplings = ParameterVector("coupling", num_qubits - 1)
    turns = ParameterVector("turn", 2 * num_qubits)
    circuit, qubits = QuantumCircuit(num_qubits), range(num_qubits)
    circuit.h(qubits)
    for position, value in enumerate(values):
        rotate = circuit.rz if position % 2 else circuit.ry
        for qubit in qubits:
            rotate(scales[qubit * patch_size + position] * value, qubit)
    for qubit, coupling in enumerate(couplings):
        circuit.rzz(coupling, qubit, qubit + 1)
    for qubit in qubits:
        circuit.rz(turns[2 * qubit], qubit)
        circuit.rx(turns[2 * qubit + 1], qubit)
    reads = [SparsePauliOp.from_sparse_list([("Z", [qubit], 1)], num_qubits) for qubit in qubits]
    return CircuitNetwork(circuit, values, [*scales, *couplings, *turns], reads, **options)


def draw_filters_in_place(weights: torch.Tensor, patch_size: int, num_qubits: int) -> None:
    """Start each qubit turning by about a radian in all, whatever the size of the patch."""
    sizes = [num_qubits * patch_size, num_qubits - 1, 2 * num_qubits]
    spreads = [1 / math.sqrt(patch_size), _COUPLING_SPREAD, _TURN_SPREAD]
    for part, spread in zip(weights.detach().split(sizes, dim=1), spreads, strict=True):
        part.normal_(std=spread)
