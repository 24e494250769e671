"""Wide noisy circuits as users meet them: through networks, estimators and primitives."""

import re
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_aer.primitives import EstimatorV2 as AerEstimator
from qiskit_ibm_runtime.fake_provider import FakeFez
from qiskit_machine_learning.neural_networks import EstimatorQNN

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.simulator.assembly.writer import Wiring
from qiskit_qcnn_noise.simulator.costs import MEMORY_VARIABLE
from qiskit_qcnn_noise.simulator.planning import wide
from test import references as ref

DAMPING = qn.noise.amplitude_damping_model(0.002, 0.01)
RNG = np.random.default_rng(0)
ON_RZZ = NoiseModel(basis_gates=["ry", "rzz"])
ON_RZZ.add_all_qubit_quantum_error(depolarizing_error(0.005, 2), "rzz")


@cache
def fez():
    return qn.noise.device_model(FakeFez())


def grid(side=6, layers=3, **options):
    """Its light cones span 25 qubits, and small angles leave few strings that matter."""
    count = side * side
    edges = [(q, q + 1) for q in range(count) if (q + 1) % side]
    edges += [(q, q + side) for q in range(count - side)]
    inputs, weights = (
        ParameterVector("x", count),
        ParameterVector("w", layers * (len(edges) + count)),
    )
    circuit, unused = QuantumCircuit(count), iter(weights)
    for qubit, angle in enumerate(inputs):
        circuit.ry(angle, qubit)
    for _ in range(layers):
        for edge in edges:
            circuit.rzz(next(unused), *edge)
        for qubit in range(count):
            circuit.ry(next(unused), qubit)
    observables = [ref.observable([(qubit, "Z")], count) for qubit in (14, 21)]
    return qn.CircuitNetwork(circuit, inputs, weights, observables, noise=ON_RZZ, **options)


def on_fez(**options):
    return qn.QMLP(12, 2, 3, reencode=True, noise=fez(), **options)


@cache
def pair(build):
    return build(input_gradients=True), build(input_gradients=True, max_error=0)


def point(network, spread=0.5, rows=3):
    weights = RNG.uniform(-spread, spread, network.num_weights)
    return RNG.uniform(0, np.pi, (rows, network.num_inputs)), weights


@pytest.mark.parametrize("build", [grid, on_fez])
def test_values_are_within_their_bound_and_slopes_are_close(build):
    sparse, exact = pair(build)
    rows, weights = point(sparse)
    error = np.abs(sparse.features(rows, weights) - exact.features(rows, weights)).max(axis=1)
    bound = sparse.error_bound(rows, weights)
    assert ((error > 0) & (error <= bound) & (bound <= 1e-3)).all()
    assert not exact.error_bound(rows, weights).any()
    for ours, true in zip(*(net.backward(rows, weights) for net in pair(build)), strict=True):
        assert_allclose(ours, true, atol=1e-3)
    assert "sparse" in str(sparse.noise_report())
    assert "simulation is exact" in str(exact.noise_report())


@pytest.mark.parametrize("build", [grid, on_fez])
@pytest.mark.parametrize("zeros", [0.2, 1])
def test_a_weight_at_zero_keeps_its_slope(build, zeros):
    rows, weights = point(sparse := build())
    weights[is_zero := RNG.random(len(weights)) < zeros] = 0
    weights[sparse.chain.num_weights :] = 1
    ours, true = (net.backward(rows, weights)[1][..., is_zero] for net in (sparse, pair(build)[1]))
    assert np.abs(true).max() > 0.1
    assert_allclose(ours, true, atol=2e-3)


def test_the_bound_holds_while_training_moves_the_weights():
    sparse, exact = grid(), pair(grid)[1]
    rows, start = point(sparse, 0.02, rows=2)
    weights, targets = start, RNG.choice([-1.0, 1.0], (2, 2))
    for _ in range(15):
        weights = weights - 0.04 * np.sign(sparse.loss_and_gradient(rows, targets, weights)[1])
        assert_allclose(sparse.forward(rows, weights), exact.forward(rows, weights), atol=1e-3)
        assert sparse.error_bound(rows, weights).max() <= 1e-3
    assert np.abs(weights - start).max() > 0.5


def test_under_a_devices_noise_a_value_depends_on_no_batch_and_no_earlier_call():
    used, fresh = pair(on_fez)[0], on_fez()
    used.forward(*point(used, 3))
    rows, weights = point(used, rows=40)
    assert_allclose(fresh.forward(rows[-1], weights), used.forward(rows, weights)[-1:], atol=1e-14)


