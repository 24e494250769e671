"""Independent answers, from Qiskit's quantum_info and from Aer, and random cases to ask about."""

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, transpile
from qiskit.circuit import Gate, ParameterVector
from qiskit.circuit.library import CRZGate, UnitaryGate, get_standard_gate_name_mapping
from qiskit.quantum_info import (
    DensityMatrix,
    SparsePauliOp,
    Statevector,
    random_quantum_channel,
    random_unitary,
)
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay
from qiskit_aer import AerSimulator, noise as aer

from qiskit_qcnn_noise import SpecialUnitaryGate
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.runner import Request, WeightSets

GATES = {
    name: gate
    for name, gate in get_standard_gate_name_mapping().items()
    if isinstance(gate, Gate) and gate.num_qubits
}
AER_GATES = ["h", "x", "s", "sx", "t", "rx", "ry", "rz", "p", "u", "cx", "cz", "rzz", "cp", "swap"]


def observable(pauli, width):
    qubits, letters = zip(*pauli, strict=True)
    return SparsePauliOp.from_sparse_list([("".join(letters), qubits, 1)], width)


def random_angle(rng, inputs, weights):
    pool = [*inputs, *weights]
    a, b = (pool[index] for index in rng.integers(len(pool), size=2))
    forms = [a, a, a, 0.7, -2 * a + 0.3, a * b, (np.pi - a) * (1 - b), a.sin() / (2 + b * b)]
    return forms[rng.integers(len(forms))]


def random_task(rng, width, depth, names=GATES, states=False, blocks=False, encode_first=False):
    inputs, weights = ParameterVector("x", 0 if states else 3), ParameterVector("w", 20)
    circuit = QuantumCircuit(width)
    names = [name for name in names if GATES[name].num_qubits <= width]
    for position in range(depth):
        own_inputs = [] if encode_first and position > depth // 3 else inputs
        if blocks and rng.random() < 0.2:
            targets, controlled = [(1, False), (1, True), (2, False)][
                rng.integers(min(3, 2 * width - 1))
            ]
            start = rng.integers(5)
            gate = SpecialUnitaryGate(weights[start : start + 4**targets - 1], controlled)
        else:
            model = GATES[rng.choice(names)]
            gate = model.base_class(*[random_angle(rng, own_inputs, weights) for _ in model.params])
        circuit.append(gate, rng.permutation(width)[: gate.num_qubits].tolist())
    paulis = {
        tuple((int(q), str(rng.choice(list("XYZ")))) for q in sorted(rng.permutation(width)[:size]))
        for size in rng.integers(1, 4, size=rng.integers(1, 5))
    }
    return Task(circuit, tuple(inputs), tuple(weights), tuple(sorted(paulis)), states)


def random_states(rng, count, width, real=False):
    states = rng.normal(size=(count, 2**width))
    if not real:
        states = states + 1j * rng.normal(size=states.shape)
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def random_error(rng, width):
    strength, seed = rng.uniform(0.01, 0.3), int(rng.integers(2**31))
    label = "".join(rng.choice(list("XYZ"), width))
    kind = rng.integers(7)
    if kind == 0:
        return aer.depolarizing_error(strength, width)
    if kind == 1:
        return aer.pauli_error([(label, strength), ("I" * width, 1 - strength)])
    if kind == 2:
        return aer.PauliLindbladError([label, "Z" + "I" * (width - 1)], [strength, 0.05])
    if kind == 3:
        return aer.coherent_unitary_error(random_unitary(2**width, seed).data)
    if kind == 4:
        return aer.QuantumError(random_quantum_channel(2**width, rank=2, seed=seed))
    one = (
        aer.reset_error(strength, 0.1)
        if kind == 5
        else aer.thermal_relaxation_error(1, 1.5, strength)
    )
    return one if width == 1 else one.tensor(aer.amplitude_damping_error(strength))


def random_model(rng, names=AER_GATES):
    model = aer.NoiseModel()
    for name in names:
        model.add_all_qubit_quantum_error(random_error(rng, GATES[name].num_qubits), name)
    model.add_quantum_error(random_error(rng, 1), "rx", [0], warnings=False)
    model.add_quantum_error(random_error(rng, 2), "cx", [1, 0], warnings=False)
    return model


def bound(task, row, weights):
    values = dict(zip(task.weights, weights, strict=True))
    if not task.takes_states:
        values |= dict(zip(task.inputs, row, strict=True))
    return task.circuit.assign_parameters(values, strict=False)


def aer_density(circuit, model=None, state=None, compile_first=False):
    if compile_first:
        circuit = transpile(circuit, basis_gates=model.basis_gates, optimization_level=0)
    whole = circuit.copy_empty_like()
    if state is not None:
        whole.set_density_matrix(DensityMatrix(state))
    for item in circuit.data:
        is_block = isinstance(item.operation, SpecialUnitaryGate | CRZGate)  # Aer lacks both
        gate = UnitaryGate(item.operation.to_matrix(), item.name) if is_block else item.operation
        whole.append(gate, item.qubits)
    whole.save_density_matrix()
    simulator = AerSimulator(method="density_matrix", noise_model=model, max_parallel_threads=1)
    return simulator.run(whole, shots=1).result().data()["density_matrix"]


