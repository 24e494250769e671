"""QCNNs of named parts, of the user's own, and on grids, against circuits written out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.circuit import Parameter, ParameterVector, QuantumCircuit
from qiskit.circuit.library import real_amplitudes, z_feature_map, zz_feature_map
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import Operator, Pauli, Statevector
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.circuit.library import raw_feature_vector
from scipy.linalg import hadamard

import qiskit_qcnn_noise as qn
from test.references import numerical_gradient, random_states

RNG = np.random.default_rng(0)
X = RNG.uniform(size=(30, 4))
y = (X[:, 0] > X[:, 3]).astype(int)


def weights_of(network):
    return np.random.default_rng(1).uniform(-2, 2, network.num_weights)


def marker(width):
    """A part whose windows can be read off the circuit."""
    circuit = QuantumCircuit(width)
    circuit.append(QuantumCircuit(width).to_gate(label="window"), range(width))
    return circuit


def windows(network):
    circuit = network.circuit
    marked = (item for item in circuit.data if item.label == "window")
    return [tuple(circuit.find_bit(qubit).index for qubit in item.qubits) for item in marked]


def measuring():
    circuit, angle = QuantumCircuit(2, 1), Parameter("angle")
    circuit.measure(0, 0)
    with circuit.if_test((circuit.cregs[0], 1)):
        circuit.ry(angle, 1)
    return circuit


@pytest.mark.parametrize(("index", "count"), list(enumerate([12, 12, 18, 24, 24, 24, 36, 36, 51])))
def test_three_stages_of_a_named_circuit_share_one_set_of_weights_each(index, count):
    network = qn.QCNN(8, blocks=[f"hur_{index + 1}"] * 3, pooling="hur")
    assert (network.num_weights, len(network.kept)) == (count, 1)


@pytest.mark.parametrize(("name", "dimension"), [("hur_6", 6), ("hur_9", 15)])
def test_the_general_circuits_span_their_groups(name, dimension):
    part = qn.qcnn_part(name)
    point = RNG.normal(size=part.num_parameters)

    def channel(values):
        unitary = Operator(part.assign_parameters(values)).data
        assert name == "hur_9" or not unitary.imag.any()
        return np.kron(unitary, unitary.conj()).ravel()

    slopes = [channel(point + h) - channel(point - h) for h in 1e-5 * np.eye(len(point))]
    assert np.linalg.matrix_rank(np.array(slopes).view(float) / 2e-5, tol=1e-5) == dimension


def test_named_parts_make_the_circuit_that_they_describe():
    network = qn.QCNN(4, blocks=["hur_5", "hur_2"], pooling="hur", readout="z")
    w, circuit = weights_of(network), QuantumCircuit(4)
    for a, b in [(0, 1), (2, 3), (1, 2), (3, 0)]:
        circuit.ry(w[0], a), circuit.ry(w[1], b), circuit.crx(w[2], b, a)
        circuit.ry(w[3], a), circuit.ry(w[4], b), circuit.crx(w[5], a, b)
    for dropped, kept in [(0, 1), (2, 3)]:
        circuit.crz(w[6], dropped, kept), circuit.x(dropped), circuit.crx(w[7], dropped, kept)
    circuit.h([1, 3]), circuit.cz(1, 3), circuit.rx(w[8], 1), circuit.rx(w[9], 3)
    circuit.crz(w[10], 1, 3), circuit.x(1), circuit.crx(w[11], 1, 3)
    rows = random_states(RNG, 3, 4)
    expected = [Statevector(row).evolve(circuit).expectation_value(Pauli("ZIII")) for row in rows]
    assert_allclose(network.forward(rows, w).ravel(), expected, atol=1e-12)


def test_own_parts_encode_again_before_each_stage():
    first, second, block = zz_feature_map(4), real_amplitudes(2, reps=1), real_amplitudes(2, reps=1)
    network = qn.QCNN(encoding=[first, second], blocks=block, pooling="drop", readout="z")
    w, row = weights_of(network), X[0]
    circuit = first.assign_parameters(row)
    for pair in [(0, 1), (2, 3), (1, 2), (3, 0)]:
        circuit.compose(block.assign_parameters(w[:4]), pair, inplace=True)
    for values in (row, w[4:]):
        circuit.compose(block.assign_parameters(values), (1, 3), inplace=True)
    expected = Statevector(circuit).expectation_value(Pauli("ZIII"))
    assert network.forward(row, w) == pytest.approx(expected)


def test_pooling_that_measures_equals_its_controlled_form():
    controlled = QuantumCircuit(2)
    controlled.cry(Parameter("angle"), 0, 1)
    forms = [
        qn.QCNN(6, blocks="hur_6", pooling=p, readout="all") for p in (controlled, measuring())
    ]
    rows, w = random_states(RNG, 3, 6), weights_of(forms[0])
    assert_allclose(*(network.forward(rows, w) for network in forms), atol=1e-12)
    assert forms[1].circuit.num_clbits == 3


@pytest.mark.parametrize("width", [3, 6])
def test_reading_all_qubits_gives_every_outcomes_chance(width):
    network = qn.QCNN(width, encoding="angle", readout="all")
    row, w = RNG.normal(size=width), weights_of(network)
    chances = Statevector(network.bound_circuits(row, w)[0]).probabilities()
    assert_allclose(network.forward(row, w)[0], (hadamard(2**width) @ chances)[1:], atol=1e-12)
    targets = RNG.normal(size=(1, 2**width - 1))
    expected = numerical_gradient(lambda w: network.loss_and_gradient(row, targets, w)[0], w)
    assert_allclose(network.loss_and_gradient(row, targets, w)[1], expected, atol=1e-6)


def test_a_grid_has_windows_on_all_neighbours_and_pools_its_longer_side():
    network = qn.QCNN(grid=(2, 3), blocks=[marker(2)] * 2, pooling="drop")
    first = [(0, 1), (3, 4), (1, 2), (4, 5), (0, 3), (1, 4), (2, 5)]
    assert windows(network) == [*first, (1, 2), (4, 5), (1, 4), (2, 5), (2, 5)]
    assert network.kept == (2, 5)
    assert qn.QCNN(grid=(4, 4), encoding="angle", blocks="two_qubit").kept == (5, 7, 13, 15)


def test_four_qubit_parts_are_squares_on_a_grid():
    squares = [(0, 1, 4, 5), (2, 3, 6, 7)]
    assert windows(qn.QCNN(grid=(2, 4), blocks=marker(4))) == [*squares, (1, 2, 5, 6), (1, 3, 5, 7)]
    network = qn.QCNN(grid=(2, 4), blocks="hur_1", pooling=marker(4))
    assert (windows(network), network.kept) == (squares, (4, 6))


@pytest.mark.parametrize("blocks", ["su", "two_qubit"])
@pytest.mark.parametrize("grid", [(1, 7), (7, 1)])
def test_a_grid_of_one_row_or_column_is_the_line(grid, blocks):
    line, laid_out = qn.QCNN(7, blocks=blocks), qn.QCNN(grid=grid, blocks=blocks)
    rows, w = random_states(RNG, 2, 7), weights_of(line)
    assert_allclose(laid_out.forward(rows, w), line.forward(rows, w))


def own_model(**options):
    parts = {"encoding": z_feature_map(4, reps=1), "blocks": [real_amplitudes(2, reps=1)]}
    parts |= {"pooling": qn.qcnn_part("hur"), "grid": (2, 2), "readout": "all"}
    return qn.QCNNClassifier(**parts | options, random_state=0)


@pytest.fixture(scope="module")
def fitted():
    return own_model(max_iter=40).fit(X.reshape(-1, 2, 2), y)


def test_an_estimator_of_own_parts_learns_and_runs_everywhere(fitted):
    assert fitted.score(X, y) > 0.9
    rows, w = fitted.encode(X[:3]), fitted.weights_

    def measured(**place):
        return fitted.using(**place, random_state=0).network_.features(rows, w)

    assert_allclose(measured(estimator=StatevectorEstimator()), measured(), atol=1e-10)
    assert_allclose(measured(shots=20_000), measured(), atol=0.04)
    rehearsed = measured(noise=qn.noise.device_model(FakeManilaV2(), idle=False))
    assert np.abs(rehearsed - measured()).max() > 0.1
    assert_allclose(measured(backend=FakeManilaV2(), shots=20_000), rehearsed, atol=0.06)


@pytest.mark.parametrize(
    "options",
    [
        {"shots": 100},
        {"noise": qn.noise.depolarizing_model(0.001, 0.01), "pooling": measuring()},
        {"noise": qn.AdversarialNoise(0.1, steps=1), "encoding": "auto"},
        {"blocks": ["su", "hur_3"], "encoding": [zz_feature_map(4), None]},
        {"backend": FakeManilaV2(), "shots": 10, "gradient": "spsa"},
    ],
)
def test_own_parts_train_anywhere_and_come_back_from_a_file(options, tmp_path):
    model = own_model(max_iter=1, **options).fit(X[:6], y[:6])
    qn.save(model, tmp_path / "own.qnn")
    loaded = qn.load(tmp_path / "own.qnn")
    assert_allclose(loaded.using().predict_proba(X), model.using().predict_proba(X), atol=1e-12)


def test_a_part_is_left_as_it_was_and_later_edits_do_not_count():
    block = QuantumCircuit(2)
    block.append(qn.SpecialUnitaryGate(ParameterVector("θ", 15)), [0, 1])
    model = qn.QCNNClassifier(blocks=block, max_iter=2).fit(X, y)
    before = model.predict_proba(X)
    assert block.num_parameters == 15
    block.x(0)
    assert_allclose(model.using().predict_proba(X), before)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"blocks": "hur_10"}, "blocks must be one of"),
        ({"pooling": np.eye(4)}, "pooling must be one of"),
        ({"blocks": marker(5)}, "wider than its stage"),
        ({"blocks": ["su"] * 3}, "allow 2 stages, not 3"),
        ({"blocks": ["su"], "pooling": ["hur"] * 2}, "lengths are"),
        ({"blocks": []}, "lengths are"),
        ({"pooling": marker(3), "pool_size": 2}, "must have 2 qubits"),
        ({"grid": (2, 3)}, "6 places for 4 qubits"),
        ({"grid": 4}, "must be a pair"),
        ({"encoding": z_feature_map(3)}, "has 3 qubits, but its stage has 4"),
        ({"encoding": raw_feature_vector(16)}, "encoding='amplitude'"),
        ({"encoding": QuantumCircuit(4)}, "with parameters"),
        ({"encoding": [z_feature_map(4), z_feature_map(2)]}, "the same row"),
    ],
)
def test_parts_that_do_not_fit_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        qn.QCNN(4, **options)


@pytest.mark.parametrize(
    ("options", "rows", "cause"),
    [
        ({"encoding": z_feature_map(3)}, X, "4 features, but the encoding 3"),
        ({"encoding": z_feature_map(4)}, X.astype(complex), "holds quantum states"),
        ({"grid": (2, 2), "encoding": "offset"}, X, "one qubit a feature"),
        ({"grid": (4, 1)}, X.reshape(-1, 2, 2), "holds images of"),
    ],
)
def test_data_that_do_not_fit_the_parts_are_refused(options, rows, cause):
    with pytest.raises(ValueError, match=cause):
        qn.QCNNClassifier(**options).fit(rows, y)
