"""The QCNN's default recipe beside classical baselines. Name sections to run only those."""

import sys
from unittest import mock

import numpy as np
from qiskit.circuit import ParameterVector, QuantumCircuit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC, SVR

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.ansatzes.qcnn import qcnn_circuit
from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from test.benchmarks import validation_sets
from test.benchmarks.accuracy import held_out, over_seeds
from test.benchmarks.timing import MNIST, print_table


class Unentangled:
    """A QCNN of which only one SU(2) on each kept qubit is left."""

    @staticmethod
    def network_type(**options):
        def one_qubit_gates(width, *others):
            whole = qcnn_circuit(width, *others)
            circuit, weights = QuantumCircuit(width), ParameterVector("w", 3 * len(whole.kept))
            for index, qubit in enumerate(whole.kept):
                circuit.append(SpecialUnitaryGate(weights[3 * index : 3 * index + 3]), [qubit])
            return circuit, tuple(weights), whole.kept

        with mock.patch("qiskit_qcnn_noise.neural_networks.qcnn.qcnn_circuit", one_qubit_gates):
            return qn.QCNN(**options)


class UnentangledClassifier(Unentangled, qn.QCNNClassifier):
    pass


class UnentangledRegressor(Unentangled, qn.QCNNRegressor):
    pass


def qcnn():
    tasks = {"phase states, loss": (qn.datasets.load_phase_states(), True)}
    if MNIST.is_dir():
        ten = qn.datasets.load_mnist(MNIST, range(10), train_size=10_000, test_size=None)
        tasks["MNIST, 1 against the rest"] = qn.datasets.load_mnist(MNIST), True
        tasks["MNIST, ten digits"] = ten, False
    else:
        print("Skipped: the MNIST files are not in ../shared/mnist.\n")

    def row(name, data, also_noisy):
        form, kind, flat = ".1%", qn.QCNNClassifier, UnentangledClassifier
        classical = [LogisticRegression(max_iter=2000), SVC()]  # pixels already share one scale
        if np.iscomplexobj(data.X_train):
            form, kind, flat = ".4f", qn.QCNNRegressor, UnentangledRegressor
            classical = [Ridge(), SVR()]
        noisy = kind(noise=qn.GaussianNoise(1e-3), gradient="finite_difference")
        cells = [over_seeds(held_out, kind(), *data)]
        cells += [also_noisy and over_seeds(held_out, noisy, *data)]
        cells += [over_seeds(held_out, flat(), *data)]
        cells += [held_out(model, None, *data) for model in classical]
        return [name, *(format(cell, form) if cell else "" for cell in cells)]

    header = ["task", "QCNN", "trained under sigma 1e-3", "without entangling gates"]
    print_table([*header, "linear", "RBF kernel"], (row(n, *task) for n, task in tasks.items()))


def validation():
    others = validation_sets.images_to_classify() | validation_sets.states_to_regress()
    print_table(
        ["validation data: accuracy, or loss", "QCNN"],
        (
            [name, f"{held_out(kind(random_state=0), None, *data):.4f}"]
            for name, data in others.items()
            for kind in [qn.QCNNRegressor if np.iscomplexobj(data.X_train) else qn.QCNNClassifier]
        ),
    )


SECTIONS = (qcnn, validation)

if __name__ == "__main__":
    for section in SECTIONS:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
