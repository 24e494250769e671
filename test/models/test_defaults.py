"""The default recipes learn, on other draws of data than those of the accuracy benchmark."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import Operator, random_statevector
from sklearn.datasets import load_digits, load_iris, load_wine, make_circles, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.ansatzes.qcnn import num_kept

TABLES = {
    "moons": make_moons(900, noise=0.1, random_state=3),
    "circles": make_circles(900, noise=0.08, factor=0.6, random_state=3),
    "iris": load_iris(return_X_y=True),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("kind", [qn.QMLPClassifier, qn.DeepQMLPClassifier])
def test_tables_are_learnt_about_as_well_as_by_a_kernel_machine(kind, name, seed):
    X, y = TABLES[name]
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
    baseline = make_pipeline(StandardScaler(), SVC()).fit(X, y).score(X_test, y_test)
    slack = max(0.02, 3.5 / len(y_test))
    assert kind(random_state=seed).fit(X, y).score(X_test, y_test) > baseline - slack


@pytest.mark.parametrize("kind", [qn.QMLPClassifier, qn.DeepQMLPClassifier])
def test_a_dozen_wide_rows_are_not_drowned_by_the_penalty(kind):
    X, y = load_wine(return_X_y=True)
    assert kind(random_state=0).fit(X[::15], y[::15]).score(X, y) > 0.8


def test_the_qcnn_widens_to_tell_ten_classes_apart():
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, train_size=500, random_state=0)
    model = qn.QCNNClassifier(random_state=0, max_iter=150).fit(X, y)
    assert (model.network_.num_qubits, len(model.network_.kept)) == (7, 4)
    baseline = LogisticRegression(max_iter=1000).fit(X, y).score(X_test, y_test)
    assert model.score(X_test, y_test) > baseline - 0.03
    assert qn.QCNNClassifier(max_iter=0).fit(X, y == 1).network_.num_qubits == 6


@pytest.fixture(scope="module")
def phases():
    row = np.column_stack([np.linspace(1e-6, 1.6, 51), np.zeros(51)])
    elsewhere = np.random.default_rng(3).uniform((0, -1.6), (1.6, 1.6), (150, 2))
    return qn.datasets.make_phase_states(row), qn.datasets.make_phase_states(elsewhere)


def test_one_row_of_phase_states_predicts_the_diagram_better_than_in_the_paper(phases):
    (X, y), (X_test, y_test) = phases
    model = qn.QCNNRegressor(random_state=0).fit(X, y)
    assert np.mean((model.predict(X_test) - y_test) ** 2) < 0.0199


def test_a_regressor_on_states_scales_with_y_and_learns_it_shifted(phases):
    (X, y), (X_test, _) = phases
    model = qn.QCNNRegressor(max_iter=10, random_state=0)
    plain = model.fit(X, y).predict(X_test)
    for factor in (1.01, 1e6):
        assert_allclose(model.fit(X, factor * y).predict(X_test) / factor, plain, atol=1e-4)
    assert_allclose(model.fit(X, y + 100).predict(X_test) - 100, plain, atol=1e-4)


@pytest.mark.parametrize("shift", [0, 0.5, -70])
def test_a_bias_that_the_states_need_is_learnt(shift):
    states = np.array([random_statevector(8, seed).data for seed in range(300)])
    y = np.abs(states) ** 2 @ ([1, -1] * 4) + shift
    model = qn.QCNNRegressor(random_state=0).fit(states[:200], y[:200])
    assert model.score(states[200:], y[200:]) > 0.98


def test_a_users_feature_map_starts_as_it_was_written():
    X, y = TABLES["moons"]
    encoding = zz_feature_map(2)
    model = qn.QMLPClassifier(feature_map=encoding, feature_range=None, num_layers=1, max_iter=0)
    bound = model.fit(X, y).bound_circuits(X[:1])[0][0]
    del bound.data[len(encoding.data) :]
    assert Operator(bound) == Operator(encoding.assign_parameters(X[0]))


@pytest.mark.parametrize(
    ("options", "batch_size", "steps"),
    [
        ({}, 180, 100),
        ({"max_iter": 2}, 180, 10),
        ({"gradient": "adjoint"}, None, 100),
        ({"optimizer": "adam", "max_iter": 2}, None, 2),
        ({"batch_size": 450, "max_iter": 2}, 450, 4),
    ],
)
def test_measured_gradients_take_batches_by_default(options, batch_size, steps):
    losses = []
    model = qn.QMLPClassifier(noise=qn.GaussianNoise(0.001), random_state=0, **options)
    model.set_params(callback=lambda _, loss: losses.append(loss)).fit(*TABLES["moons"])
    assert (model.history_.attrs["batch_size"], len(losses)) == (batch_size, steps)


@pytest.mark.parametrize(("width", "pool", "kept"), [(3, 2, 2), (8, 3, 4), (9, 2, 3), (14, 3, 2)])
def test_the_count_of_kept_qubits(width, pool, kept):
    assert num_kept(width, pool) == len(qn.QCNN(width, pool).kept) == kept
