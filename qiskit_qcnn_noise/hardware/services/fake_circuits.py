"""A circuit for a fake backend, as Aer must get it to run it as the device would."""

from functools import partial, reduce

from qiskit.circuit import QuantumCircuit
from qiskit.circuit.classical import expr
from qiskit.quantum_info import PTM, Kraus
from qiskit.transpiler import Target

from qiskit_qcnn_noise.circuits.steps import BitTest, flatten, without_final_measurements
from qiskit_qcnn_noise.noise.device_errors import device_relaxation
from qiskit_qcnn_noise.noise.scheduling import BARRIER, schedule, seconds_on
from qiskit_qcnn_noise.transpiling.targets import delay_seconds


def with_decay(circuit: QuantumCircuit, target: Target, is_scheduled: bool) -> QuantumCircuit:
    """The circuit with a channel for each wait and delay, and no labels to hide gates' noise by."""
    steps = flatten(circuit)
    if not is_scheduled:
        body = flatten(without_final_measurements(circuit), {BARRIER})
        written = {step.clbits for step in body}
        final = [step for step in steps if step.clbits and step.clbits not in written]
        read = {step.qubits[0] for step in final}
        steps = schedule(body, partial(seconds_on, target), target.dt, read=read).steps + final
    relaxation, sent = device_relaxation(target, 1.0), circuit.copy_empty_like()
    for step in steps:
        if step.operation.name != "delay":
            operation = step.operation.to_mutable()
            operation.label = None
        elif target.qubit_properties:
            seconds = delay_seconds(step.operation, target.dt)
            channel = PTM(relaxation.matrix(step.qubits[0], seconds))
            operation = Kraus(channel).to_instruction()
        else:
            continue
        if step.condition is None:
            sent.append(operation, step.qubits, step.clbits, copy=False)
        elif any(step.condition.truth):
            with sent.if_test(_as_expression(step.condition, sent)):
                sent.append(operation, step.qubits)
    return sent


def _as_expression(test: BitTest, circuit: QuantumCircuit) -> expr.Expr:
    def equals(value: int) -> expr.Expr:
        bits = enumerate(expr.lift(circuit.clbits[bit]) for bit in test.bits)
        each = [bit if value >> power & 1 else expr.logic_not(bit) for power, bit in bits]
        return reduce(expr.logic_and, each)

    return reduce(expr.logic_or, [equals(value) for value, held in enumerate(test.truth) if held])
