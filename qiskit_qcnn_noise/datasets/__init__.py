"""The data of both papers: phase states, MNIST, and stand-ins for four synthetic sets."""

lazy from qiskit_qcnn_noise.datasets.mnist import fetch_mnist, load_mnist
lazy from qiskit_qcnn_noise.datasets.phases import load_phase_states, make_phase_states, phase_grid
lazy from qiskit_qcnn_noise.datasets.split import Split
lazy from qiskit_qcnn_noise.datasets.stand_ins import STAND_INS, make_stand_in

__all__ = [
    "STAND_INS",
    "Split",
    "fetch_mnist",
    "load_mnist",
    "load_phase_states",
    "make_phase_states",
    "make_stand_in",
    "phase_grid",
]
