"""Fitted estimators as files of plain data."""

import warnings
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from qiskit_qcnn_noise.hardware import options  # noqa: F401
from qiskit_qcnn_noise.models import circuit, qcnn, qmlp
from qiskit_qcnn_noise.noise import calibration  # noqa: F401
from qiskit_qcnn_noise.storage import NotPlainError, describe, from_plain, to_plain
from qiskit_qcnn_noise.storage.envelope import pack, unpack
from qiskit_qcnn_noise.utils.files import StrPath, write_atomically

ESTIMATORS: dict[str, type] = {
    estimator.__name__: estimator
    for estimator in (
        circuit.CircuitClassifier,
        circuit.CircuitRegressor,
        qcnn.QCNNClassifier,
        qcnn.QCNNRegressor,
        qmlp.DeepQMLPClassifier,
        qmlp.DeepQMLPRegressor,
        qmlp.QMLPClassifier,
        qmlp.QMLPRegressor,
    )
}
_PLACES = ("backend", "estimator")
_NEVER_STORED = (*_PLACES, "callback", "checkpoint")
_ONLY_FOR_TRAINING = ("optimizer", "gradient", "loss")  # predictions can do without them
MAY_BE_LEFT_OUT = (*_NEVER_STORED, *_ONLY_FOR_TRAINING)


def save(model: Any, path: StrPath) -> None:
    """Write a fitted estimator to a file, atomically.

    The file holds settings, weights, scaling, labels, noise, random streams and history. It holds
    no callback, no checkpoint path, and of a backend or foreign estimator only the name.
    """
    write_atomically(path, dumps(model))


def load(path: StrPath) -> Any:
    """Read an estimator that :func:`save` wrote. Nothing in the file is run.

    A model that was set to run on a backend or a foreign estimator predicts only once
    ``using(...)`` says where.

    Raises:
        ValueError: The file is damaged, or a newer version wrote it.
    """
    return loads(Path(path).read_bytes(), path)


def dumps(model: Any) -> bytes:
    """Return the bytes that :func:`save` writes."""
    if type(model) not in ESTIMATORS.values():
        raise NotPlainError(f"save takes one of {', '.join(ESTIMATORS)}, got {describe(model)}.")
    check_is_fitted(model)
    settings = model.get_params(deep=False)
    places = [
        f"{name} {describe(settings[name])!r}" for name in _PLACES if settings[name] is not None
    ]
    settings = {name: value for name, value in settings.items() if name not in _NEVER_STORED}
    left_out = {
        name: describe(settings.pop(name))
        for name in _ONLY_FOR_TRAINING
        if not _is_plain(settings[name])
    }
    content = {
        "estimator": type(model).__name__,
        "settings": settings,
        "state": model._export_state(),
        "place": places[0] if places else getattr(model, "_needs_place", None),
        "left_out": left_out,
    }
    try:
        return pack("model", to_plain(content))
    except NotPlainError as error:
        part = next((name for name in settings if not _is_plain(settings[name])), "fitted state")
        raise NotPlainError(f"The model's {part} cannot be saved: {error}.") from None


def loads(data: bytes, source: object) -> Any:
    """Build the estimator in ``data``. Errors name ``source``."""
    plain = unpack("model", data, source)
    try:
        content = from_plain(plain)
        model = ESTIMATORS[content["estimator"]](**content["settings"])
        model._restore_state(content["state"])
        place, left_out = content["place"], dict(content["left_out"])
    except Exception as error:  # whichever constructor found the fault, the file is to blame
        raise ValueError(f"{source} is damaged: {type(error).__name__}: {error}") from error
    if place is not None:
        model._needs_place = place
    for name, description in left_out.items():
        warnings.warn(
            f"{source} does not hold the model's {name}, {description}, which is not plain data. "
            f"Predictions are unchanged; set {name} again before training or taking a loss.",
            stacklevel=3,
        )
    return model


def _is_plain(value: Any) -> bool:
    try:
        to_plain(value)
    except NotPlainError:
        return False
    return True
