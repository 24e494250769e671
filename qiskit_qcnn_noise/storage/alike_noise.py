"""Noise models that differ only by rounding.

An error's matrices and probabilities are computed, so the same call gives other last bits, or other
Kraus operators of the same channel, on another processor or with another NumPy.
"""

from typing import Any

import numpy as np
from qiskit.quantum_info import SuperOp
from qiskit_aer.noise import NoiseModel

from qiskit_qcnn_noise.storage.codec import from_plain, to_plain
from qiskit_qcnn_noise.storage.noise_models import error_of
from qiskit_qcnn_noise.storage.size_limits import allowance

_ROUNDING = 1e-13


def as_stored(given: Any, stored: Any) -> Any:
    """A ``noise=`` setting, with the stored model in place of each that is alike."""
    match given, stored:
        case [*_], [*_] if len(given) == len(stored):
            return type(given)(map(as_stored, given, stored, strict=True))
        case NoiseModel(), NoiseModel() if _are_alike(to_plain(given), to_plain(stored)):
            return stored
    return given


def _are_alike(first: dict[str, Any], second: dict[str, Any]) -> bool:
    ours, theirs = first.pop("errors", []), second.pop("errors", [])
    if first != second or len(ours) != len(theirs):
        return False
    return all(map(_is_same_error, ours, theirs, strict=True))


def _is_same_error(first: dict[str, Any], second: dict[str, Any]) -> bool:
    differing = {key for key in first | second if first.get(key) != second.get(key)}
    if not differing <= {"probabilities", "rates", "instructions"}:
        return False
    first, second = from_plain(first), from_plain(second)
    if "instructions" not in differing:
        return all(_is_close(first[key], second[key]) for key in differing)
    return first["type"] == "qerror" and _is_close(_channel(first), _channel(second))


def _channel(entry: dict[str, Any]) -> np.ndarray:
    with allowance():
        return SuperOp(error_of(entry)).data


def _is_close(first: Any, second: Any) -> bool:
    return np.shape(first) == np.shape(second) and np.allclose(first, second, 0, _ROUNDING)
