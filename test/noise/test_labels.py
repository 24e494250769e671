"""No label costs a gate its noise unless the user says so."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.circuit import Measure, Parameter, Reset, library as lib
from qiskit.quantum_info import random_unitary
from qiskit_aer import noise as aer
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_qcnn_noise as qn
from test import references as ref
from test.storage import circuit_zoo as zoo


def model_on(name, strength=0.1, width=1):
    model = aer.NoiseModel()
    model.add_all_qubit_quantum_error(aer.depolarizing_error(strength, width), name)
    return model


def flipped(*labels):
    circuit = QuantumCircuit(len(labels))
    for qubit, label in enumerate(labels):
        circuit.append(lib.XGate(label=label), [qubit])
    return circuit


def z_values(circuit, noise):
    width = circuit.num_qubits
    observables = [ref.observable([(qubit, "Z")], width) for qubit in range(width)]
    return qn.CircuitNetwork(circuit, observables=observables, noise=noise).forward(None, None)[0]


def test_a_label_with_an_error_gets_that_and_one_label_spares_a_gate():
    model = model_on("x")
    model.add_all_qubit_quantum_error(aer.depolarizing_error(0.3, 1), "exposed")
    assert_allclose(z_values(flipped(None, "exposed", "noiseless"), model), [-0.9, -0.7, -1])


@pytest.mark.parametrize("label", ["mine", "adversary"])
@pytest.mark.parametrize("gate", [lib.XGate(), lib.UnitaryGate(random_unitary(2, seed=0))])
def test_a_label_that_would_drop_noise_is_refused_with_both_ways_out(gate, label):
    circuit, labelled = QuantumCircuit(1), gate.to_mutable()
    labelled.label = label
    circuit.append(gate, [0])
    circuit.append(labelled, [0])
    with pytest.raises(ValueError, match="remove the label.*'noiseless'"):
        z_values(circuit, model_on(gate.name))


def test_a_label_for_one_model_keeps_the_noise_of_another():
    found = z_values(flipped("exposed"), [model_on("x"), model_on("exposed", 0.5)])
    assert_allclose(found, -0.9 * 0.5)


@pytest.mark.parametrize("label", ["mine", "noiseless"])
def test_a_device_sees_no_label(label):
    model = qn.noise.device_model(FakeManilaV2(), 20)
    assert_allclose(z_values(flipped(label), model), z_values(flipped(None), model), atol=1e-12)


def test_resets_and_measurements_keep_their_noise_under_any_label():
    circuit, model = QuantumCircuit(2, 1), model_on(["reset", "measure"], 0.4)
    circuit.x(0)
    circuit.append(Reset(label="mine"), [0])
    circuit.append(Measure(label="mine"), [1], [0])
    circuit.x(1)
    assert_allclose(z_values(circuit, model), [0.6**2, -(0.6**2)])  # the last readout has it too


def test_a_labelled_custom_gate_keeps_the_noise_of_its_name():
    circuit, inner = QuantumCircuit(1), QuantumCircuit(1, name="flip")
    inner.x(0)
    circuit.append(inner.to_gate(label="mine"), [0])
    with pytest.raises(ValueError, match="none for the label 'mine'"):
        z_values(circuit, model_on("flip"))


def test_routing_never_drops_the_noise_of_a_custom_gate():
    circuit, inner = QuantumCircuit(3), QuantumCircuit(1, name="flip")
    inner.x(0)
    circuit.append(inner.to_gate(), [0])
    circuit.cx(0, 2)
    model = model_on("flip")
    for pair in ([0, 1], [1, 2]):
        model.add_quantum_error(aer.depolarizing_error(0.1, 2), "cx", pair)
    with pytest.raises(ValueError, match=r"takes \['flip'\] apart"):
        z_values(circuit, model)


NO_GATES = {"Measure", "PauliProductMeasurement", "WeightedSumGate"}  # the last needs more qubits
DAMPING = qn.noise.amplitude_damping_model(0.02, 0.05)


@pytest.mark.parametrize(
    "name", [*sorted({*zoo.NAMES} - NO_GATES), "fsim", "n_local of a labelled gate"]
)
def test_all_of_qiskits_library_gets_a_builders_noise(name):
    if name in zoo.NAMES:
        circuit = zoo.made(name)
    elif name == "fsim":
        circuit = lib.excitation_preserving(3, mode="fsim")
    else:
        circuit = lib.n_local(3, "ry", lib.XXMinusYYGate(0.3))
    circuit = circuit.assign_parameters(np.linspace(0.3, 2, circuit.num_parameters))
    width, model = circuit.num_qubits, DAMPING
    observables = [ref.observable([(q, s)], width) for q in range(width) for s in "XZ"]
    network = qn.CircuitNetwork(circuit, observables=observables, noise=model)
    assert set(network.noise_report().noiseless) <= {"reset", "delay"}
    state = ref.evolved_density(circuit, model)
    expected = [state.expectation_value(observable).real for observable in observables]
    assert_allclose(network.forward(None, None)[0], expected, atol=1e-9)


def test_a_matrix_is_always_synthesised_with_the_same_gates():
    circuit = QuantumCircuit(2)
    circuit.unitary(random_unitary(4, seed=0), [0, 1])
    assert len({tuple(z_values(circuit, DAMPING)) for _ in range(8)}) == 1


@pytest.mark.parametrize("form", ["gate", "nested", "box"])
@pytest.mark.parametrize("rule", ["adjoint", "parameter_shift"])
def test_the_label_that_spares_a_gate_spares_all_inside_it(form, rule):
    angle, body, circuit = Parameter("a"), QuantumCircuit(2), QuantumCircuit(2)
    body.ry(angle, 0)
    body.cx(0, 1)
    if form == "box":
        circuit.box(body, [0, 1], [], label="noiseless")
    else:
        inner = QuantumCircuit(2).compose(body, wrap=form == "nested")
        circuit.append(inner.to_gate(label="noiseless"), [0, 1])
    circuit.z(1)
    noise, rule = qn.noise.depolarizing_model(0.1, 0.2), "adjoint" if form == "box" else rule
    network = qn.CircuitNetwork(circuit, [], [angle], "ZI", noise=noise, gradient=rule)
    assert network.forward(None, [0.3]).item() == pytest.approx(0.9 * np.cos(0.3))
    assert network.backward(None, [0.3])[1].item() == pytest.approx(-0.9 * np.sin(0.3))