@pytest.mark.parametrize("rule", ["finite_difference", "parameter_shift"])
@pytest.mark.parametrize("build", [grid, on_fez])
def test_every_gradient_rule_runs_on_it(build, rule):
    network = build(gradient=rule)
    rows, weights = point(network, rows=2)
    ours, true = (
        each.loss_and_gradient(rows, np.ones((2, 2)), weights)[1]
        for each in (network, pair(build)[1])
    )
    assert_allclose(ours, true, atol=3e-3)


def test_shots_scatter_around_it():
    rows, weights = point(network := on_fez(shots=400, seed=0), rows=1)
    draws = network.features(rows.repeat(500, axis=0), weights)
    means = pair(on_fez)[1].features(rows, weights)[0]
    assert_allclose(draws.mean(axis=0), means, atol=0.01)
    assert_allclose(draws.std(axis=0), np.sqrt((1 - means**2) / 400), rtol=0.15)


def test_a_bound_out_of_reach_is_an_error_that_names_one_within_it(monkeypatch):
    monkeypatch.setenv(MEMORY_VARIABLE, "0.015")
    monkeypatch.setattr(wide, "_USELESS", 1)  # in so little memory it would be refused when built
    rows, weights = point(network := grid(max_error=1e-7))
    with pytest.raises(qn.TooLargeError, match="not max_error=1e-07") as caught:
        network.forward(rows, weights)
    within = float(re.search(r"bound of about ([\de.-]+\d)", str(caught.value))[1])
    assert 0 < grid(max_error=within).error_bound(rows, weights).max() <= within
    with pytest.raises(qn.TooLargeError, match="needs .* GB"):
        grid(max_error=0)


@pytest.mark.parametrize("width", [4, 8])
def test_narrow_circuits_stay_exact_under_any_noise(width):
    network = qn.QMLP(width, 2, 3, reencode=True, noise=fez())
    assert not network.error_bound(*point(network)).any()


def test_z_on_all_qubits_of_a_long_chain_is_exact():
    circuit = real_amplitudes(60, reps=3)
    weights = RNG.normal(0, 0.1, circuit.num_parameters)
    aer = AerEstimator(options={"backend_options": {"method": "matrix_product_state"}})
    expected = aer.run([(circuit, "Z" * 60, weights)]).result()[0].data.evs
    estimator = qn.ExactEstimator()
    network = EstimatorQNN(
        circuit=circuit,
        weight_params=circuit.parameters,
        estimator=estimator,
        gradient=qn.AdjointGradient(estimator),
    )
    assert abs(expected) > 0.1
    assert network.forward(None, weights).item() == pytest.approx(expected, abs=1e-7)
    along = RNG.normal(size=len(weights))
    slope = ref.numerical_gradient(lambda t: network.forward(None, weights + t * along), 0.0)
    assert (network.backward(None, weights)[1] @ along).item() == pytest.approx(slope.item(), 1e-6)


def test_a_qcnn_whose_qubits_leave_equals_aer():
    network = qn.QCNN(9, 2, encoding="angle", blocks="two_qubit", readout="outcomes", noise=DAMPING)
    rows, weights = point(network, 2, rows=1)
    expected = ref.reference_values(network.chain.first.task, rows, weights, DAMPING)
    assert_allclose(network.forward(rows, weights), expected, atol=1e-9)
    assert max(part.width for part in network.chain.first._planner(Wiring()).direct.parts) < 8


def test_an_estimator_is_exact_unless_it_is_given_room_for_error():
    network = pair(grid)[1]
    task, (rows, weights) = network.chain.first.task, point(network, rows=1)
    bound = task.circuit.assign_parameters(dict(zip(task.weights, weights, strict=True)))
    pub, true = (
        (bound, ref.observable(task.paulis[0], 36), rows),
        network.forward(rows, weights)[0, 0],
    )
    exact, sparse = (
        qn.ExactEstimator(ON_RZZ, **o).run([pub]).result()[0].data.evs
        for o in ({}, {"max_error": 0.01})
    )
    assert exact.item() == pytest.approx(true, abs=1e-12)
    assert 1e-12 < abs(sparse.item() - true) < 0.01


def test_a_wide_model_trains_under_a_device_and_comes_back_from_its_file(tmp_path):
    X = RNG.normal(size=(60, 12))
    y = X[:, 0] + X[:, 9] > 0
    model = qn.QMLPClassifier(
        num_layers=3, noise=fez(), max_iter=20, max_error=0.01, random_state=0
    ).fit(X, y)
    assert model.score(X, y) > 0.9
    assert "within 0.01" in str(model.noise_report())
    qn.save(model, tmp_path / "model.qnn")
    assert_array_equal(qn.load(tmp_path / "model.qnn").predict_proba(X), model.predict_proba(X))
    exact = model.using(noise=fez(), max_error=0)
    assert_allclose(exact.predict_proba(X[:5]), model.predict_proba(X[:5]), atol=0.01)


