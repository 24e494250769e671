import json
import operator
import random

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.circuits.expressions import derivative, evaluate, leaves, to_node
from qiskit_qcnn_noise.storage import from_plain, to_plain

a, b, c = PARAMETERS = tuple(map(Parameter, "abc"))
KNOWN = leaves((a,), (b, c))
FUNCTIONS = ["sin", "cos", "tan", "arcsin", "arccos", "arctan", "exp", "log", "abs", "sign"]
OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv]


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(PARAMETERS)
    inner, number = random_expression(rng, depth - 1), rng.choice([-2, -1, 0.5, 3])
    match rng.randrange(6):
        case 0:
            return getattr(inner, rng.choice([*FUNCTIONS, "conjugate"]))()
        case 1:
            return -inner
        case 2:
            return rng.choice([*OPERATORS, operator.pow])(*rng.sample([inner, number], 2))
    sides = [inner, random_expression(rng, rng.randrange(depth))]
    return rng.choice(OPERATORS)(*rng.sample(sides, 2))


def qiskits(expression, values, parameters=PARAMETERS):
    return complex(expression.bind_all(dict(zip(parameters, map(float, values), strict=True))))


def ours(node, values):
    return np.ravel(evaluate(node, values[None, :1], values[1:]))[0]


def check(expression, values):
    node, expected = to_node(expression, KNOWN), qiskits(expression, values)
    assert ours(node, values) == pytest.approx(expected), expression
    for leaf, step in zip(KNOWN.values(), 1e-6 * np.eye(3), strict=True):
        slope = (qiskits(expression, values + step) - qiskits(expression, values - step)) / 2e-6
        assert ours(derivative(node, leaf), values) == pytest.approx(slope, 1e-4, 1e-5), expression
    copy, parameters = from_plain(json.loads(json.dumps(to_plain([expression, list(PARAMETERS)]))))
    assert qiskits(copy, values, parameters) == pytest.approx(expected), expression
    assert {p.name for p in copy.parameters} == {p.name for p in expression.parameters}


def test_random_expressions_have_qiskits_values_and_slopes_and_come_back():
    rng, checked = random.Random(0), 0
    for _ in range(600):
        values = np.array([rng.uniform(-1, 1.5) for _ in PARAMETERS])
        try:
            expression = random_expression(rng, rng.randint(1, 4))
            value = qiskits(expression, values)
            with np.errstate(all="raise"):
                ours(to_node(expression, KNOWN), values)
        except ArithmeticError, ValueError:  # outside a function's domain
            continue
        if abs(value) < 100:
            check(expression, values)
            checked += 1
    assert checked > 500


@pytest.mark.parametrize(
    "expression",
    [
        *(a / (-b * c), (2 * b) ** 3, (-a) ** 2, -(a**2), (a**b) ** c, a ** (b**c), a ** (-b * c)),
        *(0 * a, a - a, a - a + b, (a / a).sign() + b * c, (a - a).sign().arccos()),
        *(getattr(a * b, name)() for name in FUNCTIONS),
        *(
            (a + 1j).abs(),
            (1j * a).exp() + (-1j * a).exp(),
            (a + 1j * b) * (a + 1j * b).conjugate(),
        ),
        *((b / (a + 1j) ** 2).abs(), ((a + 1j) ** b).tan().abs(), (a - 1j * b).log().abs()),
    ],
    ids=str,
)
def test_awkward_expressions(expression):
    check(expression, np.array([0.3, 0.8, 1.7]))


def test_a_complex_angle_is_refused():
    with pytest.raises(ValueError, match="not a real expression"):
        to_node(a + 1j * b, KNOWN)


def test_slopes_fold_their_constants():
    assert derivative(to_node(2 * (b + 1), KNOWN), KNOWN[b]) == ("constant", 2.0)
    assert derivative(to_node(a.sin() - b / 4, KNOWN), KNOWN[b]) == ("constant", -0.25)
    assert derivative(to_node(a * b, KNOWN), KNOWN[c]) == ("constant", 0.0)


def test_the_simulator_turns_by_the_angle_that_text_would_garble():
    circuit = QuantumCircuit(1)
    circuit.ry(a / (-b * c), 0)
    (result,) = qn.ExactEstimator().run([(circuit, "Z", [1, 2, 3])]).result()
    assert result.data.evs == pytest.approx(np.cos(-1 / 6))


def test_a_sum_deeper_than_pythons_stack():
    x = ParameterVector("x", 600)
    signs = np.resize([1, -1, 1], 600)
    total = sum(int(sign) * each for sign, each in zip(signs, x, strict=True))
    rows = np.random.default_rng(0).normal(size=(2, 600))
    np.testing.assert_allclose(evaluate(to_node(total, leaves(x, ())), rows, ()), rows @ signs)


def test_text_from_format_1_opens_even_if_its_parameters_cancelled():
    x = {"$": "parameter", "name": "x", "number": 0}
    formula = from_plain({"$": "formula", "text": "0", "parameters": [x]})
    (parameter,) = formula.parameters
    assert formula.bind_all({parameter: 0.3}) == 0
