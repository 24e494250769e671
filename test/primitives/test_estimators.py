import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import efficient_su2, real_amplitudes, z_feature_map, zz_feature_map
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp, random_unitary
from qiskit_aer.primitives import EstimatorV2 as AerEstimator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.algorithms import NeuralNetworkClassifier
from qiskit_machine_learning.neural_networks import EstimatorQNN
from qiskit_machine_learning.optimizers import L_BFGS_B

import qiskit_qcnn_noise as qn
from test import references as ref

CIRCUIT = efficient_su2(2, reps=1)
VALUES = np.random.default_rng(0).normal(size=(3, 20, 8))
SWEPT = VALUES[0] * (np.arange(8) < 3) + 0.4
SUM = SparsePauliOp(["II", "XZ", "YY"], [2, 0.5, -1])


def evs(estimator, *pub, **options):
    return estimator.run([pub], **options).result()[0].data.evs


@pytest.mark.parametrize(
    ("observables", "values"),
    [
        ("ZZ", VALUES[0, 0]),
        (SUM, VALUES),
        (SUM, SWEPT),
        ([[SUM], [Pauli("IX")], [{"ZI": 2, "II": 1}]], VALUES[0]),
        (["XX", "ZI", "II"], VALUES[:, 0]),
        ([[["XX"]], [["ZI"]]], VALUES[:, :2]),
        (["XX", "ZI"], {tuple(CIRCUIT.parameters)[::-1]: VALUES[0, 0]}),
        ("II", VALUES[0]),
    ],
)
def test_broadcasting_is_qiskits(observables, values):
    pub = (CIRCUIT, observables, values)
    ours, theirs = (e.run([pub]).result()[0] for e in (qn.ExactEstimator(), StatevectorEstimator()))
    assert ours.data.shape == theirs.data.shape == ours.data.evs.shape == ours.data.stds.shape
    assert_allclose(ours.data.evs, theirs.data.evs, atol=1e-12)
    noisy = qn.NoisyEstimator(StatevectorEstimator(), qn.DepolarizingNoise(0))
    assert_allclose(evs(noisy, *pub), theirs.data.evs, atol=1e-12)


def test_projectors_and_precision():
    circuit = QuantumCircuit(2)
    circuit.ry(1.0, 0)
    job = qn.ExactEstimator().run([(circuit, SparseObservable("+1"))], precision=0.5)
    assert job.done()
    assert job.result()[0].data.evs == pytest.approx(np.sin(0.5) ** 2 / 2, abs=1e-14)
    assert job.result()[0].data.stds == 0
    assert job.result()[0].metadata["target_precision"] == 0.5


def test_many_bound_circuits_keep_their_order():
    pubs = [
        (CIRCUIT.assign_parameters(row), SUM if i % 3 else "ZX") for i, row in enumerate(VALUES[0])
    ]
    for seed in range(2):
        circuit = QuantumCircuit(2)
        circuit.unitary(random_unitary(4, seed=seed), [0, 1])
        pubs.insert(3, (circuit, SUM))
    ours, theirs = (e.run(pubs).result() for e in (qn.ExactEstimator(), StatevectorEstimator()))
    assert_allclose([r.data.evs for r in ours], [r.data.evs for r in theirs], atol=1e-12)


def test_a_circuit_changed_in_place_is_compiled_again():
    estimator, circuit = qn.ExactEstimator(), CIRCUIT.copy()
    evs(estimator, circuit, SUM, VALUES[0])
    circuit.h(0)
    assert_allclose(
        evs(estimator, circuit, SUM, VALUES[0]),
        evs(StatevectorEstimator(), circuit, SUM, VALUES[0]),
    )


def test_a_circuit_on_the_devices_qubits_stays_there():
    backend = FakeManilaV2()
    placed = transpile(CIRCUIT, backend, initial_layout=[3, 1], seed_transpiler=0)
    estimator = qn.ExactEstimator(qn.noise.device_model(backend))
    gates = estimator.noise_report(placed, SUM.apply_layout(placed.layout)).gates
    assert gates[gates.gate == "cx"]["count"].sum() == placed.count_ops()["cx"] > 1


def test_blocks_that_vary_from_row_to_row():
    angles, circuit = ParameterVector("t", 4), QuantumCircuit(2)
    circuit.ry(angles[3], 0)
    circuit.append(qn.SpecialUnitaryGate(angles[:3], controlled=True), [0, 1])
    values, estimator = VALUES[0, [0, 1, 0], :4], qn.ExactEstimator()
    assert_allclose(
        evs(estimator, circuit, SUM, values), evs(StatevectorEstimator(), circuit, SUM, values)
    )
    found = qn.AdjointGradient(estimator).run([circuit] * 3, [SUM] * 3, values).result().gradients
    expected = [
        ref.numerical_gradient(lambda v: evs(estimator, circuit, SUM, v), row) for row in values
    ]
    assert_allclose(found, expected, atol=1e-8)


