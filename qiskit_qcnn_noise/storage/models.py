"""The content of a model's file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from qiskit_qcnn_noise.storage import NotPlainError, describe, to_plain
from qiskit_qcnn_noise.storage.envelope import pack
from qiskit_qcnn_noise.storage.registry import UnregisteredError, registered_name
from qiskit_qcnn_noise.storage.size_limits import LimitError

_PLACES = ("backend", "estimator")
_NEVER_STORED = (*_PLACES, "callback", "checkpoint")
_ONLY_FOR_TRAINING = ("optimizer", "gradient", "loss")  # predictions can do without them
MAY_BE_LEFT_OUT = (*_NEVER_STORED, *_ONLY_FOR_TRAINING)


def pack_model(kind: type, settings: dict[str, Any], state: Any, place: str | None) -> bytes:
    """The file of an estimator. ``place`` names where it ran, if ``settings`` no longer do."""
    if (class_name := registered_name(kind)) is None:
        raise NotPlainError(f"Pass the class {kind.__name__} to qiskit_qcnn_noise.register first.")
    places = [
        f"{name} {describe(settings[name])!r}" for name in _PLACES if settings[name] is not None
    ]
    settings = {name: value for name, value in settings.items() if name not in _NEVER_STORED}
    left_out = {
        name: describe(settings.pop(name))
        for name in _ONLY_FOR_TRAINING
        if not _is_plain(settings[name])
    }
    content = {
        "estimator": class_name,
        "settings": settings,
        "state": state,
        "place": places[0] if places else place,
        "left_out": left_out,
    }
    try:
        return pack("model", to_plain(content))
    except NotPlainError as error:
        part = next((name for name in settings if not _is_plain(settings[name])), "fitted state")
        raise NotPlainError(f"The model's {part} cannot be saved: {error}.") from None


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Whichever constructor finds a fault, the file is to blame."""
    try:
        yield
    except UnregisteredError as error:
        raise UnregisteredError(f"{source} cannot be loaded: {error}") from None
    except (LimitError, MemoryError) as error:
        raise LimitError(f"{source} is too large to load: {error}.") from None
    except Exception as error:
        raise ValueError(f"{source} is damaged: {type(error).__name__}: {error}") from error


def _is_plain(value: Any) -> bool:
    try:
        to_plain(value)
    except NotPlainError:
        return False
    return True
