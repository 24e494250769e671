"""Branches, loops and boxes, which name bits of the circuit around them."""

from typing import Any

from qiskit.circuit import (
    BoxOp,
    ClassicalRegister,
    Clbit,
    ControlFlowOp,
    ForLoopOp,
    IfElseOp,
    QuantumCircuit,
)
from qiskit.circuit.classical import expr, types

from qiskit_qcnn_noise.storage.kind import NotPlainError


def flow_parts(operation: ControlFlowOp, circuit: QuantumCircuit) -> dict[str, Any]:
    """Take apart an operation of ``circuit``."""
    parts: dict[str, Any] = {"bodies": list(operation.blocks)}
    if isinstance(operation, IfElseOp):
        return parts | {"test": _test_parts(operation.condition, circuit)}
    if isinstance(operation, ForLoopOp):
        return parts | {"loop": operation.params[:2]}
    if isinstance(operation, BoxOp):
        return parts
    raise NotPlainError(f"{operation.name} is not plain data")


def build_flow(
    circuit: QuantumCircuit, wires: list[list], bodies: list, test: Any = None, loop: Any = None
) -> ControlFlowOp:
    """Build an operation for the qubits and classical bits ``wires`` of ``circuit``."""
    bodies = [QuantumCircuit(*wires).compose(body) for body in bodies]
    if test is not None:
        return IfElseOp(_test(test, circuit), *bodies)
    return BoxOp(*bodies) if loop is None else ForLoopOp(*loop, *bodies)


def _test_parts(node: Any, circuit: QuantumCircuit) -> list[Any]:
    if isinstance(node, Clbit):
        return ["bit", circuit.find_bit(node).index]
    if isinstance(node, ClassicalRegister):
        return ["register", [circuit.find_bit(bit).index for bit in node]]
    if isinstance(node, tuple):
        return ["equals", _test_parts(node[0], circuit), int(node[1])]
    width = getattr(node.type, "width", None)
    if isinstance(node, expr.Var) and not node.standalone:
        return ["read", _test_parts(node.var, circuit)]
    if isinstance(node, expr.Value):
        return ["value", width, node.value]
    if isinstance(node, expr.Cast):
        return ["cast", width, _test_parts(node.operand, circuit)]
    if isinstance(node, expr.Unary):
        return ["unary", width, node.op.name, _test_parts(node.operand, circuit)]
    if isinstance(node, expr.Binary):
        sides = (_test_parts(side, circuit) for side in (node.left, node.right))
        return ["binary", width, node.op.name, *sides]
    raise NotPlainError(f"the condition {node} is not plain data")


def _test(parts: list[Any], circuit: QuantumCircuit) -> Any:
    def typed(width: int | None) -> types.Type:
        return types.Bool() if width is None else types.Uint(width)

    match parts:
        case ["bit", index]:
            return circuit.clbits[index]
        case ["register", indices]:
            circuit.add_register(ClassicalRegister(bits=[circuit.clbits[i] for i in indices]))
            return circuit.cregs[-1]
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
        case ["binary", width, name, left, right]:
            sides = _test(left, circuit), _test(right, circuit)
            return expr.Binary(getattr(expr.Binary.Op, name), *sides, typed(width))
    raise ValueError(f"unknown condition {parts!r}")
