import io

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from qiskit_qcnn_noise import studies
from qiskit_qcnn_noise.datasets import phase_grid


def test_loss_curves_are_means_in_bands_of_one_deviation(results, ax):
    assert studies.plot_loss_curves(results, ax=ax) is ax
    losses = np.array([run.history["loss"] for run in results["run"][:3]])
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == ["0.5, 1", "0.5, 2"]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), losses.mean(axis=0))
    top = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx((losses.mean(axis=0) + losses.std(axis=0, ddof=1)).max())


def test_a_metric_is_drawn_in_the_order_of_its_levels(results, ax):
    studies.plot_metric(results, "noise", ax=ax)
    expected = results.query("num_layers == 1").groupby("noise")["test_loss"].mean()
    np.testing.assert_allclose(ax.lines[0].get_xydata(), expected.reset_index())


def test_the_phase_diagram_has_h1_across(ax):
    studies.plot_phase_diagram(phase_grid()[:, 0] / 1.6, limits=(0, 2), ax=ax)
    np.testing.assert_allclose(ax.collections[0].get_array()[0], np.linspace(0, 1, 51), atol=1e-5)
    assert ax.get_xlim() == pytest.approx((-0.016, 1.616), abs=1e-5)
    assert (ax.get_xlabel(), ax.collections[0].get_clim()) == ("h1 / J", (0, 2))


@pytest.mark.parametrize("shape", [(20, 20), (400,), (400, 1), (10, 40)])
def test_a_users_own_values_get_neither_the_papers_axes_nor_its_range(ax, shape):
    studies.plot_phase_diagram(np.linspace(-2, 7, 400).reshape(shape), ax=ax)
    assert ax.collections[0].get_clim() == (-2, 7)
    assert (ax.get_xlabel(), ax.get_xlim()) == ("column", (-0.5, 39.5 if 40 in shape else 19.5))


@pytest.mark.parametrize("as_table", [False, True])
def test_a_phase_diagram_has_the_users_own_axes(ax, as_table):
    rows = pd.DataFrame([(g, t, g + t) for g in (30, 10, 20) for t in (2, 1)], columns=[*"gTv"])
    given = [rows.pivot(index="T", columns="g", values="v")[[30, 10, 20]]]
    studies.plot_phase_diagram(*(given if as_table else [rows["v"], rows[["g", "T"]]]), ax=ax)
    assert ax.collections[0].get_array().tolist() == [[11, 21, 31], [12, 22, 32]]
    assert (ax.get_xlabel(), ax.get_xlim()) == ("g", (5, 35))
    assert (ax.get_ylabel(), ax.get_ylim()) == ("T", (0.5, 2.5))


@pytest.mark.parametrize(
    ("points", "message"),
    [(None, "no square"), ([[0, 1]], "shape"), ([[0, 0], [1, 1], [2, 2]], "rectangular")],
)
def test_values_that_fill_no_grid_are_refused(ax, points, message):
    with pytest.raises(ValueError, match=message):
        studies.plot_phase_diagram([1, 2, 3], points, ax=ax)


def test_decision_regions_follow_the_model(ax):
    X = pd.DataFrame({"width": [0, 0, 1, 1], "height": [0, 9, 0, 9]})
    y = ["thin", "thin", "wide", "wide"]
    studies.plot_decision_regions(KNeighborsClassifier(1).fit(X, y), X, y, resolution=4, ax=ax)
    assert ax.collections[0].get_array().tolist() == [[0, 0, 1, 1]] * 4
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("width", "height")


def test_gradient_ratios_are_counted_and_marked(ax):
    studies.plot_gradient_ratios({0.2: [0.8, 0.81, 1000]}, ax=ax)
    assert ax.patches[0].get_data().values.sum() == 2
    assert ax.lines[0].get_xdata()[0] == 0.8


def test_labels_stay_text(results, ax):
    names = {0.0: "_hidden", 0.2: r"$\nonsense$", 0.5: "<b>"}
    studies.plot_loss_curves(results.assign(noise=results["noise"].map(names)), "noise", ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert "_hidden" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_unknown_columns_are_named(results, ax):
    with pytest.raises(ValueError, match="x must be one of 'noise'.*got 'sigma'"):
        studies.plot_metric(results, "sigma", ax=ax)
