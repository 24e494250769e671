"""Circuits, their operations, and observables.

QPY is not used: its reader calls whichever name of ``qiskit.circuit.library`` the file gives, it
cannot hold an unbound SU(N) block, and it writes different bytes for equal circuits.
"""

import re
from collections.abc import Callable
from typing import Any

from qiskit import synthesis
from qiskit.circuit import (
    AnnotatedOperation,
    Barrier,
    CircuitInstruction,
    ControlFlowOp,
    ControlModifier,
    Delay,
    Gate,
    Instruction,
    InverseModifier,
    ParameterExpression,
    PowerModifier,
    QuantumCircuit,
    library,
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
from qiskit_machine_learning.circuit.library.raw_feature_vector import ParameterizedInitialize

from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from qiskit_qcnn_noise.storage.angles import formula_parts, read_formula
from qiskit_qcnn_noise.storage.control_flow import build_flow, flow_parts
from qiskit_qcnn_noise.storage.kind import Kind, NotPlainError, attributes, unless_none
from qiskit_qcnn_noise.storage.size_limits import claim
from qiskit_qcnn_noise.storage.wires import empty_circuit, positions, wire_parts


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


# The transpiler synthesizes these from their constructor's arguments, not from their definition.
_LIBRARY: dict[str, Callable[[Any], list[Any]]] = {
    "C3XGate": lambda gate: [None, gate.ctrl_state],
    "C4XGate": lambda gate: [None, gate.ctrl_state],
    "MCXGate": lambda gate: [gate.num_ctrl_qubits, None, gate.ctrl_state],
    "MCMTGate": lambda gate: [
        *(gate.base_gate, gate.num_ctrl_qubits, gate.num_target_qubits, gate.ctrl_state)
    ],
    "QFTGate": lambda gate: [gate.num_qubits],
    "PermutationGate": lambda gate: [gate.pattern],
    "LinearFunction": lambda gate: [gate.linear],
    **dict.fromkeys(
        ("FullAdderGate", "HalfAdderGate", "ModularAdderGate"), lambda gate: [gate.num_state_qubits]
    ),
    "MultiplierGate": lambda gate: [gate.num_state_qubits, gate.num_result_qubits],
    "IntegerComparatorGate": lambda gate: [gate.num_qubits - 1, gate.value, gate.geq],
    "WeightedSumGate": lambda gate: [gate.num_state_qubits, gate.params],
    "PauliProductMeasurement": lambda gate: [Pauli(tuple(gate._to_pauli_data()))],  # as QPY does
    "PauliProductRotationGate": lambda gate: [gate.pauli(), *gate.params],
}


def _labelled(build: Callable[..., Any]) -> Callable[..., Any]:
    """A constructor that also takes a label, which replaces any that Qiskit puts on."""

    def labelled(*arguments: Any, label: str | None = None, **parts: Any) -> Any:
        operation = build(*arguments, **parts)
        if operation.label != label:
            operation = operation.to_mutable()
            operation.label = label
        return operation

    return labelled


def _with_label(*names: str) -> Callable[[Any], dict[str, Any]]:
    return lambda operation: attributes(*names)(operation) | unless_none(label=operation.label)


def named_operation(name: str, params: list[Any], label: str | None = None) -> Instruction:
    """Build a standard instruction, or one that Aer knows by its name and parameters."""
    return _labelled(NAMED_OPERATIONS[name])(*params, label=label)


def _is_named(operation: Instruction) -> bool:
    return operation.name == "kraus" or NAMED_OPERATIONS.get(operation.name) is operation.base_class


def step_parts(item: CircuitInstruction, circuit: QuantumCircuit) -> list[Any]:
    """The operation, qubits and bits of one instruction of a circuit."""
    operation = item.operation
    if isinstance(operation, ControlFlowOp):
        operation = flow_parts(operation, circuit)
    return [operation, positions(circuit, item.qubits), positions(circuit, item.clbits)]


def _circuit_parts(circuit: QuantumCircuit) -> dict[str, Any]:
    is_made_up = re.fullmatch(r"circuit-[-\d]+", circuit.name)
    return {
        **wire_parts(circuit),
        **unless_none(name=None if is_made_up else circuit.name),
        "global_phase": circuit.global_phase,
        "steps": [step_parts(item, circuit) for item in circuit],
    }


def _circuit(global_phase: Any, steps: list, name: str | None = None, **sizes: Any) -> Any:
    circuit = empty_circuit(**sizes)
    circuit.global_phase, circuit.name = global_phase, name or circuit.name
    for operation, qubits, clbits in steps:
        wires = [[circuit.qubits[bit] for bit in qubits], [circuit.clbits[bit] for bit in clbits]]
        if isinstance(operation, dict):
            operation = build_flow(circuit, wires, operation)
        circuit.append(operation, *wires, copy=False)
    return circuit


def _composite_parts(operation: Instruction) -> dict[str, Any]:
    parts = {**attributes("name", "label")(operation), "unitary": isinstance(operation, Gate)}
    kind, definition = operation.base_class, operation.definition
    if kind.__name__ in _LIBRARY and kind.__module__.startswith(library.__name__):
        parts["recipe"] = [kind.__name__, *_LIBRARY[kind.__name__](operation)]
    if definition is None and hasattr(operation, "__array__") and not operation.is_parameterized():
        definition = QuantumCircuit(operation.num_qubits)
        definition.unitary(operation.to_matrix(), definition.qubits)
    if definition is None and "recipe" not in parts:
        raise NotPlainError(f"the gate {operation.name!r} has no definition")
    given = {each for value in operation.params for each in getattr(value, "parameters", ())}
    unused = sorted(given.difference(getattr(definition, "parameters", ())), key=str)
    return parts | {"definition": definition, **unless_none(unused=unused or None)}


def _composite(
    name: str, unitary: bool, definition: QuantumCircuit, recipe: Any = None, unused: Any = ()
) -> Any:
    if recipe is not None and (operation := _from_library(*recipe)).name == name:
        return operation
    sizes = [definition.num_qubits] if unitary else [definition.num_qubits, definition.num_clbits]
    operation = (Gate if unitary else Instruction)(name, *sizes, [*definition.parameters, *unused])
    operation.definition = definition
    return operation


def _from_library(kind: str, *arguments: Any) -> Instruction:
    if kind not in _LIBRARY:
        raise ValueError(f"unknown gate {kind!r}")
    sizes = arguments[1:3] if kind == "MCMTGate" else arguments[:1]
    claim(sum(size for size in sizes if type(size) is int) ** 2, "gates")
    return getattr(library, kind)(*arguments)


def _evolution_parts(gate: PauliEvolutionGate) -> dict[str, Any]:
    method = gate.synthesis
    if type(method) not in _SYNTHESES.values():
        raise NotPlainError(f"the synthesis {type(method).__name__} is not plain data")
    settings = dict(getattr(method, "settings", {}))
    if hasattr(method, "preserve_order"):
        settings["preserve_order"] = method.preserve_order
    parts = attributes("operator", "time", "label")(gate)
    return {**parts, "method": type(method).__name__, "settings": settings}


def _evolution(method: str, settings: dict[str, Any], **parts: Any) -> PauliEvolutionGate:
    claim(settings.get("reps", 1) * 5 ** min(settings.get("order", 1) // 2, 64), "repeated steps")
    return PauliEvolutionGate(synthesis=_SYNTHESES[method](**settings), **parts)


def _sized(build: Callable[..., Any], size: str, things: str) -> Callable[..., Any]:
    """A constructor whose argument ``size`` counts against the limit."""

    def sized(**parts: Any) -> Any:
        claim(abs(parts[size]), things)
        return build(**parts)

    return sized


def _sparse_observable(terms: list[Any], num_qubits: int) -> SparseObservable:
    claim(num_qubits, "qubits")
    return SparseObservable.from_sparse_list(terms, num_qubits)


def _holds_amplitudes(operation: Instruction) -> bool:
    return len(operation.params) == 2**operation.num_qubits and not operation.name.endswith("_dg")


KINDS = [
    Kind("formula", ParameterExpression, formula_parts, read_formula),
    Kind("circuit", QuantumCircuit, _circuit_parts, _circuit),
    Kind("barrier", Barrier, attributes("num_qubits", "label"), Barrier),
    Kind("delay", Delay, _with_label("duration", "unit"), _labelled(Delay)),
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
        _labelled(StatePreparation),
        _holds_amplitudes,
    ),
    Kind("initialize", Initialize, _with_label("params"), _labelled(Initialize), _holds_amplitudes),
    Kind(
        "raw feature vector",
        ParameterizedInitialize,
        lambda vector: {"amplitudes": vector.params, **unless_none(label=vector.label)},
        _labelled(ParameterizedInitialize),
        ParameterizedInitialize.is_parameterized,
    ),
    Kind(
        "evolution",
        PauliEvolutionGate,
        _evolution_parts,
        _evolution,
    ),
    Kind("composite", Instruction, _composite_parts, _labelled(_composite)),
    Kind("annotated", AnnotatedOperation, attributes("base_op", "modifiers"), AnnotatedOperation),
    Kind(
        "control",
        ControlModifier,
        attributes("num_ctrl_qubits", "ctrl_state"),
        _sized(ControlModifier, "num_ctrl_qubits", "qubits"),
    ),
    Kind("inverse", InverseModifier, attributes(), InverseModifier),
    Kind(
        "power",
        PowerModifier,
        attributes("power"),
        _sized(PowerModifier, "power", "repeated steps"),
    ),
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
        _sparse_observable,
    ),
]
