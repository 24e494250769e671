"""Fit and score an estimator over a grid and seeds, keeping each result as it ends."""

import uuid
import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing
from numbers import Integral
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from tqdm import tqdm

from qiskit_qcnn_noise.models.base import PLACE
from qiskit_qcnn_noise.storage import UnidentifiableError, fingerprint
from qiskit_qcnn_noise.studies.assignments import Assignment, Condition, Splits
from qiskit_qcnn_noise.studies.grid import Grid, expand, label
from qiskit_qcnn_noise.studies.pricing import (
    check_grid,
    close_journals,
    deciding_arguments,
    deciding_settings,
)
from qiskit_qcnn_noise.studies.results import table
from qiskit_qcnn_noise.studies.store import Run, RunRecord, Store, make_folder
from qiskit_qcnn_noise.studies.workers import run_locally, run_on_dask
from qiskit_qcnn_noise.utils.checks import check_choice, check_count
from qiskit_qcnn_noise.utils.version import VERSION
from qiskit_qcnn_noise.utils.writing import StrPath


def sweep(
    estimator: Any,
    grid: Grid,
    X: Any,
    y: Any,
    *,
    X_test: Any = None,
    y_test: Any = None,
    seeds: int | Iterable[int] = 1,
    conditions: Mapping[Any, Mapping[str, Any] | None] | None = None,
    out: StrPath | None = None,
    n_jobs: int | None = -1,
    client: Any = None,
    progress: bool | str = True,
) -> pd.DataFrame:
    """Fit ``estimator`` at each point of ``grid`` with each seed, and score it.

    A run that fails is recorded with its cause, and the others go on.

    Args:
        estimator: Any of this package's estimators, a pipeline that ends in one, or a classical
            baseline. It is not changed.
        grid: A list of values for each parameter to vary, or a dict from your own labels to the
            values. A list of such grids is their union.
        X: The training rows.
        y: Their targets.
        X_test: Rows to score on as well.
        y_test: Their targets.
        seeds: The values of ``random_state``, or how many, counting from 0.
        conditions: Where to score each fitted model: by name, the arguments of ``using``. ``{}``
            is exact simulation and ``None`` is as the model was fitted, which is the default.
        out: A folder that keeps each run as it ends. Runs found there are not repeated,
            unless anything that decides them has changed or cannot be identified.
        n_jobs: How many local processes to use, as in joblib.
        client: A ``distributed.Client`` to use in their place. Its workers need no shared disk.
        progress: Show progress and time left, under this title if it is text.

    Returns:
        A row for each point, seed and condition, with ``train_loss``, ``train_score``,
        ``test_loss``, ``test_score``, ``error`` and ``run``. A run has ``history`` and ``model``.

    Example:
        >>> results = qn.sweep(qn.QMLPClassifier(), {"num_layers": [1, 2]}, X, y, seeds=3)
        >>> qn.studies.summarize(results)
    """
    if (X_test is None) != (y_test is None):
        raise ValueError("Give X_test and y_test together.")
    data = {"train": (X, y)} | ({} if X_test is None else {"test": (X_test, y_test)})
    unidentified: set[str] = set()
    named = _conditions(conditions, unidentified)
    planned = _plan(estimator, grid, data, _seeds(seeds), dict(named), unidentified)
    store = Store(None if out is None else make_folder(out))
    for cause in sorted(unidentified) if out is not None else ():
        warnings.warn(f"No stored result is reused for this, since {cause}", stacklevel=2)

    records = {assignment.key: store.finished(assignment.key) for assignment in planned}
    assignments = [
        rest
        for assignment in planned
        if (rest := _what_is_left(assignment, records[assignment.key], store))
    ]
    check_grid(planned, assignments, data)
    bar = tqdm(
        desc=progress if isinstance(progress, str) else "sweep",
        total=len(planned),
        initial=len(planned) - len(assignments),
        unit="run",
        smoothing=0,
        disable=not progress,
    )
    if client is None:
        work = run_locally(assignments, data, n_jobs)
    else:
        work = run_on_dask(assignments, data, client)
    with bar, closing(work):
        for outcome in work:
            store.add(*outcome)
            records[outcome.key] = outcome.record
            bar.update()

    results = table(
        (
            Run(assignment.key, record, store),
            assignment.record.point | {"condition": condition.name},
            record.scores.get(key, {}),
        )
        for assignment in planned
        if (record := records[assignment.key])
        for key, condition in named
    )
    for text in sorted({text for run in results["run"] for text in run.record.warnings}):
        warnings.warn(f"Runs of the sweep warned: {text}", stacklevel=2)
    if results["error"].isna().all():
        close_journals(planned)
    _report_failures(results)
    return results


