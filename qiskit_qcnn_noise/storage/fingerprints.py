"""The one identity of circuits, noise models, settings and data: a hash, alike in any process."""

import hashlib
import json
import re
import uuid
from collections import defaultdict
from functools import partial
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

from qiskit.providers import BackendV2
from qiskit_aer.noise import NoiseModel

from qiskit_qcnn_noise.storage.codec import from_plain, to_plain
from qiskit_qcnn_noise.storage.outlines import holds_own_code, outline

_SCALARS = (bool, int, float, str, type(None))
_KEEP_ORDER = (FunctionType, ModuleType, type, partial, frozendict, MappingProxyType)
_SERIAL_NUMBER = re.compile(r"(?<=circuit)-[-\d]+")  # in the names that Qiskit makes up


class UnidentifiableError(TypeError):
    """The error for a value that cannot be told from others, so nothing may be reused for it."""


def fingerprint(*values: Any) -> str:
    """Hash any values by all in them that can decide a result.

    Plain data counts by its contents, and any other object by its
    :func:`~qiskit_qcnn_noise.storage.outlines.outline`. NumPy's scalars count as Python's. The
    order of a dict counts only where a user's code can see it. The names of circuits and registers
    do not count, nor does the serial number in a gate's name, as in ``circuit-41``, unless noise
    among the values depends on it.

    Raises:
        UnidentifiableError: Something among the values cannot be seen into.
    """
    noisy: set[str] = set()
    known: dict[int, tuple[Any, str]] = {}  # holding an object keeps its id from being reused
    path: list[Any] = []

    def needs_outline(value: Any) -> bool:
        if isinstance(value, NoiseModel):
            noisy.update(value.noise_instructions)
        return holds_own_code(value) or isinstance(value, defaultdict)

    def identify(value: Any) -> str:
        if id(value) not in known:
            known[id(value)] = value, f"{len(path)} levels in"  # if it holds itself
            path.append(value)
            is_marker = type(value) in (object, sentinel)  # which is only not any other
            parts: Any = len(known) if is_marker else outline(value)
            if isinstance(value, set | frozenset):
                parts = sorted(map(digest, parts))
            known[id(value)] = value, digest([describe(value), parts])
            path.pop()
        return known[id(value)][1]

    def digest(value: Any) -> str:
        data = _canonical(to_plain(value, identify, needs_outline), noisy)
        in_code = any(isinstance(each, _KEEP_ORDER) or holds_own_code(each) for each in path[-1:])
        return hashlib.sha256(json.dumps(data, sort_keys=not in_code).encode()).hexdigest()[:32]

    try:
        return digest(list(values))
    except Exception as error:  # an object that is looked into may raise anything
        trail = ", in ".join(dict.fromkeys(map(describe, reversed(path)))) or "A value"
        raise UnidentifiableError(f"{trail} cannot be identified: {error}") from error


def fingerprint_or_new(*values: Any) -> str:
    """The values' fingerprint or, if they have none, a name that matches nothing stored."""
    try:
        return fingerprint(*values)
    except UnidentifiableError:
        return uuid.uuid4().hex


def describe(value: Any) -> str:
    """Name a function, a class, a backend or any other object, and show none of its contents."""
    if isinstance(value, BackendV2):
        return value.name
    named = value if hasattr(value, "__qualname__") else type(value)
    return named.__qualname__


def _canonical(data: Any, noisy: set[str]) -> Any:
    if isinstance(data, list):
        return [_canonical(item, noisy) for item in data]
    if not isinstance(data, dict):
        return data
    kind = data.get("$", "")
    if kind in ("numpy scalar", "numpy text"):
        scalar = from_plain(data).item()
        return to_plain(scalar) if isinstance(scalar, _SCALARS) else data
    left_out: tuple[str, ...] = ("name", "registers") if kind == "circuit" else ()
    if kind == "composite" and data["definition"] is not None:
        left_out = ("recipe",)
    if kind == "composite" and data["name"] not in noisy:
        data = data | {"name": _SERIAL_NUMBER.sub("", data["name"])}
    if kind == "noise model" and any(error["type"] == "qerror" for error in data["errors"]):
        left_out = ("relaxation",)  # the errors of a backend's gates hold the same T1 and T2
    return {key: _canonical(item, noisy) for key, item in data.items() if key not in left_out}
