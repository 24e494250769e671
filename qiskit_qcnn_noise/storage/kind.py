"""One row of the tables that say how objects become plain data."""

from collections.abc import Callable
from typing import Any, NamedTuple


class NotPlainError(TypeError):
    """The error for a value that has no form as plain data."""


class Kind(NamedTuple):
    """A kind of object: how one is taken apart, and built again by ``build(**parts)``.

    The parts may be of any kind themselves. ``when`` narrows down the instances of ``types``.
    """

    name: str
    types: Any
    parts: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]
    when: Callable[[Any], bool] = lambda value: True


def attributes(*names: str) -> Callable[[Any], dict[str, Any]]:
    """The ``parts`` of objects whose attributes are their constructor's arguments."""
    return lambda value: {name: getattr(value, name) for name in names}


def unless_none(**parts: Any) -> dict[str, Any]:
    """The parts that are set. Leaving the others out keeps earlier fingerprints as they were."""
    return {name: part for name, part in parts.items() if part is not None}
