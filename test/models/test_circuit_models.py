"""The estimators around a user's circuit, on states and on probabilities."""

import numpy as np
import pandas as pd
import pytest
from qiskit.circuit.library import efficient_su2, real_amplitudes, z_feature_map
from qiskit.quantum_info import DensityMatrix, Pauli, Statevector
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.circuit.library import raw_feature_vector
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss

import qiskit_qcnn_noise as qn
from test.neural_networks.test_states import preparing
from test.references import random_states

STATES = random_states(np.random.default_rng(0), 40, 2)
VALUES = np.array([Statevector(row).expectation_value(Pauli("XZ")).real for row in STATES])
X, Y = load_iris(return_X_y=True)


def reloaded(model, folder):
    qn.save(model, folder / "model.qnn")
    return qn.load(folder / "model.qnn")


def test_a_regressor_learns_an_observable_from_states_in_any_form(tmp_path):
    model = qn.CircuitRegressor(efficient_su2(2), takes_states=True, alpha=0, random_state=0)
    model.fit(STATES[:30], VALUES[:30])
    forms = [Statevector, DensityMatrix, preparing, lambda row: DensityMatrix(row).data, list]
    for form in forms:
        assert model.predict([*map(form, STATES[30:])]) == pytest.approx(VALUES[30:], abs=0.02)
        again = clone(model).fit([*map(form, STATES[:30])], VALUES[:30])
        assert again.score(STATES[30:], VALUES[30:]) > 0.99
    assert reloaded(model, tmp_path).predict(STATES) == pytest.approx(model.predict(STATES))
    real = [0.6, 0, 0, 0.8]
    assert model.predict([np.outer(real, real)]) == pytest.approx(model.predict([real]))
    on_device = model.using(backend=FakeManilaV2(), shots=4000).predict(STATES[:3])
    assert on_device == pytest.approx(VALUES[:3], abs=0.25)


@pytest.mark.parametrize("interpret", [None, lambda outcome: outcome // 6])
@pytest.mark.parametrize("loss", [None, "squared_error"])
def test_probabilities_are_those_of_the_circuit(interpret, loss, tmp_path):
    features, ansatz = z_feature_map(4, reps=1), real_amplitudes(4, reps=3)
    circuit, labels = features.compose(ansatz), np.array(["c", "b", "a"])[Y]
    options = {"feature_range": (0, 1), "interpret": interpret, "loss": loss, "random_state": 0}
    model = qn.CircuitClassifier(circuit, features.parameters, readout="probabilities", **options)
    model.fit(X, labels)
    state = Statevector(circuit.assign_parameters([*model.encode(X[:1])[0], *model.weights_]))
    classes = [(interpret or (lambda outcome: outcome % 3))(outcome) for outcome in range(16)]
    chances = model.predict_proba(X)
    assert chances[0] == pytest.approx(np.bincount(classes, state.probabilities()))
    squares = ((chances - (labels[:, None] == model.classes_)) ** 2).sum(axis=1).mean()
    assert model.mean_loss(X, labels) == pytest.approx(
        squares if loss else log_loss(labels, chances)
    )
    assert model.score(X, labels) > 0.8
    assert reloaded(model, tmp_path).predict_proba(X) == pytest.approx(chances)
    assert model.interpret is interpret
    assert model.using(shots=4000).predict_proba(X) == pytest.approx(chances, abs=0.04)


def test_a_raw_feature_vector_trains_and_is_stored(tmp_path):
    raw, table = raw_feature_vector(4), pd.DataFrame(X, columns=list("abcd"))
    model = qn.CircuitClassifier(raw.compose(real_amplitudes(2)), raw.parameters, random_state=0)
    assert model.fit(table, Y).score(table, Y) > 0.93
    assert reloaded(model, tmp_path).predict_proba(table) == pytest.approx(
        model.predict_proba(table)
    )


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({}, np.ones((2, 8)), "has 4 amplitudes, but those of X have 8"),
        ({}, np.ones((2, 4, 3)), "a vector or a square matrix"),
        ({}, [[1, 0, 0, 0], [0, 0, 0, 0]], "Row 1 is all zero"),
        ({"feature_range": "auto"}, STATES[:2], "feature_range"),
        ({"takes_states": False}, STATES[:2], "takes_states"),
        ({"interpret": [0, 1, 0, 1]}, STATES[:2], "needs readout='probabilities'"),
        (
            {"readout": "probabilities", "observables": "ZZ"},
            STATES[:2],
            "needs readout='observables'",
        ),
        (
            {"readout": "probabilities", "interpret": [0, 1, 2, 0]},
            STATES[:2],
            "gives 2 for the outcome 2",
        ),
        ({"readout": "counts"}, STATES[:2], "readout"),
    ],
)
def test_bad_input_is_named(options, rows, message):
    with pytest.raises(ValueError, match=message):
        qn.CircuitClassifier(real_amplitudes(2), **{"takes_states": True} | options).fit(
            rows, [0, 1]
        )
