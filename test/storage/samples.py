"""Plain data of each kind, whose fingerprints must stay what they were."""

import numpy as np
import pandas as pd
from qiskit import QuantumCircuit
from qiskit.circuit import ClassicalRegister, ParameterVector, QuantumRegister, library
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.noise import NoiseModel, pauli_error
from qiskit_machine_learning.optimizers import COBYLA

import qiskit_qcnn_noise as qn


def samples():
    w = ParameterVector("w", 3)
    circuit = QuantumCircuit(QuantumRegister(2, "data"), ClassicalRegister(1, "flag"), name="mine")
    inner = QuantumCircuit(1)
    inner.ry(2 * (np.pi - w[0]) * (np.pi - w[1]), 0)
    circuit.append(inner.to_gate(), [0])
    circuit.append(qn.SpecialUnitaryGate(w), [1])
    circuit.append(library.QFTGate(2), [0, 1])
    circuit.delay(10, 0)
    circuit.measure(0, 0)
    with circuit.if_test((circuit.cregs[0], 1)):
        circuit.x(1, label="marked")
    noise = NoiseModel()
    noise.add_quantum_error(pauli_error([("X", 0.25), ("I", 0.75)]), "sx", [1])
    noise.add_all_qubit_readout_error([[0.75, 0.25], [0.5, 0.5]])
    return {
        "python": {"b": (1, 2.5, None), "a": ["text", b"bytes", 1j, range(3)]},
        "arrays": [np.arange(6.0).reshape(2, 3), np.array(["a", 1], object), np.float32(0.5)],
        "frame": pd.DataFrame({"x": [0.5, 1.5]}, columns=pd.Index(["x"], object)),
        "generator": np.random.default_rng(0),
        "settings": [qn.GaussianNoise(0.1), qn.Adagrad(0.5), qn.CrossEntropy(), COBYLA(7)],
        "circuit": [circuit, list(w), SparsePauliOp(["XZ"], [0.5])],
        "noise": noise,
    }
