"""The walk over nested values. An object becomes ``{"$": its kind, **its parts}``."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from qiskit.circuit import Parameter, ParameterVector, ParameterVectorElement
from qiskit.circuit.parametertable import ParameterView

from qiskit_qcnn_noise.storage import (
    arrays,
    circuits,
    noise_models,
    registry,
    size_limits,
    target_data,
)
from qiskit_qcnn_noise.storage.kind import Kind, NotPlainError

_KINDS = {
    kind.name: kind
    for table in (arrays, circuits, noise_models, target_data, registry)
    for kind in table.KINDS
}


def add_kind(kind: Kind) -> None:
    """Add a kind from a higher layer. It is tried before those of its base classes."""
    global _KINDS
    _KINDS = {kind.name: kind} | _KINDS
    _kinds_for.cache_clear()


def kind_of(value: Any) -> Kind | None:
    """The first kind that takes this value, if any does."""
    cls: Any = type(value)
    return next((kind for kind in _kinds_for(cls) if kind.when(value)), None)


@lru_cache(maxsize=512)
def _kinds_for(cls: Any) -> list[Kind]:
    return [kind for kind in _KINDS.values() if issubclass(cls, kind.types)]


def _refuse(value: Any) -> Any:
    raise NotPlainError(f"{getattr(value, '__qualname__', type(value).__name__)} is not plain data")


def to_plain(
    value: Any,
    substitute: Callable[[Any], Any] = _refuse,
    is_special: Callable[[Any], bool] = lambda value: False,
) -> Any:
    """Return ``value`` as strict JSON data, or raise :class:`NotPlainError`.

    Args:
        value: What to encode.
        substitute: Gives what to encode in place of an object of no known kind.
        is_special: Picks objects to substitute even though their kind is known.
    """
    numbers: dict[Any, int] = {}  # parameters may share a name, so they go by first appearance

    def encode(value: Any) -> Any:
        exact_type = type(value)
        if value is None or exact_type in (bool, int, str):
            return value
        if exact_type is float and math.isfinite(value):
            return value
        if is_special(value):
            return encode(substitute(value))
        if isinstance(value, list | ParameterVector | ParameterView):
            return [encode(item) for item in value]
        if exact_type is dict and all(type(key) is str and key != "$" for key in value):
            return {key: encode(item) for key, item in value.items()}
        if isinstance(value, Parameter):
            return {"$": "parameter", **identify(value)}
        if kind := kind_of(value):
            return {"$": kind.name, **encode(kind.parts(value))}
        return encode(substitute(value))

    def identify(parameter: Parameter) -> dict[str, Any]:
        if isinstance(parameter, ParameterVectorElement):
            vector = parameter.vector
            number = numbers.setdefault(vector[0], len(numbers))
            return {"name": vector.name, "number": number, "index": parameter.index}
        return {"name": parameter.name, "number": numbers.setdefault(parameter, len(numbers))}

    try:
        return encode(value)
    except RecursionError:
        raise NotPlainError("it is nested too deeply, or holds itself") from None


def from_plain(data: Any) -> Any:
    """Build again what :func:`to_plain` encoded."""
    made: dict[int, Any] = {}

    def decode(data: Any) -> Any:
        if isinstance(data, list):
            return [decode(item) for item in data]
        if not isinstance(data, dict):
            return data
        parts = {key: decode(item) for key, item in data.items() if key != "$"}
        if "$" not in data:
            return parts
        if data["$"] == "parameter":
            return parameter(**parts)
        if data["$"] not in _KINDS:
            raise ValueError(f"unknown kind of value {data['$']!r}")
        return _KINDS[data["$"]].build(**parts)

    def parameter(name: str, number: int, index: int | None = None) -> Parameter:
        if number not in made:
            made[number] = Parameter(name) if index is None else ParameterVector(name)
        if index is None:
            return made[number]
        if index >= len(made[number]):
            size_limits.claim(index + 1 - len(made[number]), "parameters")
            made[number].resize(index + 1)
        return made[number][index]

    with size_limits.allowance():
        return decode(data)
