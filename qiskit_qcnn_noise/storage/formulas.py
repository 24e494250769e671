"""Parameter expressions as arithmetic text, which is read by a parser and never evaluated."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

from qiskit.circuit import Parameter, ParameterExpression

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_METHODS = {
    **{name: name for name in ("abs", "cos", "exp", "log", "sign", "sin", "tan")},
    **{"acos": "arccos", "asin": "arcsin", "atan": "arctan", "conj": "conjugate"},
}


def formula_parts(expression: ParameterExpression) -> dict[str, Any]:
    """The expression over p0, p1, ..., since real names can be any text, and what those are."""
    parameters = sorted(expression.parameters, key=lambda parameter: parameter.name)
    for prefix in ("\0", "p"):  # in two steps, in case a parameter is itself called p0
        current = sorted(expression.parameters, key=lambda parameter: parameter.name)
        digits = len(str(len(current)))
        expression = expression.subs(
            {old: Parameter(f"{prefix}{index:0{digits}}") for index, old in enumerate(current)}
        )
    return {"text": re.sub(r"(?<=\d)i\b", "j", str(expression)), "parameters": parameters}


def read_formula(text: str, parameters: list[Parameter]) -> Any:
    """Build the expression that :func:`formula_parts` wrote."""

    def build(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int(value) | float(value)):
                return value if abs(value) < 2**53 else float(value)  # 1e30 prints as an integer
            case ast.Constant(complex() as value):
                return value
            case ast.Name(name):
                return parameters[int(name.removeprefix("p"))]
            case ast.UnaryOp(ast.USub(), operand):
                return -build(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](build(left), build(right))
            case ast.Call(ast.Name(name), [argument], []) if name in _METHODS:
                return getattr(build(argument), _METHODS[name])()
        raise ValueError(f"{text!r} is not a formula")

    return build(ast.parse(text, mode="eval").body)
