"""Bars in a terminal but not in a log, and long kernels that can be stopped."""

import io
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.assembly import program
from qiskit_qcnn_noise.utils import progress, threads

X, y = load_iris(return_X_y=True)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(monkeypatch, stream, call, patience=0):
    monkeypatch.setattr(progress, "PATIENCE", patience)
    monkeypatch.setattr("sys.stderr", stream)
    call()
    return stream.getvalue()


def fit():
    return qn.QMLPClassifier(random_state=0).fit(X, y)


def gradient():
    network, rng = qn.QMLP(6, 1, 3), np.random.default_rng(0)
    rows = rng.normal(size=(300, 6))
    return network.loss_and_gradient(rows, rows[:, 0], rng.normal(size=network.num_weights))[1]


def test_a_long_fit_shows_both_of_its_parts_and_ends_the_same(monkeypatch):
    unseen, seen = fit(), []
    text = shown(monkeypatch, Terminal(), lambda: seen.append(fit()))
    assert "choosing alpha" in text
    assert "QMLPClassifier" in text
    assert_array_equal(seen[0].weights_, unseen.weights_)


@pytest.mark.parametrize(("limit", "value"), [("CYCLES_TO_WATCH", 0), ("WORKING_SET", 1000)])
def test_one_long_step_shows_a_bar(monkeypatch, limit, value):
    assert shown(monkeypatch, Terminal(), gradient) == ""
    monkeypatch.setattr(costs, limit, value)
    assert "simulating" in shown(monkeypatch, Terminal(), gradient)


def test_logs_workers_and_quick_calls_get_no_bar(monkeypatch):
    assert shown(monkeypatch, io.StringIO(), fit) == ""
    assert shown(monkeypatch, Terminal(), fit, patience=1e6) == ""
    with ThreadPoolExecutor(1) as pool:
        assert shown(monkeypatch, Terminal(), lambda: pool.submit(fit).result()) == ""


@pytest.mark.parametrize("stream", [None, SimpleNamespace(write=pytest.fail)])
def test_a_fit_needs_no_real_stream(monkeypatch, stream):
    monkeypatch.setattr("sys.stderr", stream)
    assert fit().score(X, y) > 0.9


def test_a_watched_kernel_counts_every_step_and_gives_the_same(monkeypatch):
    unwatched, counts = gradient(), []

    def counted(work, most, steps):
        tickets = np.zeros(2, np.int64)
        work(tickets)
        counts.append(tickets[1] / steps)

    monkeypatch.setattr(costs, "CYCLES_TO_WATCH", 0)
    assert_array_equal(gradient(), unwatched)
    monkeypatch.setattr(program, "run_watched", counted)
    gradient()
    assert counts == [1, 1]


def test_a_kernel_that_is_told_to_stop_takes_no_further_step(monkeypatch):
    tickets = []

    def stopped(work, most, steps):
        tickets.append(np.array([0, -steps - 5]))
        work(tickets[-1])
        assert tickets[-1][1] == -steps - 4

    monkeypatch.setattr(costs, "CYCLES_TO_WATCH", 0)
    monkeypatch.setattr(program, "run_watched", stopped)
    with np.errstate(all="ignore"):  # the outputs are never written
        qn.QMLP(6, 1, 3).forward(np.ones((300, 6)), np.ones(qn.QMLP(6, 1, 3).num_weights))
    assert tickets


def test_ctrl_c_returns_while_the_workers_are_busy_and_tells_them_to_stop(monkeypatch):
    returned, told = threading.Event(), Future()

    def interrupted(workers, timeout):
        raise KeyboardInterrupt

    monkeypatch.setattr(threads, "wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        threads.run_watched(lambda tickets: told.set_result(returned.wait(60) * tickets[1]), 1, 10)
    returned.set()
    assert told.result(60) < 0


def test_an_error_of_a_worker_is_raised():
    with pytest.raises(ZeroDivisionError):
        threads.run_watched(lambda tickets: 1 / 0, 2, 10)
