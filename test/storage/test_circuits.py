"""Whatever a circuit holds comes back from a file, and gets the noise that it got before."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import (
    AncillaRegister,
    ClassicalRegister,
    Clbit,
    Delay,
    Gate,
    Parameter,
    QuantumRegister,
    Qubit,
)
from qiskit.circuit.classical import expr
from qiskit.circuit.library import Initialize, XXPlusYYGate
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.storage import fingerprint, from_plain, to_plain
from qiskit_qcnn_noise.storage.envelope import pack, unpack
from test.storage import circuit_zoo

LINE = GenericBackendV2(5, coupling_map=[[0, 1], [1, 2], [2, 3], [3, 4]], seed=0)


def reloaded(value):
    return from_plain(unpack("model", pack("model", to_plain(value)), "a test")[0])


def values(noise, circuit):
    width = circuit.num_qubits
    paulis = [letter * width for letter in "XZ"] + ["Z".rjust(width, "I"), "Y".ljust(width, "I")]
    angles = np.random.default_rng(0).normal(size=circuit.num_parameters)
    return qn.ExactEstimator(noise).run([(circuit, paulis, angles)]).result()[0].data.evs


@pytest.fixture(scope="module")
def noises():
    return qn.noise.depolarizing_model(0.01, 0.03), qn.noise.device_model(LINE, 3)


@pytest.mark.parametrize("name", circuit_zoo.NAMES)
def test_each_piece_of_qiskits_library_comes_back(name, noises):
    circuit = circuit_zoo.made(name)
    copy = reloaded(circuit)
    assert fingerprint(copy) == fingerprint(circuit)
    assert [(step.name, step.label) for step in copy] == [(s.name, s.label) for s in circuit]
    if name == "WeightedSumGate":  # which has no definition to simulate
        assert copy == circuit
    elif not all(step.is_standard_gate() for step in circuit):
        for noise in noises[: 1 + (circuit.num_qubits <= LINE.num_qubits)]:
            np.testing.assert_allclose(values(noise, copy), values(noise, circuit), atol=1e-10)


def test_labels_and_made_up_names_keep_their_noise():
    inner = QuantumCircuit(1)
    inner.ry(0.3, 0)
    circuit = QuantumCircuit(2)
    for operation in (Initialize([0.6, 0.8]), Delay(10)):
        operation.label = "marked"
        circuit.append(operation, [0])
    circuit.append(XXPlusYYGate(0.4, label=None), [0, 1])
    circuit.append(unnamed := inner.to_gate(), [0])
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.2, 1), ["marked", unnamed.name])
    copy = reloaded(circuit)
    assert copy.data[2].label is None
    np.testing.assert_allclose(values(noise, copy), values(noise, circuit), atol=1e-12)


def test_a_gate_keeps_a_parameter_that_its_definition_does_not_use():
    gate = Gate("idle", 1, [Parameter("a")])
    gate.definition = QuantumCircuit(1)
    assert [parameter.name for parameter in reloaded(gate).params] == ["a"]


def test_registers_names_and_control_flow_come_back():
    pair, flag = ClassicalRegister(2, "pair"), ClassicalRegister(1, "flag")
    wires = QuantumRegister(2, "data"), [Qubit()], AncillaRegister(1, "spare"), [Clbit()]
    circuit = QuantumCircuit(*wires, pair, flag, name="mine")
    circuit.add_register(ClassicalRegister(name="both", bits=[flag[0], pair[1]]))
    circuit.h([0, 1])
    circuit.measure([0, 1], pair)
    with circuit.if_test(expr.index(pair, 0), label="outer"), circuit.if_test((pair, 3)):
        circuit.x(2)
    with circuit.while_loop((flag, 0)):
        circuit.h(3)
        circuit.measure(3, flag)
    with circuit.switch(pair) as case:
        with case(0, 2):
            circuit.sx(2)
        with case(case.DEFAULT):
            circuit.x(3)
    circuit.measure([2, 3], [0, 3])
    copy = reloaded(circuit)
    assert (copy.name, copy.qregs, copy.cregs) == ("mine", circuit.qregs, circuit.cregs)
    assert (copy.ancillas, copy.data[4].label) == (circuit.ancillas, "outer")
    assert fingerprint(copy) == fingerprint(circuit)
    for each in (circuit, copy):  # Aer does not evaluate an index
        each.data[4].operation.condition = (each.cregs[0][0], 1)
    first, second = (AerSimulator().run(c, seed_simulator=0).result() for c in (circuit, copy))
    assert first.get_counts() == second.get_counts()


def test_a_laid_out_circuit_stays_where_it_was(noises):
    circuit = QuantumCircuit(3)
    circuit.ry(0.4, 0)
    circuit.cx([0, 0, 1], [1, 2, 2])
    circuit = transpile(circuit, LINE, initial_layout=[4, 0, 2], seed_transpiler=0)
    copy = reloaded(circuit)
    assert copy.layout.final_index_layout() == circuit.layout.final_index_layout()
    np.testing.assert_allclose(values(noises[1], copy), values(noises[1], circuit), atol=1e-12)


@pytest.mark.parametrize("make", [NoiseModel.from_backend, lambda b: qn.noise.device_model(b, 2)])
def test_a_backends_model_still_relaxes_during_a_delay(make):
    circuit = QuantumCircuit(1)
    circuit.x(0)
    circuit.delay(50, 0, "us")
    circuit.save_probabilities()
    before, after = (
        AerSimulator(method="density_matrix", noise_model=noise).run(circuit).result().data()
        for noise in (make(LINE), reloaded(make(LINE)))
    )
    assert after["probabilities"][1] == pytest.approx(before["probabilities"][1], abs=1e-12)
    assert after["probabilities"][1] < 0.9
