"""Plots. Each draws on the Matplotlib axes that it is given, or on new ones, and returns them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import ArrayLike
lazy from matplotlib import pyplot

from qiskit_qcnn_noise.datasets.phases import phase_grid
from qiskit_qcnn_noise.studies.results import METRICS, histories, setting_columns, summarize
from qiskit_qcnn_noise.utils.checks import check_choice

Columns = str | Sequence[str] | None


def plot_loss_curves(
    results: pd.DataFrame, by: Columns = None, *, column: str = "loss", ax: Axes | None = None
) -> Axes:
    """Draw each setting's mean loss by epoch, in a band of one standard deviation over its runs.

    Args:
        results: A sweep's table.
        by: The columns that tell the curves apart. By default the settings that vary.
        column: The column of the histories to draw, such as ``"clean_loss"``.
        ax: Where to draw.

    Example:
        >>> qn.studies.plot_loss_curves(results, "noise")
    """
    curves = histories(results)
    check_choice("column", column, list(curves))
    names = [name for name in _columns(results, by) if name != "condition"]
    renamed = [f"{name}_setting" if f"{name}_setting" in curves else name for name in names]
    ax = _axes(ax)
    lines = {}
    for text, group in _groups(curves, renamed):
        losses = group.groupby("epoch")[column]
        mean, spread = losses.mean(), losses.std().fillna(0)
        (lines[text],) = ax.plot(mean.index, mean)
        colour = lines[text].get_color()
        ax.fill_between(mean.index, mean - spread, mean + spread, color=colour, alpha=0.18, lw=0)
    return _finish(ax, "epoch", column.replace("_", " "), lines, names)


def plot_metric(
    results: pd.DataFrame,
    x: str,
    metric: str = "test_loss",
    by: Columns = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw a metric's mean and standard error against a column, such as a noise level.

    Args:
        results: A sweep's table.
        x: The column along the axis. Numbers stand at their value, anything else in order.
        metric: The column to average.
        by: The columns that tell the lines apart. By default the other settings that vary.
        ax: Where to draw.

    Example:
        >>> qn.studies.plot_metric(results, "noise", "test_score")
    """
    check_choice("x", x, list(results))
    check_choice("metric", metric, [name for name in METRICS if name in results])
    names = [name for name in _columns(results, by) if name != x]
    ax = _axes(ax)
    levels = pd.Index(results[x].unique())
    numeric = pd.api.types.is_any_real_numeric_dtype(levels)
    if not numeric:
        texts = [_text(level) for level in levels]
        tilt = {"rotation": 25, "ha": "right"} if len("".join(texts)) > 40 else {}
        ax.set_xticks(range(len(levels)), texts, **tilt)  # type: ignore[arg-type]
    lines = {}
    for text, group in _groups(results, names):
        summary = summarize(group, x)
        summary["at"] = summary[x] if numeric else levels.get_indexer(summary[x])
        summary = summary.sort_values("at")
        errors = summary[f"{metric}_se"].fillna(0)
        lines[text] = ax.errorbar(summary["at"], summary[metric], errors, marker="o", ms=4)
    return _finish(ax, x, metric.replace("_", " "), lines, names)


