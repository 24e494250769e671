"""What a circuit may hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import (
    AnnotatedOperation,
    Gate,
    InverseModifier,
    Parameter,
    ParameterVector,
    library as lib,
)
from qiskit.circuit.classical import expr
from qiskit.quantum_info import (
    DensityMatrix,
    Kraus,
    Pauli,
    SparsePauliOp,
    Statevector,
    random_clifford,
    random_statevector,
    random_unitary,
)
from qiskit_aer import AerSimulator, noise as aer

import qiskit_qcnn_noise as qn
from test import references as ref

a, b, c = (Parameter(name) for name in "abc")


def on_mixed_up_qubits(operation, width=None):
    width = width or operation.num_qubits
    circuit = QuantumCircuit(width)
    for qubit in range(width):
        circuit.u(0.3 + qubit, c, 0.1, qubit)
    circuit.append(operation, range(operation.num_qubits)[::-1])
    return circuit


def nested():
    inner = QuantumCircuit(2, name="rx")  # a namesake of a standard gate
    inner.rzx(a * b, 0, 1)
    inner.barrier()
    outer = QuantumCircuit(3, global_phase=a)
    outer.append(inner.to_instruction(), [2, 0])
    outer.cry(a, 0, 1, ctrl_state=0)
    return outer.to_instruction()


class MatrixOnly(Gate):
    def __init__(self):
        super().__init__("mine", 2, [])

    def __array__(self, dtype=None, copy=None):
        return random_unitary(4, seed=1).data


OPERATIONS = {
    "zz_feature_map": lib.zz_feature_map(3).to_gate(),
    "pauli_feature_map": lib.pauli_feature_map(3, paulis=["X", "YZ"]).to_gate(),
    "efficient_su2": lib.efficient_su2(3, reps=1).to_gate(),
    "excitation_preserving": lib.excitation_preserving(3, reps=1, mode="fsim").to_gate(),
    "commuting evolution": lib.PauliEvolutionGate(
        SparsePauliOp(["XXI", "YYZ", "III"], [1, 0.4, 2]), a
    ),
    "other evolution": lib.PauliEvolutionGate(SparsePauliOp(["XXI", "ZIY"], [1, 0.4]), a * b),
    "fixed evolution": lib.PauliEvolutionGate(SparsePauliOp(["XXI", "ZIY"], [1, 0.4]), 0.7),
    "wide string": lib.PauliEvolutionGate(SparsePauliOp("XYZZYX"), a),
    "state preparation": lib.StatePreparation(random_statevector(8, seed=0)),
    "unitary": lib.UnitaryGate(random_unitary(32, seed=0)),
    "qft": lib.QFTGate(4),
    "mcx": lib.MCXGate(5),
    "mcphase": lib.MCPhaseGate(a, 3),
    "clifford": random_clifford(3, seed=0),
    "annotated": AnnotatedOperation(lib.SXGate(), InverseModifier()),
    "nested": nested(),
    "matrix only": MatrixOnly(),
    "functions": lib.UGate(
        a.sin().arcsin() + b.tan().arctan(), (c.exp() + 1).log() ** a, abs(b) / c.cos().arccos()
    ),
    "powers": lib.UGate(2**a - (b - c), (-a) ** 2 / (b * c + 3), -(a**2) * b.sign()),
    "block": qn.SpecialUnitaryGate([a, 0.3, -2 * b], controlled=True).inverse(),
}


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("name", OPERATIONS)
def test_values_and_gradients(name):
    circuit = on_mixed_up_qubits(OPERATIONS[name])
    rng, width = np.random.default_rng(0), circuit.num_qubits
    observables = ["".join(rng.choice(list("IXYZ"), width)) for _ in range(4)]
    network = qn.CircuitNetwork(circuit, [], circuit.parameters, observables)
    weights = rng.uniform(0.2, 1, circuit.num_parameters)
    state = Statevector(circuit.assign_parameters(weights))
    expected = [state.expectation_value(Pauli(label)).real for label in observables]
    assert_allclose(network.forward(None, weights)[0], expected, atol=1e-10)
    numerical = ref.numerical_gradient(lambda w: network.forward(None, w), weights)
    assert_allclose(network.backward(None, weights)[1], numerical, atol=1e-7)


def test_names_and_their_order_do_not_matter():
    def outputs(names):
        parameters = [Parameter(name) for name in names]
        circuit = QuantumCircuit(2)
        for index in range(0, 12, 2):
            circuit.ry(parameters[index] * parameters[index + 1], index // 2 % 2)
            circuit.cx(0, 1)
        network = qn.CircuitNetwork(circuit, parameters[:5], parameters[5:], ["ZI", "XX"])
        return network.forward(np.linspace(0, 1, 5), np.linspace(1, 2, 7))

    odd = [
        "placeholder_1",
        "placeholder_0",
        "sin(",
        "1e3",
        "a b",
        "x*y",
        "π",
        "-",
        "w[1]",
        "A",
        "z",
        "0",
    ]
    assert_allclose(outputs([f"t{i}" for i in range(12)]), outputs(odd), atol=1e-14)


def test_reset_and_channels_in_the_circuit():
    circuit = on_mixed_up_qubits(lib.RXXGate(a), 3)
    circuit.append(aer.depolarizing_error(0.2, 2), [2, 0])
    circuit.reset(1)
    circuit.append(Kraus(aer.amplitude_damping_error(1.0)), [2])
    circuit.cry(b, 0, 1)
    circuit.append(aer.PauliLindbladError(["XY"], [0.2]), [1, 2])
    circuit.initialize([0.6, 0.8], 2)
    circuit.rzx(a, 1, 2)
    labels, weights = ["IZI", "XIZ", "ZZY"], np.array([0.4, 1.1, 0.7])
    network = qn.CircuitNetwork(circuit, [], [a, b, c], labels)
    state = DensityMatrix(circuit.assign_parameters(weights))
    expected = [state.expectation_value(Pauli(label)).real for label in labels]
    assert_allclose(network.forward(None, weights)[0], expected, atol=1e-10)
    numerical = ref.numerical_gradient(lambda w: network.forward(None, w), weights)
    assert_allclose(network.backward(None, weights)[1], numerical, atol=1e-8)


def test_teleportation_moves_the_state():
    circuit = QuantumCircuit(3, 2)
    circuit.ry(a, 0)
    circuit.h(1)
    circuit.cx(1, 2)
    circuit.cx(0, 1)
    circuit.h(0)
    circuit.measure([0, 1], [0, 1])
    with circuit.if_test((1, 1)):
        circuit.x(2)
    with circuit.if_test((0, 1)):
        circuit.z(2)
    network = qn.CircuitNetwork(circuit, [a], [], ["ZII", "XII", "IIX"])
    assert_allclose(network.forward([0.8], None), [[np.cos(0.8), np.sin(0.8), 0]], atol=1e-12)


@pytest.mark.parametrize("noisy", [False, True])
def test_branches_agree_with_aer(noisy):
    bits = ClassicalRegister(3)
    circuit = QuantumCircuit(QuantumRegister(3), bits)
    circuit.ry(a, [0, 1])
    circuit.measure([0, 1], bits[:2])
    circuit.ry(b, 0)
    with circuit.if_test((bits, 1)) as otherwise:
        circuit.ry(c, 2)
        circuit.cx(2, 0)
    with otherwise:
        circuit.h(2)
        test = expr.logic_and(bits[0], expr.logic_not(bits[2]))
        with circuit.if_test((bits[0], 1) if noisy else test):  # Aer cannot misread into those
            circuit.reset(0)
    with circuit.for_loop(range(2)):
        circuit.ry(b, 2)
    model = None
    if noisy:
        model = qn.noise.depolarizing_model(0.1, 0.2)
        model.add_all_qubit_readout_error([[0.9, 0.1], [0.3, 0.7]])
        model.add_all_qubit_quantum_error(aer.amplitude_damping_error(0.2), "measure")
    weights = np.array([1.2, 0.5, 2.0])
    network = qn.CircuitNetwork(circuit, [], [a, b, c], ["IIZ", "ZII", "ZIZ"], noise=model)
    measured = circuit.assign_parameters(weights)
    measured.measure([0, 2], bits[:2])
    simulator = AerSimulator(noise_model=model, seed_simulator=0, max_parallel_threads=1)
    counts = simulator.run(measured, shots=40_000).result().get_counts()
    expected = [
        sum((-1) ** (int(key, 2) & mask).bit_count() * n for key, n in counts.items()) / 40_000
        for mask in (1, 2, 3)
    ]
    assert_allclose(network.forward(None, weights)[0], expected, atol=0.02)
    numerical = ref.numerical_gradient(lambda w: network.forward(None, w), weights)
    assert_allclose(network.backward(None, weights)[1], numerical, atol=1e-8)


def test_gradient_through_noise_that_cannot_be_undone():
    angles = ParameterVector("t", 40)
    circuit = QuantumCircuit(2)
    for angle in angles:
        circuit.ry(angle, 0)
        circuit.cx(0, 1)
        circuit.append(aer.amplitude_damping_error(0.9), [angle.index % 2])
    network = qn.CircuitNetwork(circuit, [], angles, ["ZZ"])
    weights = np.random.default_rng(0).normal(size=40)
    numerical = ref.numerical_gradient(lambda w: network.forward(None, w), weights)
    assert_allclose(network.backward(None, weights)[1], numerical, atol=1e-9)


def test_large_angles_stay_exact():
    circuit = QuantumCircuit(1)
    circuit.ry(a, 0)
    angles = np.array([[-1e14], [123456789.123], [1e-300], [np.pi]])
    assert_allclose(
        qn.CircuitNetwork(circuit, [a]).forward(angles, None), np.cos(angles), atol=1e-14
    )


def unsupported():
    opaque, loop, inner = QuantumCircuit(1, 1), QuantumCircuit(1, 1), QuantumCircuit(1, 1)
    opaque.append(Gate("mystery", 1, [a]), [0])
    with loop.while_loop((0, 0)):
        loop.rx(a, 0)
    with inner.if_test((0, 0)):
        inner.rx(a, 0)
        inner.measure(0, 0)
    block = QuantumCircuit(1)
    block.append(qn.SpecialUnitaryGate([a.sin(), 0, 0]), [0])
    return [
        (opaque, "mystery"),
        (loop, "while_loop"),
        (inner, "measurement inside"),
        (block, "su2"),
    ]


@pytest.mark.parametrize(("circuit", "name"), unsupported())
def test_refusal_names_the_instruction(circuit, name):
    with pytest.raises(ValueError, match=name):
        qn.CircuitNetwork(circuit, [], [a])


def test_undefined_expression_is_an_error():
    circuit = QuantumCircuit(1)
    circuit.ry(a.log(), 0)
    with pytest.raises(ValueError, match="undefined"):
        qn.CircuitNetwork(circuit, [a]).forward([-1.0], None)