def padded(circuit, target):
    """A device's circuit with the delays that Qiskit's own scheduling puts in."""
    passes = PassManager([ALAPScheduleAnalysis(target=target), PadDelay(target=target)])
    return circuit.copy_empty_like().compose(passes.run(circuit))  # which keeps the layout


def reference_values(task, rows, weights, model=None):
    width, found = task.circuit.num_qubits, []
    for row in rows:
        circuit = bound(task, row, weights)
        start = Statevector(row) if task.takes_states else Statevector.from_int(0, 2**width)
        state = start.evolve(circuit) if model is None else aer_density(circuit, model, start)
        found.append([state.expectation_value(observable(p, width)).real for p in task.paulis])
    return np.array(found)


def numerical_gradient(function, point, step=1e-5):
    """Central differences, with the point's axes last."""
    point = np.asarray(point)
    shifts = step * np.eye(point.size).reshape(-1, *point.shape)
    slopes = np.array([(function(point + s) - function(point - s)) / (2 * step) for s in shifts])
    return np.moveaxis(slopes, 0, -1).reshape(slopes.shape[1:] + point.shape)


def request(rows, weight_sets):
    """The request for any table of weight sets, as shifts from zero."""
    weight_sets = np.asarray(weight_sets, float)
    index = np.broadcast_to(np.arange(weight_sets.shape[1]), weight_sets.shape)
    return Request(rows, WeightSets(np.zeros(weight_sets.shape[1]), index, weight_sets))


def synthesis(circuit, model):
    """Each gate in the model's gates, as Qiskit's transpiler makes it, and without labels."""
    compiled = QuantumCircuit(circuit.qubits)
    for item in circuit.data:
        gate, part, basis = item.operation, QuantumCircuit(len(item.qubits)), model.basis_gates
        is_matrix = isinstance(gate, UnitaryGate | SpecialUnitaryGate)
        is_whole = item.name in ("reset", "PauliEvolution", "permutation") or is_matrix
        if item.name in ("barrier", "delay"):
            continue
        if not (item.is_standard_gate() or is_whole):
            compiled.compose(synthesis(gate.definition, model), item.qubits, inplace=True)
            continue
        part.append(gate, part.qubits)
        if isinstance(gate, UnitaryGate):  # with more entanglers, Qiskit takes one at random
            basis = [name for name in basis if name == "cx" or GATES[name].num_qubits == 1]
        options = {"optimization_level": int(is_matrix), "qubits_initially_zero": False}
        for each in transpile(part, basis_gates=basis, seed_transpiler=0, **options):
            qubits = [item.qubits[part.find_bit(qubit).index] for qubit in each.qubits]
            compiled.append(each.operation.base_class(*each.params), qubits)
    return compiled


def evolved_density(circuit, model):
    """Qiskit's density matrix of the `synthesis`, under a model's errors for all qubits."""
    state = DensityMatrix.from_int(0, 2**circuit.num_qubits)
    for item in (compiled := synthesis(circuit, model)).data:
        qubits = [compiled.find_bit(qubit).index for qubit in item.qubits]
        state = state.evolve(item.operation, qubits)
        if error := model._default_quantum_errors.get(item.name):
            state = state.evolve(_superoperator(error), qubits)
    return state


def _superoperator(error, known={}):  # noqa: B006
    return known.get(error.id) or known.setdefault(error.id, error.to_quantumchannel())


def unlabelled_density(circuit, model, state=None):
    """Aer's density matrix of the `synthesis`. Gates go as matrices, since Aer lacks many."""
    whole = QuantumCircuit(circuit.qubits)
    for item in synthesis(circuit, model).data:
        whole.append(UnitaryGate(item.operation, item.name), item.qubits)
    return aer_density(whole, model, state)


def measured_case(rng, noise):
    """A circuit that measures some qubits in any order, a noise model, and its readout matrices."""
    width = int(rng.integers(2, 8))
    circuit = random_task(rng, width, 5 * width, AER_GATES).circuit
    measured = rng.permutation(width)[: max(width - rng.integers(3), 1)].tolist()
    circuit.add_register(ClassicalRegister(len(measured), "c"))
    circuit.measure(measured, circuit.clbits)
    if noise == "none":
        return circuit, None, None
    model = random_model(rng) if noise == "gates" else aer.NoiseModel()
    readout = [np.array([[1 - a, a], [b, 1 - b]]) for a, b in rng.uniform(0, 0.2, (width, 2))]
    for qubit, matrix in enumerate(readout):
        model.add_readout_error(matrix, [qubit])
    return circuit, model, readout


def reference_chances(circuit, model=None, readout=None, state=None):
    """Those of a bound circuit's final measurements, from Aer's density matrix."""
    last = {item.clbits[0]: item.qubits[0] for item in circuit.data if item.name == "measure"}
    qubits = [circuit.find_bit(last[clbit]).index for clbit in circuit.clbits]
    density = aer_density(circuit.remove_final_measurements(False), model, state)
    chances, misread = density.probabilities(qubits), np.eye(1)
    for qubit in qubits:
        misread = np.kron(np.eye(2) if readout is None else readout[qubit], misread)
    return chances @ misread
