import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp
from scipy import stats

import qiskit_qcnn_noise as qn


@pytest.mark.parametrize(("value", "sigma"), [(0.2, 0.01), (0.95, 0.1), (-1.0, 0.3)])
def test_gaussian_noise_is_a_truncated_normal_on_the_probability(value, sigma):
    draws = qn.GaussianNoise(sigma).apply(np.full(20_000, value), np.random.default_rng(0))
    mean = (1 + value) / 2
    law = stats.truncnorm(-mean / sigma, (1 - mean) / sigma, mean, sigma)
    assert stats.kstest((1 + draws) / 2, law.cdf).pvalue > 0.01


@given(st.floats(-1, 1), st.floats(0, 1))
def test_gaussian_noise_keeps_values_in_range(value, sigma):
    draws = qn.GaussianNoise(sigma).apply(np.full(50, value), np.random.default_rng(0))
    assert np.abs(draws).max() <= 1


def test_rows_calls_and_neighbouring_seeds_are_independent():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    networks = [qn.QCNN(3, 2, noise=qn.GaussianNoise(0.01), seed=seed) for seed in (0, 1)]
    rows, weights = np.ones((5000, 8)), np.linspace(0, 1, 111)
    draws = np.array([networks[index].forward(rows, weights)[:, 0] for index in (0, 0, 1)])
    assert_allclose(np.cov(draws) / 0.02**2, np.eye(3), atol=0.06)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


def test_identity_terms_are_untouched():
    angle, circuit = Parameter("a"), QuantumCircuit(1)
    circuit.ry(angle, 0)
    observables = [SparsePauliOp(["I", "Z"], [3, 2]), "I"]
    network = qn.CircuitNetwork(circuit, [angle], [], observables, noise=qn.DepolarizingNoise(0.25))
    assert_allclose(network.forward([1.0], None), [[3 + 1.5 * np.cos(1), 1]])


def test_depolarizing_acts_after_every_block_and_before_the_head():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(3, 2)), rng.normal(size=12)
    block, head = qn.QMLP(2, 2, 1), weights[8:]
    hidden = 0.7 * block.features(rows, np.append(weights[:4], head))
    expected = 0.7 * block.forward(np.pi * hidden, weights[4:])
    found = qn.DeepQMLP(2, 2, 1, 2, noise=qn.DepolarizingNoise(0.3)).forward(rows, weights)
    assert_allclose(found, expected, atol=1e-14)


@pytest.mark.parametrize("kind", [qn.GaussianNoise, qn.DepolarizingNoise, qn.AdversarialNoise])
@pytest.mark.parametrize("strength", [-0.1, 4, np.nan, "0.1"])
def test_a_strength_out_of_range_is_refused(kind, strength):
    with pytest.raises(ValueError, match=kind.__name__):
        kind(strength)
