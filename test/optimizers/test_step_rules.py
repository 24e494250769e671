import numpy as np
import pytest
from numpy.testing import assert_allclose

import qiskit_qcnn_noise as qn


def rates(rule, losses, scatter=0.0):
    state, found = rule.start(1), []
    for loss in losses:
        state = rule.adapt(state, loss, scatter)
        found.append(state["rate"])
    return np.array(found)


def test_bold_driver_grows_after_a_fall_and_halves_after_a_rise():
    assert_allclose(rates(qn.BoldDriver(), [3, 2, 2.1, 2.1]), [1, 1.05, 0.525, 0.2625])
    relaxed = qn.BoldDriver(tolerance=0.2, after_small_rise=1)
    assert_allclose(rates(relaxed, [3, 2, 2.1, 2.5]), [1, 1.05, 1.05, 0.525])


def test_noise_alone_neither_collapses_nor_explodes_the_rate():
    found = rates(qn.BoldDriver(), np.random.default_rng(0).normal(1, 0.01, 300), scatter=0.01)
    assert 0.2 < found.min() <= found.max() < 5


def test_first_steps_by_hand():
    start, square = np.array([1.0, -2.0]), (lambda x: x @ x)
    assert_allclose(qn.BoldDriver(0.1, maxiter=2).minimize(square, start).x, start * 0.8 * 0.79)
    after_one = start - 0.5 * np.sign(start)
    expected = after_one - 0.5 * after_one / np.hypot(start, after_one)
    assert_allclose(qn.Adagrad(0.5, maxiter=2).minimize(square, start, lambda x: 2 * x).x, expected)
    assert_allclose(qn.Adam(0.5, maxiter=1).minimize(square, start).x, after_one)


@pytest.mark.parametrize("kind", [qn.BoldDriver, qn.Adagrad, qn.Adam])
def test_minimize_within_bounds(kind):
    optimizer = kind(**kind(maxiter=400).settings)
    result = optimizer.minimize(
        lambda x: np.sum((x - 1) ** 2), [0, 0], bounds=[(None, None), (-1, 0.5)]
    )
    assert_allclose(result.x, [1, 0.5], atol=1e-3)
    assert result.fun == pytest.approx(0.25, abs=1e-4)
    assert result.nit == 400


def test_a_nan_loss_stops_with_a_reason():
    with pytest.raises(ValueError, match="The loss is nan in epoch 1"):
        qn.BoldDriver().minimize(lambda x: np.nan, [0.0])
