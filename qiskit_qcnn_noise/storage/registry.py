"""Objects that are only their settings: the registered classes, and upstream's own."""

import inspect
from typing import Any

from qiskit_machine_learning import optimizers
from qiskit_machine_learning.utils.loss_functions import L1Loss, L2Loss

from qiskit_qcnn_noise.storage.kind import Kind, NotPlainError, attributes

_UPSTREAM_LOSSES = (L1Loss, L2Loss)
REGISTERED: dict[str, type] = {}
"""The classes that a file may name: this package's by their name, others with their module."""


class UnregisteredError(ValueError):
    """The error for a sound file that names a class which this process has not registered."""


def register[Class: type](cls: Class) -> Class:
    """Let saved models hold a class of your own: a noise, a step rule, a loss or an estimator.

    A file keeps the class's name and its constructor's arguments, never its code, so the program
    that loads the file registers the class too. The class may have moved to another module by
    then. Defining it again, as by rerunning a notebook's cell, replaces the earlier definition.

    Args:
        cls: A class that keeps each argument of its constructor in an attribute of that name, as
            dataclasses and scikit-learn's estimators do. Each subclass is registered by itself.

    Example:
        >>> @qn.register
        ... @dataclass
        ... class CautiousAdam(qn.Adam):
        ...     learning_rate: float = 0.001
    """
    if not isinstance(cls, type):
        raise TypeError(f"register takes a class, got {cls!r}.")
    is_ours = cls.__module__.startswith("qiskit_qcnn_noise.")
    name = cls.__name__ if is_ours else f"{cls.__module__}.{cls.__qualname__}"
    cls._name_in_files = name  # type: ignore[attr-defined]
    REGISTERED[name] = cls
    return cls


def registered_name(cls: type) -> str | None:
    """What files call this very class, if it is registered."""
    name = vars(cls).get("_name_in_files")
    if name is not None:  # a worker process is sent a notebook's class, and never runs its cell
        REGISTERED.setdefault(name, cls)
    return name


def registered_class(name: str) -> type:
    """The class that a file means by ``name``."""
    if name in REGISTERED:
        return REGISTERED[name]
    module, _, short = name.rpartition(".")
    moved = [other for other in REGISTERED if module and other.endswith(f".{short}")]
    if len(moved) != 1:
        rivals = f" It could be any of {', '.join(moved)}." if moved else ""
        raise UnregisteredError(
            f"The class {name} is not registered. Define or import it, and pass it to "
            f"qiskit_qcnn_noise.register before loading.{rivals}"
        )
    return REGISTERED[moved[0]]


def _registered_parts(value: Any) -> dict[str, Any]:
    cls = type(value)
    names = list(inspect.signature(cls).parameters)
    if missing := [name for name in names if not hasattr(value, name)]:
        raise NotPlainError(f"{cls.__name__} has no attribute for its argument {missing[0]!r}")
    return {"name": registered_name(cls), "settings": attributes(*names)(value)}


def _upstream_class(name: str) -> type | None:
    found = vars(optimizers).get(name)
    return found if isinstance(found, type) and issubclass(found, optimizers.Optimizer) else None


def _upstream_parts(optimizer: optimizers.Optimizer) -> dict[str, Any]:
    # Callbacks are never stored, and ADAM's constructor would write a file into snapshot_dir.
    skipped = ("callback", "snapshot_dir")
    settings = {key: value for key, value in optimizer.settings.items() if key not in skipped}
    if "options" in settings:  # the constructors copy the named settings in there
        settings["options"] = {k: v for k, v in settings["options"].items() if k not in settings}
    return {"name": type(optimizer).__name__, "settings": settings}


def _upstream_optimizer(name: str, settings: dict[str, Any]) -> Any:
    found = _upstream_class(name)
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
        _registered_parts,
        lambda name, settings: registered_class(name)(**settings),
        lambda value: registered_name(type(value)) is not None,
    ),
    Kind(
        "upstream optimizer",
        optimizers.Optimizer,
        _upstream_parts,
        _upstream_optimizer,
        lambda value: _upstream_class(type(value).__name__) is type(value),
    ),
]
