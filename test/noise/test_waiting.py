"""Waiting qubits, against Aer on circuits that Qiskit's own passes have padded."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.circuits.task import relocated
from qiskit_qcnn_noise.transpiling.compiler import transpile_for_device
from test import references as ref

BACKEND = FakeManilaV2()
TARGET, AER = BACKEND.target, NoiseModel.from_backend(BACKEND)
T1, T2 = ([getattr(each, time) for each in TARGET.qubit_properties] for time in ("t1", "t2"))
CONTRAST = [1 - 2 * TARGET["measure"][qubit,].error for qubit in range(5)]
EACH_Z = [((qubit, "Z"),) for qubit in range(5)]


def by_aer(circuit, paulis, model=AER):
    state = ref.aer_density(circuit, model)
    return [
        state.expectation_value(ref.observable(pauli, 5)).real
        * np.prod([CONTRAST[qubit] for qubit, _ in pauli])
        for pauli in paulis
    ]


def by_us(circuit, noise, paulis=EACH_Z):
    observables = [ref.observable(pauli, 5) for pauli in paulis]
    return qn.ExactEstimator(noise).run([(circuit, observables)]).result()[0].data.evs


def laid_out(circuit, **options):
    return transpile(circuit, BACKEND, initial_layout=range(5), optimization_level=0, **options)


def random_circuit(seed):
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(5)
    for kind, qubit in zip(rng.integers(8, size=30), rng.integers(4, size=30), strict=True):
        if kind < 3:
            circuit.u(*rng.normal(size=3), qubit + rng.integers(2))
        elif kind < 6:
            circuit.cx(*rng.permutation([qubit, qubit + 1]))
        elif kind == 6:
            circuit.delay(16 * int(rng.integers(500)), qubit)
        else:
            circuit.barrier(*rng.permutation(5)[:2].tolist())
    return circuit


@pytest.mark.parametrize("seed", range(6))
def test_a_laid_out_circuit_decays_once_whether_or_not_it_is_scheduled(seed):
    circuit, model = laid_out(random_circuit(seed)), qn.noise.device_model(BACKEND)
    padded = ref.padded(circuit, TARGET)
    expected = by_aer(padded, EACH_Z)
    assert_allclose(by_us(circuit, model), expected, atol=1e-9)
    assert_allclose(by_us(padded, model), expected, atol=1e-9)
    assert_allclose(by_us(padded, AER), expected, atol=1e-9)
    early = laid_out(random_circuit(seed), scheduling_method="asap")
    assert_allclose(by_us(early, model), by_aer(early, EACH_Z), atol=1e-9)

    unpadded = by_aer(circuit, EACH_Z)
    assert np.abs(np.subtract(expected, unpadded)).max() > 1e-3
    assert_allclose(by_us(circuit, qn.noise.device_model(BACKEND, idle=False)), unpadded, atol=1e-9)


@pytest.mark.parametrize("scale", [1, 4])
def test_a_routed_network_decays_by_scaled_times(scale):
    model = qn.noise.device_model(BACKEND, scale)
    network, rng = qn.QMLP(5, 2, 2, reencode=True, noise=model), np.random.default_rng(0)
    task, rows = network.chain.first.task, rng.normal(size=(1, 5))
    weights = rng.normal(size=len(task.weights))
    circuit, _, final = transpile_for_device(task, TARGET)
    values = dict(zip(task.inputs + task.weights, [*rows[0], *weights], strict=True))
    padded = ref.padded(circuit.assign_parameters(values), TARGET)
    contrast = np.array([(1 - scale * (1 - CONTRAST[qubit])) / CONTRAST[qubit] for qubit in final])
    expected = by_aer(padded, relocated(task.paulis, final), model) * contrast
    assert_allclose(network.chain.outputs(rows, weights)[0], expected, atol=1e-9)
    assert "delay" in network.noise_report().noisy
    assert "Idle qubits decay" in str(network.noise_report())


def test_a_qubit_waits_for_the_final_measurement_of_the_others():
    circuit = laid_out(QuantumCircuit(5))
    circuit.x(0)
    circuit.cx(0, 1)
    longer = circuit.copy()
    longer.delay(18, 1, "us")
    model, z = qn.noise.device_model(BACKEND), EACH_Z[:1]
    before, after = (by_us(each, model, z)[0] / CONTRAST[0] for each in (circuit, longer))
    assert (1 - after) / (1 - before) == pytest.approx(np.exp(-18e-6 / T1[0]), abs=1e-9)


@pytest.mark.parametrize("flipped", [False, True])
def test_a_branch_waits_for_its_measurement_and_takes_its_time_if_skipped(flipped):
    backend = FakeManilaV2()
    for name, qubit in [("x", 0), ("x", 2), ("measure", 0)]:  # so that the branch is certain
        backend.target[name][qubit,].error = 0.0
    circuit = laid_out(QuantumCircuit(5, 1))
    circuit.x([2, 0] if flipped else [2])
    circuit.barrier(0, 2)
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.x(2)
    flip, measure = TARGET["x"][2,].duration, TARGET["measure"][0,].duration
    runs = flipped * np.exp(-flip / T1[0])
    excited, kept = np.exp(-(flip + measure) / T1[2]), np.exp(-flip / T1[2])
    expected = 1 - 2 * kept * (runs * (1 - excited) + (1 - runs) * excited)
    found = by_us(circuit, qn.noise.device_model(backend), EACH_Z[2:3])
    assert_allclose(found, expected * CONTRAST[2], atol=1e-9)


@pytest.mark.parametrize("make", [NoiseModel.from_backend, qn.noise.device_model])
def test_a_delay_dephases_in_a_circuit_that_must_be_routed(make):
    def coherence(microseconds):
        circuit = QuantumCircuit(5)
        circuit.cx([1, 2, 1], [2, 3, 3])
        circuit.barrier()
        circuit.h(0)
        circuit.delay(microseconds, 0, "us")
        options = qn.DeviceOptions(layout=range(5)) if make is qn.noise.device_model else None
        observable = SparsePauliOp("IIIIX")
        network = qn.CircuitNetwork(
            circuit, [], [], observable, noise=make(BACKEND), device_options=options
        )
        return network.forward(np.empty((1, 0)), [])[0, 0]

    assert coherence(50) / coherence(10) == pytest.approx(np.exp(-40e-6 / T2[0]), abs=1e-4)


def test_a_delay_at_a_temperature_excites_the_qubit():
    circuit, model = QuantumCircuit(5), NoiseModel.from_backend(BACKEND, temperature=100)
    circuit.delay(100, 1, "us")
    assert_allclose(by_us(circuit, model), by_aer(circuit, EACH_Z, model), atol=1e-9)
    assert by_us(circuit, model)[1] < 0.95 * CONTRAST[1]


def test_a_delay_of_unknown_length_is_refused():
    circuit = QuantumCircuit(1)
    circuit.delay(Parameter("t"), 0)
    with pytest.raises(ValueError, match="fixed length"):
        qn.ExactEstimator(AER).run([(circuit, "Z", [160])])


def test_parameter_shift_sees_the_same_schedule():
    rng = np.random.default_rng(0)
    shifts, adjoint = (
        qn.DeepQMLP(4, 2, 1, reencode=True, noise=qn.noise.device_model(BACKEND, 5), gradient=rule)
        for rule in ("parameter_shift", "adjoint")
    )
    case = rng.normal(size=(2, 4)), [0, 1], rng.normal(size=adjoint.num_weights)
    expected = adjoint.loss_and_gradient(*case, loss="cross_entropy")[1]
    assert_allclose(shifts.loss_and_gradient(*case, loss="cross_entropy")[1], expected, atol=1e-9)


def test_the_stand_in_for_blocks_has_about_the_decay_of_their_gates():
    rng = np.random.default_rng(0)
    states, weights = ref.random_states(rng, 12, 3), rng.normal(size=qn.QCNN(3, 2).num_weights)

    def shrinkage(block_noise):
        noises = (qn.noise.device_model(BACKEND, idle=idle) for idle in (True, False))
        networks = (qn.QCNN(3, 2, noise=each, block_noise=block_noise) for each in noises)
        waiting, busy = (each.forward(states, weights).ravel() for each in networks)
        return 1 - waiting.std() / busy.std()

    assert 0.5 < shrinkage("channel") / shrinkage("gates") < 2


@pytest.mark.parametrize("idle", [False, True])
def test_a_file_keeps_the_choice(idle, tmp_path):
    X = np.random.default_rng(0).uniform(size=(8, 3))
    noise = qn.noise.device_model(BACKEND, idle=idle)
    model = qn.QMLPRegressor(noise=noise, max_iter=2, random_state=0).fit(X, X[:, 0])
    qn.save(model, tmp_path / "model.qnn")
    loaded = qn.load(tmp_path / "model.qnn")
    assert ("delay" in loaded.noise_report().noisy) == idle
    assert (loaded.predict(X) == model.predict(X)).all()
