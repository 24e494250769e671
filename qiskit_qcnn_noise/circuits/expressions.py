"""Qiskit's parameter expressions as plain trees, which can be evaluated over a whole batch."""

import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression

Node = tuple[Any, ...]
"""("input", column), ("weight", index), ("constant", value) or (NumPy's function, *nodes)."""

_LEAVES = ("input", "weight", "constant")
_ZERO, _ONE = ("constant", 0.0), ("constant", 1.0)
_OPERATORS = {"ADD": "add", "SUB": "subtract", "MUL": "multiply", "DIV": "divide", "POW": "power"}
_NEUTRAL = {"add": _ZERO, "subtract": _ZERO, "multiply": _ONE, "divide": _ONE, "power": _ONE}
_LONGEST_CHAIN = 32  # a longer sum is added up in pairs, which keeps its tree shallow


def leaves(inputs: tuple[Parameter, ...], weights: tuple[Parameter, ...]) -> dict[Parameter, Node]:
    """The leaf that each parameter stands for."""
    found: dict[Parameter, Node] = {name: ("input", i) for i, name in enumerate(inputs)}
    return found | {name: ("weight", i) for i, name in enumerate(weights)}


def to_node(value: Any, known: Mapping[Parameter, Node]) -> Node:
    """The tree of a gate's angle, in real numbers only."""
    if isinstance(value, Parameter):
        return known[value]
    if not isinstance(value, ParameterExpression) or not value.parameters:
        if not math.isfinite(float(value)):
            raise ValueError(f"A gate's angle is {value}; angles must be finite.")
        return ("constant", float(value))
    real, imaginary = _real_and_imaginary(complex_tree(value, known))
    if imaginary != _ZERO:
        probes = np.random.default_rng(0).normal(size=(len(known), 16))
        with np.errstate(all="ignore"):
            if np.any(np.abs(evaluate(imaginary, probes.T, probes)) > 1e-9):
                raise ValueError(f"The angle {value} is not a real expression.")
    return real


def complex_tree(expression: ParameterExpression, known: Mapping[Parameter, Node]) -> Node:
    """The tree of any expression, which may hold complex constants and ``conj``.

    An expression's text drops brackets that matter, so this follows the steps that Qiskit records
    for QPY. In those, a missing operand is an earlier result, and RSUB is SUB reversed.
    """
    with suppress(TypeError):  # which says that it depends on a parameter
        return constant(expression.numeric(strict=False))
    steps = expression._qpy_replay
    if not steps:  # one parameter, perhaps beside others that have cancelled
        parameters = list(expression.parameters)
        return known[parameters[int(expression.bind_all({p: i for i, p in enumerate(parameters)}))]]
    results: list[Node] = []

    def operand(given: Any) -> Node:
        if given is None:
            return results.pop()
        return known[given] if isinstance(given, Parameter) else constant(given)

    for step in steps:
        name = str(step.op).rpartition(".")[2]
        function = _OPERATORS.get(name.removeprefix("R"))
        given = [step.rhs, step.lhs] if function else [step.lhs]
        if all(isinstance(each, int | float | complex) for each in given):
            continue  # the step that needs this number is given its value
        nodes = list(map(operand, given))
        results.append(apply(function or name.lower(), *nodes[:: 1 if name[0] == "R" else -1]))
    (tree,) = results
    return _shallow(tree) if len(steps) > _LONGEST_CHAIN else tree


def angle_key(value: Any) -> Hashable:
    """Equal only for equal angles, which Qiskit's ``==`` is not, and quicker than their trees."""
    if type(value) is not ParameterExpression:
        return value
    steps = [(int(step.op), step.lhs, step.rhs) for step in value._qpy_replay]
    return frozenset(value.parameters), tuple(steps) or value


def constant(number: complex) -> Node:
    """The leaf of a number, which is a float if it is real."""
    return ("constant", complex(number) if number.imag else float(number.real))


def apply(function: str, *nodes: Node) -> Node:
    """The tree of a function of trees, with constants folded."""
    first, last = nodes[0], nodes[-1]
    if first[0] == last[0] == "constant":
        return constant(getattr(np, function)(*(n[1] for n in nodes)))
    if last == _NEUTRAL.get(function) or (first == _ZERO and function in ("multiply", "divide")):
        return first
    if function in ("add", "multiply") and (first == _NEUTRAL[function] or last == _ZERO):
        return last
    return _ONE if (function, last) == ("power", _ZERO) else (function, *nodes)


_plus, _minus, _times = (partial(apply, name) for name in ("add", "subtract", "multiply"))


