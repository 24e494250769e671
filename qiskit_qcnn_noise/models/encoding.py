"""From features to angles or amplitudes. What is learnt from the data is a dict of plain data."""

from typing import Any

import numpy as np

from qiskit_qcnn_noise.utils.checks import check_range

Learnt = dict[str, Any]


def learn_angles(rows: np.ndarray, feature_range: Any) -> Learnt:
    """Map each column's range onto ``feature_range``. None leaves the features as they are."""
    if feature_range is None:
        return {}
    if np.shape(feature_range) != (2,):
        raise ValueError(
            f"feature_range must be a pair (low, high) or None, got {feature_range!r}."
        )
    low = check_range("The low end of feature_range", feature_range[0], -np.inf)
    high = check_range("The high end of feature_range", feature_range[1], low)
    least, most = rows.min(axis=0), rows.max(axis=0)
    scale = np.divide(high - low, most - least, out=np.zeros(len(least)), where=most > least)
    return {"least": least, "most": most, "scale": scale, "low": low}


def to_angles(rows: np.ndarray, learnt: Learnt) -> np.ndarray:
    """Values outside the training range take its nearer end, as angles would wrap around."""
    if not learnt:
        return rows
    angles = np.clip(rows, learnt["least"], learnt["most"])
    angles -= learnt["least"]
    angles *= learnt["scale"]
    angles += learnt["low"]
    return angles


def learn_amplitudes(rows: np.ndarray, weights: np.ndarray) -> Learnt:
    """Centre and scale the columns, and find a place for one constant amplitude.

    A column that never varies is such a place; without one, the constant comes last.
    """
    spans = np.ptp(rows, axis=0)
    scale = np.divide(1, spans, out=np.zeros(len(spans)), where=spans > 0)
    centre = np.average(rows, axis=0, weights=weights)
    squares = np.square((rows - centre) * scale).sum(axis=1)
    typical = np.sqrt(np.average(squares, weights=weights)) or 1.0
    place = int(np.argmin(np.append(spans, 0)))
    return {"centre": centre, "scale": scale / typical, "constant_at": place}


def to_amplitudes(rows: np.ndarray, learnt: Learnt, size: int) -> np.ndarray:
    """Rows padded to ``size``. With a constant among them, normalising keeps sign and length."""
    if not learnt and rows.shape[1] == size:
        return rows
    amplitudes = np.zeros((len(rows), size), rows.dtype)
    if not learnt:
        amplitudes[:, : rows.shape[1]] = rows
        return amplitudes
    amplitudes[:, : rows.shape[1]] = (rows - learnt["centre"]) * learnt["scale"]
    amplitudes[:, learnt["constant_at"]] = 1
    return amplitudes
