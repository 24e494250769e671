"""Objects that are only their settings: this package's dataclasses, and upstream's own."""

import dataclasses
from typing import Any, TypeVar

from qiskit_machine_learning import optimizers
from qiskit_machine_learning.utils.loss_functions import L1Loss, L2Loss

from qiskit_qcnn_noise.storage.kind import Kind, attributes

_UPSTREAM_LOSSES = (L1Loss, L2Loss)
REGISTERED: dict[str, type] = {}
"""The classes that a file may name."""

Class = TypeVar("Class", bound=type)


def register(cls: Class) -> Class:
    """Let files name this class."""
    REGISTERED[cls.__name__] = cls
    return cls


def _upstream_class(name: str) -> type | None:
    found = vars(optimizers).get(name)
    return found if isinstance(found, type) and issubclass(found, optimizers.Optimizer) else None


def _own_parts(value: Any) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(value) if field.init]
    return {"name": type(value).__name__, "settings": {key: getattr(value, key) for key in names}}


def _upstream_parts(optimizer: optimizers.Optimizer) -> dict[str, Any]:
    # Callbacks are never stored, and ADAM's constructor would write a file into snapshot_dir.
    skipped = ("callback", "snapshot_dir")
    settings = {key: value for key, value in optimizer.settings.items() if key not in skipped}
    if "options" in settings:  # the constructors copy the named settings in there
        settings["options"] = {k: v for k, v in settings["options"].items() if k not in settings}
    return {"name": type(optimizer).__name__, "settings": settings}


def _build(found: type | None, name: str, settings: dict[str, Any]) -> Any:
    if found is None or "snapshot_dir" in settings:
        raise ValueError(f"no class {name!r} with the settings {sorted(settings)} can be loaded")
    return found(**settings)


KINDS = [
    *(
        Kind(loss.__name__, loss, attributes(), loss, lambda value: type(value) in _UPSTREAM_LOSSES)
        for loss in _UPSTREAM_LOSSES
    ),
    Kind(
        "settings",
        object,
        _own_parts,
        lambda name, settings: _build(REGISTERED.get(name), name, settings),
        lambda value: REGISTERED.get(type(value).__name__) is type(value),
    ),
    Kind(
        "upstream optimizer",
        optimizers.Optimizer,
        _upstream_parts,
        lambda name, settings: _build(_upstream_class(name), name, settings),
        lambda value: _upstream_class(type(value).__name__) is type(value),
    ),
]
