"""From features to angles or amplitudes. What is learnt from the data is a dict of plain data."""

from typing import Any

import numpy as np

from qiskit_qcnn_noise.utils.checks import check_interval

Learnt = dict[str, Any]


def learn_range(rows: np.ndarray, feature_range: Any) -> Learnt:
    """Map each column's range onto ``feature_range``. None leaves the features as they are."""
    if feature_range is None:
        return {}
    low, high = check_interval("feature_range", feature_range)
    least, most = rows.min(axis=0), rows.max(axis=0)
    scale = np.divide(high - low, most - least, out=np.zeros(len(least)), where=most > least)
    return {"least": least, "most": most, "scale": scale, "low": low}


def rescale(rows: np.ndarray, learnt: Learnt) -> np.ndarray:
    """Values outside the training range take its nearer end, as they would wrap around."""
    if not learnt:
        return rows
    values = np.clip(rows, learnt["least"], learnt["most"])
    values -= learnt["least"]
    values *= learnt["scale"]
    values += learnt["low"]
    return values


def learn_amplitudes(rows: np.ndarray, weights: np.ndarray) -> Learnt:
    """Centre and scale the columns, and find room for one constant amplitude.

    A column that never varies is such room; without one, the constant comes last.
    """
    learnt = learn_range(rows, (0, 1))
    values = rescale(rows, learnt)
    centre = np.average(values, axis=0, weights=weights)
    values -= centre
    typical = np.sqrt(np.average(np.vecdot(values, values), weights=weights)) or 1.0
    spare = int(np.argmin(np.append(learnt["scale"], 0)))
    scale = learnt["scale"] / typical
    return learnt | {"scale": scale, "low": -centre / typical, "constant_at": spare}


def to_amplitudes(rows: np.ndarray, learnt: Learnt, size: int) -> np.ndarray:
    """Rows padded to ``size``. With a constant among them, normalising keeps sign and length."""
    if not learnt and rows.shape[1] == size:
        return rows
    amplitudes = np.zeros((len(rows), size), rows.dtype)
    amplitudes[:, : rows.shape[1]] = rescale(rows, learnt)
    if learnt:
        amplitudes[:, learnt["constant_at"]] = 1
    return amplitudes
