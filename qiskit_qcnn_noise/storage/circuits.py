"""Circuits, their operations, and observables.

QPY is not used: its reader calls whichever name of ``qiskit.circuit.library`` the file gives, it
cannot hold an unbound SU(N) block, and it writes different bytes for equal circuits.
"""

import re
from typing import Any

from qiskit import synthesis
from qiskit.circuit import (
    AnnotatedOperation,
    Barrier,
    ClassicalRegister,
    ControlFlowOp,
    ControlModifier,
    Delay,
    Gate,
    Instruction,
    InverseModifier,
    ParameterExpression,
    PowerModifier,
    QuantumCircuit,
    QuantumRegister,
)
from qiskit.circuit.library import (
    Initialize,
    PauliEvolutionGate,
    PauliGate,
    StatePreparation,
    UnitaryGate,
    get_standard_gate_name_mapping,
)
from qiskit.primitives.containers.observables_array import ObservablesArray
from qiskit.quantum_info import (
    Clifford,
    Operator,
    Pauli,
    PauliList,
    SparseObservable,
    SparsePauliOp,
)

from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from qiskit_qcnn_noise.storage.control_flow import build_flow, flow_parts
from qiskit_qcnn_noise.storage.formulas import formula_parts, read_formula
from qiskit_qcnn_noise.storage.kind import Kind, NotPlainError, attributes


def _kraus(*matrices: Any) -> Instruction:
    return Instruction("kraus", len(matrices[0]).bit_length() - 1, 0, list(matrices))


NAMED_OPERATIONS = {
    **{name: gate.base_class for name, gate in get_standard_gate_name_mapping().items()},
    **{"unitary": UnitaryGate, "pauli": PauliGate, "kraus": _kraus},
}
_SYNTHESES = {
    method.__name__: method
    for method in (synthesis.LieTrotter, synthesis.SuzukiTrotter, synthesis.MatrixExponential)
}


def named_operation(name: str, params: list[Any], label: str | None = None) -> Instruction:
    """Build a standard instruction, or one that Aer knows by its name and parameters."""
    operation = NAMED_OPERATIONS[name](*params)
    if label is not None:
        operation = operation.to_mutable()
        operation.label = label
    return operation


def _is_named(operation: Instruction) -> bool:
    return operation.name == "kraus" or NAMED_OPERATIONS.get(operation.name) is operation.base_class


def _circuit_parts(circuit: QuantumCircuit) -> dict[str, Any]:
    def indices(bits: Any) -> list[int]:
        return [circuit.find_bit(bit).index for bit in bits]

    def step(operation: Any) -> Any:
        return flow_parts(operation, circuit) if isinstance(operation, ControlFlowOp) else operation

    return {
        **attributes("num_qubits", "num_clbits", "global_phase")(circuit),
        "steps": [
            [step(item.operation), indices(item.qubits), indices(item.clbits)] for item in circuit
        ],
    }


def _circuit(num_qubits: int, num_clbits: int, global_phase: Any, steps: list) -> QuantumCircuit:
    circuit = QuantumCircuit(QuantumRegister(num_qubits, "q"), global_phase=global_phase)
    if num_clbits:
        circuit.add_register(ClassicalRegister(num_clbits, "c"))

    for operation, qubits, clbits in steps:
        wires = [[circuit.qubits[bit] for bit in qubits], [circuit.clbits[bit] for bit in clbits]]
        if isinstance(operation, dict):
            operation = build_flow(circuit, wires, **operation)
        circuit.append(operation, *wires, copy=False)
    return circuit


def _composite_parts(operation: Instruction) -> dict[str, Any]:
    definition = operation.definition
    if definition is None:
        if operation.is_parameterized() or not hasattr(operation, "__array__"):
            raise NotPlainError(f"the gate {operation.name!r} has no definition")
        definition = QuantumCircuit(operation.num_qubits)
        definition.unitary(operation.to_matrix(), definition.qubits)
    return {
        "name": re.sub(r"circuit-[-\d]+", "circuit", operation.name),  # drop Qiskit's counter
        "label": operation.label,
        "unitary": isinstance(operation, Gate),
        "definition": definition,
    }


def _composite(name: str, label: str | None, unitary: bool, definition: QuantumCircuit) -> Any:
    sizes = [definition.num_qubits] if unitary else [definition.num_qubits, definition.num_clbits]
    operation = (Gate if unitary else Instruction)(name, *sizes, list(definition.parameters), label)
    operation.definition = definition
    return operation


def _evolution_parts(gate: PauliEvolutionGate) -> dict[str, Any]:
    method = gate.synthesis
    if type(method) not in _SYNTHESES.values():
        raise NotPlainError(f"the synthesis {type(method).__name__} is not plain data")
    settings = dict(getattr(method, "settings", {}))
    if hasattr(method, "preserve_order"):
        settings["preserve_order"] = method.preserve_order
    parts = attributes("operator", "time", "label")(gate)
    return {**parts, "method": type(method).__name__, "settings": settings}


def _holds_amplitudes(operation: Instruction) -> bool:
    return len(operation.params) == 2**operation.num_qubits and not operation.name.endswith("_dg")


KINDS = [
    Kind("formula", ParameterExpression, formula_parts, read_formula),
    Kind("circuit", QuantumCircuit, _circuit_parts, _circuit),
    Kind("barrier", Barrier, attributes("num_qubits", "label"), Barrier),
    Kind("delay", Delay, attributes("duration", "unit"), Delay),
    Kind("gate", Instruction, attributes("name", "params", "label"), named_operation, _is_named),
    Kind(
        "special unitary",
        SpecialUnitaryGate,
        lambda gate: {"coefficients": gate.params, **attributes("controlled", "label")(gate)},
        SpecialUnitaryGate,
    ),
    Kind(
        "state preparation",
        StatePreparation,
        attributes("params", "label"),
        StatePreparation,
        _holds_amplitudes,
    ),
    Kind("initialize", Initialize, attributes("params"), Initialize, _holds_amplitudes),
    Kind(
        "evolution",
        PauliEvolutionGate,
        _evolution_parts,
        lambda method, settings, **parts: PauliEvolutionGate(
            synthesis=_SYNTHESES[method](**settings), **parts
        ),
    ),
    Kind("composite", Instruction, _composite_parts, _composite),
    Kind("annotated", AnnotatedOperation, attributes("base_op", "modifiers"), AnnotatedOperation),
    Kind("control", ControlModifier, attributes("num_ctrl_qubits", "ctrl_state"), ControlModifier),
    Kind("inverse", InverseModifier, attributes(), InverseModifier),
    Kind("power", PowerModifier, attributes("power"), PowerModifier),
    Kind("clifford", Clifford, lambda clifford: {"data": clifford.tableau}, Clifford),
    Kind(
        "observables",
        ObservablesArray,
        lambda array: {"observables": array.tolist()},
        ObservablesArray,
    ),
    Kind("operator", Operator, attributes("data"), Operator),
    Kind("pauli", Pauli, lambda pauli: {"data": pauli.to_label()}, Pauli),
    Kind("pauli list", PauliList, lambda paulis: {"data": paulis.to_labels()}, PauliList),
    Kind(
        "pauli sum",
        SparsePauliOp,
        lambda terms: {"data": terms.paulis.to_labels(), "coeffs": terms.coeffs},
        SparsePauliOp,
    ),
    Kind(
        "sparse observable",
        SparseObservable,
        lambda terms: {"terms": terms.to_sparse_list(), "num_qubits": terms.num_qubits},
        lambda terms, num_qubits: SparseObservable.from_sparse_list(terms, num_qubits),
    ),
]