def _shallow(node: Node) -> Node:
    terms, pending = [], [(node, 1.0)]
    while pending:
        part, sign = pending.pop()
        if part[0] in ("add", "subtract"):
            pending += [(part[2], sign if part[0] == "add" else -sign), (part[1], sign)]
        else:
            terms.append(_times(constant(sign), part))
    if len(terms) <= _LONGEST_CHAIN:
        return node if node[0] in _LEAVES else (node[0], *map(_shallow, node[1:]))
    terms = list(map(_shallow, terms))
    while len(terms) > 1:
        terms.append(_plus(terms.pop(0), terms.pop(0)))
    return terms[0]


def _real_and_imaginary(node: Node) -> tuple[Node, Node]:
    """Two real trees for a complex one, since ``abs(x + 1j)`` is a real angle too."""
    function = node[0]
    if function in _LEAVES:
        return (
            (constant(node[1].real), constant(node[1].imag))
            if function == "constant"
            else (node, _ZERO)
        )
    parts = [_real_and_imaginary(operand) for operand in node[1:]]
    (a, b), (c, d) = parts[0], parts[-1]
    if function == "conj":
        return a, _minus(_ZERO, b)
    if b == d == _ZERO:
        return apply(function, *(real for real, _ in parts)), _ZERO
    match node:
        case ("add" | "subtract", _, _):
            return apply(function, a, c), apply(function, b, d)
        case ("multiply", _, _):
            return _minus(_times(a, c), _times(b, d)), _plus(_times(a, d), _times(b, c))
        case ("exp", _):
            return _times(apply("exp", a), apply("cos", b)), _times(
                apply("exp", a), apply("sin", b)
            )
        case ("abs", _):
            return apply("power", _plus(_times(a, a), _times(b, b)), constant(0.5)), _ZERO
        case ("log", z):  # the half-angle formula, as trees have no two-argument arctangent
            size = _real_and_imaginary(("abs", z))[0]
            half = apply("atan", apply("divide", b, _plus(size, a)))
            return apply("log", size), _times(constant(2), half)
        case ("divide", z, w):
            size = _plus(_times(c, c), _times(d, d))
            real, imaginary = _real_and_imaginary(("multiply", z, ("conj", w)))
            return apply("divide", real, size), apply("divide", imaginary, size)
        case ("power", z, ("constant", float(n))) if n.is_integer() and 1 < n <= 8:
            return _real_and_imaginary(("multiply", z, apply("power", z, constant(n - 1))))
        case ("power", z, w):
            return _real_and_imaginary(("exp", ("multiply", w, ("log", z))))
        case ("sin" | "cos", z):
            up, down = (("exp", ("multiply", constant(unit), z)) for unit in (1j, -1j))
            joined, scale = ("subtract", -0.5j) if function == "sin" else ("add", 0.5)
            return _real_and_imaginary(("multiply", constant(scale), (joined, up, down)))
        case ("tan", z):
            return _real_and_imaginary(("divide", ("sin", z), ("cos", z)))
    raise ValueError(f"{function} of a complex number is not supported in an angle.")


def derivative(node: Node, leaf: Node) -> Node:
    """The tree of the slope by one leaf, with constants folded."""
    if node[0] in _LEAVES:
        return _ONE if node == leaf else _ZERO
    total: Node = _ZERO
    for position, operand in enumerate(node[1:]):
        if (inner := derivative(operand, leaf)) != _ZERO:
            total = _plus(total, _times(_slope(node, position), inner))
    return total


def _slope(node: Node, position: int) -> Node:
    """The slope of a node's function by its first or its second operand."""
    function, x, y = node[0], node[1], node[-1]
    match function, position:
        case ("add", _) | ("subtract", 0):
            return _ONE
        case "subtract", 1:
            return constant(-1)
        case "multiply", _:
            return x if position else y
        case "divide", _:
            return apply("divide", _minus(_ZERO, node) if position else _ONE, y)
        case "power", 0:
            return _times(y, apply("power", x, _minus(y, _ONE)))
        case "power", 1:  # at a base of 0 the slope is 0, which a logarithm of 1 gives
            return _times(
                node,
                apply("log", _plus(apply("abs", x), _minus(_ONE, apply("abs", apply("sign", x))))),
            )
        case "sin", _:
            return apply("cos", x)
        case "cos", _:
            return _minus(_ZERO, apply("sin", x))
        case "tan", _:
            return _plus(_ONE, _times(node, node))
        case "asin" | "acos", _:
            root = apply("power", _minus(_ONE, _times(x, x)), constant(-0.5))
            return root if function == "asin" else _minus(_ZERO, root)
        case "atan", _:
            return apply("divide", _ONE, _plus(_ONE, _times(x, x)))
        case "exp", _:
            return node
        case "log", _:
            return apply("divide", _ONE, x)
        case "abs", _:
            return apply("sign", x)
    return _ZERO  # of sign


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
    if node[0] == "constant":
        return node[1]
    if node[0] in _LEAVES:
        return (rows.T if node[0] == "input" else weights)[node[1]]
    return getattr(np, node[0])(*(evaluate(operand, rows, weights) for operand in node[1:]))
