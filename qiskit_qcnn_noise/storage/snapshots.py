"""Copies of settings, which later edits in place do not reach."""

import copy
import warnings
from typing import Any, NamedTuple

from qiskit.transpiler import Target
from qiskit_aer.noise import NoiseModel, PauliLindbladError, QuantumError, ReadoutError

from qiskit_qcnn_noise.storage import UnidentifiableError, fingerprint


class Snapshot(NamedTuple):
    """The object that a parameter was given, and a copy of how it was then."""

    given: Any
    used: Any


def renewed(old: dict[str, Snapshot], given: dict[str, Any]) -> dict[str, Snapshot]:
    """A snapshot of each parameter: the old one, unless it has been set to something else since."""
    kept = {k: v for k, v in old.items() if is_same(given[k], v.given) or given[k] is v.used}
    return {k: kept.get(k) or Snapshot(value, private_copy(value)) for k, value in given.items()}


def warn_of_edits(snapshots: dict[str, Snapshot]) -> None:
    """Name each given object that has been edited since, before training goes on without that."""
    for name, (given, used) in snapshots.items():
        if _differ(given, used):
            warnings.warn(
                f"{name} was edited in place, but training goes on with it as it was. To use "
                f"it as it is now, call set_params({name}=...).",
                stacklevel=5,
            )


def is_same(first: Any, second: Any) -> bool:
    """Whether they are one object, as far as that holds through pickling."""
    return first is second or (isinstance(first, int | float | str) and first == second)


def private_copy(value: Any) -> Any:
    """A deep copy, except that a noise model shares its errors, of which a device has thousands."""
    if isinstance(value, QuantumError | PauliLindbladError | ReadoutError | Target):
        return value
    if isinstance(value, NoiseModel):
        twin = copy.copy(value)
        twin.__dict__ = private_copy(vars(value))
        return twin
    if type(value) is dict:
        return {key: private_copy(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(private_copy, value))
    return copy.deepcopy(value)


def _differ(first: Any, second: Any) -> bool:
    if isinstance(first, list | tuple):
        return len(first) != len(second) or any(map(_differ, first, second, strict=True))
    if isinstance(first, NoiseModel) and isinstance(second, NoiseModel):
        return _errors(first) != _errors(second)
    try:
        return not is_same(first, second) and fingerprint(first) != fingerprint(second)
    except UnidentifiableError:
        return False


def _errors(model: NoiseModel) -> list[Any]:
    return [part for part in vars(model).values() if isinstance(part, dict | set)]
