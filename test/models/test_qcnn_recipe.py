"""The QCNN's recipe for real features, and the former one that it leaves in place."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC, SVR

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.models.amplitudes import learn_amplitudes, to_amplitudes
from qiskit_qcnn_noise.models.validation import Samples
from test.references import numerical_gradient

RNG = np.random.default_rng(5)


@pytest.mark.parametrize("features", [1, 2, 3])
def test_the_overlap_of_coherent_rows_tends_to_the_rbf_kernel(features):
    X = RNG.uniform(size=(20, features))
    learnt = learn_amplitudes(Samples(X, np.zeros(20, int), np.ones(20)))
    states = to_amplitudes(X, learnt, 1024, is_coherent=True)
    expected = rbf_kernel(states[:, :features], gamma=1)
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    assert_allclose((states @ states.T) ** 2, expected, atol=1e-6)


def test_the_moons_are_learnt_as_by_a_kernel_machine_even_from_shots():
    X, X_test, y, y_test = train_test_split(
        *make_moons(800, noise=0.1, random_state=3), random_state=0
    )
    model = qn.QCNNClassifier(random_state=0).fit(X, y).using(shots=1024)
    assert model.score(X_test, y_test) > SVC().fit(X, y).score(X_test, y_test) - 0.02


def test_a_sine_is_learnt_as_by_a_kernel_machine():
    X, X_test = RNG.uniform(0, 9, (2, 200, 1))
    y, y_test = np.sin(X[:, 0]), np.sin(X_test[:, 0])
    model = qn.QCNNRegressor(random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > SVR().fit(X, y).score(X_test, y_test) - 0.02


@pytest.mark.parametrize(
    ("features", "classes", "options", "qubits", "strings"),
    [
        (1, 2, {}, 4, 15),
        (31, 8, {}, 5, 31),
        (100, 2, {}, 7, 15),
        (100, 3, {}, 7, 127),
        (2, 2, {"readout": "outcomes"}, 4, 3),
        (2, 2, {"encoding": "offset"}, 3, 3),
        (4, 2, {"encoding": "angle"}, 4, 3),
    ],
)
def test_width_and_readout_follow_the_datas_shape(features, classes, options, qubits, strings):
    X, y = RNG.normal(size=(16, features)), np.arange(16) % classes
    network = qn.QCNNClassifier(max_iter=0, **options).fit(X, y).network_
    assert (network.num_qubits, network.head.num_features) == (qubits, strings)


def test_many_wide_rows_are_learnt_in_batches():
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, train_size=1200, random_state=0)
    model = qn.QCNNClassifier(random_state=0).fit(X, y)
    assert model.history_.attrs["batch_size"] == 15
    assert model.score(X_test, y_test) > 0.965
    for options in ({"tol": 1e-3}, {"optimizer": "lbfgs"}, {"encoding": "offset"}):
        assert qn.QCNNClassifier(**options).plan_fit(X, y).schedule.name == "l-bfgs-b"


def test_a_gain_scales_the_heads_matrix_and_its_slopes():
    plain, raised = (qn.QCNN(3, readout="all", num_outputs=2, bias=True, gain=g) for g in (1, 4))
    rows, targets, w = RNG.normal(size=(3, 8)), RNG.normal(size=(3, 2)), RNG.normal(size=127)
    factors = np.repeat([1, 4, 1], [111, 14, 2])
    assert_allclose(raised.forward(rows, w), plain.forward(rows, factors * w))
    assert_allclose(raised.backward(rows, w)[1], factors * plain.backward(rows, factors * w)[1])
    expected = numerical_gradient(lambda w: raised.loss_and_gradient(rows, targets, w)[0], w)
    assert_allclose(raised.loss_and_gradient(rows, targets, w)[1], expected, atol=1e-5)
    with pytest.raises(ValueError, match="no effect"):
        qn.QCNN(3, gain=4)


def test_decisions_survive_noise_that_shrinks_the_strings():
    X = np.random.default_rng(1).normal(size=(400, 4))
    y = np.linalg.norm(X, axis=1) > 1.83
    held, free = (
        qn.QCNNClassifier(bias=bias, random_state=0)
        .fit(X, y)
        .using(noise=qn.DepolarizingNoise(0.6))
        for bias in (None, True)
    )
    assert held.score(X, y) > 0.9 > free.score(X, y)
