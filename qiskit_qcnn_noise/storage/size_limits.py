"""The most that a file may hold or ask for. Past these, loading is refused before it allocates."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

MAX_BYTES = 256 * 2**20
"""Of JSON text."""

MAX_MARKS = 8_000_000
"""Commas and opening brackets. Each value has one, and takes far more memory than its text."""

MAX_DEPTH = 200
"""Of lists and objects within one another."""

MAX_IMPLIED = 1_000_000
"""Things that a file gives only by their number, such as qubits or the turns of a loop."""

_allowance: ContextVar[int] = ContextVar("allowance")


class LimitError(ValueError):
    """The error for a file that is past one of the limits."""


@contextmanager
def allowance() -> Iterator[None]:
    """Count the calls of :func:`claim` within against one limit."""
    token = _allowance.set(MAX_IMPLIED)
    try:
        yield
    finally:
        _allowance.reset(token)


def claim(count: int, things: str) -> None:
    """Ask leave to build ``count`` things."""
    if count > _allowance.get():
        raise LimitError(
            f"it asks for {count:,} {things}, and the limit is {MAX_IMPLIED:,} qubits, bits, "
            "parameters and repeated steps in all"
        )
    _allowance.set(_allowance.get() - max(count, 0))