def test_noisy_estimator_draws_afresh_and_spares_the_identity():
    def two_calls():
        noise = [qn.DepolarizingNoise(0.5), qn.GaussianNoise(0.01)]
        estimator = qn.NoisyEstimator(qn.ExactEstimator(), noise, seed=0)
        pub = (CIRCUIT, SUM, np.tile(VALUES[0, 0], (4000, 1)))
        return [estimator.run([pub]).result()[0].data for _ in range(2)]

    first, second = two_calls()
    clean = evs(StatevectorEstimator(), CIRCUIT, SUM, VALUES[0, 0])
    assert first.evs.mean() == pytest.approx(2 + (clean - 2) / 2, abs=0.002)
    assert_allclose(first.stds, 0.02 * np.hypot(0.5, 1))
    assert first.evs.std() == pytest.approx(first.stds[0], rel=0.05)
    assert abs(np.corrcoef(first.evs, second.evs)[0, 1]) < 0.06
    assert_array_equal(two_calls()[1].evs, second.evs)


def test_noise_of_the_wrong_kind_is_refused():
    with pytest.raises(ValueError, match="NoisyEstimator"):
        qn.ExactEstimator(qn.GaussianNoise(0.1))
    with pytest.raises(ValueError, match="ExactEstimator"):
        qn.NoisyEstimator(StatevectorEstimator(), qn.noise.readout_model(0.1))
    with pytest.raises(TypeError, match="needs an ExactEstimator"):
        qn.AdjointGradient(StatevectorEstimator())
    with pytest.raises(ValueError, match="NaN"):
        evs(qn.ExactEstimator(), CIRCUIT, "ZZ", np.full(8, np.nan))


def upstream_network(encoding, ansatz, observables, estimator, gradient=None, **options):
    return EstimatorQNN(
        circuit=encoding.compose(ansatz),
        observables=observables,
        input_params=encoding.parameters,
        weight_params=ansatz.parameters,
        estimator=estimator,
        gradient=gradient and gradient(estimator),
        **options,
    )


@pytest.mark.parametrize("input_gradients", [False, True])
@pytest.mark.parametrize("gradient", [qn.AdjointGradient, qn.FiniteDifferenceGradient])
def test_upstreams_network_under_noise_matches_aer(gradient, input_gradients):
    model = qn.noise.amplitude_damping_model(0.05, 0.1)
    aer = AerEstimator(
        options={"backend_options": {"noise_model": model, "method": "density_matrix"}}
    )
    parts = (zz_feature_map(2), real_amplitudes(2, reps=1), [SUM, SparsePauliOp("ZI")])
    ours = upstream_network(
        *parts, qn.ExactEstimator(model), gradient, input_gradients=input_gradients
    )
    theirs = upstream_network(
        *parts,
        aer,
        qn.FiniteDifferenceGradient,
        input_gradients=input_gradients,
        default_precision=0,
    )
    rows, weights = VALUES[0, :3, :2], VALUES[1, 0, :4]
    assert_allclose(ours.forward(rows, weights), theirs.forward(rows, weights), atol=1e-10)
    found, expected = ours.backward(rows, weights), theirs.backward(rows, weights)
    assert_allclose(found[1], expected[1], atol=1e-6)
    if input_gradients:
        assert_allclose(found[0], expected[0], atol=1e-6)
    assert ours.gradient.options is not None


def test_finite_differences_choose_their_step_from_the_precision():
    angle, circuit = Parameter("a"), QuantumCircuit(1)
    circuit.ry(angle, 0)
    noisy = qn.NoisyEstimator(qn.ExactEstimator(), qn.GaussianNoise(0.005), seed=0)
    for estimator in (
        noisy,
        StatevectorEstimator(default_precision=0.01, seed=np.random.default_rng(0)),
    ):
        job = qn.FiniteDifferenceGradient(estimator).run(
            [circuit] * 50, [SparsePauliOp("Z")] * 50, [[1.0]] * 50
        )
        assert_allclose(job.result().gradients, -np.sin(1), atol=0.1)


def fitted(network, rows, labels, steps):
    start = np.random.default_rng(0).uniform(0, 1, network.num_weights)
    optimizer = L_BFGS_B(maxiter=steps)
    return NeuralNetworkClassifier(network, optimizer=optimizer, initial_point=start).fit(
        rows, labels
    )


