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
    studies.plot_phase_diagram(phase_grid(5)[:, 0] / 1.6, ax=ax)
    np.testing.assert_allclose(ax.collections[0].get_array()[0], np.linspace(0, 1, 5), atol=1e-5)
    assert ax.get_xlim() == pytest.approx((-0.2, 1.8), abs=1e-5)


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
