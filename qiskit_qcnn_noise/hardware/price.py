"""The terms of IBM's price of a job: 2 s + (repetition delay + circuit length) x executions."""

import math
from dataclasses import astuple, dataclass
from operator import add
from typing import Any

SECONDS_PER_JOB = 2.0
_USUAL_REP_DELAY = 250e-6


@dataclass(frozen=True)
class Usage:
    """An amount of work. A circuit counts once for each set of values it runs with."""

    jobs: int = 0
    circuits: int = 0
    shots: int = 0
    qpu_seconds: float = 0.0

    def __add__(self, other: Usage) -> Usage:
        return Usage(*map(add, astuple(self), astuple(other), strict=True))

    def __mul__(self, times: int) -> Usage:
        return Usage(*(amount * times for amount in astuple(self)))


def rep_delay(backend: Any, chosen: float | None) -> float:
    """The pause between two shots: the user's, or the device's, or that of most IBM devices."""
    device = backend.configuration() if hasattr(backend, "configuration") else None
    if chosen is None:
        return getattr(device, "default_rep_delay", _USUAL_REP_DELAY)
    low, high = getattr(device, "rep_delay_range", (0, math.inf))
    if not low <= chosen <= high:
        raise ValueError(
            f"{backend.name} takes a rep_delay of {low:g} to {high:g} s, got {chosen}."
        )
    return chosen