def plot_phase_diagram(
    values: Any,
    points: Any = None,
    *,
    label: str = "",
    limits: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour a plane by one value for each point of a grid.

    Args:
        values: A value for each of ``points``. Without them, a table whose columns run across and
            whose rows run up, or a flat square of values. The axes then show a DataFrame's labels,
            h1 and h2 for the 2,601 test rows of ``load_phase_states``, and otherwise numbers.
        points: A row (across, up) for each value, in any order. A DataFrame names the axes.
        label: The title of the colour bar.
        limits: The ends of the colour bar. By default those of the values.
        ax: Where to draw.

    Example:
        >>> qn.studies.plot_phase_diagram(model.predict(states), points)
    """
    table = _as_plane(values, points)
    ax = _axes(ax)
    mesh = ax.pcolormesh(table.columns, table.index, table, clim=limits, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=_text(label))
    ax.grid(False)
    return _finish(ax, table.columns.name or "column", table.index.name or "row", {}, [])


def _as_plane(values: Any, points: Any) -> pd.DataFrame:
    if points is None and isinstance(values, pd.DataFrame):
        return values.sort_index().sort_index(axis=1)
    flat = np.ravel(values)
    if points is None and len(flat) == len(phase_grid()):
        points = pd.DataFrame(phase_grid(), columns=["h1 / J", "h2 / J"])
    if points is None:
        is_table = np.squeeze(values).ndim == 2
        shape = np.squeeze(values).shape if is_table else (math.isqrt(len(flat)),) * 2
        if not 0 < len(flat) == math.prod(shape):
            raise ValueError(f"{len(flat)} values fill no square: give a table, or their points.")
        return pd.DataFrame(flat.reshape(shape))
    if np.shape(points) != (len(flat), 2):
        raise ValueError(f"points must have the shape ({len(flat)}, 2), got {np.shape(points)}.")
    if not isinstance(points, pd.DataFrame):
        points = pd.DataFrame(points, columns=["across", "up"])
    if points.duplicated().any() or points.nunique().prod() != len(flat):
        raise ValueError("points must hold each point of a rectangular grid once.")
    return pd.Series(flat, pd.MultiIndex.from_frame(points)).unstack(0)


def plot_decision_regions(
    model: Any, X: Any, y: ArrayLike, *, resolution: int = 150, ax: Axes | None = None
) -> Axes:
    """Shade where a classifier of two features predicts each class, under the points ``X``.

    Args:
        model: A fitted classifier.
        X: Rows of two features, whose range is drawn.
        y: Their classes.
        resolution: The predictions along each side.
        ax: Where to draw.

    Example:
        >>> qn.studies.plot_decision_regions(model, X, y)
    """
    points, labels = np.asarray(X, dtype=float), np.asarray(y)
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(f"Decision regions need X with two features, got shape {points.shape}.")
    plane = np.meshgrid(*np.linspace(points.min(axis=0), points.max(axis=0), resolution).T)
    rows: Any = np.stack(plane, axis=-1).reshape(-1, 2)
    if isinstance(X, pd.DataFrame):
        rows = pd.DataFrame(rows, columns=X.columns)
    classes = pd.Index(model.classes_)
    regions = classes.get_indexer(model.predict(rows)).reshape(resolution, resolution)
    colours = colormaps["tab10"](np.arange(len(classes)) % 10)
    ax = _axes(ax)
    limits = (-0.5, len(classes) - 0.5)
    ax.pcolormesh(
        *plane, regions, cmap=ListedColormap(0.3 * colours + 0.7), clim=limits, rasterized=True
    )
    dots = {
        _text(name): ax.scatter(points[labels == name, 0], points[labels == name, 1], 12, [colour])
        for name, colour in zip(classes, colours, strict=True)
    }
    across, up = X.columns if isinstance(X, pd.DataFrame) else ("feature 0", "feature 1")
    return _finish(ax, across, up, dots, ["class"])


def plot_gradient_ratios(
    ratios: Mapping[float, ArrayLike],
    *,
    limits: tuple[float, float] = (-0.5, 2),
    ax: Axes | None = None,
) -> Axes:
    """Draw a histogram of noisy over clean gradients for each depolarizing p, marking 1 - p.

    Args:
        ratios: For each p, the ratios.
        limits: The range that is drawn.
        ax: Where to draw.

    Example:
        >>> qn.studies.plot_gradient_ratios({0.1: noisy_gradient / clean_gradient})
    """
    ax = _axes(ax)
    bars = {}
    for p, values in ratios.items():
        counts, edges = np.histogram(np.ravel(values), 100, limits)
        bars[_text(p)] = steps = ax.stairs(counts, edges, fill=True, alpha=0.5)
        ax.axvline(1 - p, color=steps.get_facecolor(), alpha=1, linestyle=":")
    return _finish(ax, "gradient with noise / gradient without", "count", bars, ["p"])


def varying_columns(results: pd.DataFrame) -> list[str]:
    """The settings that take more than one value in a sweep's table."""
    return [name for name in setting_columns(results) if results[name].nunique(dropna=False) > 1]


def _columns(results: pd.DataFrame, by: Columns) -> list[str]:
    if by is None:
        return varying_columns(results)
    names = [by] if isinstance(by, str) else by
    return [check_choice("by", name, list(results)) for name in names]


def _groups(frame: pd.DataFrame, names: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    if not names:
        yield "", frame
        return
    for values, group in frame.groupby(names, sort=False, dropna=False):
        yield ", ".join(map(_text, values)), group


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    return pyplot.subplots(layout="constrained")[1]


def _text(value: Any) -> str:
    """Matplotlib would read what stands between dollar signs as a formula."""
    return (f"{value:g}" if isinstance(value, float) else str(value)).replace("$", r"\$")


def _finish(ax: Axes, across: Any, up: Any, artists: dict[str, Any], names: list[str]) -> Axes:
    ax.set(xlabel=_text(across), ylabel=_text(up))
    if names and artists:
        # Naming the default location keeps Matplotlib from warning that the search is slow.
        blanks, title = [" "] * len(artists), _text(", ".join(names))
        legend = ax.legend(artists.values(), blanks, title=title, loc="best")
        for entry, text in zip(legend.get_texts(), artists, strict=True):
            entry.set_text(text)  # legend() would drop a label that starts with an underscore
    return ax
