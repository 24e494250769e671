import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, strategies as st
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate, zz_feature_map
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import (
    Operator,
    Pauli,
    SparsePauliOp,
    Statevector,
    partial_trace,
    random_statevector,
    state_fidelity,
)
from qiskit.transpiler import InstructionProperties
from qiskit_aer import AerSimulator
from qiskit_aer.noise import depolarizing_error
from qiskit_ibm_runtime.fake_provider import (
    FakeFez,
    FakeManilaV2,
    FakeMelbourneV2,
    FakeSherbrooke,
)

from qiskit_qcnn_noise.ansatzes.qcnn import qcnn_circuit
from qiskit_qcnn_noise.circuits.task import Task, basis_change
from qiskit_qcnn_noise.noise.calibration import device_model
from qiskit_qcnn_noise.transpiling.compiler import (
    DeviceCompiler,
    one_qubit_gates,
    order_for_depth,
    transpile_for_device,
)
from qiskit_qcnn_noise.transpiling.targets import (
    active_qubits,
    check_supported,
    expected_fidelity,
    operations,
    two_qubit_depth,
)

MELBOURNE = FakeMelbourneV2().target
FEZ = FakeFez().target


def task_of(circuit, takes_states=False):
    paulis = tuple(((qubit, "Z"),) for qubit in range(circuit.num_qubits))
    return Task(circuit, (), tuple(circuit.parameters), paulis, takes_states)


def ring(width, layers=2):
    weights = iter(ParameterVector("w", 2 * width * layers))
    circuit = QuantumCircuit(width)
    circuit.h(range(width))
    for _ in range(layers):
        for qubit in range(width):
            circuit.crz(next(weights), qubit, (qubit + 1) % width)
        for qubit in range(width):
            circuit.ry(next(weights), qubit)
    return circuit


def random_values(circuit):
    angles = np.random.default_rng(1).uniform(0, 6, circuit.num_parameters)
    return dict(zip(circuit.parameters, angles, strict=True))


def state_on(circuit, qubits):
    """The state that a device-wide circuit leaves on ``qubits``, in their order."""
    order = [*qubits, *sorted(active_qubits(circuit) - set(qubits))]
    small = QuantumCircuit(len(order))
    for operation, site in operations(circuit):
        small.append(operation, [order.index(qubit) for qubit in site])
    return partial_trace(Statevector(small), range(len(qubits), len(order)))


@pytest.mark.parametrize(
    ("target", "layout"),
    [
        (MELBOURNE, None),
        (MELBOURNE, (12, 0, 9, 3)),
        (FEZ, None),
        (FakeSherbrooke().target, None),
        (AerSimulator().target, None),
        (AerSimulator().target, (5, 1, 7, 0)),
    ],
    ids=["melbourne", "scattered", "fez", "one-way couplers", "aer", "aer scattered"],
)
def test_the_transpiled_circuit_makes_the_logical_state(target, layout):
    circuit = zz_feature_map(4, reps=1).compose(ring(4))
    time = circuit.parameters[0]
    circuit.append(PauliEvolutionGate(SparsePauliOp("XY"), time.sin() * time), [3, 1])
    circuit.swap(0, 2)
    transpiled = transpile_for_device(task_of(circuit), target, layout)
    check_supported(transpiled.circuit, target)
    assert transpiled.circuit.num_qubits == target.num_qubits
    assert transpiled.circuit.num_clbits == 0
    assert layout is None or transpiled.initial == layout
    values = random_values(circuit)
    made = state_on(transpiled.circuit.assign_parameters(values), transpiled.final)
    assert state_fidelity(made, Statevector(circuit.assign_parameters(values))) > 1 - 1e-8


@pytest.mark.parametrize("blocks", ["su", "two_qubit"])
@pytest.mark.parametrize(
    ("target", "layout"),
    [(FEZ, None), (MELBOURNE, (12, 0, 10, 3)), (AerSimulator().target, None)],
    ids=["fez", "scattered", "aer"],
)
def test_input_states_and_blocks_are_compiled_on_the_layout(blocks, target, layout):
    circuit = qcnn_circuit(4, 2, blocks).circuit
    task = task_of(circuit, takes_states=True)
    compiler = DeviceCompiler(task, target, layout)
    assert transpile_for_device(task, target, layout).circuit is None
    assert len(compiler.numeric) == (circuit.num_parameters if blocks == "su" else 0)
    values = random_values(circuit)
    body = compiler.body({parameter: values[parameter] for parameter in compiler.numeric})
    assert body.initial == compiler.typical.initial
    for state in (random_statevector(16, seed=2).data, random_circuit(4, 3, seed=3)):
        whole = compiler.preparation(state).compose(body.circuit)
        check_supported(whole, target)
        made = state_on(whole.assign_parameters(values, strict=False), body.final)
        wanted = Statevector(state).evolve(circuit.assign_parameters(values))
        assert state_fidelity(made, wanted) > 1 - 1e-7


