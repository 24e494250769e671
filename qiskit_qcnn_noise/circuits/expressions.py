"""Qiskit's parameter expressions as plain trees, which can be evaluated over a whole batch."""

import ast
import math
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression

Node = tuple[Any, ...]
"""("input", column), ("weight", index), ("constant", value) or (function, *nodes)."""

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
}
_FUNCTIONS = {"sin", "cos", "tan", "asin", "acos", "atan", "exp", "log", "abs", "sign"}
_LEAVES = ("input", "weight", "constant")


def leaves(inputs: tuple[Parameter, ...], weights: tuple[Parameter, ...]) -> dict[Parameter, Node]:
    """The leaf that each parameter stands for."""
    found: dict[Parameter, Node] = {name: ("input", i) for i, name in enumerate(inputs)}
    return found | {name: ("weight", i) for i, name in enumerate(weights)}


def to_node(value: Any, known: Mapping[Parameter, Node]) -> Node:
    """The tree of a gate's argument."""
    if isinstance(value, Parameter):
        return known[value]
    if not isinstance(value, ParameterExpression) or not value.parameters:
        if not math.isfinite(float(value)):
            raise ValueError(f"A gate's angle is {value}; angles must be finite.")
        return ("constant", float(value))
    # An expression's text is its only public structure. Plain names keep users' out of it.
    parameters = sorted(value.parameters, key=lambda parameter: known[parameter])
    text = str(value.subs({old: _placeholder(i) for i, old in enumerate(parameters)}))
    try:
        return _build(_parse(text), [known[parameter] for parameter in parameters])
    except (SyntaxError, KeyError):
        raise ValueError(f"The angle {value} is not a real expression that is supported.") from None


@cache
def _placeholder(index: int) -> Parameter:
    return Parameter(f"placeholder_{index}")


@lru_cache(maxsize=1024)
def _parse(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _build(tree: ast.expr, arguments: list[Node]) -> Node:
    match tree:
        case ast.Name(id=name) if name.startswith("placeholder_"):
            return arguments[int(name.rpartition("_")[2])]
        case ast.Constant(value=int(number) | float(number)):
            return ("constant", float(number))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            inner = _build(operand, arguments)
            negated = ("multiply", ("constant", -1.0), inner)
            return ("constant", -inner[1]) if inner[0] == "constant" else negated
        case ast.BinOp(left=left, op=symbol, right=right):
            return (_OPERATORS[type(symbol)], _build(left, arguments), _build(right, arguments))
        case ast.Call(func=ast.Name(id="conj"), args=[operand]):
            return _build(operand, arguments)
        case ast.Call(func=ast.Name(id=name), args=[operand]) if name in _FUNCTIONS:
            return (name, _build(operand, arguments))
    raise KeyError(tree)


def split_scale(node: Node) -> tuple[Node, float]:
    """Take a constant factor off a tree."""
    match node:
        case ("multiply", ("constant", factor), rest) | ("multiply", rest, ("constant", factor)):
            inner, scale = split_scale(rest)
            return inner, factor * scale
        case ("divide", rest, ("constant", divisor)):
            inner, scale = split_scale(rest)
            return inner, scale / divisor
    return node, 1.0


def operands(node: Node) -> tuple[Node, ...]:
    """The subtrees, of which a leaf has none."""
    return () if node[0] in _LEAVES else node[1:]


def uses(node: Node, kind: str) -> frozenset[int]:
    """The indices of the leaves of one kind, ``"input"`` or ``"weight"``."""
    if node[0] == kind:
        return frozenset((node[1],))
    return frozenset().union(*(uses(operand, kind) for operand in operands(node)))


def evaluate(node: Node, rows: np.ndarray, weights: np.ndarray) -> Any:
    """A tree's value: a number, or one for each row."""
    if node[0] in _LEAVES:
        return (
            {"input": rows.T, "weight": weights}[node[0]][node[1]]
            if node[0] != "constant"
            else node[1]
        )
    return getattr(np, node[0])(*(evaluate(operand, rows, weights) for operand in node[1:]))
