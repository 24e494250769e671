"""Runs a tape, from inputs and weights to the cosines and sines that gates use, and back."""

import math

import numpy as np

from qiskit_qcnn_noise.simulator.kernels import layout as at
from qiskit_qcnn_noise.simulator.kernels.layout import Adjoints, Frame
from qiskit_qcnn_noise.simulator.kernels.simd import (
    Vec,
    as_floats,
    fused_multiply_add,
    nearest_integer,
    width_of,
)
from qiskit_qcnn_noise.simulator.kernels.tiles import (
    accumulate_columns,
    clear,
    load_columns,
    walsh_hadamard,
)
from qiskit_qcnn_noise.utils.jit import subroutine

_PI_REMAINDER = math.sin(math.pi)  # what the float pi lacks
_TERMS = 12  # of each Taylor series: exact to rounding on [-pi/2, pi/2]
_COS = np.array([(-1) ** k / math.factorial(2 * k) for k in reversed(range(_TERMS))])
_SIN = np.array([(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(_TERMS))])


@subroutine
def _cos_sin(angle: Vec) -> tuple[Vec, Vec]:
    turns = nearest_integer(angle * (1 / math.pi))
    rest = fused_multiply_add(turns, -math.pi, angle) - turns * _PI_REMAINDER
    odd = turns - 2.0 * nearest_integer(0.5 * turns)
    sign, square = 1.0 - 2.0 * odd * odd, rest * rest
    cos, sin = _COS[0] * square + _COS[1], _SIN[0] * square + _SIN[1]
    for term in range(2, _TERMS):
        cos, sin = cos * square + _COS[term], sin * square + _SIN[term]
    return sign * cos, sign * rest * sin


@subroutine
def _function(kind: int, x: float, y: float) -> tuple[float, float, float]:
    """A function's value and its slopes by both arguments."""
    if kind == at.DIVIDE:
        return x / y, 1 / y, -x / (y * y)
    if kind == at.POWER:
        return x**y, y * x ** (y - 1) if y else 0.0, x**y * math.log(x) if x > 0 else 0.0
    if kind == at.SIN:
        return math.sin(x), math.cos(x), 0.0
    if kind == at.COS:
        return math.cos(x), -math.sin(x), 0.0
    if kind == at.TAN:
        return math.tan(x), 1 / math.cos(x) ** 2, 0.0
    if kind == at.ASIN:
        return math.asin(x), 1 / math.sqrt(1 - x * x), 0.0
    if kind == at.ACOS:
        return math.acos(x), -1 / math.sqrt(1 - x * x), 0.0
    if kind == at.ATAN:
        return math.atan(x), 1 / (1 + x * x), 0.0
    if kind == at.EXP:
        return math.exp(x), math.exp(x), 0.0
    if kind == at.LOG:
        return math.log(x), 1 / x, 0.0
    sign = 1.0 * (x > 0) - 1.0 * (x < 0)
    return (abs(x), sign, 0.0) if kind == at.ABS else (sign, 0.0, 0.0)


@subroutine
def play(frame: Frame, first: int, end: int) -> None:
    """Fill the registers that the instructions from ``first`` to ``end`` write."""
    registers = frame.registers
    lanes, floats = width_of(registers), as_floats(registers)
    for position in range(first, end, at.TAPE_WORDS):
        word = frame.code + position
        kind, target, left, right = word[at.KIND], word[at.TARGET], word[at.LEFT], word[at.RIGHT]
        if kind == at.PHASES:
            table, size = registers + target, word[at.EXTRA]
            clear(table, 2 * size)
            for term in range(left, right, 3):
                string, source, scale = frame.code[term], frame.code[term + 1], frame.code[term + 2]
                table[2 * string] += frame.constants[scale] * registers[source]
            walsh_hadamard(table, size, 2)  # from Z strings' angles to basis states' phases
            for index in range(size):
                table[2 * index], table[2 * index + 1] = _cos_sin(table[2 * index])
        elif kind == at.WEIGHT:
            registers[target] = frame.weights[left]
        elif kind == at.INPUT:
            source = frame.rows + left
            load_columns(registers + target, 1, 1, source, frame.row_length, frame.num_rows)
        elif kind == at.CONSTANT:
            registers[target] = frame.constants[left]
        elif kind == at.ADD:
            registers[target] = registers[left] + registers[right]
        elif kind == at.SUBTRACT:
            registers[target] = registers[left] - registers[right]
        elif kind == at.MULTIPLY:
            registers[target] = registers[left] * registers[right]
        elif kind != at.MATRIX:
            for lane in range(lanes):
                x, y = floats[left * lanes + lane], floats[right * lanes + lane]
                floats[target * lanes + lane] = _function(kind, x, y)[0]


@subroutine
def rewind(frame: Frame, adjoints: Adjoints, first: int, end: int) -> None:
    """Carry the registers' gradients back to the weights and inputs."""
    registers, slopes = frame.registers, adjoints.registers
    lanes, floats, float_slopes = width_of(registers), as_floats(registers), as_floats(slopes)
    for position in range(end - at.TAPE_WORDS, first - 1, -at.TAPE_WORDS):
        word = frame.code + position
        kind, target, left, right = word[at.KIND], word[at.TARGET], word[at.LEFT], word[at.RIGHT]
        slope = slopes + target
        if kind == at.PHASES:
            walsh_hadamard(slope, word[at.EXTRA], 2)
            for term in range(left, right, 3):
                string, source, scale = frame.code[term], frame.code[term + 1], frame.code[term + 2]
                slopes[source] += frame.constants[scale] * slope[2 * string]
        elif kind in (at.WEIGHT, at.MATRIX):
            total, stride = adjoints.weights + left, adjoints.weight_stride
            accumulate_columns(slope, 1, right, total, stride, frame.num_rows)
        elif kind == at.INPUT:
            if adjoints.wants_rows:
                total = adjoints.rows + left
                accumulate_columns(slope, 1, 1, total, frame.row_length, frame.num_rows)
        elif kind == at.ADD:
            slopes[left] += slope[0]
            slopes[right] += slope[0]
        elif kind == at.SUBTRACT:
            slopes[left] += slope[0]
            slopes[right] -= slope[0]
        elif kind == at.MULTIPLY:
            slopes[left] += slope[0] * registers[right]
            slopes[right] += slope[0] * registers[left]
        elif kind != at.CONSTANT:
            for lane in range(lanes):
                x, y = floats[left * lanes + lane], floats[right * lanes + lane]
                _, by_x, by_y = _function(kind, x, y)
                incoming = float_slopes[target * lanes + lane]
                if incoming != 0:  # zero times an infinite slope is no NaN here
                    float_slopes[left * lanes + lane] += by_x * incoming
                    float_slopes[right * lanes + lane] += by_y * incoming