def test_a_variational_classifier_takes_the_path_that_it_takes_upstream():
    rows = np.random.default_rng(1).uniform(-1, 1, (8, 2))
    labels, parts = (
        np.where(rows.sum(axis=1) >= 0, 1, -1),
        (zz_feature_map(2), real_amplitudes(2), None),
    )
    ours = fitted(
        upstream_network(*parts, qn.ExactEstimator(), qn.AdjointGradient), rows, labels, 4
    )
    stock = fitted(upstream_network(*parts, None), rows, labels, 4)
    assert_allclose(ours.weights, stock.weights, atol=1e-7)
    assert np.abs(ours.weights - ours.initial_point).max() > 0.1


def test_a_convolutional_network_of_two_qubit_gates_tells_lines_apart():
    angles, ansatz = iter(ParameterVector("θ", 63)), QuantumCircuit(8)

    def entangle(first, second, whole):
        ansatz.rz(-np.pi / 2, second)
        ansatz.cx(second, first)
        ansatz.rz(next(angles), first)
        ansatz.ry(next(angles), second)
        ansatz.cx(first, second)
        ansatz.ry(next(angles), second)
        if whole:
            ansatz.cx(second, first)
            ansatz.rz(np.pi / 2, first)

    for active in (range(8), range(4, 8), range(6, 8)):
        for index in [*range(0, len(active), 2), *range(1, len(active), 2)]:
            entangle(active[index], active[(index + 1) % len(active)], whole=True)
        for source in active[: len(active) // 2]:
            entangle(source, source + len(active) // 2, whole=False)
    rng = np.random.default_rng(2)
    rows, labels = rng.uniform(0, np.pi / 4, (30, 8)), np.resize([-1, 1], 30)
    for row, label in zip(rows, labels, strict=True):
        start = rng.integers(4) if label > 0 else rng.choice([0, 1, 2, 4, 5, 6])
        row[[start, start + (4 if label > 0 else 1)]] = np.pi / 2
    parts = (z_feature_map(8), ansatz, SparsePauliOp("Z" + "I" * 7))
    network = upstream_network(*parts, qn.ExactEstimator(), qn.AdjointGradient)
    assert fitted(network, rows, labels, 40).score(rows, labels) >= 0.85


@pytest.mark.parametrize("through", ["estimator", "network"])
def test_final_measurements_go_but_those_that_a_branch_reads_stay(through):
    circuit = QuantumCircuit(3, 3)
    circuit.h([0, 2])
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.x(1)
    circuit.measure_all()
    observables = ["IZZ", "IIX", "XII"]
    if through == "network":
        found = qn.CircuitNetwork(circuit, observables=observables).forward(None, None)[0]
    else:
        found = qn.ExactEstimator().run([(circuit, observables)]).result()[0].data.evs
    assert_allclose(found, [1, 0, 1], atol=1e-12)


@pytest.mark.parametrize("block_noise", ["gates", "channel"])
def test_blocks_get_the_noise_and_the_slopes_that_a_network_gives_them(block_noise):
    noise, weights = qn.noise.coherent_model(0.02, 0.05), np.cos(np.arange(111))
    network = qn.QCNN(3, 2, encoding="angle", noise=noise, block_noise=block_noise)
    task, estimator = network.chain.first.task, qn.ExactEstimator(noise, block_noise)
    rows = np.arange(6).reshape(2, 3)
    for gradient in (qn.AdjointGradient(estimator), qn.FiniteDifferenceGradient(estimator)):
        upstream = EstimatorQNN(
            circuit=task.circuit,
            observables=ref.observable(task.paulis[0], 3),
            input_params=task.inputs,
            weight_params=task.weights,
            estimator=estimator,
            gradient=gradient,
        )
        assert_allclose(upstream.forward(rows, weights), network.forward(rows, weights), atol=1e-12)
        slopes = upstream.backward(rows, weights)[1]
        assert_allclose(slopes, network.backward(rows, weights)[1], atol=1e-7)


@pytest.mark.filterwarnings("error::UserWarning")
def test_an_observable_that_was_not_laid_out_is_warned_of():
    circuit = QuantumCircuit(2)
    circuit.x(0)
    circuit = transpile(circuit, FakeManilaV2(), initial_layout=[3, 1])
    with pytest.warns(UserWarning, match=r"qubits \[0\], but the circuit .* end on \[3, 1\]"):
        qn.ExactEstimator().run([(circuit, "IIIZZ")])
    observable = SparsePauliOp("ZZ").apply_layout(circuit.layout)
    found = qn.ExactEstimator().run([(circuit, observable)]).result()[0].data.evs
    assert found == pytest.approx(-1)
