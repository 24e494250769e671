"""Training under gate-by-gate noise, whose loss jumps with the synthesis of each block."""

import numpy as np
import pytest
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from sklearn.datasets import load_iris

import qiskit_qcnn_noise as qn

X, y = (part[::3] for part in load_iris(return_X_y=True))
COHERENT = qn.noise.coherent_model(0.05, 0.1)


def fit(**options):
    settings = {"noise": COHERENT, "max_iter": 60, "alpha": 0, "random_state": 0} | options
    return qn.QCNNClassifier(**settings).fit(X, y)


def test_the_default_learns_the_coherent_error_that_one_channel_misses():
    model, rough = fit(), fit(block_noise="channel").using(noise=COHERENT)
    assert model.mean_loss(X, y) < rough.mean_loss(X, y) / 2
    assert model.history_["loss"].iloc[-1] == pytest.approx(model.mean_loss(X, y))
    assert model.n_iter_ <= 60


def test_going_on_never_loses_what_was_refined():
    model = fit()
    before = model.mean_loss(X, y)
    assert model.set_params(warm_start=True, max_iter=10).fit(X, y).mean_loss(X, y) <= before


@pytest.mark.parametrize("steps", [3, 17])
def test_a_callback_ends_either_phase_and_leaves_true_values(steps):
    seen = []

    def stop(weights, loss):
        seen.append(weights)
        if len(seen) == steps:
            raise StopIteration

    model = fit(max_iter=20, callback=stop)
    assert model.n_iter_ == len(seen) == steps
    assert model.mean_loss(X, y) == model.using(noise=COHERENT).mean_loss(X, y)


def test_early_stopping_ends_on_the_best_true_validation_loss():
    model = fit(early_stopping=True, n_iter_no_change=3, validation_fraction=0.3)
    assert model.n_iter_ < 60
    assert model.score(X, y) > 0.85


def test_on_a_routed_circuit_the_head_is_fitted_to_the_true_outputs():
    model = fit(noise=qn.noise.device_model(FakeManilaV2()), encoding="angle", alpha=0.1)
    assert np.allclose(model.refit_head(X, y).weights_, model.weights_, atol=1e-4)
