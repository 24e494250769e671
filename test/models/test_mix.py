"""The QMLPs' trained mix of features, and the choice of their penalty."""

from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from qiskit.circuit.library import efficient_su2, zz_feature_map
from qiskit.quantum_info import Statevector
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.models import training
from test.references import numerical_gradient

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(40, 5)), np.arange(40) % 2
NOISE = qn.noise.depolarizing_model(0.01, 0.05)


def test_each_angle_is_a_mix_of_the_features_plus_an_offset():
    mixed = qn.QMLP(2, 2, 1, num_features=5)
    weights, plain = RNG.normal(size=mixed.num_weights), qn.QMLP(2, 2, 1)
    offsets, rest, matrix = np.split(weights, [2, -10])
    angles = X @ matrix.reshape(5, 2) + offsets
    assert mixed.forward(X, weights) == pytest.approx(plain.forward(angles, rest))
    (circuit,) = mixed.bound_circuits(X[3], weights)
    assert Statevector(circuit).equiv(Statevector(plain.bound_circuits(angles[3], rest)[0]))


@pytest.mark.parametrize("gradient", ["adjoint", "finite_difference", "parameter_shift"])
@pytest.mark.parametrize("stages", [1, 2])
def test_every_kind_of_slope_is_the_numerical_one(gradient, stages):
    options = {"num_features": 5, "reencode": True, "bias": True, "input_gradients": True}
    network = qn.DeepQMLP(2, 2, 2, stages, noise=NOISE, gradient=gradient, **options)
    rows, weights, pull = X[:3], RNG.normal(size=network.num_weights), RNG.normal(size=(3, 2))
    by_weights = numerical_gradient(lambda point: network.forward(rows, point), weights)
    by_row = numerical_gradient(lambda row: network.forward(row, weights)[0], rows[2])
    found, (outputs, pull_back) = network.backward(rows, weights), network.vjp(rows, weights)
    assert found[0][2] == pytest.approx(by_row, abs=1e-4)
    assert found[1] == pytest.approx(by_weights, abs=1e-4)
    assert pull_back(pull)[0][2] == pytest.approx(pull[2] @ by_row, abs=1e-4)
    assert pull_back(pull)[1] == pytest.approx(np.tensordot(pull, by_weights), abs=1e-4)
    expected = np.tensordot(2 * (outputs - pull) / 3, by_weights)
    assert network.loss_and_gradient(rows, pull, weights)[1] == pytest.approx(expected, abs=1e-4)


def test_on_a_device_more_features_cost_no_more_circuits():
    def cost(features):
        model = qn.QMLPClassifier(num_qubits=4, backend=FakeManilaV2(), max_iter=2)
        found = qn.estimate_cost(model, RNG.normal(size=(6, features)), Y[:6])
        return found.jobs, found.circuits

    assert cost(30) == cost(2) == (2, 2 * 6 * (1 + 2 * 4 * (4 + 3 + 4)))


@pytest.mark.parametrize("kind", [qn.QMLPClassifier, qn.DeepQMLPClassifier])
def test_thirty_features_fit_a_device_of_five_qubits(kind, tmp_path):
    rows, labels = load_breast_cancer(return_X_y=True)
    model = kind(num_qubits=5, num_layers=2, random_state=0).fit(rows[::2], labels[::2])
    assert model.using(backend=FakeManilaV2()).score(rows[1:200:2], labels[1:200:2]) > 0.9
    qn.save(model, tmp_path / "model.qnn")
    loaded = qn.load(tmp_path / "model.qnn")
    assert loaded.predict_proba(rows) == pytest.approx(model.predict_proba(rows))
    assert qn.attack(model, rows[:20], labels[:20], 0.2).loss > model.mean_loss(
        rows[:20], labels[:20]
    )


@pytest.mark.parametrize("kind", [qn.QMLPClassifier, qn.DeepQMLPClassifier])
def test_the_product_of_two_columns_is_found_among_idle_ones(kind):
    rows = np.random.default_rng(1).uniform(-1, 1, (1000, 8))
    labels = rows[:, 1] * rows[:, 5] > 0
    model = kind(random_state=0).fit(rows[:400], labels[:400])
    assert model.score(rows[400:], labels[400:]) > 0.93
    lengths = np.linalg.norm(model.network_.mix.matrix(model.weights_), axis=1)
    assert sorted(lengths.argsort()[-2:]) == [1, 5]


