"""Parameter expressions as their trees, or as arithmetic text that was checked to mean the same.

Text is read by a parser and never evaluated. It is all that format version 1 has, and the
fingerprints by which checkpoints and journals are found rest on it.
"""

import ast
import operator
import re
from contextlib import suppress
from typing import Any

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression

from qiskit_qcnn_noise.circuits.expressions import Node, complex_tree, constant, evaluate, leaves

_SIGNS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
}
_FUNCTIONS: dict[str, Any] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    **{
        name: operator.methodcaller(name)
        for name in ("abs", "cos", "exp", "log", "sign", "sin", "tan")
    },
    **{f"a{name}": operator.methodcaller(f"arc{name}") for name in ("cos", "sin", "tan")},
    "conj": operator.methodcaller("conjugate"),
}
_MOST_PARAMETERS_IN_TEXT = 32


def formula_parts(expression: ParameterExpression) -> dict[str, Any]:
    """The expression's parameters, and its ``text`` or ``tree`` over their positions."""
    parameters = sorted(expression.parameters, key=lambda parameter: parameter.name)
    known = leaves(tuple(parameters), ())
    tree = complex_tree(expression, known)
    if len(parameters) <= _MOST_PARAMETERS_IN_TEXT:
        with suppress(ValueError, SyntaxError, ArithmeticError, RecursionError):
            text = _text(expression)
            if complex_tree(read_formula(parameters, text), known) == tree:
                return {"text": text, "parameters": parameters}
    return {"tree": _as_lists(tree), "parameters": parameters}


def read_formula(parameters: list[Parameter], text: str | None = None, tree: Any = None) -> Any:
    """Build the expression that :func:`formula_parts` took apart."""
    # Numbers are made Qiskit's, which have sin() and never work out 9**9**9 in full.
    anchor = Parameter("anchor")
    zero = (0 * anchor).bind({anchor: 0})
    used = set()

    def build(node: Node) -> Any:
        match node:
            case ("input", int(position)):
                used.add(position)
                return parameters[position]
            case ("constant", float(value)) if abs(value) < 2**53 and value % 1 == 0:
                return zero + int(value)
            case ("constant", (float() | complex()) as value):
                return zero + value
            case (str(name), *operands) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*map(build, operands))
        raise ValueError(f"{node!r} is not a formula")

    if text is not None:
        tree = _parse(ast.parse(text, mode="eval").body)
    expression = build(tree)
    _check_same(tree, complex_tree(expression, leaves(tuple(parameters), ())), len(parameters))
    for position, parameter in enumerate(parameters):
        if position not in used:  # it cancelled, as in x - x, and still belongs to the circuit
            expression = expression + 0 * parameter
    return expression


def _check_same(stored: Node, built: Node, count: int) -> None:
    """Qiskit simplifies as it builds, and before version 2.6 now and then wrongly."""
    if _as_lists(stored) != _as_lists(built):
        rows = np.random.default_rng(0).uniform(-1, 1, (64, count))
        with np.errstate(all="ignore"):
            wanted, found = (evaluate(tree, rows, rows) for tree in (stored, built))
            if np.mean(np.abs(found - wanted) > 1e-6 * (1 + np.abs(wanted))) > 0.05:
                raise ValueError("this version of Qiskit changes a formula's value in building it")


def _as_lists(node: Any) -> Any:
    return list(map(_as_lists, node)) if isinstance(node, tuple) else node


def _text(expression: ParameterExpression) -> str:
    """Qiskit's text over p0, p1, ..., since real names can be any text."""
    for prefix in ("\0", "p"):  # in two steps, in case a parameter is itself called p0
        current = sorted(expression.parameters, key=lambda parameter: parameter.name)
        digits = len(str(len(current)))
        expression = expression.subs(
            {old: Parameter(f"{prefix}{index:0{digits}}") for index, old in enumerate(current)}
        )
    return re.sub(r"(?<=\d)i\b", "j", str(expression))


def _parse(syntax: ast.expr) -> Node:
    match syntax:
        case ast.Constant((int() | float() | complex()) as value):
            return constant(value)
        case ast.Name(name):
            return ("input", int(name.removeprefix("p")))
        case ast.UnaryOp(ast.USub(), operand):
            return ("multiply", constant(-1), _parse(operand))
        case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
            return (_SIGNS[type(sign)], _parse(left), _parse(right))
        case ast.Call(ast.Name(name), [argument], []):
            return (name, _parse(argument))
    raise ValueError(f"{ast.unparse(syntax)!r} is not a formula")
