"""The work of one run, as a worker does it: fit, then score under each condition."""

import time
import traceback
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from qiskit_qcnn_noise.hardware.backends import portable
from qiskit_qcnn_noise.hardware.journal import held_open
from qiskit_qcnn_noise.models.base import Model
from qiskit_qcnn_noise.models.contents import MAY_BE_LEFT_OUT
from qiskit_qcnn_noise.models.files import dumps, rebuild
from qiskit_qcnn_noise.storage import NotPlainError, fingerprint, to_plain
from qiskit_qcnn_noise.storage.size_limits import LimitError
from qiskit_qcnn_noise.studies.store import RunRecord
from qiskit_qcnn_noise.utils.thread_warnings import recorded_warnings
from qiskit_qcnn_noise.utils.version import VERSION

Splits = dict[str, tuple[Any, Any]]  # "train" and perhaps "test", each X and y
FIT = "fit"  # a part of a run, as the key of each condition is


class Condition(NamedTuple):
    """A place to score a model in: the arguments of ``using``, or ``None`` for as it was fitted."""

    name: Any
    using: Mapping[str, Any] | None
    is_identified: bool = True

    def __reduce__(self) -> tuple[Any, ...]:
        using = self.using and {name: portable(value) for name, value in self.using.items()}
        return Condition, tuple(self._replace(using=using))


class Outcome(NamedTuple):
    """The result of an assignment, as a worker sends it back. It holds the model if that is new."""

    key: str
    record: RunRecord
    model: bytes | None = None


class Assignment(NamedTuple):
    """One run, and the conditions by fingerprint that it has still to be scored under.

    If ``model`` holds an earlier fit, only the scoring is left.
    """

    key: str
    estimator: Any
    record: RunRecord
    conditions: dict[str, Condition]
    model: bytes | None = None

    def failed(self, error: BaseException) -> Outcome:
        """The outcome of this assignment if ``error`` ended it."""
        if self.model is not None:  # the fit stands
            scores = {key: _failure(each, error) for key, each in self.conditions.items()}
            return Outcome(self.key, replace(self.record, scores=self.record.scores | scores))
        trace = "".join(traceback.format_exception(error))
        return Outcome(self.key, replace(self.record, error=_cause(error), traceback=trace))


@cache
def versions() -> dict[str, str]:
    """The versions of this package and of the libraries that results can depend on."""
    libraries = ("qiskit", "qiskit-aer", "numpy", "scipy", "scikit-learn", "numba")
    return {"qiskit_qcnn_noise": VERSION} | {name: version(name) for name in libraries}


def execute(assignment: Assignment, data: Splits) -> Outcome:
    """Do an assignment. Whatever it raises becomes its recorded cause."""
    try:
        if assignment.model is None:
            model, record, saved = _fit(assignment, data)
        else:
            model, record, saved = _reload(assignment.model, assignment), assignment.record, None
    except Exception as error:
        return assignment.failed(error)
    scores = dict(record.scores)
    for key, condition in assignment.conditions.items():
        seed = int(fingerprint(record.seed, key)[:8], 16)  # the same whatever else is scored
        try:
            with _journals_held(assignment, key):
                scores[key] = {"condition": condition.name, **_score(model, condition, seed, data)}
        except Exception as error:
            scores[key] = _failure(condition, error)
    return Outcome(assignment.key, replace(record, scores=scores), saved)


def last_step(estimator: Any) -> Any:
    """That of a pipeline, or else the estimator itself."""
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator


def _journals_held(assignment: Assignment, part: str) -> AbstractContextManager[None]:
    is_ours = isinstance(last_step(assignment.estimator), Model)  # so the sweep will close them
    return held_open(assignment.key, part) if is_ours else nullcontext()


def _fit(assignment: Assignment, data: Splits) -> tuple[Any, RunRecord, bytes | None]:
    model = clone(assignment.estimator)
    seeded = [name for name in model.get_params() if name.endswith("random_state")]
    model.set_params(**dict.fromkeys(seeded, assignment.record.seed))
    start = time.perf_counter()
    # Nobody reads a worker's own output.
    with recorded_warnings() as caught, _journals_held(assignment, FIT):
        model.fit(*data["train"])
    record = replace(assignment.record, seconds=time.perf_counter() - start, versions=versions())
    record.warnings = sorted({f"{type(each).__name__}: {each}" for each in caught})
    record.history = to_plain(getattr(last_step(model), "history_", None))
    saved = None
    with suppress(NotPlainError, LimitError):  # of a pipeline, say, only the record is kept
        saved = dumps(model)
    return model, replace(record, has_model=saved is not None), saved


def _reload(saved: bytes, assignment: Assignment) -> Any:
    """The stored model, with its budget and the settings that files do not hold put back."""
    model, _ = rebuild(saved, assignment.key)
    names = (*MAY_BE_LEFT_OUT, "device_options")
    return model.set_params(**{name: getattr(assignment.estimator, name) for name in names})


def _score(model: Any, condition: Condition, seed: int, data: Splits) -> dict[str, float]:
    if isinstance(model, Pipeline) and len(model) > 1:
        data = {split: (model[:-1].transform(X), y) for split, (X, y) in data.items()}
    model = last_step(model)
    if condition.using is not None:
        model = model.using(**condition.using, random_state=seed)
    metrics = {}
    for split, (X, y) in data.items():
        if isinstance(model, Model):
            metrics[f"{split}_loss"], score = model.loss_and_score(X, y)
        else:
            if hasattr(model, "mean_loss"):
                metrics[f"{split}_loss"] = float(model.mean_loss(X, y))
            score = model.score(X, y)
        metrics[f"{split}_score"] = float(score)
    return metrics


def _failure(condition: Condition, error: BaseException) -> dict[str, Any]:
    return {"condition": condition.name, "error": _cause(error)}


def _cause(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
