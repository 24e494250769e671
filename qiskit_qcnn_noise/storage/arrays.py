"""Python's containers and numbers, NumPy's arrays and generators, and pandas' tables."""

import datetime
from base64 import b64decode, b64encode
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from qiskit_qcnn_noise.storage.kind import Kind, attributes
from qiskit_qcnn_noise.storage.size_limits import claim

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def _array_parts(value: Any) -> dict[str, Any]:
    array = np.asarray(value)
    return {"dtype": array.dtype.str, "shape": list(array.shape), "data": array.tobytes()}


def _is_all_in_its_bytes(array: Any) -> bool:
    return array.dtype.names is None and not np.ma.is_masked(array)


def _array(dtype: str, shape: list[int], data: bytes) -> np.ndarray:
    return np.frombuffer(data, dtype).reshape(shape).copy()  # frombuffer refuses object dtypes


def _object_array(shape: list[int], items: list[Any]) -> np.ndarray:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _bit_generator(state: dict[str, Any]) -> np.random.BitGenerator:
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise ValueError(f"unknown bit generator {state['bit_generator']!r}")
    generator = getattr(np.random, state["bit_generator"])()
    generator.state = state
    return generator


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    generator = np.random.RandomState(_bit_generator(state))
    generator.set_state(state)
    return generator


def _range(span: list[int]) -> range:
    start, stop, step = span
    claim((stop - start) // step, "steps of a range")
    return range(start, stop, step)


def _pandas_array(data: list[Any], dtype: str) -> Any:
    if isinstance(pd.api.types.pandas_dtype(dtype), np.dtype):  # "U1000000000" takes gigabytes
        raise ValueError(f"{dtype!r} is no type of pandas' own")
    return pd.array(data, dtype)


def _series(data: Any, index: pd.Index, name: Any = None) -> pd.Series:
    return pd.Series(data, None, data.dtype, name).set_axis(index)


def _values(labelled: pd.Series | pd.Index) -> Any:
    return labelled.to_numpy() if isinstance(labelled.dtype, np.dtype) else labelled.array


def _frame_parts(frame: pd.DataFrame) -> dict[str, Any]:
    values = [_values(column) for _, column in frame.items()]
    return {"values": values, **attributes("index", "columns", "attrs")(frame)}


def _frame(values: list[Any], index: pd.Index, columns: pd.Index, attrs: dict) -> pd.DataFrame:
    series = (_series(column, index) for column in values)
    frame = pd.DataFrame(dict(enumerate(series)), index=index)
    frame.columns, frame.attrs = columns, attrs
    return frame


def _iso(value: datetime.date) -> dict[str, Any]:
    return {"text": value.isoformat()}


KINDS = [
    Kind(
        "object array",
        np.ndarray,
        lambda array: {"shape": list(array.shape), "items": list(array.flat)},
        _object_array,
        when=lambda array: array.dtype.kind in "OT",
    ),
    Kind("array", np.ndarray, _array_parts, _array, _is_all_in_its_bytes),
    Kind("numpy text", np.str_, lambda text: {"text": str(text)}, lambda text: np.str_(text)),
    Kind(
        "numpy scalar",
        np.generic,
        _array_parts,
        lambda **parts: _array(**parts)[()],
        _is_all_in_its_bytes,
    ),
    Kind("float", float, lambda number: {"text": repr(number)}, lambda text: float(text)),
    Kind("complex", complex, attributes("real", "imag"), complex),
    Kind("decimal", Decimal, lambda number: {"value": str(number)}, Decimal),
    Kind(
        "bytes",
        bytes,
        lambda data: {"base64": b64encode(data).decode()},
        lambda base64: b64decode(base64, validate=True),
    ),
    Kind("tuple", tuple, lambda items: {"items": list(items)}, lambda items: tuple(items)),
    Kind(
        "range",
        range,
        lambda span: {"span": [span.start, span.stop, span.step]},
        _range,
    ),
    Kind(
        "dict",
        dict,
        lambda mapping: {"items": [list(item) for item in mapping.items()]},
        lambda items: dict(items),
    ),
    Kind("path", PurePath, lambda path: {"text": str(path)}, lambda text: Path(text)),
    Kind("timestamp", datetime.datetime, _iso, lambda text: pd.Timestamp(text)),
    Kind("date", datetime.date, _iso, lambda text: datetime.date.fromisoformat(text)),
    Kind(
        "generator",
        np.random.Generator,
        lambda generator: {"state": generator.bit_generator.state},
        lambda state: np.random.Generator(_bit_generator(state)),
    ),
    Kind(
        "random state",
        np.random.RandomState,
        lambda generator: {"state": generator.get_state(legacy=False)},
        _random_state,
    ),
    Kind("missing", type(pd.NA), attributes(), lambda: pd.NA),
    Kind("interval", pd.Interval, attributes("left", "right", "closed"), pd.Interval),
    Kind(
        "categorical",
        pd.Categorical,
        attributes("codes", "categories", "ordered"),
        pd.Categorical.from_codes,
    ),
    Kind(
        "pandas array",
        pd.api.extensions.ExtensionArray,
        lambda array: {"data": array.tolist(), "dtype": str(array.dtype)},
        _pandas_array,
    ),
    Kind(
        "range index",
        pd.RangeIndex,
        attributes("start", "stop", "step", "name"),
        lambda start, stop, step, name: pd.RangeIndex.from_range(_range([start, stop, step]), name),
    ),
    Kind(
        "index",
        pd.Index,
        lambda index: {"data": _values(index), "name": index.name},
        lambda data, name: pd.Index(data, data.dtype, name=name),
    ),
    Kind(
        "series",
        pd.Series,
        lambda series: {"data": _values(series), "index": series.index, "name": series.name},
        _series,
    ),
    Kind("frame", pd.DataFrame, _frame_parts, _frame),
]
