import numpy as np
import pytest
from qiskit.circuit.library import real_amplitudes, z_feature_map
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import qiskit_qcnn_noise as qn

X, y = load_iris(return_X_y=True)


@parametrize_with_checks(
    [
        qn.QMLPClassifier(),
        qn.QMLPRegressor(),
        qn.DeepQMLPClassifier(),
        qn.DeepQMLPRegressor(),
        qn.QCNNClassifier(),
        qn.QCNNRegressor(),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_grid_search_over_noise_in_two_processes():
    pipeline = make_pipeline(StandardScaler(), qn.QMLPClassifier(max_iter=30, random_state=0))
    levels = [qn.noise.depolarizing_model(0, 0), qn.noise.depolarizing_model(1, 1)]
    search = GridSearchCV(pipeline, {"qmlpclassifier__noise": levels}, cv=3, n_jobs=2).fit(X, y)
    clean, dead = search.cv_results_["mean_test_score"]
    assert clean > 0.9
    assert dead == pytest.approx(1 / 3, abs=0.02)


def test_own_circuit_in_cross_validation():
    encoding, ansatz = z_feature_map(4, reps=1), real_amplitudes(4, reps=2)
    model = qn.CircuitClassifier(
        encoding.compose(ansatz), encoding.parameters, feature_range=(0, 1.5), random_state=0
    )
    assert cross_val_score(model, X, y, cv=3).mean() > 0.9


def test_quantum_states_in_cross_validation():
    rng = np.random.default_rng(0)
    labels = np.arange(40) % 2
    states = np.eye(8)[labels] + 0.1 * (rng.normal(size=(40, 8)) + 1j * rng.normal(size=(40, 8)))
    model = clone(qn.QCNNClassifier(max_iter=30, random_state=0))
    assert cross_val_score(model, states, labels, cv=2).min() > 0.9
