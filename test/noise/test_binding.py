"""Noise that is asked for is applied, or the call fails."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import Pauli
from qiskit_aer import noise as aer
from qiskit_aer.primitives import SamplerV2

import qiskit_qcnn_noise as qn
from test import references as ref

RNG = np.random.default_rng(0)
ROW, WEIGHTS = RNG.normal(size=4), RNG.normal(size=24)


def model_on(name, width, qubits=(), strength=0.1):
    model, error = aer.NoiseModel(), aer.depolarizing_error(strength, width)
    for each in qubits:
        model.add_quantum_error(error, name, each)
    if not qubits:
        model.add_all_qubit_quantum_error(error, name)
    return model


def z_values(state, qubits):
    return [state.expectation_value(Pauli("Z"), [qubit]).real for qubit in qubits]


def bound_qmlp():
    return qn.QMLP(4, 2, 2).bound_circuits(ROW, WEIGHTS)[0]


@pytest.mark.parametrize(
    ("name", "width", "basis"),
    [
        ("cx", 2, ["cx", "rz", "sx"]),
        ("cz", 2, ["cz", "rz", "sx"]),
        ("ecr", 2, ["ecr", "rz", "sx", "x"]),
        ("sx", 1, ["cx", "rz", "sx"]),
    ],
)
def test_gates_are_compiled_to_those_of_the_model(name, width, basis):
    model = model_on(name, width)
    compiled = transpile(bound_qmlp(), basis_gates=basis, optimization_level=0)
    network = qn.QMLP(4, 2, 2, noise=model)
    expected = z_values(ref.aer_density(compiled, model), range(4))
    assert_allclose(network.features(ROW, WEIGHTS)[0], expected, atol=1e-10)
    assert network.noise_report().noisy == [name]


@pytest.mark.parametrize("seed", range(8))
def test_any_gates_under_any_errors_on_a_few(seed):
    rng = np.random.default_rng(seed)
    task, model = ref.random_task(rng, 4, 12), ref.random_model(rng, ["cx", "sx", "rz"])
    row, weights = rng.normal(size=3), rng.normal(size=20)
    circuit = ref.bound(task, row, weights)
    state = ref.aer_density(circuit, model, compile_first=True)
    observables = [ref.observable(pauli, 4) for pauli in task.paulis]
    found = qn.ExactEstimator(model).run([(circuit, observables)]).result()[0].data.evs
    assert_allclose(found, [state.expectation_value(o).real for o in observables], atol=1e-9)


def test_missing_pairs_are_routed_around():
    model = model_on("cx", 2, [(0, 1), (2, 1), (2, 3)])
    network = qn.QMLP(4, 2, 2, noise=model)
    gates = network.noise_report().gates
    wide = gates[gates.qubits.map(len) == 2]
    assert set(wide.qubits) == {(0, 1), (2, 1), (2, 3)}
    assert (wide.noise != "none").all()
    faint = qn.QMLP(4, 2, 2, noise=model_on("cx", 2, [(0, 1), (2, 1), (2, 3)], 1e-9))
    assert_allclose(
        faint.features(ROW, WEIGHTS), qn.QMLP(4, 2, 2).features(ROW, WEIGHTS), atol=1e-6
    )


@pytest.mark.parametrize(
    "build", [lambda **k: qn.QMLP(4, 2, 1, **k), lambda **k: qn.QCNN(4, 2, **k)]
)
def test_pairs_that_cannot_be_routed_are_an_error(build):
    with pytest.raises(ValueError, match="cannot be routed"):
        build(noise=model_on("cx", 2, [(0, 1), (2, 3)]))


@pytest.mark.parametrize(
    "model", [model_on("ccx", 3), model_on("ry", 1, [(7,)]), model_on("my label", 1)]
)
def test_a_model_that_touches_nothing_is_an_error(model):
    with pytest.raises(ValueError, match="touches nothing"):
        qn.QMLP(4, 2, 2, noise=[qn.noise.readout_model(0.1), model])


def test_the_report_shows_what_got_none():
    model = model_on("ry", 1, [(0,)])
    model.add_all_qubit_quantum_error(aer.depolarizing_error(0.1, 3), "ccx")
    report = qn.DeepQMLP(2, 2, 1, 2, noise=[model, qn.GaussianNoise(0.1)]).noise_report()
    table = report.gates.set_index(["gate", "qubits"])
    assert table.loc[[("ry", (0,))], "count"].item() == 2
    assert table.loc[[("ry", (1,))], "noise"].item() == "none"
    assert report.unused == ["ccx"]
    assert "GaussianNoise" in str(report)


def test_readout_error_agrees_with_aers_sampler():
    model = aer.NoiseModel()
    model.add_all_qubit_readout_error([[0.95, 0.05], [0.2, 0.8]])
    model.add_readout_error([[0.7, 0.3], [0.1, 0.9]], [1], warnings=False)
    model.add_all_qubit_quantum_error(aer.amplitude_damping_error(0.3), "measure")
    circuit = QuantumCircuit(2)
    circuit.ry(2.0, 0)
    circuit.ry(0.6, 1)
    circuit.cx(0, 1)
    found = qn.CircuitNetwork(circuit, observables=["IZ", "XI", "XZ"], noise=model).forward(
        None, None
    )
    circuit.h(1)
    circuit.measure_all()
    sampler = SamplerV2(seed=0, options={"backend_options": {"noise_model": model}})
    bits = sampler.run([circuit], shots=100_000).result()[0].data.meas
    assert_allclose(found[0], bits.expectation_values(["IZ", "ZI", "ZZ"]), atol=0.012)


def test_a_symmetric_flip_scales_z():
    noisy = qn.QMLP(4, 2, 2, noise=qn.noise.readout_model(0.1)).features(ROW, WEIGHTS)
    assert_allclose(noisy, 0.8 * qn.QMLP(4, 2, 2).features(ROW, WEIGHTS), atol=1e-14)


def test_no_strength_is_clean_and_full_strength_leaves_nothing():
    clean, none, full = (
        qn.QMLP(4, 2, 2, noise=noise)
        for noise in (None, qn.noise.depolarizing_model(0, 0), qn.noise.depolarizing_model(1, 1))
    )
    assert_allclose(none.features(ROW, WEIGHTS), clean.features(ROW, WEIGHTS), atol=1e-15)
    assert_allclose(full.features(ROW, WEIGHTS), 0, atol=1e-15)
    loss, gradient = full.loss_and_gradient(ROW, [1], WEIGHTS, "cross_entropy")
    assert loss == pytest.approx(np.log(2))
    assert_allclose(gradient, 0, atol=1e-15)


def test_several_models_act_one_after_another():
    both = qn.QMLP(4, 2, 2, noise=[model_on("ry", 1), model_on("ry", 1, strength=0.5)])
    one = qn.QMLP(4, 2, 2, noise=model_on("ry", 1, strength=0.55))
    assert_allclose(both.features(ROW, WEIGHTS), one.features(ROW, WEIGHTS), atol=1e-14)


def test_correlated_readout_is_refused_by_name():
    model = aer.NoiseModel()
    model.add_readout_error(np.eye(4) * 0.6 + 0.1, [0, 1])
    model.add_all_qubit_quantum_error(aer.depolarizing_error(0.1, 1), "ry")
    with pytest.raises(ValueError, match="correlate"):
        qn.QMLP(2, 2, 1, noise=model)


def test_a_small_circuit_under_a_wide_model_uses_its_own_qubits():
    model = model_on("cz", 2, [pair for q in range(155) for pair in ((q, q + 1), (q + 1, q))])
    network = qn.QMLP(4, 2, 2, noise=model)
    assert max(max(qubits) for qubits in network.noise_report().gates.qubits) < 8
    assert np.abs(network.features(ROW, WEIGHTS)).max() > 0.01
