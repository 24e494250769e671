"""Fitted estimators as files of plain data."""

import warnings
from collections.abc import Iterator
from typing import Any

from qiskit_qcnn_noise.circuits.steps import NOISELESS
from qiskit_qcnn_noise.hardware import device_options  # noqa: F401
from qiskit_qcnn_noise.models import circuit, qcnn, qmlp  # noqa: F401
from qiskit_qcnn_noise.models.base import Model
from qiskit_qcnn_noise.models.contents import Content
from qiskit_qcnn_noise.noise import calibration  # noqa: F401
from qiskit_qcnn_noise.storage import NotPlainError, describe, from_plain
from qiskit_qcnn_noise.storage.envelope import blaming, read, unpack
from qiskit_qcnn_noise.storage.registry import registered_class
from qiskit_qcnn_noise.utils.writing import StrPath, write_atomically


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
    model, notes = rebuild(data, source)
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return model


def rebuild(data: bytes, source: object) -> tuple[Model, list[str]]:
    """The estimator in ``data``, and what its user must be told of it."""
    plain, version = unpack("model", data, source)
    with blaming(source):
        spared = _spare_labelled_gates(plain) if version == 1 else set()
        content = from_plain(plain)
        kind = registered_class(content["estimator"])
        if not issubclass(kind, Model):
            raise ValueError(f"{kind.__name__} is no estimator")
        notes = [
            f"{source} does not hold the model's {name}, {description}, which is not plain data. "
            f"Predictions are unchanged; set {name} again before training or taking a loss."
            for name, description in content["left_out"].items()
        ] + [
            f"{source} was fitted with no noise on the gates labelled {label!r}. They are now "
            "labelled 'noiseless', so predictions are unchanged; fit your circuit anew for noise."
            for label in sorted(spared)
        ]
        return kind.from_content(Content.read(content)), notes


def _spare_labelled_gates(content: Any) -> set[str]:
    """Relabel the gates that format 1 meant to have no noise: any with a label that has none."""
    models = _all_of_kind("noise model", content["settings"].get("noise"))
    noisy = {name for model in models for error in model["errors"] for name in error["operations"]}
    spared = set()
    for gate in _all_of_kind("gate", content) if noisy else ():
        is_spared = gate["label"] and gate["label"] not in noisy and gate["name"] in noisy
        if is_spared and gate["name"] not in ("measure", "reset"):  # no label spares these
            spared.add(gate["label"])
            gate["label"] = NOISELESS
    return spared - {NOISELESS}


def _all_of_kind(kind: str, data: Any) -> Iterator[dict[str, Any]]:
    if isinstance(data, dict) and data.get("$") == kind:
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _all_of_kind(kind, item)
