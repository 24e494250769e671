"""States of any Hamiltonians, and both papers' data: phase states, MNIST and four stand-ins."""

lazy from qiskit_qcnn_noise.datasets.mnist import fetch_mnist, load_mnist
lazy from qiskit_qcnn_noise.datasets.phases import load_phase_states, make_phase_states, phase_grid
lazy from qiskit_qcnn_noise.datasets.split import Split
lazy from qiskit_qcnn_noise.datasets.stand_ins import STAND_INS, make_stand_in
lazy from qiskit_qcnn_noise.datasets.states import make_states

__all__ = [
    "STAND_INS",
    "Split",
    "fetch_mnist",
    "load_mnist",
    "load_phase_states",
    "make_phase_states",
    "make_stand_in",
    "make_states",
    "phase_grid",
]