def test_a_state_is_prepared_on_qubits_that_the_circuit_never_couples():
    circuit = QuantumCircuit(3)
    circuit.h(range(3))
    compiler = DeviceCompiler(task_of(circuit, takes_states=True), MELBOURNE, (0, 4, 13))
    state = random_statevector(8, seed=0)
    preparation = compiler.preparation(state.data)
    check_supported(preparation, MELBOURNE)
    assert state_fidelity(state_on(preparation, (0, 4, 13)), state) > 1 - 1e-8


def test_measured_pooling_keeps_its_branches():
    circuit = qcnn_circuit(4, 2, "two_qubit", "measured").circuit
    placed = transpile_for_device(task_of(circuit), FEZ).circuit
    check_supported(placed, FEZ)
    assert (placed.count_ops()["if_else"], placed.count_ops()["measure"]) == (2, 2)
    assert placed.cregs == circuit.cregs


def test_dead_couplers_are_avoided_even_when_routing_is_longer():
    dead = {site for site, gate in FEZ["cz"].items() if gate.error == 1}
    assert dead
    placed = transpile_for_device(task_of(ring(100, 1)), FEZ).circuit
    assert not dead & {site for _, site in operations(placed)}

    target = FakeMelbourneV2().target
    for site in [(1, 2), (2, 1)]:
        target.update_instruction_properties("cx", site, InstructionProperties(1e-7, 1.0))
    placed = transpile_for_device(task_of(ring(2)), target, layout=(1, 2)).circuit
    assert not {(1, 2), (2, 1)} & {site for _, site in operations(placed)}


def test_the_chosen_layout_beats_the_first_qubits():
    task = task_of(ring(4))
    chosen, first = (transpile_for_device(task, FEZ, layout) for layout in (None, range(4)))
    assert expected_fidelity(chosen.circuit, FEZ) > expected_fidelity(first.circuit, FEZ)


@pytest.mark.parametrize(("width", "steps"), [(4, 2), (5, 3), (12, 2)])
def test_a_ring_takes_two_or_three_steps(width, steps):
    assert two_qubit_depth(ring(width, 1)) == width
    assert two_qubit_depth(order_for_depth(ring(width, 1))) == steps


@given(st.integers(0, 10_000))
def test_ordering_keeps_the_unitary(seed):
    rng = np.random.default_rng(seed)
    circuit = QuantumCircuit(4)
    for name in rng.choice(["crz", "cp", "rzz", "crx"], 15):
        getattr(circuit, name)(rng.uniform(0, 6), *rng.choice(4, 2, replace=False).tolist())
        getattr(circuit, rng.choice(["t", "s", "h"]))(int(rng.integers(4)))
    assert Operator(order_for_depth(circuit)) == Operator(circuit)


def test_the_noise_model_is_placed_like_the_device():
    backend = FakeMelbourneV2()
    task = task_of(ring(5))
    assert transpile_for_device(task, device_model(backend, 3).target) == transpile_for_device(
        task, backend.target
    )


def test_every_process_gets_the_same_layout():
    script = f"""
import runpy
names = runpy.run_path({__file__!r})
placed = names["transpile_for_device"](names["task_of"](names["ring"](5)), names["FEZ"])
print(placed[1:])
for operation, site in names["operations"](placed.circuit):
    print(operation.name, site, *operation.params)
"""
    first, second = (
        subprocess.run([sys.executable, "-R", "-c", script], capture_output=True, check=True).stdout
        for _ in range(2)
    )
    assert b"cz" in first
    assert first == second


@pytest.mark.parametrize("letter", "XYZ")
@pytest.mark.parametrize("target", [FEZ, AerSimulator().target], ids=["fez", "aer"])
def test_measurement_gates_turn_the_pauli_into_z(letter, target):
    gates = one_qubit_gates(basis_change(letter), target)
    check_supported(gates, target)
    assert Operator(gates).adjoint().dot(Pauli("Z")).dot(gates) == Operator(Pauli(letter))


def with_channel():
    circuit = QuantumCircuit(1)
    circuit.append(depolarizing_error(0.1, 1), [0])
    return circuit


@pytest.mark.parametrize(
    ("circuit", "layout", "message"),
    [
        (ring(16), None, "needs 16 qubits, but the device has 15"),
        (ring(3), (0, 1), "3 different qubits"),
        (ring(3), (0, 1, 1), "3 different qubits"),
        (ring(3), (0, 1, 40), r"qubits \[40\]"),
        (qcnn_circuit(4, 2, pooling="measured").circuit, None, "cannot branch"),
        (with_channel(), None, "cannot be compiled.*kraus"),
    ],
)
def test_what_cannot_run_is_refused(circuit, layout, message):
    with pytest.raises(ValueError, match=message):
        transpile_for_device(task_of(circuit), MELBOURNE, layout)


def test_an_uncoupled_pair_is_found_inside_a_branch():
    circuit = QuantumCircuit(5, 1)
    with circuit.if_test((0, 1)):
        circuit.cx(4, 2)
    with pytest.raises(ValueError, match=r"no 'cx' on qubits \[4, 2\]"):
        check_supported(circuit, FakeManilaV2().target)