def test_where_the_weights_leave_too_many_strings_it_is_exact_after_all():
    sparse, exact = (qn.QMLP(18, 2, 6, noise=DAMPING, max_error=e) for e in (1e-3, 0))
    rows, weights = point(sparse, 3)
    assert "sparse" in str(sparse.noise_report())
    assert not sparse.error_bound(rows, weights).any()
    assert_allclose(sparse.backward(rows, weights)[1], exact.backward(rows, weights)[1], atol=1e-12)


@pytest.mark.parametrize(
    "options", [{"mitigation": 0.9}, {"device_options": qn.DeviceOptions(mitigate_readout=True)}]
)
def test_the_bound_holds_after_mitigation_has_magnified_the_error(options):
    noise = [fez(), qn.noise.readout_model(0.45 * ("device_options" in options))]
    sparse, exact = (
        qn.QMLP(16, 2, 2, reencode=True, noise=noise, max_error=e, **options) for e in (1e-3, 0)
    )
    rows, weights = point(sparse)
    error = np.abs(sparse.features(rows, weights) - exact.features(rows, weights)).max(axis=1)
    bound = sparse.error_bound(rows, weights)
    assert ((error > 0) & (error <= bound) & (bound <= 1e-3)).all()


@pytest.mark.parametrize("angle", [0, 5e-4])
@pytest.mark.parametrize("noise", [None, qn.noise.depolarizing_model(1e-5, 1e-5)])
def test_a_long_path_that_one_angle_makes_zero_keeps_its_slope(noise, angle):
    circuit = real_amplitudes(40, entanglement="full", reps=1)
    observables = [ref.observable([(qubit, "X")], 40) for qubit in (0, 20, 39)]
    network = qn.CircuitNetwork(circuit, [], circuit.parameters, observables, noise=noise)
    network.forward(None, RNG.normal(0, 0.01, 80))
    weights = np.repeat([np.pi / 2, 0], 40)
    weights[5] = angle  # the first output is its sine
    assert network.backward(None, weights)[1][0, 0, 5] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("gradient", [qn.AdjointGradient, qn.FiniteDifferenceGradient])
def test_an_estimator_suits_its_strings_to_a_bound_circuit_and_to_a_gradients_weights(gradient):
    network = pair(grid)[1]
    task, (rows, weights) = network.chain.first.task, point(network, 0.3, rows=2)
    estimator, z = qn.ExactEstimator(ON_RZZ, max_error=1e-3), ref.observable(task.paulis[0], 36)
    found = estimator.run([(ref.bound(task, rows[0], weights), z)]).result()[0].data.evs
    assert 0 < abs(found - network.forward(rows[:1], weights)[0, 0]) < 1e-3
    upstream = EstimatorQNN(
        circuit=task.circuit,
        observables=z,
        input_params=task.inputs,
        weight_params=task.weights,
        estimator=estimator,
        gradient=gradient(estimator),
    )
    gap = upstream.backward(rows, weights)[1][:, 0] - network.backward(rows, weights)[1][:, 0]
    assert 1e-10 < np.abs(gap).max() < 1e-3


def test_a_demand_on_accuracy_is_kept_or_refused():
    model = qn.QMLPClassifier(max_error=0, max_iter=0).fit(np.eye(2), [0, 1])
    assert (model.using(noise=DAMPING).max_error, model.using(max_error=0.1).max_error) == (0, 0.1)
    loose = qn.NoisyEstimator(qn.ExactEstimator(max_error=0.1), qn.DepolarizingNoise(0))
    with pytest.raises(ValueError, match="max_error=0.1 is above"):
        model.using(estimator=loose)


def test_nearly_certain_qubits_keep_their_small_shot_noise():
    faint = qn.noise.device_model(FakeFez(), 0.05)
    sampled, plain = (qn.QMLP(16, 2, 2, noise=faint, shots=n, seed=0) for n in (10**5, None))
    rows, weights = np.zeros((1, 16)), RNG.normal(0, 0.05, plain.num_weights)
    weights[16:32] -= np.pi / 2  # which turns each qubit from + to 0
    means, draws = plain.features(rows, weights)[0], sampled.features(rows.repeat(600, 0), weights)
    assert means.min() > 0.9
    assert_allclose(draws.std(axis=0), np.sqrt((1 - means**2) / 10**5), rtol=0.15)
