"""The formulas, against simulation."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit_aer.noise import depolarizing_error

import qiskit_qcnn_noise as qn

SIGMA, RATE, EPSILON = 0.002, 0.7, 0.02
ROWS = np.linspace(0.5, 2, 20)[:, None]


def one_qubit(**options):
    value, weight, circuit = Parameter("x"), Parameter("w"), QuantumCircuit(1)
    circuit.ry(value + weight, 0)
    return qn.CircuitNetwork(circuit, [value], [weight], **options)


def measured_variance(targets, loss):
    network = one_qubit(noise=qn.GaussianNoise(SIGMA), epsilon=EPSILON, seed=0)
    return np.var(
        [RATE * network.loss_and_gradient(ROWS, targets, [0.1], loss)[1] for _ in range(1500)]
    )


def test_update_variance_and_its_upper_bound():
    targets = np.linspace(-1, 1, 20)
    plus, minus = (np.cos(ROWS[:, 0] + 0.1 + shift) for shift in (EPSILON, -EPSILON))
    measured = measured_variance(targets, "squared_error")
    assert measured == pytest.approx(
        qn.noise.update_variance(SIGMA, RATE, EPSILON, plus, minus, targets), rel=0.1
    )
    bound = qn.noise.squared_error_variance_bound(SIGMA, RATE, EPSILON, 20)
    assert measured < bound
    assert bound == pytest.approx((2 * SIGMA * RATE / EPSILON) ** 2 * (4 * SIGMA**2 + 8) / 20)


def test_lower_bound_under_cross_entropy():
    measured = measured_variance(np.ones(20), qn.CrossEntropy(bits=True))
    bound = qn.noise.cross_entropy_variance_bound(SIGMA, RATE, EPSILON, 20)
    probabilities = (1 + np.cos(ROWS + 0.1)) / 2
    assert measured == pytest.approx(2 * bound * np.mean(probabilities**-2), rel=0.1)
    assert measured > bound


def test_depolarizing_over_layers():
    def value(p):
        circuit = QuantumCircuit(2)
        for _ in range(6):
            circuit.ry(0.4, 0)
            circuit.cx(0, 1)
            circuit.append(depolarizing_error(p, 2), [0, 1])
        return qn.CircuitNetwork(circuit, observables="IZ").forward(None, None).item()

    assert 1 - value(0.1091) / value(0) == pytest.approx(
        qn.noise.depolarizing_over_layers(0.1091, 6)
    )


def test_the_suggested_step_beats_smaller_and_larger_ones():
    def error(epsilon):
        network = one_qubit(shots=1000, epsilon=epsilon, seed=0)
        return np.mean((network.backward(np.full((4000, 1), np.pi / 2), [0])[1] + 1) ** 2)

    best = qn.noise.suggest_epsilon(shots=1000)
    assert error(best) < min(error(best / 1.6), error(best * 1.6))
