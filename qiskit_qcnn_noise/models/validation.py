"""Checks users' tables and labels. Errors name the column and the cause."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import validate_data

from qiskit_qcnn_noise.utils.checks import MAX_MAGNITUDE


class Samples(NamedTuple):
    """Checked rows, their targets as class indices or numbers, and their weights."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


def read_table(model: Any, X: Any, reset: bool) -> np.ndarray:
    """``X`` as finite floats, checked against the columns that the model was fitted on."""
    if isinstance(X, pd.DataFrame):
        for name, column in X.items():
            _check_column(name, column)
    table = validate_data(
        model, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False
    )
    if not (np.isfinite(table.min()) and np.isfinite(table.max())):
        row, column = np.argwhere(~np.isfinite(table))[0]
        names = getattr(X, "columns", range(table.shape[1]))
        cause = "NaN, a missing value" if np.isnan(table[row, column]) else "infinity"
        raise ValueError(
            f"Column {names[column]!r} of X contains {cause}, first in row {row}. Drop such rows, "
            "or fill them in, for example with sklearn.impute.SimpleImputer."
        )
    return table


def _check_column(name: Any, column: pd.Series) -> None:
    if column.dtype.kind in "fiub":
        return
    values = column.dropna().to_numpy()
    try:
        if values.dtype.kind in "mMc":
            raise TypeError(f"it holds {column.dtype}")
        values.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {name!r} of X is not made of real numbers ({error}). Drop it, or encode it "
            "first, for example with sklearn.preprocessing.OneHotEncoder."
        ) from None
    if len(values) < len(column):
        raise ValueError(f"Column {name!r} of X contains NaN, a missing value.")


def read_targets(y: Any) -> np.ndarray:
    """``y`` as an array. Pandas' own types become the NumPy types of their values."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    is_pandas = isinstance(
        y, pd.Series | pd.DataFrame | pd.Index | pd.api.extensions.ExtensionArray
    )
    if is_pandas and pd.DataFrame(y).shape[1] and not np.asarray(pd.isna(y)).any():
        return pd.DataFrame(y).astype(object).infer_objects().to_numpy().reshape(y.shape)
    values = np.asarray(y)
    if values.ndim and (missing := np.argwhere(pd.isna(values))).size:
        raise ValueError(f"Input y contains NaN, a missing value, first in row {missing[0, 0]}.")
    return values


def read_sample_weight(sample_weight: Any, count: int) -> np.ndarray:
    """One weight a row: finite, none negative, and not all zero."""
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, float)
    if weights.shape not in ((), (count,)):
        raise ValueError(f"sample_weight must have shape ({count},), got {weights.shape}.")
    if not ((weights >= 0) & (weights < MAX_MAGNITUDE)).all():
        raise ValueError("sample_weight must hold finite numbers, none of them negative.")
    if not weights.any():
        raise ValueError(
            "sample_weight must hold at least one non-zero number; all weights are zero."
        )
    return np.broadcast_to(weights, count).copy()


def merge_repeats(
    rows: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort the samples, and merge equal ones by adding their weights.

    Training magnifies rounding errors. After this it gives the very same model for any order of
    the rows, and for a row twice as for that row with weight two.
    """
    table = np.ascontiguousarray(np.column_stack([rows, targets])) + 0.0  # -0.0 becomes 0.0
    keys = table.view(np.dtype((np.void, table[0].nbytes))).ravel()
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], targets[first], np.bincount(groups, weights)
