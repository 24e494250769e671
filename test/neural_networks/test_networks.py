import copy
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import QuantumCircuit
from qiskit.circuit.library import efficient_su2, real_amplitudes, zz_feature_map
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import Pauli, Statevector
from qiskit_aer import AerSimulator
from qiskit_machine_learning.algorithms import NeuralNetworkClassifier, NeuralNetworkRegressor
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.optimizers import L_BFGS_B
from qiskit_machine_learning.utils.loss_functions import CrossEntropyLoss, L2Loss
from scipy.linalg import expm
from scipy.special import log_softmax

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.ansatzes.qcnn import count_weights, qcnn_circuit
from test import references as ref

MODEL = qn.noise.depolarizing_model(0.01, 0.03)
NETWORKS = {
    "qmlp": lambda **k: qn.QMLP(3, 2, 2, **k),
    "one feature": lambda **k: qn.DeepQMLP(1, 2, 2, 2, **k),
    "deep": lambda **k: qn.DeepQMLP(2, 2, 1, 3, reencode=True, bias=True, **k),
    "own blocks": lambda **k: qn.DeepQMLP(
        2,
        2,
        1,
        2,
        feature_map=zz_feature_map(2),
        ansatz=[real_amplitudes(2), efficient_su2(2)],
        **k,
    ),
    "qcnn": lambda **k: qn.QCNN(4, 2, **k),
    "qcnn with head": lambda **k: qn.QCNN(4, 3, readout="outcomes", num_outputs=2, **k),
    "measured qcnn": lambda **k: qn.QCNN(3, 2, pooling="measured", **k),
    "device qcnn": lambda **k: qn.QCNN(5, 2, encoding="angle", blocks="two_qubit", **k),
}


def random_point(network, count=3):
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, network.num_inputs)), rng.normal(size=network.num_weights)


@given(st.integers(1, 6), st.integers(1, 3), st.integers(1, 3), st.integers(0, 2**16))
def test_deep_qmlp_is_the_papers(width, layers, blocks, seed):
    network, rng = qn.DeepQMLP(width, 3, layers, blocks), np.random.default_rng(seed)
    row, weights = rng.normal(size=width), rng.normal(size=network.num_weights)
    angles, unused = row, iter(weights)
    for _ in range(blocks):
        circuit = QuantumCircuit(width)
        for qubit in range(width):
            circuit.h(qubit)
            circuit.rz(angles[qubit], qubit)
        for _ in range(layers):
            for qubit in range(width if width > 1 else 0):
                circuit.crz(next(unused), qubit, (qubit + 1) % width)
            for qubit in range(width):
                circuit.ry(next(unused), qubit)
        values = np.array(
            [Statevector(circuit).expectation_value(Pauli("Z"), [q]).real for q in range(width)]
        )
        angles = np.pi * values
    assert_allclose(
        network.forward(row, weights)[0], values @ np.reshape([*unused], (width, 3)), atol=1e-10
    )


def test_a_block_is_the_exponential_of_gell_mann_matrices():
    coefficients, generators = (
        np.random.default_rng(0).normal(size=15),
        np.zeros((15, 4, 4), complex),
    )
    for index, (row, column) in enumerate(zip(*np.triu_indices(4, 1), strict=True)):
        generators[index, row, column] = generators[index, column, row] = 1
        generators[6 + index, row, column], generators[6 + index, column, row] = -1j, 1j
    for index, diagonal in enumerate([[1, -1, 0, 0], [1, 1, -2, 0], [1, 1, 1, -3]]):
        generators[12 + index] = np.diag(diagonal) * np.sqrt(2) / np.linalg.norm(diagonal)
    expected = expm(-1j * np.tensordot(coefficients, generators, 1))
    assert_allclose(qn.SpecialUnitaryGate(coefficients.tolist()).to_matrix(), expected, atol=1e-13)


@pytest.mark.parametrize(("width", "pool", "count", "read"), [(9, 3, 513, 4), (8, 2, 351, 5)])
def test_qcnn_has_the_papers_sizes(width, pool, count, read):
    network = qn.QCNN(width, pool)
    assert network.num_weights == count
    assert network.chain.stages[0].task.paulis == (((read, "X"),),)
    assert "Su16" in str(network.circuit.draw(fold=-1))


@pytest.mark.parametrize(("width", "pool"), [(3, 2), (5, 2), (5, 4), (7, 3), (10, 2), (11, 3)])
def test_qcnn_of_any_size(width, pool):
    network, rng = qn.QCNN(width, pool), np.random.default_rng(width)
    states, weights = ref.random_states(rng, 2, width), rng.normal(size=network.num_weights)
    expected = ref.reference_values(network.chain.stages[0].task, states, weights)
    assert len(network.kept) <= 4
    assert_allclose(network.forward(3 * states, weights), expected, atol=1e-10)


