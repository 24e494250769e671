import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.utils import threads


def gradient(kind):
    rng = np.random.default_rng(0)
    network = qn.QCNN(7, 2) if kind == "qcnn" else qn.QMLP(8, 1, 4)
    rows = rng.normal(size=(1501, network.num_inputs))
    return network.loss_and_gradient(rows, rows[:, 0], rng.normal(size=network.num_weights))[1]


@pytest.mark.parametrize("kind", ["qcnn", "qmlp"])
def test_results_do_not_depend_on_the_thread_count(monkeypatch, kind):
    with threads.limit_threads(1):
        alone = gradient(kind)
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    assert_array_equal(gradient(kind), alone)


def test_callers_on_several_threads_share_one_network():
    network = qn.DeepQMLP(6, 1, 2, 2, noise=qn.noise.depolarizing_model(0.01, 0.02))
    rows, weights = np.random.default_rng(0).normal(size=(400, 6)), np.ones(network.num_weights)

    def step(shift):
        return network.loss_and_gradient(rows, rows[:, 0], weights + shift)[1]

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(step, range(8)))
    assert_array_equal(together, [step(shift) for shift in range(8)])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_forked_child_works_after_its_parent_has():
    expected = gradient("qmlp")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(gradient, ["qmlp"]).get(timeout=60), expected)


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
def test_the_usual_limits_hold(monkeypatch, variable):
    monkeypatch.setattr(threads, "_cores", lambda: 8)
    monkeypatch.setenv(variable, "1")
    used = set()
    threads.run_workers(lambda tickets: used.add(threading.get_ident()), 8)
    assert threads.thread_count() == 1
    assert used == {threading.get_ident()}
