"""Fitted estimators as files of plain data."""

import warnings
from typing import Any

from qiskit_qcnn_noise.hardware import device_options  # noqa: F401
from qiskit_qcnn_noise.models import circuit, qcnn, qmlp  # noqa: F401
from qiskit_qcnn_noise.models.base import Model
from qiskit_qcnn_noise.noise import calibration  # noqa: F401
from qiskit_qcnn_noise.storage import NotPlainError, describe
from qiskit_qcnn_noise.storage.envelope import read
from qiskit_qcnn_noise.storage.models import blaming, unpack_model
from qiskit_qcnn_noise.storage.options import registered_class
from qiskit_qcnn_noise.utils.files import StrPath, write_atomically


def save(model: Any, path: StrPath) -> None:
    """Write a fitted estimator to a file, atomically.

    The file holds settings, weights, scaling, labels, noise, random streams and history. It holds
    no callback, no checkpoint path, and of a backend or foreign estimator only the name.

    Args:
        model: A fitted classifier or regressor.
        path: The file, whose folder must exist.

    Raises:
        TypeError: The model holds something that :func:`load` could not give back.
        ValueError: The file would be past a limit of its size. Either way nothing is written.

    Example:
        >>> qn.save(model, "iris.qnn")
    """
    write_atomically(path, dumps(model))


def load(path: StrPath) -> Any:
    """Read an estimator that :func:`save` wrote. Nothing in the file is run.

    A model that was set to run on a backend or a foreign estimator predicts only once
    ``using(...)`` says where.

    Args:
        path: The file.

    Raises:
        ValueError: The file is damaged or past a limit of its size, or a newer version wrote it.

    Example:
        >>> model = qn.load("iris.qnn")
    """
    return loads(read(path), path)


def dumps(model: Any) -> bytes:
    """Return the bytes that :func:`save` writes."""
    if not isinstance(model, Model):
        raise NotPlainError(f"save takes a quantum classifier or regressor, got {describe(model)}.")
    data = model.to_bytes()
    try:
        rebuild(data, "its file")
    except ValueError as error:
        cause = error.__cause__ or error
        raise NotPlainError(
            f"The model is not saved, as it could not be loaded: {cause}"
        ) from error
    return data


def loads(data: bytes, source: object) -> Any:
    """Build the estimator in ``data``. Errors name ``source``."""
    model, left_out = rebuild(data, source)
    for name, description in left_out.items():
        warnings.warn(
            f"{source} does not hold the model's {name}, {description}, which is not plain data. "
            f"Predictions are unchanged; set {name} again before training or taking a loss.",
            stacklevel=3,
        )
    return model


def rebuild(data: bytes, source: object) -> tuple[Model, dict[str, str]]:
    """The estimator in ``data``, and the names of the settings that the file left out."""
    content = unpack_model(data, source)
    with blaming(source):
        kind = registered_class(content["estimator"])
        if not issubclass(kind, Model):
            raise ValueError(f"{kind.__name__} is no estimator")
        return kind.from_content(content), dict(content["left_out"])
