import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import DensityMatrix, Statevector, random_density_matrix
from qiskit_aer import AerSimulator

import qiskit_qcnn_noise as qn
from test import references as ref

NOISES = [None, qn.noise.amplitude_damping_model(0.01, 0.03)]


def case(network, count, rank=3):
    rows = [random_density_matrix(2**network.num_qubits, rank, seed=seed) for seed in range(count)]
    return rows, np.random.default_rng(0).normal(size=network.num_weights)


@pytest.mark.parametrize("count", [1, 300])  # each takes another route
@pytest.mark.parametrize("noise", NOISES)
def test_values_and_gradients_of_density_matrices(noise, count):
    network = qn.QCNN(4, 2, readout="outcomes", noise=noise)
    (rows, weights), task = case(network, count), network.chain.first.task
    circuit = ref.bound(task, None, weights)
    state = (
        rows[-1].evolve(circuit)
        if noise is None
        else ref.unlabelled_density(circuit, noise, rows[-1])
    )
    outputs = network.forward(rows, weights)
    expected = [state.expectation_value(ref.observable(pauli, 4)).real for pauli in task.paulis]
    assert_allclose(outputs[-1], expected, atol=1e-10)
    assert_allclose(network.forward(7 * np.array(rows), weights), outputs, atol=1e-12)

    slope = network.loss_and_gradient(rows, np.zeros_like(outputs), weights)[1]
    jacobian = network.backward(rows, weights)[1]
    assert_allclose(np.einsum("ro,row->w", 2 * outputs / count, jacobian), slope, atol=1e-10)
    shifted = qn.QCNN(4, 2, readout="outcomes", noise=noise, gradient="finite_difference")
    assert_allclose(
        shifted.loss_and_gradient(rows, np.zeros_like(outputs), weights)[1], slope, atol=1e-7
    )


@pytest.mark.parametrize(
    "where",
    [
        {"shots": 10**6},
        {"noise": qn.noise.readout_model(0)},
        {"estimator": StatevectorEstimator()},
        {"backend": AerSimulator(), "shots": 20_000},
    ],
)
def test_mixed_states_run_in_every_place(where):
    exact, other = (qn.QCNN(3, 2, readout="outcomes", seed=0, **each) for each in ({}, where))
    rows, weights = case(exact, 2, rank=2)
    rows[1] = Statevector.from_label("+0r")
    assert_allclose(other.forward(rows, weights), exact.forward(rows, weights), atol=0.025)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.diag([2.0, -1, 0, 0, 0, 0, 0, 0]), "negative eigenvalue"),
        (np.triu(np.ones((8, 8))), "Hermitian"),
        (np.zeros((8, 8)), "trace"),
        (np.eye(4), "must be 8 x 8"),
    ],
)
def test_what_is_no_state_is_refused(matrix, message):
    with pytest.raises(ValueError, match=message):
        qn.QCNN(3, 2).forward([DensityMatrix(matrix)], np.zeros(111))
