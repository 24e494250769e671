"""From features to angles. What is learnt from the data is a dict of plain data."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from qiskit_qcnn_noise.models.outliers import bend
from qiskit_qcnn_noise.models.validation import Samples
from qiskit_qcnn_noise.storage import fingerprint
from qiskit_qcnn_noise.utils.checks import check_interval

Learnt = dict[str, Any]

ANGLES = (0.0, math.pi)
"""What ``feature_range="auto"`` maps onto."""

_OF_THE_SCALING = ("feature_range", "encoding", "pool_size", "bias", "mix_features")
_OUTGROWN = 0.1  # the share of new rows beyond a column's range at which that range is learnt again
_EARLIER_ROWS = 32  # the rows that then stand for all earlier ones


def scaling_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Those of an estimator's parameters that decide how its data are scaled."""
    return {name: value for name, value in given.items() if name in _OF_THE_SCALING}


def check_same_scaling(before: dict[str, Any], now: dict[str, Any]) -> None:
    """Raise if training is to go on under other `scaling_settings`."""
    for name, value in before.items():
        if fingerprint(value) != fingerprint(now[name]):
            raise ValueError(
                f"Training goes on with the scaling of {name}={value!r}, so {name} cannot "
                "change. Fit afresh, without warm_start or an unfinished checkpoint."
            )


def unit_of(table: np.ndarray) -> np.ndarray:
    """For each column a power of two near its size. Dividing by it is exact, and ends overflow."""
    return np.ldexp(0.5, np.frexp(np.maximum(table.max(axis=0), -table.min(axis=0)))[1])


def learn_range(samples: Samples, feature_range: Any = "auto") -> Learnt:
    """Map each column's range onto ``feature_range``. None leaves the features as they are.

    A pair of angles gives a straight line, and ``"auto"`` one that is bent around outliers.
    """
    if feature_range is None:
        return {}
    rows, targets, weights = samples
    is_auto = isinstance(feature_range, str) and feature_range == "auto"
    ends = ANGLES if is_auto else feature_range
    low, high = check_interval("feature_range, unless 'auto',", ends)
    unit = unit_of(rows)
    least, most = rows.min(axis=0) / unit, rows.max(axis=0) / unit
    scale = np.divide(high - low, most - least, out=np.zeros(len(least)), where=most > least)
    bends = {}
    if is_auto:
        numbers = targets / unit_of(targets) if targets.dtype.kind == "f" else None
        for column, size in enumerate(unit):
            if (knots := bend(rows[:, column] / size, weights, numbers)) is not None:
                bends[column] = knots
    learnt = {"unit": unit, "least": least, "most": most, "scale": scale, "low": low}
    return learnt | {"bends": bends, "two_valued": ~_is_between(rows, learnt).any(axis=0)}


def _is_between(rows: np.ndarray, learnt: Learnt) -> np.ndarray:
    return (rows > learnt["least"] * learnt["unit"]) & (rows < learnt["most"] * learnt["unit"])


def rescale(rows: np.ndarray, learnt: Learnt) -> np.ndarray:
    """Values outside the training range take its nearer end, as they would wrap around."""
    if not learnt:
        return rows
    unit = learnt.get("unit", 1.0)  # files of version 0.1 have neither units nor bends
    values = np.clip(rows, learnt["least"] * unit, learnt["most"] * unit)
    values /= unit
    for column, knots in learnt.get("bends", {}).items():
        values[:, column] = np.interp(values[:, column], *knots)
    values -= learnt["least"]
    values *= learnt["scale"]
    values += learnt["low"]
    return values


def widen(learnt: Learnt, samples: Samples, learn: Callable[[Samples], Learnt]) -> Learnt:
    """``learn`` again the columns that new samples have outgrown, or that had two values only."""
    if not learnt:
        return learnt
    rows, _, weights = samples
    old: Learnt = {"unit": 1.0, "bends": {}, "two_valued": False} | learnt
    is_beyond = (rows < old["least"] * old["unit"]) | (rows > old["most"] * old["unit"])
    outgrown = weights @ is_beyond > _OUTGROWN * weights.sum() * (old["most"] > old["least"])
    is_new = old["two_valued"] & _is_between(rows, old).any(axis=0)  # one value may be an outlier
    outgrown |= is_new
    if not outgrown.any():
        return learnt
    earlier = np.linspace(old["least"], old["most"], _EARLIER_ROWS)
    for column, knots in old["bends"].items():
        earlier[:, column] = np.interp(earlier[:, column], *knots[::-1])
    earlier *= old["unit"]
    earlier[1:-1, is_new] = rows[np.arange(_EARLIER_ROWS - 2) % len(rows)][:, is_new]
    rows = np.vstack([earlier, rows])
    weights = np.append(np.full(_EARLIER_ROWS, weights.mean()), weights)
    new = learn(Samples(rows, np.zeros(len(rows), int), weights))
    bends = {c: k for c, k in old["bends"].items() if not outgrown[c]}
    bends |= {c: k for c, k in new["bends"].items() if outgrown[c]}
    names = ("unit", "least", "most", "scale", "low", "two_valued")
    merged = {name: np.where(outgrown, new[name], old[name]) for name in names}
    return old | merged | {"bends": bends}
