"""Outliers, heavy tails, and data that come in batches."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.preprocessing import minmax_scale

import qiskit_qcnn_noise as qn

CLASSIFIERS = [qn.QMLPClassifier, qn.DeepQMLPClassifier, qn.QCNNClassifier]
REGRESSORS = [qn.QMLPRegressor, qn.DeepQMLPRegressor, qn.QCNNRegressor]
Z = np.random.default_rng(0).normal(size=(2400, 3))
SUM = Z[:, 0] + Z[:, 1]
TRAIN, TEST = slice(400), slice(400, None)


def score(kind, X, y):
    return kind(max_iter=60, random_state=0).fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST])


@cache
def clean_score(kind):
    return score(kind, Z, SUM > 0 if kind in CLASSIFIERS else SUM)


def with_outliers(table, *values):
    table = table.copy()
    table.reshape(len(table), -1)[: len(values), 0] = values
    return table


def angles(X, **options):
    return (
        qn.QMLPClassifier(mix_features=False, max_iter=0, **options)
        .fit(X, np.arange(len(X)) % 2)
        .encode(X)
    )


SPOILT = {
    "one outlier": with_outliers(Z, 1000),
    "near outliers": with_outliers(Z, 8, -12, 20),
    "outliers of all sizes": with_outliers(Z, 50, 1e4, -1e9, 1e200),
    "a code for missing values": with_outliers(Z, *[-999] * 4),
    "log-normal": np.exp(2 * Z),
    "Student": stats.t(1.5).ppf(stats.norm.cdf(Z)),
    "Pareto": 1 / stats.norm.sf(Z),
}


@pytest.mark.parametrize("name", SPOILT)
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_outliers_and_heavy_tails_cost_at_most_two_points(kind, name):
    assert score(kind, SPOILT[name], SUM > 0) > clean_score(kind) - 0.02


@pytest.mark.parametrize("kind", REGRESSORS)
def test_a_regressor_bears_them_in_x_and_in_y(kind):
    for name in ("one outlier", "log-normal"):
        assert score(kind, SPOILT[name], SUM) > clean_score(kind) - 0.02
    with pytest.warns(UserWarning, match="y has outliers"):
        assert score(kind, Z, with_outliers(SUM, 30, -1000, 1e200)) > clean_score(kind) - 0.02


@pytest.mark.filterwarnings("error")
def test_a_tail_that_the_targets_follow_is_kept():
    X = np.exp(Z[TRAIN])
    model = qn.QMLPRegressor(mix_features=False, max_iter=0).fit(X, X[:, 0])
    assert_allclose(model.encode(X)[:, 0], np.pi * minmax_scale(X[:, 0]), atol=1e-12)
    model.fit(Z[TRAIN], SUM[TRAIN] + 100 * (Z[TRAIN, 0] > 1.5))
    model.set_params(loss="squared_error").fit(Z[TRAIN], with_outliers(SUM[TRAIN], 1e6))


@pytest.mark.parametrize("common", [0.5, 0.9])
def test_an_outlier_does_not_hide_a_column_of_two_values(common):
    column = with_outliers((stats.norm.cdf(Z[TRAIN, :1]) > common) * 1.0, 1000, 0, 1)
    assert np.diff(angles(column)[1:3, 0]) > 2


def test_plain_tables_and_a_given_range_are_scaled_along_a_straight_line():
    for X in (load_iris().data, Z[TRAIN], stats.norm.cdf(Z[:8]), (Z > 2) * 1.0):
        assert_array_equal(angles(X), angles(X, feature_range=(0, np.pi)))
    X = SPOILT["one outlier"]
    assert_allclose(angles(X, feature_range=(0, np.pi)), np.pi * minmax_scale(X), atol=1e-12)


def test_the_scaling_moves_smoothly_as_a_value_leaves_the_rest_or_a_tail_grows():
    column = Z[:200, :1]
    for tables in (
        [with_outliers(column, value) for value in np.geomspace(2, 30, 80)],
        [np.exp(power * column) for power in np.linspace(0.1, 1.5, 80)],
    ):
        found = np.array([angles(table)[1:, 0] for table in tables])
        assert np.abs(np.diff(found, axis=0)).max() < 0.2
        assert (np.diff(found[:, np.argsort(column[1:, 0])]) >= 0).all()


def streamed(model, first, X, y, **options):
    model.partial_fit(*first, **options)
    for batch in np.tile(np.arange(400).reshape(-1, 40), (12, 1)):
        model.partial_fit(X[batch], y[batch])
    return model.score(X[TEST], y[TEST])


X4 = np.column_stack([Z, Z[::-1, 0]])
FIRST_BATCHES = {
    "a constant column": X4[:40] * [0, 1, 1, 1],
    "a narrow range": X4[:40] / 100,
    "one row": X4[:1],
}


@pytest.mark.parametrize("name", FIRST_BATCHES)
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_partial_fit_outgrows_its_first_batch(kind, name):
    rows, y = FIRST_BATCHES[name], X4[:, 0] > 0
    assert streamed(kind(random_state=0), (rows, y[: len(rows)]), X4, y, classes=[0, 1]) > 0.9


@pytest.mark.parametrize("options", [{}, {"encoding": "angle"}])
def test_a_warm_start_learns_a_column_that_was_constant(options):
    X, y = X4, X4[:, 0] > 0
    model = qn.QCNNClassifier(max_iter=40, warm_start=True, random_state=0, **options)
    model.fit(X[:40] * [0, 1, 1, 1], y[:40])
    assert model.fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST]) > 0.93


@pytest.mark.parametrize("size", [1e-6, 1e6])
def test_partial_fit_outgrows_targets_that_start_constant(size):
    model = qn.QMLPRegressor(optimizer=qn.Adam(0.02), random_state=0)
    assert streamed(model, (Z[:40], np.zeros(40)), Z, size * SUM) > 0.9


def test_going_on_keeps_what_was_learnt():
    model = qn.QMLPRegressor(max_iter=20, warm_start=True, random_state=0).fit(Z[TRAIN], SUM[TRAIN])
    before = model.predict(Z)
    model.set_params(max_iter=0).fit(with_outliers(Z[TEST], 1000), 50 * SUM[TEST])
    assert_allclose(model.predict(Z), before, atol=1e-9)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_partial_fit_recovers_from_a_column_that_starts_constant_but_for_an_outlier(kind):
    first, y = Z[:40].copy(), Z[:, 0] > 0
    first[:, 0] = [1000] + [0] * 39
    model = kind(random_state=0).partial_fit(first, y[:40], classes=[False, True])
    for start in [*range(0, 400, 40)] * 6:
        model.partial_fit(Z[start : start + 40], y[start : start + 40])
    assert model.score(Z[TEST], y[TEST]) > 0.93
