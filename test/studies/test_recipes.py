import numpy as np
import pytest

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.studies import recipes


@pytest.fixture(scope="module")
def phases():
    X, _, y, _ = qn.datasets.load_phase_states()
    return X, y


@pytest.fixture(scope="module")
def images():
    return np.random.default_rng(0).uniform(size=(20, 256)), np.arange(20) % 2


def test_the_models_have_the_papers_sizes_and_first_weights(phases, images):
    flowers = np.random.default_rng(0).uniform(size=(9, 4)), np.arange(9) % 3
    cases = [
        (recipes.phase_qcnn(), phases, 513),
        (recipes.mnist_qcnn(), images, 351),
        (recipes.qmlp(2), flowers, 28),
        (recipes.deep_qmlp(2), flowers, 28),
    ]
    for model, data, count in cases:
        model.set_params(max_iter=0, random_state=7).fit(*data)
        expected = np.random.RandomState(7).uniform(0, 2 * np.pi, count)
        np.testing.assert_array_equal(model.weights_, expected)


def test_the_phase_recipe_is_the_papers_training_loop(phases):
    X, y = phases
    model = recipes.phase_qcnn(qn.DepolarizingNoise(0.2), gradient="adjoint")
    model.set_params(random_state=0, max_iter=40).fit(X, y)

    network, weights, rate = qn.QCNN(9, 3), np.random.RandomState(0).uniform(0, 2 * np.pi, 513), 1
    losses = [np.mean((network.forward(X, weights)[:, 0] - y) ** 2)]
    for _ in range(40):
        # (0.8 h - y)^2 is 0.64 (h - y / 0.8)^2.
        slopes = 0.64 * network.loss_and_gradient(X, y / 0.8, weights, loss="squared_error")[1]
        weights = weights - rate * slopes
        losses.append(np.mean((network.forward(X, weights)[:, 0] - y) ** 2))
        rate *= 1.05 if losses[-1] < losses[-2] else 0.5
    np.testing.assert_allclose(model.history_["clean_loss"], losses[1:], rtol=1e-6)


@pytest.mark.parametrize("noise", [None, qn.DepolarizingNoise(0.5), qn.AdversarialNoise(0.1)])
def test_adjoint_gradients_follow_the_path_of_finite_differences(noise):
    X, _, y, _ = qn.datasets.load_phase_states(num_qubits=5, grid_size=11)
    for recipe, data in ((recipes.phase_qcnn, (X, y)), (recipes.mnist_qcnn, (X.real, y > 0.5))):
        adjoint, differences = (
            recipe(noise, gradient=gradient).set_params(pool_size=2, random_state=1).fit(*data)
            for gradient in ("adjoint", "finite_difference")
        )
        assert differences.history_.attrs["gradient"] == "FiniteDifference"
        np.testing.assert_allclose(
            adjoint.history_["clean_loss"], differences.history_["clean_loss"], rtol=1e-3
        )


def test_the_mnist_recipe_reaches_the_papers_accuracy(mnist_folder):
    X, X_test, y, y_test = qn.datasets.load_mnist(mnist_folder)
    recipe = recipes.mnist_qcnn(gradient="adjoint")
    results = qn.sweep(recipe, {}, X, y, X_test=X_test, y_test=y_test, seeds=4, n_jobs=1)
    model = results["run"][0].model
    right = model.predict_proba(X)[np.arange(len(y)), y]
    assert model.mean_loss(X, y) == pytest.approx(-np.log2(right).mean())
    assert results["test_score"].mean() == pytest.approx(0.948, abs=0.02)


def test_an_odd_depth_cannot_be_split_into_two_blocks():
    with pytest.raises(ValueError, match="must be even, got 3"):
        recipes.deep_qmlp(3)
