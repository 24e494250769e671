"""Checks of scalar arguments, with one wording for their errors."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

MAX_MAGNITUDE = 1e15
"""Beyond this, a float no longer says where on the circle an angle is."""

_MOST_FOR_ONE_THREAD = 8192  # a longer sum wakes BLAS's threads, which then spin on our cores


def check_count(name: str, value: Any, low: int = 1) -> int:
    """Return ``value`` as an integer of at least ``low``, or raise."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise ValueError(f"{name} must be an integer of at least {low}, got {value!r}.")
    return int(value)


def check_range(name: str, value: Any, low: float = 0.0, high: float = math.inf) -> float:
    """Return ``value`` as a finite number in ``[low, high]``, or raise."""
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        wanted = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise ValueError(f"{name} must be a finite number {wanted}, got {value!r}.")
    return float(value)


def check_positive(name: str, value: Any) -> float:
    """Return ``value`` as a finite number above zero, or raise."""
    if not (isinstance(value, Real) and math.isfinite(value) and float(value) > 0):
        raise ValueError(f"{name} must be a finite number above 0, got {value!r}.")
    return float(value)


def check_interval(name: str, value: Any) -> tuple[float, float]:
    """Return ``value`` as a pair of finite numbers in order, or raise."""
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise ValueError(f"{name} must be a pair (low, high), got {value!r}.")
    low = check_range(f"The low end of {name}", value[0], -MAX_MAGNITUDE, MAX_MAGNITUDE)
    return low, check_range(f"The high end of {name}", value[1], low, MAX_MAGNITUDE)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return ``value`` if it is one of ``choices``, or raise."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")
    return value


def squared_length(array: np.ndarray) -> float:
    """The sum of squares, which is the quickest way to find NaN and infinity."""
    if array.size <= _MOST_FOR_ONE_THREAD:
        return np.vdot(array, array).real
    flat = array.ravel("K")
    pieces = range(0, flat.size, _MOST_FOR_ONE_THREAD)
    return sum(squared_length(flat[start : start + _MOST_FOR_ONE_THREAD]) for start in pieces)


def check_numbers(name: str, array: np.ndarray) -> None:
    """Raise if an array holds NaN, infinity or a number too large to be an angle."""
    if squared_length(array) < MAX_MAGNITUDE**2:
        return
    for index in np.argwhere(~(np.abs(array) < MAX_MAGNITUDE))[:1].tolist():
        value = array[tuple(index)]
        kind = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
        where = f"row {index[0]}, column {index[1]}" if len(index) == 2 else f"position {index[0]}"
        raise ValueError(
            f"{name} must be finite and below {MAX_MAGNITUDE:g} in size, got {kind} at {where}."
        )


def defined(results: np.ndarray) -> np.ndarray:
    """A circuit's results, unless some are not finite."""
    if not squared_length(results) < np.inf:
        raise ValueError(
            "The result is not finite. An angle's expression is undefined for these values, such "
            "as the logarithm of a negative number or a division by zero."
        )
    return results
