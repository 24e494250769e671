"""The adversary's gates: one SU(2) a qubit, between a circuit's encoding and the rest."""

from dataclasses import replace

from qiskit.circuit import CircuitError, ParameterVector, QuantumCircuit

from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from qiskit_qcnn_noise.circuits.steps import with_instructions
from qiskit_qcnn_noise.circuits.task import Task

ADVERSARY = "the adversary's change"
"""Their label. They stand for a change of the input, and so attract no noise in the simulator."""


def _end_of_encoding(task: Task) -> int:
    """The first instruction after an input's that has weights and no inputs."""
    if task.takes_states:
        return 0
    inputs, encoded = set(task.inputs), not task.inputs
    for index, item in enumerate(task.circuit.data):
        own = {p for value in item.params for p in getattr(value, "parameters", ())}
        if encoded and own and own.isdisjoint(inputs):
            return index
        encoded |= not own.isdisjoint(inputs)
    return len(task.circuit.data)


def perturbed(task: Task) -> Task:
    """The task with the adversary's gates. Their weights follow the task's own."""
    width = task.circuit.num_qubits
    numbers, position = ParameterVector("_adversary", 3 * width), _end_of_encoding(task)
    circuit = with_instructions(task.circuit, task.circuit.data[:position])
    for qubit in range(width):
        gate = SpecialUnitaryGate(numbers[3 * qubit : 3 * qubit + 3], label=ADVERSARY)
        circuit.append(gate, [qubit])
    for item in task.circuit.data[position:]:
        circuit.append(item)
    return replace(task, circuit=circuit, weights=(*task.weights, *numbers))


def unperturbed(task: Task) -> Task:
    """The task without the adversary's gates, which must not sway how it is routed."""
    kept = [item for item in task.circuit.data if item.label != ADVERSARY]
    if len(kept) == len(task.circuit.data):
        return task
    return replace(task, circuit=with_instructions(task.circuit, kept))


def with_perturbation(
    routed: QuantumCircuit, initial: tuple[int, ...], task: Task
) -> QuantumCircuit:
    """Put a task's adversary, if it has one, into its routed circuit.

    The transpiler merges gates across the end of the encoding, so that point is gone. The change
    is carried back through the ideal encoding to the start, on the ``initial`` qubits.
    """
    items = list(task.circuit.data)
    if not (own := [index for index, item in enumerate(items) if item.label == ADVERSARY]):
        return routed
    encoding = QuantumCircuit(task.circuit.qubits)
    try:
        for item in items[: own[0]]:
            encoding.append(item)
        change = encoding.copy()
        for index in own:
            change.append(items[index])
        change.compose(encoding.inverse(), inplace=True)
    except CircuitError as error:
        raise ValueError(
            f"On a routed circuit the adversary needs an encoding made of unitary gates: {error}"
        ) from error
    start = routed.copy_empty_like()
    start.append(change.to_instruction(label=ADVERSARY), initial)
    return start.compose(routed)