@pytest.mark.parametrize("blocks", ["su", "two_qubit"])
def test_measured_pooling_differs_only_under_noise(blocks):
    def outputs(noise):
        networks = [
            qn.QCNN(5, 2, blocks=blocks, pooling=p, noise=noise) for p in ("controlled", "measured")
        ]
        return [network.forward(*random_point(network)) for network in networks]

    assert_allclose(*outputs(None), atol=1e-12)
    assert np.abs(np.subtract(*outputs(qn.noise.readout_model(0.1)))).max() > 1e-3


def test_states_in_every_form():
    network, circuit = qn.QCNN(3, 2), efficient_su2(3, reps=1)
    circuits = [circuit.assign_parameters(np.linspace(0, top, 12)) for top in (1, 2)]
    vectors, weights = [Statevector(each) for each in circuits], random_point(network)[1]
    expected = network.forward(np.array([vector.data for vector in vectors]), weights)
    for rows in (circuits, vectors, [1e-200 * vector.data for vector in vectors]):
        assert_allclose(network.forward(rows, weights), expected, atol=1e-13)


@pytest.mark.parametrize("noise", [None, [MODEL, qn.DepolarizingNoise(0.2)]])
@pytest.mark.parametrize("name", NETWORKS)
def test_gradients_match_numerical_ones(name, noise):
    network = NETWORKS[name](noise=noise, input_gradients=True, block_noise="channel")
    rows, weights = random_point(network)
    by_rows, by_weights = network.backward(rows, weights)
    assert_allclose(
        by_weights, ref.numerical_gradient(lambda w: network.forward(rows, w), weights), atol=2e-6
    )
    by_first = ref.numerical_gradient(lambda row: network.forward(row, weights)[0], rows[0])
    assert_allclose(by_rows[0], by_first, atol=2e-6, rtol=1e-4)
    outputs, shares = network.forward(rows, weights), np.array([0.5, 0.2, 0.3])
    loss, gradient = network.loss_and_gradient(
        rows, np.zeros_like(outputs), weights, sample_weight=7 * shares
    )
    assert loss == pytest.approx(shares @ (outputs**2).sum(axis=1))
    assert_allclose(gradient, np.einsum("r,ro,row->w", shares, 2 * outputs, by_weights), atol=1e-11)


@pytest.mark.parametrize("name", NETWORKS)
def test_gradients_are_right_at_zero_weights(name):
    network = NETWORKS[name]()
    rows, weights = np.eye(network.num_inputs)[:1] + 0.5, np.zeros(network.num_weights)
    numerical = ref.numerical_gradient(lambda w: network.forward(rows, w), weights)
    assert_allclose(network.backward(rows, weights)[1], numerical, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "bits"), [("qmlp", False), ("qmlp", True), ("qcnn", False), ("qcnn", True)]
)
def test_cross_entropy(name, bits):
    network, labels = NETWORKS[name](), np.array([1, 0, 1])
    rows, weights = random_point(network)

    def expected(weights):
        outputs = network.forward(rows, weights)
        logs = (
            log_softmax(outputs, 1)
            if name == "qmlp"
            else np.log(np.hstack([1 - outputs, 1 + outputs]) / 2)
        )
        return -logs[np.arange(3), labels].mean() / (np.log(2) if bits else 1)

    loss, gradient = network.loss_and_gradient(rows, labels, weights, qn.CrossEntropy(bits))
    assert loss == pytest.approx(expected(weights))
    assert_allclose(gradient, ref.numerical_gradient(expected, weights), atol=1e-7)


def test_certain_and_wrong_stays_finite():
    found = qn.QCNN(3, 2).loss_and_gradient(np.ones((2, 8)), [0, 1], np.zeros(111), "cross_entropy")
    assert found[0] == pytest.approx(-np.log(1e-6) / 2, rel=1e-5)
    assert np.isfinite(found[1]).all()


def test_upstreams_losses():
    network = NETWORKS["qmlp"]()
    rows, weights = random_point(network)
    ours, theirs = (
        network.loss_and_gradient(rows, rows[:, :2], weights, k)
        for k in ("squared_error", L2Loss())
    )
    assert_allclose(ours[1], theirs[1])
    with pytest.raises(ValueError, match="not that of its value"):
        network.loss_and_gradient(rows, [0, 1, 0], weights, CrossEntropyLoss())


