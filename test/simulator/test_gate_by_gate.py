"""Noise lands where it would on the circuit that runs, whatever has to be synthesised for that."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import transpile
from qiskit.quantum_info import DensityMatrix, Statevector
from qiskit.transpiler import CouplingMap
from qiskit_aer import noise as aer
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.circuits.task import relocated
from qiskit_qcnn_noise.transpiling.compiler import DeviceCompiler
from test import references as ref

MODELS = {
    "depolarizing": qn.noise.depolarizing_model(0.001, 0.01),
    "damping": qn.noise.amplitude_damping_model(0.002, 0.005),
    "coherent": qn.noise.coherent_model(0.01, 0.02),
}


def case(network, seed=0, count=2):
    rng = np.random.default_rng(seed)
    return ref.random_states(rng, count, network.num_qubits), rng.normal(size=network.num_weights)


def values(state, paulis):
    return [state.expectation_value(ref.observable(p, state.num_qubits)).real for p in paulis]


def on_a_line(width):
    model = aer.NoiseModel(basis_gates=["cx", "rz", "sx"])
    error = aer.coherent_unitary_error(ref.GATES["rxx"].base_class(0.05).to_matrix())
    for pair in CouplingMap.from_line(width):
        model.add_quantum_error(error.compose(aer.depolarizing_error(0.003, 2)), "cx", pair)
    return model


@pytest.mark.parametrize("shape", [(3, 2), (5, 2), (4, 3)])
@pytest.mark.parametrize("name", MODELS)
def test_blocks_get_aers_noise_on_each_gate(name, shape):
    network = qn.QCNN(*shape, readout="outcomes", noise=MODELS[name])
    task = network.chain.first.task
    for seed in range(2):  # the second weights must not get the first ones' synthesis
        states, weights = case(network, seed)
        state = ref.unlabelled_density(ref.bound(task, None, weights), MODELS[name], states[1])
        assert_allclose(network.forward(states, weights)[1], values(state, task.paulis), atol=1e-9)


def test_wide_blocks_and_measured_pooling_get_it_too():
    model = MODELS["coherent"]
    network = qn.QCNN(5, 4, noise=model)
    (states, weights), task = case(network, count=1), network.chain.first.task
    state = ref.unlabelled_density(ref.bound(task, None, weights), model, states[0])
    assert_allclose(network.forward(states, weights)[0], values(state, task.paulis), atol=1e-9)

    network = qn.QCNN(3, 2, pooling="measured", noise=model)
    (states, weights), task = case(network), network.chain.first.task
    bound = network.bound_circuits(states[0], weights)[0]
    del bound.data[0]  # the preparation, which is ideal
    start = bound.copy_empty_like()
    start.unitary(np.linalg.qr(states[0][:, None], "complete")[0], range(3), "noiseless")
    fixed = qn.CircuitNetwork(
        start.compose(bound), observables=ref.observable(task.paulis[0], 3), noise=model
    )
    assert_allclose(network.forward(states[:1], weights), fixed.forward(None, None), atol=1e-9)


@pytest.mark.parametrize("blocks", ["su", "two_qubit"])
def test_blocks_and_states_are_routed_on_the_models_pairs(blocks):
    model = on_a_line(4)
    network = qn.QCNN(4, 2, blocks=blocks, readout="outcomes", noise=model)
    (states, weights), task = case(network), network.chain.first.task
    routed = transpile(
        ref.bound(task, None, weights),
        basis_gates=["cx", "rz", "sx"],
        coupling_map=CouplingMap.from_line(4),
        initial_layout=range(4),
        optimization_level=0,
        seed_transpiler=0,
        qubits_initially_zero=False,
    )
    paulis = relocated(task.paulis, routed.layout.final_index_layout())
    expected = values(ref.aer_density(routed, model, states[0]), paulis)
    assert_allclose(network.forward(states, weights)[0], expected, atol=1e-9)
    assert "Routed" in str(network.noise_report())


@pytest.mark.parametrize("blocks", ["su", "two_qubit"])
def test_under_a_devices_model_states_are_prepared_by_noisy_gates(blocks):
    backend = FakeManilaV2()
    model = qn.noise.device_model(backend)
    network = qn.QCNN(3, 2, blocks=blocks, readout="outcomes", noise=model)
    (states, weights), task = case(network), network.chain.first.task
    compiler, known = (
        DeviceCompiler(task, backend.target),
        dict(zip(task.weights, weights, strict=True)),
    )
    body = compiler.body({parameter: known[parameter] for parameter in compiler.numeric})
    sent = compiler.preparation(states[0]).compose(
        body.circuit.assign_parameters(known, strict=False)
    )
    state = ref.aer_density(ref.padded(sent, backend.target), aer.NoiseModel.from_backend(backend))
    paulis = relocated(task.paulis, body.final)
    contrast = [
        np.prod([1 - 2 * backend.target["measure"][q,].error for q, _ in p]) for p in paulis
    ]
    found = network.forward(states, weights)
    assert_allclose(found[0], np.multiply(values(state, paulis), contrast), atol=1e-9)
    mixed = DensityMatrix(np.outer(states[0], states[0].conj()))
    assert_allclose(network.forward([mixed], weights)[0], found[0], atol=0.03)  # but for its phase


def test_the_channel_is_a_choice_and_is_near_for_depolarizing_noise():
    model = qn.noise.depolarizing_model(0.0003, 0.003)
    states, weights = case(qn.QCNN(4, 2), count=30)
    clean, channel, gates = (
        qn.QCNN(4, 2, **where).forward(states, weights)
        for where in ({}, {"noise": model, "block_noise": "channel"}, {"noise": model})
    )
    assert 0 < np.abs(channel - gates).mean() < 0.25 * np.abs(clean - gates).mean()


@pytest.mark.parametrize("noise", [MODELS["coherent"], on_a_line(3)], ids=["held", "typical"])
def test_training_sees_the_true_loss_and_all_rules_one_slope(noise):
    adjoint, shifted = (qn.QCNN(3, 2, noise=noise, gradient=g) for g in (None, "finite_difference"))
    (states, weights), targets = case(adjoint), np.array([0.3, -0.2])
    loss, slope = adjoint.loss_and_gradient(states, targets, weights)
    assert loss == pytest.approx(np.mean((adjoint.forward(states, weights)[:, 0] - targets) ** 2))
    assert_allclose(shifted.loss_and_gradient(states, targets, weights)[1], slope, atol=1e-7)


def test_the_held_slope_is_near_the_true_one_between_jumps():
    network = qn.QCNN(3, 2, noise=qn.noise.amplitude_damping_model(0.002, 0.005))
    states, weights = case(network, count=1)
    slope = network.backward(states, weights)[1].ravel()
    along = slope / np.linalg.norm(slope)
    # Rounding picks one of a few syntheses at each point. Only pairs that share one count.
    steps = 1e-7 * np.arange(12)
    found = np.array([network.forward(states, weights + step * along).item() for step in steps])
    first, second = np.triu_indices(len(steps), 1)
    rises = found[second] - found[first]
    true = (rises / (steps[second] - steps[first]))[np.abs(rises) < 2e-5]
    assert np.median(true) == pytest.approx(np.linalg.norm(slope), rel=0.05)


def test_shots_scatter_around_the_gate_by_gate_value():
    exact, sampled = (
        qn.QCNN(3, 2, noise=MODELS["coherent"], shots=n, seed=0) for n in (None, 10**8)
    )
    states, weights = case(exact)
    rows = [Statevector(state) for state in states]
    assert_allclose(sampled.forward(rows, weights), exact.forward(rows, weights), atol=5e-4)
