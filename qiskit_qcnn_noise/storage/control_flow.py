"""Branches, loops and boxes, which name bits of the circuit around them."""

from typing import Any

from qiskit.circuit import (
    CASE_DEFAULT,
    BoxOp,
    ClassicalRegister,
    Clbit,
    ControlFlowOp,
    ForLoopOp,
    IfElseOp,
    QuantumCircuit,
    SwitchCaseOp,
    WhileLoopOp,
)
from qiskit.circuit.classical import expr, types

from qiskit_qcnn_noise.storage.kind import NotPlainError, unless_none
from qiskit_qcnn_noise.storage.size_limits import claim
from qiskit_qcnn_noise.storage.wires import positions


def flow_parts(operation: ControlFlowOp, circuit: QuantumCircuit) -> dict[str, Any]:
    """Take apart an operation of ``circuit``."""
    parts = {"bodies": list(operation.blocks), **unless_none(label=operation.label)}
    if isinstance(operation, IfElseOp):
        return parts | {"test": _test_parts(operation.condition, circuit)}
    if isinstance(operation, ForLoopOp):
        return parts | {"loop": operation.params[:2]}
    if isinstance(operation, WhileLoopOp):
        return parts | {"while": _test_parts(operation.condition, circuit)}
    if isinstance(operation, SwitchCaseOp):
        cases = [
            [None if value is CASE_DEFAULT else value for value in values]
            for values, _ in operation.cases_specifier()
        ]
        return parts | {"switch": _test_parts(operation.target, circuit), "cases": cases}
    if isinstance(operation, BoxOp) and not operation.annotations:
        timed = operation.duration is not None
        return parts | ({"duration": [operation.duration, operation.unit]} if timed else {})
    raise NotPlainError(f"this {operation.name} is not plain data")


def build_flow(circuit: QuantumCircuit, wires: list[list], parts: dict[str, Any]) -> ControlFlowOp:
    """Build an operation for the qubits and classical bits ``wires`` of ``circuit``."""
    inside = [register for register in circuit.cregs if set(register) <= set(wires[1])]
    bodies = [QuantumCircuit(*wires, *inside).compose(body) for body in parts["bodies"]]
    label = parts.get("label")
    match parts:
        case {"test": test}:
            return IfElseOp(_test(test, circuit), *bodies, label=label)
        case {"loop": [turns, variable]}:
            claim(len(turns) * _unrolled_size(*bodies), "repeated steps")
            return ForLoopOp(turns, variable, *bodies, label=label)
        case {"while": test}:
            return WhileLoopOp(_test(test, circuit), *bodies, label=label)
        case {"switch": target, "cases": cases}:
            values = [[CASE_DEFAULT if one is None else one for one in case] for case in cases]
            branches = zip(values, bodies, strict=True)
            return SwitchCaseOp(_test(target, circuit), branches, label=label)
    return BoxOp(*bodies, *parts.get("duration", ()), label=label)


def _unrolled_size(circuit: QuantumCircuit) -> int:
    size = 1
    for operation in (item.operation for item in circuit if not item.is_standard_gate()):
        # Only a definition that the file gave, since working one out may take long.
        bodies = getattr(operation, "blocks", None) or [getattr(operation, "_definition", None)]
        turns = len(operation.params[0]) if isinstance(operation, ForLoopOp) else 1
        size += turns * sum(_unrolled_size(body) for body in bodies if body is not None)
    return size + len(circuit)


def _test_parts(node: Any, circuit: QuantumCircuit) -> list[Any]:
    if isinstance(node, Clbit):
        return ["bit", circuit.find_bit(node).index]
    if isinstance(node, ClassicalRegister):
        return ["register", positions(circuit, node)]
    if isinstance(node, tuple):
        return ["equals", _test_parts(node[0], circuit), int(node[1])]
    if not isinstance(node.type, types.Bool | types.Uint):
        raise NotPlainError(f"the condition {node} is not plain data")
    width = getattr(node.type, "width", None)
    if isinstance(node, expr.Var) and not node.standalone:
        return ["read", _test_parts(node.var, circuit)]
    if isinstance(node, expr.Value):
        return ["value", width, node.value]
    if isinstance(node, expr.Cast):
        return ["cast", width, _test_parts(node.operand, circuit)]
    if isinstance(node, expr.Unary):
        return ["unary", width, node.op.name, _test_parts(node.operand, circuit)]
    if isinstance(node, expr.Index):
        return ["index", _test_parts(node.target, circuit), _test_parts(node.index, circuit)]
    if isinstance(node, expr.Binary):
        sides = (_test_parts(side, circuit) for side in (node.left, node.right))
        return ["binary", width, node.op.name, *sides]
    raise NotPlainError(f"the condition {node} is not plain data")


def _test(parts: list[Any], circuit: QuantumCircuit) -> Any:
    def typed(width: int | None) -> types.Type:
        claim(width or 0, "bits")
        return types.Bool() if width is None else types.Uint(width)

    match parts:
        case ["bit", index]:
            return circuit.clbits[index]
        case ["register", indices]:
            bits = [circuit.clbits[index] for index in indices]
            if not any(list(register) == bits for register in circuit.cregs):
                circuit.add_register(ClassicalRegister(bits=bits))
            return next(register for register in circuit.cregs if list(register) == bits)
        case ["equals", target, value]:
            return _test(target, circuit), value
        case ["read", target]:
            return expr.lift(_test(target, circuit))
        case ["value", width, value]:
            return expr.Value(value, typed(width))
        case ["cast", width, operand]:
            return expr.Cast(_test(operand, circuit), typed(width))
        case ["unary", width, name, operand]:
            return expr.Unary(getattr(expr.Unary.Op, name), _test(operand, circuit), typed(width))
        case ["index", target, index]:
            return expr.index(_test(target, circuit), _test(index, circuit))
        case ["binary", width, name, left, right]:
            sides = _test(left, circuit), _test(right, circuit)
            return expr.Binary(getattr(expr.Binary.Op, name), *sides, typed(width))
    raise ValueError(f"unknown condition {parts!r}")