@pytest.mark.parametrize("kind", [qn.QMLPRegressor, qn.DeepQMLPRegressor])
def test_one_feature_gives_several_targets(kind):
    x = np.linspace(-3, 3, 201)[:, None]
    targets = np.hstack([np.sin(x), x**2, np.cos(2 * x)])
    assert kind(random_state=0).fit(x[::2], targets[::2]).score(x[1::2], targets[1::2]) > 0.99


@pytest.mark.parametrize(
    ("features", "options", "qubits"),
    [
        (5, {}, 5),
        (1, {}, 2),
        (200, {}, 64),
        (5, {"mix_features": False}, 5),
        (5, {"ansatz": efficient_su2(3)}, 3),
        (5, {"feature_map": zz_feature_map(2), "mix_features": True}, 2),
        (5, {"reencode": False, "num_qubits": 7}, 7),
    ],
)
def test_the_width_follows_the_data_unless_a_parameter_implies_it(features, options, qubits):
    model = qn.QMLPClassifier(max_iter=1, **options).fit(RNG.normal(size=(40, features)), Y)
    assert (model.network_.num_qubits, model.network_.num_inputs) == (qubits, features)


def test_noisier_targets_get_a_stronger_penalty_and_it_is_kept():
    def fitted(scatter):
        rows = np.random.default_rng(2).normal(size=(120, 4))
        targets = np.sin(rows[:, 0]) + scatter * rows[:, 3]
        return qn.QMLPRegressor(random_state=0).fit(rows[:, :3], targets), rows[:, :3], targets

    (clean, *_), (noisy, *data) = fitted(0), fitted(1)
    chosen = noisy.history_.attrs["alpha"]
    assert chosen > 10 * clean.history_.attrs["alpha"]
    assert noisy.set_params(warm_start=True).fit(*data).history_.attrs["alpha"] == chosen


@pytest.mark.parametrize(
    "options",
    [{"alpha": 0.5}, {"max_iter": 3}, {"noise": qn.GaussianNoise(0.01)}, {"mix_features": False}],
)
def test_only_an_exact_default_fit_searches(options):
    with mock.patch.object(training, "choose_alpha") as search:
        model = qn.QMLPClassifier(**options).fit(X[:, :2], Y)
    assert not search.called
    assert model.history_.attrs["alpha"] == options.get("alpha", 0.1)


def test_the_penalty_has_the_gradient_that_it_says():
    plan = qn.DeepQMLPClassifier().plan_fit(X, Y)
    weights = RNG.normal(size=plan.network.num_weights)
    numerical = numerical_gradient(lambda point: plan.penalty(point)[0], weights)
    assert plan.penalty(weights)[1] == pytest.approx(numerical, abs=1e-5)


def test_a_resumed_fit_keeps_the_chosen_penalty(tmp_path):
    def interrupt(weights, loss):
        raise KeyboardInterrupt

    model = qn.QMLPClassifier(random_state=0, checkpoint=tmp_path / "fit.qnn", callback=interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    with mock.patch.object(training, "choose_alpha") as search:
        resumed = clone(model).set_params(callback=None).fit(X, Y)
    assert not search.called
    assert resumed.history_.attrs["alpha"] == model.history_.attrs["alpha"] != 0.1


def test_a_stored_model_keeps_its_recipe_and_bad_settings_are_named():
    assert qn.load(Path(__file__).parents[1] / "stored" / "iris.qnn").mix_features is False
    for options, message in [
        ({"mix_features": False, "num_qubits": 3}, "has 5 qubits, so num_qubits cannot be 3"),
        ({"mix_features": "yes"}, "mix_features must be"),
        ({"num_qubits": 0}, "num_qubits"),
    ]:
        with pytest.raises(ValueError, match=message):
            qn.QMLPClassifier(**options).fit(X, Y)
