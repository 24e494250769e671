"""A new kind of model, from public names only."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.circuit.library import real_amplitudes, z_feature_map
from qiskit.quantum_info import Pauli, Statevector
from scipy.optimize import approx_fprime
from sklearn.metrics import log_loss

import qiskit_qcnn_noise as qn

X = np.random.default_rng(0).uniform(size=(20, 2))
y = X[:, 0] > X[:, 1]


@dataclass(repr=False, eq=False, kw_only=True)
class Ladder(qn.Classifier):
    reps: int = 2

    def design(self, num_outputs):
        encoding = z_feature_map(self.n_features_in_, reps=1)
        layers = real_amplitudes(self.n_features_in_, reps=self.reps)
        return {
            "circuit": encoding.compose(layers),
            "input_params": list(encoding.parameters),
            "weight_params": list(layers.parameters),
            "observables": ["IZ", "ZI"],
            "num_outputs": num_outputs,
        }


def loss_by_qiskit(weights):
    layers = real_amplitudes(2, reps=1).assign_parameters(weights[:4])
    states = [Statevector(z_feature_map(2, reps=1).assign_parameters(x)).evolve(layers) for x in X]
    values = [[state.expectation_value(Pauli(p)).real for p in ("IZ", "ZI")] for state in states]
    odds = np.exp(values @ weights[4:].reshape(2, 2))
    return log_loss(y, odds / odds.sum(axis=1, keepdims=True))


def test_it_steps_along_the_true_gradient():
    model = Ladder(reps=1, optimizer=qn.BoldDriver(1.0), alpha=0, random_state=0)
    start, after = (model.set_params(max_iter=steps).fit(X, y).weights_ for steps in (0, 1))
    assert_allclose(start - after, approx_fprime(start, loss_by_qiskit), atol=1e-6)


def test_it_learns_and_is_saved_once_its_class_is_registered(tmp_path):
    model = Ladder(reps=3, noise=qn.noise.depolarizing_model(0.01, 0.02), random_state=0).fit(X, y)
    assert model.score(X, y) >= 0.9
    with pytest.raises(TypeError, match="Ladder.*register"):
        qn.save(model, tmp_path / "ladder.qnn")
    qn.register(Ladder)
    qn.save(model, tmp_path / "ladder.qnn")
    loaded = qn.load(tmp_path / "ladder.qnn")
    assert (type(loaded), loaded.reps) == (Ladder, 3)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
