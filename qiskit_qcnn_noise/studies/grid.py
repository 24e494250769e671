"""A grid of parameters as points, each value with a label for the table."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qiskit_qcnn_noise.storage import UnidentifiableError, describe, fingerprint

Grid = Mapping[str, Any] | Sequence[Mapping[str, Any]]


def expand(grid: Grid, defaults: Mapping[str, Any]) -> list[tuple[dict, dict]]:
    """Each point's parameters and their labels, in order, the last parameter running fastest.

    Where only some of several grids name a parameter, the others are labelled from ``defaults``.
    """
    grids = [grid] if isinstance(grid, Mapping) else list(grid)
    if not grids or not all(isinstance(part, Mapping) for part in grids):
        raise TypeError("grid must be a dict from parameters to their values, or a list of such.")
    shared = {name: label(defaults.get(name)) for part in grids for name in part}
    points = []
    for part in grids:
        for choice in product(*(_options(name, values) for name, values in part.items())):
            values = {name: value for name, (_, value) in zip(part, choice, strict=True)}
            labels = {name: text for name, (text, _) in zip(part, choice, strict=True)}
            points.append((values, shared | labels))
    return points


def _options(name: str, values: Any) -> list[tuple[Any, Any]]:
    if name.endswith("random_state"):
        raise ValueError(f"Pass seeds=[...] in place of a grid over {name}.")
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"The grid's {name!r} must be a list of values, got {label(values)!r}.")
    if isinstance(values, Mapping):
        options = [(label(key), value) for key, value in values.items()]
    else:
        options = [(label(value), value) for value in values]
    if not options:
        raise ValueError(f"The grid's {name!r} has no values.")
    if len({text for text, _ in options}) < len(options):  # say, two simulators of one name
        return [
            (f"{text} {_tag(value) or number}", value)
            for number, (text, value) in enumerate(options)
        ]
    return options


def label(value: Any) -> Any:
    """A number or a short text that stands for ``value`` and shows no foreign object's contents."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool | int | float | str):
        return value
    own = type(value).__module__.startswith("qiskit_qcnn_noise.")
    if value is None or (own and dataclasses.is_dataclass(value)):
        with np.printoptions(legacy="1.25"):  # 0.5 in place of np.float64(0.5)
            return repr(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(str(label(item)) for item in value)}]"
    if isinstance(value, BackendV2):
        return value.name
    return f"{describe(value)} {_tag(value)}".rstrip()


def _tag(value: Any) -> str:
    try:
        return fingerprint(value)[:6]
    except UnidentifiableError:
        return ""