@pytest.mark.parametrize("name", ["qmlp", "qcnn"])
def test_equal_rows_give_equal_outputs_and_nothing_goes_stale(name):
    network = NETWORKS[name]()
    rows, weights = random_point(network, 3001)
    together = network.forward(rows, weights)
    assert_array_equal(network.forward(rows, weights), together)
    assert_allclose(network.forward(rows[::-1], weights)[::-1], together, atol=1e-14)
    assert_allclose(network.forward(rows[17], weights)[0], together[17], atol=1e-14)
    rows[0] += 1
    weights[0] += 1e-7
    for twin in (NETWORKS[name](), copy.deepcopy(network), pickle.loads(pickle.dumps(network))):
        assert_array_equal(network.forward(rows, weights), twin.forward(rows, weights))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: qn.QMLP(2, 2, 1).forward([[0, np.nan]], np.ones(8)), "NaN at row 0, column 1"),
        (lambda: qn.QMLP(2, 2, 1).forward([[0, 1j]], np.ones(8)), "real numbers"),
        (lambda: qn.QMLP(2, 2, 1).forward([[0, 1, 2]], np.ones(8)), "must have 2 values"),
        (lambda: qn.QMLP(2, 2, 1).forward([[0, 1]], np.ones(7)), "has 8 real weights, got 7"),
        (lambda: qn.QMLP(2, 2, 1).forward([[0, 1]], np.full(8, np.inf)), "infinity"),
        (
            lambda: qn.QMLP(2, 2, 1).loss_and_gradient([[0, 1]], [-1], np.ones(8), "cross_entropy"),
            "0 to 1",
        ),
        (
            lambda: qn.QMLP(2, 1, 1).loss_and_gradient([[0, 1]], [0], np.ones(6), "cross_entropy"),
            "two outputs",
        ),
        (lambda: qn.QMLP(2, 2, 1).loss_and_gradient([[0, 1]], [0], np.ones(8)), "outputs' shape"),
        (
            lambda: qn.QCNN(3, 2).forward([np.ones(8), np.zeros(8)], np.ones(111)),
            "Row 1 is all zero",
        ),
        (lambda: qn.QCNN(3, 3), "num_qubits must be an integer of at least 4"),
        (lambda: qn.QMLP(2, 2, 0), "num_layers"),
        (lambda: qn.QMLP(2, 2, 1, shots=0.5), "shots"),
        (lambda: qn.QMLP(2, 2, 1, backend=AerSimulator(), noise=MODEL), "give one of them"),
        (
            lambda: qn.QMLP(2, 2, 1, estimator=StatevectorEstimator(), noise=MODEL),
            "give one of them",
        ),
        (
            lambda: qn.QMLP(2, 2, 1, backend=AerSimulator(), estimator=qn.ExactEstimator()),
            "give one of them",
        ),
        (lambda: qn.CircuitNetwork(real_amplitudes(2), [], []), "neither inputs nor weights"),
        (lambda: qn.CircuitNetwork(QuantumCircuit(2), observables="ZZZ"), "3 qubits"),
        (lambda: qn.CircuitNetwork(QuantumCircuit(1), observables=Pauli("iZ")), "Hermitian"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_inside_upstreams_classifier_and_regressor():
    rng = np.random.default_rng(0)
    rows = rng.uniform(0, np.pi, (40, 2))
    labels, network = (rows[:, 0] > rows[:, 1]).astype(int), qn.QMLP(2, 2, 2, noise=MODEL)
    start = rng.uniform(size=network.num_weights)
    classifier = NeuralNetworkClassifier(
        network, one_hot=True, optimizer=L_BFGS_B(maxiter=50), initial_point=start
    )
    assert classifier.fit(rows, labels).score(rows, labels) > 0.9
    states, seen = rng.normal(size=(30, 8)), []
    targets = qn.QCNN(3, 2).forward(states, rng.normal(size=111))[:, 0]
    regressor = NeuralNetworkRegressor(
        qn.QCNN(3, 2),
        optimizer=qn.BoldDriver(maxiter=80),
        initial_point=rng.uniform(size=111),
        callback=lambda weights, loss: seen.append(loss),
    )
    assert regressor.fit(states, targets).score(states, targets) > 0.9
    assert len(seen) == 80


@pytest.mark.parametrize("name", ["deep", "qcnn"])
def test_inside_torch(name):
    network = NETWORKS[name](input_gradients=True)
    rows, weights = random_point(network)
    layer, inputs = (
        TorchConnector(network, weights),
        torch.tensor(rows, dtype=torch.float32, requires_grad=True),
    )
    layer(inputs).sum().backward()
    by_rows, by_weights = network.backward(rows, weights)
    assert_allclose(inputs.grad, by_rows.sum(axis=1), atol=1e-3)
    assert_allclose(layer.weight.grad, by_weights.sum(axis=(0, 1)), atol=1e-3)


@pytest.mark.parametrize("blocks", ["su", "two_qubit"])
@pytest.mark.parametrize("pool_size", [2, 3, 4])
def test_a_qcnns_weights_are_counted_without_building_it(pool_size, blocks):
    for width in range(pool_size + 1, 24):
        built = qcnn_circuit(width, pool_size, blocks)
        assert count_weights(width, pool_size, blocks) == len(built.weights)


def test_outcomes_too_many_to_list_are_refused():
    with pytest.raises(ValueError, match="at most 16 qubits, but 39 are kept"):
        qn.QCNN(78, 40, blocks="two_qubit", encoding="angle", readout="outcomes")
