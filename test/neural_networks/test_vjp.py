import numpy as np
import pytest
from qiskit.primitives import StatevectorEstimator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_qcnn_noise as qn
from test.references import numerical_gradient

NETWORKS = {
    "plain": lambda: qn.QMLP(3, 2, 2),
    "two stages": lambda: qn.DeepQMLP(3, 2, 2, 1, noise=qn.noise.depolarizing_model(0.01, 0.05)),
    "states": lambda: qn.QCNN(3, 2, readout="outcomes", num_outputs=2, bias=True),
    "differences": lambda: qn.QMLP(3, 2, 1, gradient="finite_difference"),
    "shifts": lambda: qn.QMLP(2, 2, 1, estimator=StatevectorEstimator()),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_the_product_is_the_numerical_one_whatever_happens_in_between(name):
    network, rng = NETWORKS[name](), np.random.default_rng(0)
    X, w = rng.normal(size=(2, 1, network.num_inputs)), rng.normal(size=network.num_weights)
    pull = rng.normal(size=(2, 1, 2))
    by_rows = numerical_gradient(lambda point: np.vdot(pull, network.forward(point, w)), X)
    by_weights = numerical_gradient(lambda point: np.vdot(pull, network.forward(X, point)), w)
    outputs, pull_back = network.vjp(X, w)
    assert outputs == pytest.approx(network.forward(X, w))
    assert network.vjp(X, w, input_gradients=False)[1](pull)[0] is None
    X += 1
    w += 1
    network.vjp(X, w)
    for _ in range(2):
        assert pull_back(pull)[0] == pytest.approx(by_rows, abs=1e-6)
        assert pull_back(pull)[1] == pytest.approx(by_weights, abs=1e-6)


def test_on_a_backend_it_is_near_that_of_the_rehearsal():
    backend, X, pull = FakeManilaV2(), np.array([[0.3, 1.0]]), np.array([[1.0, -1.0]])
    rehearsal = qn.QMLP(2, 2, 1, noise=qn.noise.device_model(backend))
    w = np.random.default_rng(1).normal(size=rehearsal.num_weights)
    run = qn.QMLP(2, 2, 1, backend=backend, shots=20_000, seed=0, gradient="parameter_shift")
    for found, expected in zip(run.vjp(X, w)[1](pull), rehearsal.vjp(X, w)[1](pull), strict=True):
        assert found == pytest.approx(expected, abs=0.06)
        assert np.abs(expected).max() > 0.2


def test_what_cannot_work_is_named():
    X, w = np.ones((4, 2)), np.ones(8)
    with pytest.raises(
        ValueError, match=r"in the shape \(4, 2\); got float64 in the shape \(2, 4\)"
    ):
        qn.QMLP(2, 2, 1).vjp(X, w)[1](X.T)
    with pytest.raises(ValueError, match="which vjp does not get"):
        qn.QMLP(2, 2, 1, noise=qn.AdversarialNoise(0.1)).vjp(X, w)
