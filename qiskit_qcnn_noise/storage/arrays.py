"""Python's containers and numbers, NumPy's arrays and generators, and pandas' tables."""

import datetime
from base64 import b64decode, b64encode
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from qiskit_qcnn_noise.storage.kind import Kind, attributes

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def _array_parts(value: Any) -> dict[str, Any]:
    array = np.asarray(value)
    return {"dtype": array.dtype.str, "shape": list(array.shape), "data": array.tobytes()}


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


def _values(labelled: pd.Series | pd.Index) -> Any:
    return labelled.to_numpy() if isinstance(labelled.dtype, np.dtype) else labelled.array


def _frame_parts(frame: pd.DataFrame) -> dict[str, Any]:
    values = [_values(column) for _, column in frame.items()]
    return {"values": values, **attributes("index", "columns", "attrs")(frame)}


def _frame(values: list[Any], index: pd.Index, columns: pd.Index, attrs: dict) -> pd.DataFrame:
    series = (pd.Series(column, index, column.dtype) for column in values)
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
    Kind("array", np.ndarray, _array_parts, _array),
    Kind("numpy text", np.str_, lambda text: {"text": str(text)}, lambda text: np.str_(text)),
    Kind("numpy scalar", np.generic, _array_parts, lambda **parts: _array(**parts)[()]),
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
        lambda span: range(*span),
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
        pd.array,
    ),
    Kind("range index", pd.RangeIndex, attributes("start", "stop", "step", "name"), pd.RangeIndex),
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
        lambda data, index, name: pd.Series(data, index, data.dtype, name),
    ),
    Kind("frame", pd.DataFrame, _frame_parts, _frame),
]
