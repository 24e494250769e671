"""A sweep's table: building it, reading it back, and summing it up."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from qiskit_qcnn_noise.studies.store import Run, Store
from qiskit_qcnn_noise.utils.writing import StrPath

METRICS = ("train_loss", "train_score", "test_loss", "test_score")
_PER_RUN = ("seed", *METRICS, "error", "run")


def table(rows: Iterable[tuple[Run, Mapping[str, Any], Mapping[str, Any]]]) -> pd.DataFrame:
    """Build the table from each row's run, labels and scores."""
    frame = pd.DataFrame(
        {**scores, **labels, "seed": run.record.seed, "run": run}
        | {"error": run.record.error or scores.get("error")}
        for run, labels, scores in rows
    )
    if "condition" in frame and frame["condition"].isna().all():
        del frame["condition"]
    settings = sorted(setting_columns(frame), key=lambda name: name == "condition")
    return frame[[*settings, *(name for name in _PER_RUN if name in frame)]]


def load_sweep(folder: StrPath) -> pd.DataFrame:
    """Return the table of every run in a sweep's folder, whichever call made it.

    Where runs of one point differ in another setting, the data or the package's version, that gets
    a column, and conditions that share a name get a tag. A run whose file cannot be read is left
    out, with a warning that names the file.

    Args:
        folder: The ``out`` of one or more sweeps.

    Example:
        >>> results = qn.studies.load_sweep("runs")
    """
    store, runs = Store(Path(folder).absolute()), []
    for key in sorted(path.stem for path in Path(folder).glob("*.run")):
        try:
            runs.append(Run(key, store.record(key), store))
        except (OSError, ValueError) as error:
            warnings.warn(f"A run is left out of the table: {error}", stacklevel=2)
    if not runs:
        raise FileNotFoundError(f"There are no readable runs of a sweep in {folder}.")
    runs.sort(key=lambda run: (str(run.record.point), run.record.seed))
    origins = [
        run.record.settings | {"version": run.record.versions.get("qiskit_qcnn_noise")}
        for run in runs
    ]
    differing = _differing_settings(runs, origins)
    keys: dict[Any, set[str]] = defaultdict(set)
    for key, scores in (item for run in runs for item in run.record.scores.items()):
        keys[scores["condition"]].add(key)
    rows = []
    for run, origin in zip(runs, origins, strict=True):
        labels = {name: origin.get(name) for name in differing} | run.record.point
        for key, scores in run.record.scores.items() or [("", {})]:
            name = scores.get("condition")
            tagged = {"condition": f"{name} {key[:6]}"} if key and len(keys[name]) > 1 else {}
            rows.append((run, labels | tagged, scores))
    return table(rows)


def _differing_settings(runs: list[Run], origins: list[dict[str, Any]]) -> list[str]:
    """What else tells apart runs of one point, which a summary must not take for more seeds."""
    seen: dict[tuple[str, str], set[Any]] = defaultdict(set)
    for run, origin in zip(runs, origins, strict=True):
        point = str(sorted(run.record.point.items()))
        for name, value in origin.items():
            if value is not None:  # a failed run has no version
                seen[point, name].add(value)
    return sorted({name for (_, name), values in seen.items() if len(values) > 1})


def setting_columns(results: pd.DataFrame) -> list[str]:
    """The columns that say what was run and where it was scored, apart from the seed."""
    return [name for name in results if name not in _PER_RUN]


def summarize(results: pd.DataFrame, by: str | Sequence[str] | None = None) -> pd.DataFrame:
    """Return each metric's mean and standard error (``_se``), and how many runs gave them.

    Args:
        results: A sweep's table, or any selection or concatenation of such tables.
        by: The columns to group by. By default all settings, so the mean is over the seeds.

    Example:
        >>> qn.studies.summarize(results, "noise")
    """
    columns = setting_columns(results) if by is None else [by] if isinstance(by, str) else list(by)
    groups = results.groupby(columns or (lambda _: 0), sort=False, dropna=False)
    summary = pd.DataFrame({"runs": groups.size() - groups["error"].count()})
    summary["failed"] = groups["error"].count()
    for metric in (name for name in METRICS if name in results):
        summary[metric], summary[f"{metric}_se"] = groups[metric].mean(), groups[metric].sem()
    return summary.reset_index(drop=not columns)


def histories(results: pd.DataFrame) -> pd.DataFrame:
    """Return the runs' histories as one table, a row for each run and epoch, with its settings.

    Args:
        results: A sweep's table.

    Example:
        >>> qn.studies.histories(results).groupby("epoch")["loss"].mean()
    """
    columns = [name for name in (*setting_columns(results), "seed", "run") if name != "condition"]
    runs = results[columns].drop_duplicates("run")
    parts = {run: run.history for run in runs["run"]}
    for history in parts.values():
        history.attrs = {}
    epochs = pd.concat([history.assign(run=run) for run, history in parts.items()])
    return runs.merge(epochs, on="run", suffixes=("_setting", ""))
