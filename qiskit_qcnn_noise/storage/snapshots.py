"""Copies of settings, which later edits in place do not reach."""

import copy
from typing import Any, NamedTuple

from qiskit.transpiler import Target
from qiskit_aer.noise import NoiseModel, PauliLindbladError, QuantumError, ReadoutError

from qiskit_qcnn_noise.storage import UnidentifiableError, fingerprint


class Snapshot(NamedTuple):
    """The object that a parameter was given, and a copy of how it was then."""

    given: Any
    used: Any

    @classmethod
    def of(cls, value: Any) -> "Snapshot":
        return cls(value, private_copy(value))

    def stands_for(self, value: Any) -> bool:
        """Whether the parameter has not been set to anything else since."""
        return is_same(value, self.given) or value is self.used

    def is_outdated(self) -> bool:
        """Whether the given object has been edited since."""
        return _differ(self.given, self.used)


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
        return len(first) != len(second) or any(map(_differ, first, second))
    if isinstance(first, NoiseModel) and isinstance(second, NoiseModel):
        return _errors(first) != _errors(second)
    try:
        return not is_same(first, second) and fingerprint(first) != fingerprint(second)
    except UnidentifiableError:
        return False


def _errors(model: NoiseModel) -> list[Any]:
    return [part for part in vars(model).values() if isinstance(part, dict | set)]
