"""Checks users' parameters, tables and labels. Errors name the column and the cause."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.validation import validate_data

from qiskit_qcnn_noise.circuits.states import check_states, holds_circuits, read_states
from qiskit_qcnn_noise.utils.checks import MAX_MAGNITUDE, check_count, check_interval, check_range

_PANDAS = pd.Series | pd.DataFrame | pd.Index | pd.api.extensions.ExtensionArray


class Samples(NamedTuple):
    """Checked rows, their targets as class indices or numbers, and their weights."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def select(self, is_kept: np.ndarray) -> Samples:
        """Some of the samples."""
        return self if is_kept.all() else Samples(*(column[is_kept] for column in self))


def check_parameters(model: Any, defaults: type) -> None:
    """Check those of an estimator that neither its network nor its schedule does."""
    for name, least in (("max_iter", 0), ("batch_size", 1)):
        if getattr(model, name) is not None:
            check_count(name, getattr(model, name), least)
    for name, value in model.items():
        is_switch = isinstance(getattr(defaults, name, None), bool) and name != "verbose"
        if is_switch and value not in (True, False):
            raise ValueError(f"{name} must be True or False, got {value!r}.")
    check_count("n_iter_no_change", model.n_iter_no_change)
    check_range("tol", model.tol)
    check_range("alpha", 0 if model.alpha is None else model.alpha)
    check_range("validation_fraction", model.validation_fraction, 1e-9, 1 - 1e-9)
    if model.init_range is not None:
        check_interval("init_range", model.init_range)
    if not (model.callback is None or callable(model.callback)):
        raise TypeError(f"callback must be callable, got {model.callback!r}.")


def read_seed(random_state: Any) -> int | None:
    """The seed of one fit."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    if random_state is None:
        return None
    raise ValueError(
        f"random_state must be None, an integer below 2**32 or a generator, got {random_state!r}."
    )


def in_double(rows: np.ndarray) -> np.ndarray:
    """Rows in double precision and C order, so that no result depends on how they came."""
    return rows if rows.dtype == object else np.ascontiguousarray(rows, np.result_type(rows, float))


def read_table(model: Any, X: Any, reset: bool) -> np.ndarray:
    """``X`` as finite floats, checked against the columns that the model was fitted on."""
    if isinstance(X, pd.DataFrame):
        for name, column in X.items():
            _check_column(name, column)
    elif holds_circuits(rows := read_states(X)) or np.iscomplexobj(np.asarray(rows)):
        raise ValueError(
            "Complex data not supported: X holds quantum states, but this model encodes real "
            "features. The QCNN's estimators take states, and the Circuit ones with takes_states."
        )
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


def is_state_size(rows: np.ndarray) -> bool:
    """Whether there are rows, and they have the length of a state of qubits."""
    return rows.ndim > 1 and len(rows) > 0 and rows.shape[1] > 1 and rows.shape[1].bit_count() == 1


def read_state_rows(model: Any, X: Any, rows: np.ndarray, reset: bool) -> np.ndarray:
    """Check the complex array, or the circuits, that ``X`` holds. A feature is an amplitude."""
    if holds_circuits(rows):
        width = 2 ** rows[0].num_qubits
    elif is_state_size(rows):
        check_states(rows)
        width = rows.shape[1]
    else:
        raise ValueError(
            f"Complex data not supported in the shape {rows.shape}: complex rows are quantum "
            "states, so each needs 2, 4, 8, ... amplitudes, or is a density matrix of such a size."
        )
    like_X = X if rows.ndim == 2 else np.broadcast_to(0.0, (len(rows), width))
    validate_data(model, like_X, reset=reset, skip_check_array=True)
    return rows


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
    if issparse(y):
        raise ValueError(
            "Sparse y is not supported. Give a classifier one label a row, such as "
            "y.toarray().argmax(axis=1) for one-hot rows, and a regressor y.toarray()."
        )
    if isinstance(y, _PANDAS) and pd.DataFrame(y).shape[1] and not np.asarray(pd.isna(y)).any():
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


def merge_repeats(samples: Samples) -> Samples:
    """Sort the samples, and merge equal ones by adding their weights.

    Training magnifies rounding errors. After this it gives the very same model for any order of
    the rows, and for a row twice as for that row with weight two.
    """
    rows, targets, weights = samples
    table = np.column_stack([rows.reshape(len(rows), -1), targets])
    table = np.ascontiguousarray(table) + 0.0  # -0.0 becomes 0.0
    keys = table.view(np.dtype((np.void, table[0].nbytes))).ravel()
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    return Samples(rows[first], targets[first], np.bincount(groups, weights))
