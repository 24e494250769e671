"""What a noisy measurement reads, and how a device's calibration circuits would undo that."""

import numpy as np
from qiskit.circuit import QuantumCircuit

from qiskit_qcnn_noise.circuits.steps import flatten
from qiskit_qcnn_noise.noise.device_errors import READOUT
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.noise.pauli_basis import transfer_matrix
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.transpiling.compiler import one_qubit_gates

_ZERO_STATE = np.array([1.0, 0, 0, 1])


def reading(
    turn: QuantumCircuit, qubit: int, errors: ErrorTable, report: NoiseReport
) -> np.ndarray:
    """The mean sign read after a one-qubit circuit, as factors on I, X, Y and Z before it.

    The circuit's gates are ideal, except under a device's model.
    """
    is_device = errors.target is not None
    gates = [
        step.operation
        for step in flatten(one_qubit_gates(turn, errors.target) if is_device else turn)
    ]
    total = np.eye(4)
    for matrix, name in [
        *((transfer_matrix([gate.to_matrix()]), is_device and gate.name) for gate in gates),
        (np.eye(4), "measure"),
        (np.eye(4), READOUT),
    ]:
        total = matrix @ total
        if name and (error := errors.find(name, (qubit,))):
            report.counts[name, (qubit,), error.description] += 1
            total = error.matrix @ total
    return total[3]


def unbiasing(qubit: int, errors: ErrorTable) -> np.ndarray:
    """The map from a qubit's Paulis as read to the true ones, calibrated on the states 0 and 1."""
    still, flip = QuantumCircuit(1), QuantumCircuit(1)
    flip.x(0)
    zero, one = (
        reading(each, qubit, errors, NoiseReport()) @ _ZERO_STATE for each in (still, flip)
    )
    if zero - one < 1e-9:
        raise ValueError(f"Readout cannot be mitigated: qubit {qubit} does not tell 0 from 1.")
    matrix = np.eye(4)
    matrix[1:] *= 2 / (zero - one)
    matrix[1:, 0] = -(zero + one) / (zero - one)
    return matrix
