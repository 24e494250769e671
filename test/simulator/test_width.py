"""Light cones, and the limit on memory."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_aer import noise as aer

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.simulator.costs import MEMORY_VARIABLE
from qiskit_qcnn_noise.simulator.simulator import CompiledTask, Simulator
from test import references as ref

NOISES = [
    None,
    qn.noise.depolarizing_model(0.01, 0.05),
    qn.noise.amplitude_damping_model(0.02, 0.05),
]


def cone_widths(network):
    return [len(part.qubits) for part in network.chain.first._parts]


@pytest.mark.parametrize("noise", NOISES)
def test_a_cone_has_two_qubits_a_layer_and_one(noise):
    assert cone_widths(qn.QMLP(30, 2, 2, noise=noise)) == [5] * 30


def test_a_wide_ring_repeats_a_narrow_one():
    """With periodic inputs and weights, 784 qubits read what 7 do."""
    rng = np.random.default_rng(0)
    angles, layers, head = rng.normal(size=(3, 7)), rng.normal(size=(4, 7)), rng.normal(size=(7, 2))
    narrow, wide = qn.QMLP(7, 2, 2), qn.QMLP(784, 2, 2)
    task = narrow.chain.stages[0].task
    expected = ref.reference_values(task, angles, layers.ravel())
    assert_allclose(narrow.features(angles, np.append(layers, head)), expected, atol=1e-12)
    loss, gradient = narrow.loss_and_gradient(
        angles, [0, 1, 1], np.append(layers, head), "cross_entropy"
    )
    weights = np.append(np.tile(layers, 112), np.tile(head, (112, 1)) / 112)
    wide_loss, wide_gradient = wide.loss_and_gradient(
        np.tile(angles, 112), [0, 1, 1], weights, "cross_entropy"
    )
    assert wide_loss == pytest.approx(loss, abs=1e-12)
    assert_allclose(
        wide_gradient[: 4 * 784].reshape(4, 112, 7).sum(axis=1).ravel(), gradient[:28], atol=1e-12
    )


@pytest.mark.parametrize("model", [NOISES[1], qn.noise.thermal_model(50e-6, 70e-6, 1e-6, 4e-6)])
def test_noisy_cones_agree_with_aer(model):
    network, rng = qn.QMLP(8, 2, 2, noise=model), np.random.default_rng(1)
    rows, weights = rng.normal(size=(1, 8)), rng.normal(size=network.num_weights)
    expected = ref.reference_values(network.chain.stages[0].task, rows, weights[:32], model)
    assert max(cone_widths(network)) == 5
    assert_allclose(network.features(rows, weights), expected, atol=1e-10)


def test_a_users_wide_circuit_through_the_estimator():
    def build(width):
        encoding = zz_feature_map(width, reps=1, entanglement="linear")
        circuit = encoding.compose(real_amplitudes(width, "pairwise", 1))
        observable = SparsePauliOp.from_sparse_list([("Z", [2], 1)], width)
        return circuit, observable, np.full(circuit.num_parameters, 0.7)

    circuit, observable, values = build(10)
    expected = Statevector(circuit.assign_parameters(values)).expectation_value(observable).real
    assert qn.ExactEstimator().run([build(200)]).result()[0].data.evs == pytest.approx(
        expected, abs=1e-12
    )


def test_two_qubit_qcnn_simulates_its_cone_only():
    network = qn.QCNN(9, 2, blocks="two_qubit", encoding="angle")
    rng = np.random.default_rng(2)
    rows, weights = rng.normal(size=(2, 9)), rng.normal(size=network.num_weights)
    expected = ref.reference_values(network.chain.stages[0].task, rows, weights)
    assert_allclose(network.forward(rows, weights), expected, atol=1e-12)
    (part,) = network.chain.first._parts
    assert len(part.operations) < network.circuit.size()


@pytest.mark.parametrize(
    "build",
    [
        lambda: qn.QMLP(60, 2, 40),
        lambda: qn.QMLP(24, 2, 12, noise=qn.noise.depolarizing_model(0.01, 0.01)),
        lambda: qn.QCNN(40, 2),
    ],
)
def test_what_cannot_fit_is_refused_with_size_and_way_out(build):
    with pytest.raises(MemoryError, match=r"needs .* GB of memory.*fewer qubits"):
        build()


def test_the_limit_can_be_set(monkeypatch):
    monkeypatch.setenv(MEMORY_VARIABLE, "0.001")
    with pytest.raises(MemoryError, match="18 qubits"):
        qn.QMLP(18, 2, 12)


def peak_megabytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def test_a_noisy_ten_qubit_gradient_fits_in_a_gigabyte():
    rng = np.random.default_rng(3)
    network = qn.QMLP(10, 2, 5, noise=qn.noise.depolarizing_model(0.01, 0.05))
    rows, weights = rng.normal(size=(2, 10)), rng.normal(size=network.num_weights)
    assert (
        peak_megabytes(lambda: network.loss_and_gradient(rows, [0, 1], weights, "cross_entropy"))
        < 1000
    )


def test_predicting_needs_a_fixed_working_set():
    rng = np.random.default_rng(4)
    model = qn.QMLPClassifier(max_iter=1).fit(rng.normal(size=(9, 4)), np.arange(9) % 3)
    rows = rng.normal(size=(1_000_000, 4)).astype(np.float32)
    output = 8 * len(rows) / 2**20
    assert peak_megabytes(lambda: model.predict(rows)) < output + 20


@pytest.mark.parametrize("noise", NOISES[:2])
def test_finite_differences_rerun_only_the_cones_that_change(noise):
    exact, shifted = (
        qn.QMLP(14, 1, 2, noise=noise, gradient=g) for g in (None, "finite_difference")
    )
    rng = np.random.default_rng(5)
    case = (rng.normal(size=(200, 14)), np.zeros(200), rng.normal(size=exact.num_weights))
    assert_allclose(
        shifted.loss_and_gradient(*case)[1], exact.loss_and_gradient(*case)[1], atol=1e-8
    )
    assert any(planner._shortcut for planner in shifted.chain.first._planners.values())


def test_readout_error_alone_needs_no_density_matrix():
    rng = np.random.default_rng(6)
    clean, misread = (qn.QMLP(16, 1, 8, noise=n) for n in (None, qn.noise.readout_model(0.05, 0.2)))
    rows, weights = rng.normal(size=(2, 16)), rng.normal(size=clean.num_weights)
    assert_allclose(misread.features(rows, weights), 0.75 * clean.features(rows, weights) + 0.15)
    assert_allclose(
        *(s * n.backward(rows, weights)[1][..., :256] for s, n in ((1, misread), (0.75, clean))),
        atol=1e-12,
    )


@pytest.mark.parametrize("gate", ["cx", "cz", "ecr"])
def test_cones_stay_narrow_when_noise_compiles_the_ring(gate):
    model = aer.NoiseModel(basis_gates=[gate, "rz", "sx", "x"])
    model.add_all_qubit_quantum_error(
        aer.pauli_error([("XZ", 0.03), ("YY", 0.02), ("II", 0.95)]), gate
    )
    model.add_all_qubit_quantum_error(aer.depolarizing_error(0.01, 1), ["sx", "x"])
    assert cone_widths(qn.QMLP(64, 2, 2, noise=model)) == [5] * 64
    network, rng = qn.QMLP(7, 2, 2, noise=model), np.random.default_rng(7)
    row, weights = rng.normal(size=7), rng.normal(size=network.num_weights)
    state = ref.aer_density(network.bound_circuits(row, weights)[0], model, compile_first=True)
    expected = [state.expectation_value(ref.observable([(q, "Z")], 7)).real for q in range(7)]
    assert_allclose(network.features(row, weights)[0], expected, atol=1e-10)


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_cones_of_circuits_that_are_mostly_clifford(seed, noisy):
    rng, names = (
        np.random.default_rng(seed),
        ["h", "s", "sx", "x", "cx", "cx", "cz", "ecr", "rz", "rzz"],
    )
    task = ref.random_task(rng, 2 + seed % 4, 30, names)
    model = ref.random_model(rng, ["cx", "sx"]) if noisy else None
    if noisy:
        model.add_basis_gates(names)
    rows, weights = rng.normal(size=(1, 3)), rng.normal(size=20)
    exact = Simulator(CompiledTask(task, ErrorTable([model] if noisy else [])))
    found = exact.values(rows, weights)
    assert_allclose(found, ref.reference_values(task, rows, weights, model), atol=1e-10)
