import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import Statevector
from sklearn.base import clone

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.models.identity import identify
from qiskit_qcnn_noise.models.validation import Samples

X = np.random.default_rng(0).uniform(size=(20, 4))
y = (X[:, 0] > 0.5).astype(int)
STAR = [(1, 0), (1, 2), (3, 1)]


@pytest.mark.parametrize(
    ("entanglement", "pairs"),
    [
        ("ring", [(0, 1), (1, 2), (2, 3), (3, 0)]),
        ("line", [(0, 1), (1, 2), (2, 3)]),
        (STAR, STAR),
        (np.array(STAR), STAR),
        ([[0, 1], [1, 0]], [(0, 1), (1, 0)]),
        ([], []),
    ],
)
def test_each_pair_gets_a_crz_in_each_layer(entanglement, pairs):
    network = qn.QMLP(4, 2, 2, entanglement=entanglement)
    weights = np.random.default_rng(1).normal(size=network.num_weights)
    circuit, angles = QuantumCircuit(4), iter(weights)
    for qubit in range(4):
        circuit.h(qubit)
        circuit.rz(X[0, qubit], qubit)
    for _ in range(2):
        for pair in pairs:
            circuit.crz(next(angles), *pair)
        for qubit in range(4):
            circuit.ry(next(angles), qubit)
    values = [Statevector(circuit).probabilities([qubit]) @ [1, -1] for qubit in range(4)]
    assert_allclose(network.forward(X[:1], weights)[0], values @ np.reshape(list(angles), (4, 2)))


@pytest.mark.parametrize(
    ("entanglement", "message"),
    [
        ("full", "'ring', 'line' or a list"),
        (3, "'ring', 'line' or a list"),
        ({(0, 1)}, "'ring', 'line' or a list"),
        *(([pair], "two different qubits from 0 to 3") for pair in [(0, 4), (-1, 0), (1, 1), 1]),
        *(([pair], "two different") for pair in [(0, 1, 1), (0.0, 1.0), (True, False), "01"]),
        ([(0, 1), [0, 1]], "more than once"),
    ],
)
def test_bad_pairs_are_refused(entanglement, message):
    with pytest.raises(ValueError, match=message):
        qn.QMLPClassifier(entanglement=entanglement).fit(X, y)


def test_it_is_refused_where_ansatzes_replace_all_layers():
    with pytest.raises(ValueError, match="no effect"):
        qn.QMLP(4, 2, ansatz=efficient_su2(4), entanglement="line")
    network = qn.DeepQMLP(4, 2, ansatz=[efficient_su2(4), None], entanglement="line")
    assert list(network.roles).count("crz") == 6


@pytest.mark.parametrize(
    ("kind", "entanglement", "count"),
    [
        (qn.QMLPClassifier, STAR, 6),
        (qn.QMLPRegressor, "line", 6),
        (qn.DeepQMLPClassifier, np.array(STAR[:2]), 8),
        (qn.DeepQMLPRegressor, [], 0),
    ],
)
def test_estimators_keep_it_through_clones_and_files(kind, entanglement, count, tmp_path):
    model = clone(kind(entanglement=entanglement, num_layers=2, max_iter=2, random_state=0)).fit(
        X, y
    )
    qn.save(model, tmp_path / "model.qnn")
    loaded = qn.load(tmp_path / "model.qnn")
    assert list(loaded.network_.roles).count("crz") == count
    assert_allclose(loaded.mean_loss(X, y), model.mean_loss(X, y))


def test_an_added_parameter_names_another_fit_only_away_from_its_default():
    def identity(given):
        return identify("QMLPClassifier", given, None, Samples(X, y, np.ones(len(X))))

    today = qn.QMLPClassifier(entanglement="ring").get_params()
    earlier = {name: value for name, value in today.items() if name != "entanglement"}
    others = [today | {"entanglement": each} for each in ("line", STAR, np.array(STAR[:2]))]
    assert identity(today) == identity(earlier)
    assert len({identity(given) for given in [today, *others]}) == 4
