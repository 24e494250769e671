"""Our results beside a published table, and the rules that give a claim its verdict."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from qiskit_qcnn_noise.studies.pages import Claim, Verdict, with_error
from qiskit_qcnn_noise.studies.reproduction.published import Table
from qiskit_qcnn_noise.studies.results import METRICS, summarize

LOSS_TOLERANCE = 0.25  # of the published value
ACCURACY_TOLERANCE = 0.02
STANDARD_ERRORS = 3  # within which two values agree
CONCLUSIVE_ERRORS = 2  # beyond which an effect counts


class Effect(NamedTuple):
    """A measured difference and its standard error, which is NaN if there was one seed."""

    size: float
    error: float

    @classmethod
    def of(cls, differences: pd.Series) -> Effect:
        """The mean of differences, each between two runs of one seed."""
        return cls(differences.mean(), differences.sem())

    def __neg__(self) -> Effect:
        return Effect(-self.size, self.error)

    def __str__(self) -> str:
        return f"{self.size:+.3g}" + ("" if math.isnan(self.error) else f" ± {self.error:.2g}")

    def room_below(self, bound: float) -> Effect:
        """How far its magnitude stays below ``bound``."""
        return Effect(bound - abs(self.size), self.error)


def verdict(*effects: Effect) -> Verdict:
    """The verdict on a claim that all these effects are positive."""
    clear = [each for each in effects if not abs(each.size) <= CONCLUSIVE_ERRORS * each.error]
    if not all(each.size > 0 for each in clear):
        return "did not hold"
    return "held" if len(clear) == len(effects) else "inconclusive"


def held_if(condition: object) -> Verdict:
    """The verdict on a claim that is not about the sign of an effect."""
    return "held" if condition else "did not hold"


def heading(metric: str) -> str:
    """The words for a metric of a classifier."""
    return metric.replace("_score", " accuracy").replace("_", " ")


def _cells(results: pd.DataFrame, level: str, table: Table) -> Iterator[tuple]:
    """Each cell's level and metric, then the published value and error, then ours."""
    for _, ours in summarize(results, level).iterrows():
        at = ours[level]
        errors = table.errors[at] if table.errors else [math.nan] * len(table.metrics)
        for metric, value, error in zip(table.metrics, table.values[at], errors, strict=True):
            yield at, metric, (value, error), (ours[metric], ours[f"{metric}_se"])


def side_by_side(results: pd.DataFrame, level: str, table: Table) -> pd.DataFrame:
    """A row for each level and metric, with the paper's value and ours."""
    rows: dict[float, dict[str, str]] = {}
    for at, metric, paper, ours in _cells(results, level, table):
        row = rows.setdefault(at, {level: f"{at:.3g}"})
        row[f"{heading(metric)}: paper"] = with_error(*paper)
        row[f"{heading(metric)}: ours"] = with_error(*ours)
    return pd.DataFrame(rows.values())


def agrees(metric: str, paper: tuple[float, float], ours: tuple[float, float]) -> bool:
    """Whether two values, each with its standard error or NaN, are close enough."""
    tolerance = LOSS_TOLERANCE * paper[0] if metric.endswith("loss") else ACCURACY_TOLERANCE
    combined = math.hypot(*(error for error in (paper[1], ours[1]) if not math.isnan(error)))
    return abs(ours[0] - paper[0]) <= max(tolerance, STANDARD_ERRORS * combined)


def agreement(results: pd.DataFrame, level: str, table: Table) -> Claim:
    """The claim that every cell of a ten-seed table is reproduced."""
    cells = list(_cells(results, level, table))
    misses = [
        f"{heading(metric)} at {level} {at:.3g} is {ours[0]:.4g} against {paper[0]:.4g}"
        for at, metric, paper, ours in cells
        if not agrees(metric, paper, ours)
    ]
    return Claim(
        f"{table.name}: losses within {LOSS_TOLERANCE:.0%} and accuracies within "
        f"{100 * ACCURACY_TOLERANCE:g} points, or {STANDARD_ERRORS} combined standard errors.",
        held_if(not misses),
        "; ".join([f"{len(cells) - len(misses)} of {len(cells)} values agree", *misses]) + ".",
    )


def by_seed(results: pd.DataFrame, level: str, metric: str = "train_loss") -> pd.DataFrame:
    """A metric with a row for each seed and a column for each level, in rising order."""
    return results.pivot(index="seed", columns=level, values=metric)


def listing(values: pd.Series, form: str = ".4g") -> str:
    """Values by level, as evidence."""
    pairs = (f"{value:{form}} at {level:.3g}" for level, value in values.items())
    return f"By {values.index.name}: {', '.join(pairs)}."


def rising(statement: str, values: pd.DataFrame) -> Claim:
    """The claim that values, laid out as by `by_seed`, rise from each level to the next."""
    steps = [Effect.of(step) for _, step in values.diff(axis=1).iloc[:, 1:].items()]
    evidence = f"{listing(values.mean())} Steps: {', '.join(map(str, steps))}."
    return Claim(statement, verdict(*steps), evidence)


def summary_table(
    results: pd.DataFrame, by: str | list[str], classifier: bool = True
) -> pd.DataFrame:
    """Means and standard errors where there is nothing published to set beside them."""
    summary = summarize(results, by)
    shown = summary[[by] if isinstance(by, str) else by].copy()
    for metric in METRICS:
        if metric in summary and (classifier or metric.endswith("loss")):
            shown[heading(metric)] = list(
                map(with_error, summary[metric], summary[f"{metric}_se"], strict=True)
            )
    return shown
