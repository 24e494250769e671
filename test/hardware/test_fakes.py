"""Fake backends have the noise of their device's model, at any width."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit.transpiler import CouplingMap
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.circuits.task import relocated
from qiskit_qcnn_noise.hardware.services import wide_fakes
from qiskit_qcnn_noise.transpiling.compiler import transpile_for_device
from test import references as ref

fez = cache(FakeFez)
SHOTS = 20_000
SHOT_ERROR = 4.5 / np.sqrt(SHOTS)
OURS = "our simulator stands in"


def line(width):
    backend = GenericBackendV2(width, coupling_map=CouplingMap.from_line(width), seed=1)
    for qubit in range(width):
        backend.target["measure"][qubit,].error = 0.03 + 0.01 * qubit
    return backend


def case(network, rows=3):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, network.num_inputs)), rng.normal(size=network.num_weights)


def test_qubits_decay_while_they_wait_and_in_either_branch():
    circuit = QuantumCircuit(3, 1)
    circuit.ry(Parameter("x"), 0)
    circuit.x([1, 2])
    circuit.barrier()
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)) as otherwise:
        circuit.delay(30, 1, "us")
    with otherwise:
        circuit.x(1)
    backend, rows = FakeManilaV2(), [[0.0], [1.5], [3.0]]

    def outputs(**where):
        observables = [SparsePauliOp("IZI"), SparsePauliOp("ZII")]
        network = qn.CircuitNetwork(circuit, circuit.parameters, [], observables, **where)
        return network.forward(rows, [])

    expected = outputs(noise=qn.noise.device_model(backend))
    assert_allclose(outputs(backend=backend, shots=SHOTS, seed=0), expected, atol=SHOT_ERROR)
    busy = outputs(noise=qn.noise.device_model(backend, idle=False))
    assert np.abs(expected - busy)[:, 1].min() > 5 * SHOT_ERROR


@pytest.mark.parametrize("mitigates", [False, True])
def test_our_simulator_gives_what_aer_would(mitigates):
    backend, options = line(9), qn.DeviceOptions(mitigate_readout=mitigates)
    circuit = qn.QMLP(9, 2, 1, entanglement="line").chain.first.task.circuit
    strings = ["IIIIIIIZZ", "IIIIZIIII", "XZYIIIIII", "IIIIIIIIX"]
    network = qn.CircuitNetwork(
        circuit,
        circuit.parameters[:9],
        circuit.parameters[9:],
        [SparsePauliOp(each) for each in strings],
        backend=backend,
        shots=10**6,
        seed=0,
        device_options=options,
    )
    (rows, weights), task = case(network, 1), network.chain.first.task
    sent, _, final = transpile_for_device(task, backend.target)
    values = dict(zip(task.inputs + task.weights, [*rows[0], *weights], strict=True))
    padded = ref.padded(sent.assign_parameters(values), backend.target)
    state = ref.aer_density(padded, NoiseModel.from_backend(backend))
    expected = [
        state.expectation_value(ref.observable(pauli, 9)).real
        * np.prod([1 - 2 * (0.03 + 0.01 * qubit) for qubit, _ in pauli if not mitigates])
        for pauli in relocated(task.paulis, final)
    ]
    assert_allclose(network.forward(rows, weights)[0], expected, atol=0.008)
    assert OURS in str(network.noise_report())


def test_a_wide_run_has_the_models_mean_and_fresh_shots_that_its_seed_repeats():
    def network(**where):
        return qn.QMLP(24, 2, 1, **where)

    rows, weights = case(network(), 1)
    expected = network(noise=qn.noise.device_model(fez())).features(rows, weights)
    rows, run = rows.repeat(400, 0), network(backend=fez(), seed=0)
    first, second = run.features(rows, weights), run.features(rows, weights)
    scores = (first - expected) / np.sqrt((1 - expected**2) / 1024)
    assert np.abs(scores.mean(axis=0)).max() < 4.5 / 20
    assert scores.std() == pytest.approx(1, abs=0.03)
    assert (first * 512 % 1 == 0).all()
    assert (first != second).mean() > 0.8
    assert (network(backend=fez(), seed=0).features(rows, weights) == first).all()


def test_a_wide_fit_sends_the_jobs_that_were_priced():
    X = np.random.default_rng(0).uniform(size=(4, 20))
    options = qn.DeviceOptions(max_executions=8 * 1024, mitigate_readout=True)
    model = qn.QMLPClassifier(
        num_layers=1, backend=fez(), device_options=options, gradient="spsa", max_iter=2
    )
    price = qn.estimate_cost(model, X, [0, 1, 0, 1])
    record = model.fit(X, [0, 1, 0, 1]).history_.attrs["device"]
    assert len(set(record["job_ids"])) == price.jobs > 2
    assert record["usage"]["qpu_seconds"] == pytest.approx(price.qpu_seconds)


def test_the_networks_max_error_is_kept():
    def bounds(max_error):
        network = qn.QMLP(30, 2, 2, reencode=True, backend=fez(), max_error=max_error)
        return network.error_bound(*case(network, 2))

    assert 1e-6 < bounds(1e-2).max() <= 1e-2
    assert bounds(1e-6).max() <= 1e-6


def test_what_our_simulator_refuses_is_left_to_aer_if_it_fits_there(monkeypatch):
    monkeypatch.setattr(wide_fakes, "_MAX_MITIGATED_QUBITS", 1)

    def parity(width):
        circuit, options = QuantumCircuit(width), qn.DeviceOptions(mitigate_readout=True)
        circuit.x(range(width))
        where = {"backend": fez(), "device_options": options, "seed": 0}
        return qn.CircuitNetwork(circuit, [], [], SparsePauliOp("Z" * width), **where)

    assert parity(9).forward(np.empty((1, 0)), [])[0, 0] == pytest.approx(-1, abs=0.15)
    assert "Simulated by Aer" in str(parity(9).noise_report())
    with pytest.raises(qn.TooLargeError, match="mitigate_readout"):
        parity(30).forward(np.empty((1, 0)), [])