def _seeds(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable) or isinstance(seeds, Integral):
        return list(range(check_count("seeds", seeds)))
    chosen = [check_count("Each seed", seed, 0) for seed in seeds]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"seeds must be one or more different integers, got {chosen}.")
    return chosen


def _identify(unidentified: set[str], *values: Any) -> str | None:
    """The values' fingerprint. If they have none, the cause joins ``unidentified``."""
    try:
        return fingerprint(*values)
    except UnidentifiableError as error:
        unidentified.add(str(error))
        return None


def _conditions(
    conditions: Mapping[Any, Any] | None, unidentified: set[str]
) -> list[tuple[str, Condition]]:
    if conditions is None:
        return [(fingerprint(None), Condition(None, None))]
    valid = isinstance(conditions, Mapping) and len(conditions) > 0
    if not valid or not all(isinstance(using, Mapping | None) for using in conditions.values()):
        raise TypeError(
            "conditions must be a dict from names to the arguments of using(), such as "
            "{'exact': {}, '100 shots': {'shots': 100}}."
        )
    named = []
    for name, using in conditions.items():
        for argument in using or ():
            check_choice("Each argument of a condition", argument, PLACE)
        key = _identify(unidentified, deciding_arguments(using))
        named.append((key or f"named {label(name)}", Condition(label(name), using, bool(key))))
    return named


def _plan(
    estimator: Any,
    grid: Grid,
    data: Splits,
    seeds: list[int],
    conditions: dict[str, Condition],
    unidentified: set[str],
) -> list[Assignment]:
    """Every run of the sweep. Its key covers all settings, not only those of the grid."""
    data_key = _identify(unidentified, data) or uuid.uuid4().hex
    assignments = []
    seen: dict[str, dict[str, Any]] = {}
    for values, labels in expand(grid, estimator.get_params()):
        steps = {name: clone(step) for name, step in values.items() if hasattr(step, "get_params")}
        model = clone(estimator).set_params(**values | steps)
        own_names = {name: name.rpartition("__")[2] for name in model.get_params()}
        neutral = {"verbose": False, "random_state": 0}  # each run sets its own seed
        model.set_params(**{key: neutral[own] for key, own in own_names.items() if own in neutral})
        settings = model.get_params()
        if any(settings[name] for name, own in own_names.items() if own == "checkpoint"):
            raise ValueError("The runs of a sweep cannot share a checkpoint: use out= instead.")
        deciding = deciding_settings(model)
        point_key = _identify(unidentified, type(model), deciding) or uuid.uuid4().hex
        if point_key in seen:
            raise ValueError(f"The points {seen[point_key]} and {labels} have the same settings.")
        seen[point_key] = labels
        shown = {
            name: label(value) for name, value in settings.items() if "random_state" not in name
        } | {"class": type(model).__name__, "data": data_key[:6]}
        for seed in seeds:
            key = fingerprint(VERSION, point_key, data_key, seed)
            assignments.append(Assignment(key, model, RunRecord(labels, seed, shown), conditions))
    return assignments


def _what_is_left(
    assignment: Assignment, done: RunRecord | None, store: Store
) -> Assignment | None:
    if done is None:
        return assignment
    missing = {
        key: condition
        for key, condition in assignment.conditions.items()
        if not condition.is_identified or key not in done.scores or "error" in done.scores[key]
    }
    if not missing:
        return None
    model = store.model_bytes(assignment.key) if done.has_model else None
    return assignment._replace(record=done, conditions=missing, model=model)


def _report_failures(results: pd.DataFrame) -> None:
    failed = results[results["error"].notna()].drop_duplicates("run")
    if len(failed):
        causes = "".join(
            f"\n{count} x {cause}" for cause, count in failed["error"].value_counts()[:5].items()
        )
        warnings.warn(
            f"{len(failed)} of {results['run'].nunique()} runs failed, and the same call tries "
            f"them again. See the table's error column.{causes}",
            FitFailedWarning,
            stacklevel=3,
        )
