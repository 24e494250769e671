"""A hash of settings and data that is the same in every process."""

import hashlib
import inspect
import json
from collections.abc import Mapping, Set
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np
from qiskit.providers import BackendV2
from scipy.sparse import issparse

from qiskit_qcnn_noise.storage.codec import from_plain, to_plain

_SCALARS = (bool, int, float, str, type(None))


class UnidentifiableError(TypeError):
    """A value holds something that cannot be told from others, so nothing may be reused for it."""


def fingerprint(*values: Any) -> str:
    """Hash any values. NumPy's scalars count as Python's, and the order of a dict does not count.

    What is not plain data counts by its name and by what can be seen of its settings: a function's
    code, a backend's options, another object's constructor arguments.
    """
    open_objects: list[Any] = []

    def outline(value: Any) -> Any:
        if any(value is other for other in open_objects):
            return describe(value)
        open_objects.append(value)
        data = to_plain([describe(value), _settings(value)], outline)
        open_objects.pop()
        return _digest(data)

    return _digest(to_plain(list(values), outline))


def describe(value: Any) -> str:
    """Name a function, a class, a backend or any other object, and show none of its contents."""
    if isinstance(value, BackendV2):
        return value.name
    named = value if hasattr(value, "__qualname__") else type(value)
    return named.__qualname__


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(_canonical(data), sort_keys=True).encode()).hexdigest()[:32]


def _canonical(data: Any) -> Any:
    if isinstance(data, list):
        return [_canonical(item) for item in data]
    if not isinstance(data, dict):
        return data
    if data.get("$") in ("numpy scalar", "numpy text"):
        scalar = from_plain(data).item()
        return to_plain(scalar) if isinstance(scalar, _SCALARS) else data
    return {key: _canonical(item) for key, item in data.items()}


def _settings(value: Any) -> Any:
    if isinstance(value, FunctionType):
        enclosed = inspect.getclosurevars(value).nonlocals
        # Enclosed lists and dicts are where callbacks collect things, so they are no settings.
        constants = {k: v for k, v in enclosed.items() if not isinstance(v, list | dict | set)}
        return [value.__code__, value.__defaults__, value.__kwdefaults__, constants]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, BackendV2):
        return value.options
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(map(fingerprint, value))
    if hasattr(value, "__qualname__"):
        return None
    if callable(getattr(value, "backend", None)):  # Runtime's sessions and primitives
        return [value.backend(), getattr(value, "options", None)]
    if issparse(value):
        return value.toarray()
    if hasattr(value, "__array__"):  # other libraries' tensors and tables
        return [np.asarray(value), getattr(value, "columns", None)]
    names = [*inspect.signature(type(value).__init__).parameters, "options"]
    kept = {name: getattr(value, name, getattr(value, f"_{name}", None)) for name in names}
    if any(item is not None for item in kept.values()):
        return kept
    return {key: item for key, item in getattr(value, "__dict__", {}).items() if key[0] != "_"}
