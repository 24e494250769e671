import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp, Statevector

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.runner import WeightSets

SHOTS, REPEATS = 200, 4000


@pytest.mark.parametrize(
    ("width", "noise", "normal"),
    [
        (3, None, False),
        (6, None, False),
        (4, qn.noise.readout_model(0.1), False),
        (20, None, True),
        (12, qn.noise.depolarizing_model(0.01, 0.05), True),
    ],
)
def test_mean_and_covariance(width, noise, normal):
    rng = np.random.default_rng(width)
    exact, sampled = (qn.QMLP(width, 2, 1, noise=noise, shots=n, seed=0) for n in (None, SHOTS))
    row, weights = rng.normal(size=width), 2 * rng.normal(size=exact.num_weights)
    pairs = [(first, second) for first in range(width) for second in range(first)]
    products = [SparsePauliOp.from_sparse_list([("ZZ", pair, 1)], width) for pair in pairs]
    task = exact.chain.stages[0].task
    twice = qn.CircuitNetwork(task.circuit, task.inputs, task.weights, products, noise=noise)
    means, moments = exact.features(row, weights)[0], np.eye(width)
    moments[tuple(zip(*pairs, strict=True))] = twice.forward(row, weights[: 2 * width])[0]
    covariance = np.tril(moments) + np.tril(moments, -1).T - np.outer(means, means)

    draws = sampled.features(np.tile(row, (REPEATS, 1)), weights)
    assert np.abs(covariance - np.diag(np.diag(covariance))).max() > 0.15
    assert_allclose(draws.mean(axis=0), means, atol=5 / np.sqrt(SHOTS * REPEATS))
    assert_allclose(np.cov(draws.T) * SHOTS, covariance, atol=0.09)
    assert_allclose(draws * SHOTS / 2, np.rint(draws * SHOTS / 2), atol=1e-9)
    assert ("normal law" in str(sampled.noise_report())) == normal


@pytest.mark.parametrize(("shots", "normal"), [(SHOTS, True), (20, False)])
def test_shifted_weights_get_the_mean_and_covariance_of_their_own_state(shots, normal):
    rng, network = np.random.default_rng(3), qn.QMLP(7, 2, 2, shots=shots, seed=0)
    task = network.chain.stages[0].task
    row, weights = rng.normal(size=7), 2 * rng.normal(size=len(task.weights))
    sets = WeightSets(weights, np.array([[0], [9]]), np.array([[0], [1.5]]))
    draws = network.chain.shifted(np.tile(row, (REPEATS, 1)), sets)

    signs = 1 - 2 * (np.arange(2**7)[:, None] >> np.arange(7) & 1)
    for own, drawn in zip(sets.dense(), draws, strict=True):
        values = dict(zip([*task.inputs, *task.weights], [*row, *own], strict=True))
        chances = Statevector(task.circuit.assign_parameters(values)).probabilities()
        assert_allclose(drawn.mean(axis=0), chances @ signs, atol=5 / np.sqrt(shots * REPEATS))
        assert_allclose(
            np.cov(drawn.T) * shots, np.cov(signs.T, aweights=chances, ddof=0), atol=0.09
        )
    assert ("in a gradient" in str(network.noise_report())) == normal


def test_observables_of_the_same_shots_agree_and_others_do_not():
    angle, circuit = Parameter("a"), QuantumCircuit(2)
    circuit.ry(angle, 0)
    circuit.cx(0, 1)
    network = qn.CircuitNetwork(circuit, [angle], [], ["ZI", "IZ", "ZZ", "XX"], shots=50, seed=1)
    first, second, both, other = network.forward(np.ones((2000, 1)), None).T
    assert_array_equal(first, second)
    assert_array_equal(both, 1)
    assert abs(np.corrcoef(first, other)[0, 1]) < 0.08
    assert other.mean() == pytest.approx(np.sin(1), abs=0.01)


def test_fresh_on_each_call_and_repeatable_from_the_seed():
    def two_calls(seed):
        network = qn.QMLP(3, 2, 1, shots=100, seed=seed)
        return np.array([network.forward(np.ones((5, 3)), np.ones(12)) for _ in range(2)])

    assert_array_equal(two_calls(0), two_calls(0))
    assert not np.array_equal(*two_calls(0))
    assert not np.array_equal(two_calls(0), two_calls(1))
