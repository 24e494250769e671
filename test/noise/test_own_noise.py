"""A new noise on the outputs, from public names only."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

import qiskit_qcnn_noise as qn
from test.references import numerical_gradient


@qn.register
@dataclass(frozen=True)
class Saturation(qn.OutputNoise):
    """A detector that saturates, and leaks into its neighbour."""

    gain: float

    def apply(self, values, rng):
        return np.tanh(self.gain * values + 0.2 * np.roll(values, 1, axis=-1))


class Cubed(qn.DepolarizingNoise):
    def apply(self, values, rng):
        values **= 3
        return super().apply(values, rng)


@pytest.mark.parametrize("rule", [None, "finite_difference", "parameter_shift"])
@pytest.mark.parametrize("noise", [Saturation(2.0), [Cubed(0.1), qn.DepolarizingNoise(0.2)]])
def test_gradients_are_right(noise, rule):
    network = qn.DeepQMLP(3, 1, 1, noise=noise, gradient=rule, mitigation=0.1)
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(4, 3)), rng.normal(size=(4, 1)), rng.normal(size=15)
    expected = numerical_gradient(lambda w: np.mean((network.forward(X, w) - y) ** 2), weights)
    assert_allclose(network.loss_and_gradient(X, y, weights)[1], expected, atol=1e-6)


def test_it_trains_and_is_saved(tmp_path):
    X, y = load_iris(return_X_y=True)
    model = qn.QMLPClassifier(noise=Saturation(2.0), max_iter=30, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.95
    qn.save(model, tmp_path / "model.qnn")
    assert_allclose(qn.load(tmp_path / "model.qnn").predict_proba(X), model.predict_proba(X))


def test_one_that_draws_is_known_to_scatter():
    class Flicker(qn.DepolarizingNoise):
        def apply(self, values, rng):
            return values + rng.normal(0, self.p, values.shape)

    network = qn.QMLP(2, 2, 1, noise=Flicker(0.02))
    assert not network.is_exact
    assert network.gradient.epsilon == pytest.approx(qn.noise.suggest_epsilon(0.01), rel=0.05)
