"""Attacks, and mitigation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris

import qiskit_qcnn_noise as qn

X, y = load_iris(return_X_y=True)
CLASSIFIERS = [qn.QMLPClassifier, qn.DeepQMLPClassifier, qn.QCNNClassifier]


@pytest.fixture(scope="module", params=CLASSIFIERS)
def model(request):
    return request.param(max_iter=40, random_state=0).fit(X, y)


def test_an_attack_keeps_its_budget_and_beats_chance(model):
    result = qn.attack(model, X, y, 0.05)
    assert np.abs(result.perturbation).mean() <= 0.05 + 1e-12
    assert result.clean_score == pytest.approx(model.score(X, y))
    objective, data = model.objective(X, y)
    attacked = model.network_.attacked(objective, qn.AdversarialNoise(0.05))
    for change in np.random.default_rng(0).normal(size=(20, result.perturbation.size)):
        attacked.perturbation = 0.05 * change / np.abs(change).mean()
        assert attacked.value(data, model.weights_) < result.loss


def test_a_tiny_attack_changes_little_even_under_gate_noise(model):
    noisy = model.using(noise=qn.noise.depolarizing_model(0.01, 0.02))
    assert qn.attack(noisy, X, y, 1e-9).loss == pytest.approx(noisy.mean_loss(X, y), abs=1e-6)


def test_no_budget_trains_the_clean_model(model):
    assert_array_equal(
        clone(model).set_params(noise=qn.AdversarialNoise(0)).fit(X, y).weights_, model.weights_
    )


@pytest.mark.parametrize("seed", range(3))
def test_adversarial_training_resists_a_strong_attack(seed):
    plain = qn.QMLPClassifier(optimizer="adam", max_iter=200, random_state=seed)
    hardened = clone(plain).set_params(noise=qn.AdversarialNoise(0.1))
    assert (
        qn.attack(hardened.fit(X, y), X, y, 0.1).loss < qn.attack(plain.fit(X, y), X, y, 0.1).loss
    )


def test_a_networks_adversary_needs_labels():
    network, clean = qn.QMLP(4, 3, 1, noise=qn.AdversarialNoise(0.1)), qn.QMLP(4, 3, 1)
    weights = np.linspace(0, 2, 20)
    attacked, plain = (
        n.loss_and_gradient(X, y, weights, "cross_entropy")[0] for n in (network, clean)
    )
    assert attacked > plain + 0.01
    with pytest.raises(ValueError, match="needs labels"):
        network.backward(X, weights)


def test_depolarizing_is_divided_out(model):
    noisy = model.using(noise=qn.DepolarizingNoise(0.4))
    assert noisy.mitigate(X[:5]).mitigation == pytest.approx(0.4)
    assert_allclose(noisy.mitigate(p=0.4).predict_proba(X), model.predict_proba(X), atol=1e-10)
    sampled = model.using(noise=qn.DepolarizingNoise(0.4), shots=2000)
    assert sampled.mitigate(X[::5]).mitigation == pytest.approx(0.4, abs=0.03)


def test_a_new_head_and_more_training_each_help(model):
    noisy = model.using(noise=qn.noise.depolarizing_model(0.005, 0.03))
    own = model.network_.chain.num_weights
    refitted = noisy.refit_head(X, y)
    assert_array_equal(refitted.weights_[:own], model.weights_[:own])
    assert refitted.mean_loss(X, y) < (before := noisy.mean_loss(X, y))
    assert noisy.set_params(warm_start=True).fit(X, y).mean_loss(X, y) < before
