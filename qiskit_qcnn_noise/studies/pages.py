"""One self-contained HTML page of tables, pictures and claims."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from qiskit_qcnn_noise.studies.assignments import versions
from qiskit_qcnn_noise.studies.plots import plot_loss_curves, plot_metric, varying_columns
from qiskit_qcnn_noise.studies.results import METRICS, histories, setting_columns, summarize
from qiskit_qcnn_noise.utils.writing import StrPath, write_atomically

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(
        color=["#1f3b73", "#d9480f", "#0b9a8d", "#e0a100", "#9c36b5", "#4d9de0", "#6b7280"]
    ),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceef1",
    "font.size": 9.5,
    "legend.edgecolor": "none",
    "legend.fontsize": 8.5,
    "legend.title_fontsize": 8.5,
}
_MOST_CURVES = 12

Verdict = Literal["held", "inconclusive", "did not hold"]


class Picture(NamedTuple):
    """A caption, and a function that draws on the axes passed as ``ax``."""

    caption: str
    draw: Callable[..., Any]


class Claim(NamedTuple):
    """A statement, the verdict on it, and the figures that decided it."""

    statement: str
    verdict: Verdict
    evidence: str


@dataclass
class Section:
    """One part of a report. Its tables go by their captions."""

    title: str = ""
    text: str = ""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    pictures: list[Picture] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)


def write_report(results: pd.DataFrame, path: StrPath, *, title: str = "Sweep") -> None:
    """Write a sweep's summary, loss curves, metrics and failures as one HTML file.

    Args:
        results: A sweep's table.
        path: The file to write.
        title: The page's heading.

    Example:
        >>> qn.studies.write_report(results, "report.html", title="Gate noise")
    """
    summary = summarize(results)
    shown = summary[[*setting_columns(results), "runs"]].copy()
    metrics = [name for name in METRICS if name in results]
    for name in metrics:
        shown[name] = list(map(with_error, summary[name], summary[f"{name}_se"], strict=True))
    means = Section("Results", "Means over the seeds, with their standard errors.", {"": shown})
    sections = [means]

    good = results[results["error"].isna()]
    varying = varying_columns(good)
    if len(good) and "loss" in histories(good) and "epoch" in histories(good):
        by = _few_enough(good, [name for name in varying if name != "condition"])
        draw = partial(plot_loss_curves, good, by)
        means.pictures.append(Picture("Training loss, with its standard deviation", draw))
    for x in varying:
        by = _few_enough(good, [name for name in varying if name != x])
        for name in metrics[-2:]:
            draw = partial(plot_metric, good, x, name, by)
            means.pictures.append(Picture(f"{name} against {x}", draw))
    if len(good) < len(results):
        failed = results.loc[results["error"].notna(), [*setting_columns(results), "seed", "error"]]
        sections.append(Section("Failed runs", tables={"": failed}))
    used = next((run.record.versions for run in good["run"]), versions())
    write_page(path, title, f"{results['run'].nunique()} runs.", sections, used)


def _few_enough(results: pd.DataFrame, names: list[str]) -> list[str]:
    """Leave out columns, to be averaged over, until the curves can be told apart."""
    while names and len(results[names].drop_duplicates()) > _MOST_CURVES:
        names = names[:-1]
    return names


def with_error(mean: float, error: float) -> str:
    """Show a number with its standard error, if it has one."""
    if pd.isna(mean):
        return ""
    return f"{mean:#.4g}" if pd.isna(error) else f"{mean:#.4g} ± {error:.2g}"


def write_page(
    path: StrPath, title: str, lead: str, sections: Sequence[Section], used: Mapping[str, str]
) -> None:
    """Write the page. Every text is escaped, and the page loads and runs nothing."""
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(picture=_picture_address, cell=cell)
    page = environment.get_template("report.html.jinja").render(
        title=title, lead=lead, sections=sections, versions=used
    )
    write_atomically(path, page.encode())


def cell(value: Any) -> str:
    """The text of one cell of a table."""
    if pd.isna(value):
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _picture_address(picture: Picture) -> str:
    with rc_context(STYLE):
        figure = Figure(figsize=(4.8, 3.4), layout="constrained")
        picture.draw(ax=figure.subplots())
        figure.savefig(drawn := io.BytesIO(), format="svg", dpi=150, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}"
