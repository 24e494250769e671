"""A sweep's table: building it, reading it back, and summing it up."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from qiskit_qcnn_noise.studies.store import Run, Store
from qiskit_qcnn_noise.utils.files import StrPath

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

    A run whose file cannot be read is left out, with a warning that names the file.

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
    return table(
        (run, run.record.point, scores)
        for run in runs
        for scores in run.record.scores.values() or [{}]
    )


def setting_columns(results: pd.DataFrame) -> list[str]:
    """The columns that say what was run and where it was scored, apart from the seed."""
    return [name for name in results if name not in _PER_RUN]


def summarize(results: pd.DataFrame, by: str | Sequence[str] | None = None) -> pd.DataFrame:
    """Return each metric's mean and standard error (``_se``), and how many runs gave them.

    Args:
        results: A sweep's table, or any selection or concatenation of such tables.
        by: The columns to group by. By default all settings, so the mean is over the seeds.
    """
    columns = setting_columns(results) if by is None else [by] if isinstance(by, str) else list(by)
    groups = results.groupby(columns or (lambda _: 0), sort=False, dropna=False)
    summary = pd.DataFrame({"runs": groups.size() - groups["error"].count()})
    summary["failed"] = groups["error"].count()
    for metric in (name for name in METRICS if name in results):
        summary[metric], summary[f"{metric}_se"] = groups[metric].mean(), groups[metric].sem()
    return summary.reset_index(drop=not columns)


def histories(results: pd.DataFrame) -> pd.DataFrame:
    """Return the runs' histories as one table, a row for each run and epoch, with its settings."""
    columns = [name for name in (*setting_columns(results), "seed", "run") if name != "condition"]
    runs = results[columns].drop_duplicates("run")
    parts = {run: run.history for run in runs["run"]}
    for history in parts.values():
        history.attrs = {}
    epochs = pd.concat([history.assign(run=run) for run, history in parts.items()])
    return runs.merge(epochs, on="run", suffixes=("_setting", ""))
