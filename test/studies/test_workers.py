import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.studies.store import Store
from qiskit_qcnn_noise.utils.threads import thread_count

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.FitFailedWarning")

QUIET = {"seeds": 3, "progress": False}


def grid():
    return {"noise": [None, qn.GaussianNoise(0.01)], "shots": [None, 50]}


@pytest.fixture(scope="module")
def serial(tiny, data):
    return qn.sweep(tiny, grid(), **data, **QUIET, n_jobs=1)


def test_results_depend_on_neither_order_nor_workers(tiny, data, serial):
    backwards = {name: values[::-1] for name, values in grid().items()}
    results = qn.sweep(tiny, backwards, **data, seeds=[2, 1, 0], progress=False, n_jobs=2)
    pd.testing.assert_frame_equal(results[::-1].reset_index(drop=True), serial, check_exact=True)


def test_joblibs_multiprocessing_backend_gives_the_same(tiny, data, serial):
    with parallel_config("multiprocessing"):
        results = qn.sweep(tiny, grid(), **data, **QUIET, n_jobs=2)
    pd.testing.assert_frame_equal(results, serial, check_exact=True)


def test_a_worker_that_dies_fails_only_its_own_run_and_workers_share_the_cores(data):
    class Probe(DummyClassifier):  # local, so that it reaches the workers by value
        def fit(self, X, y):
            if self.constant == 2:
                os._exit(1)
            return self

        def score(self, X, y):
            return thread_count()

    with pytest.warns(FitFailedWarning, match="1 of 4 runs failed"):
        results = qn.sweep(Probe(), {"constant": range(4)}, **data, progress=False, n_jobs=2)
    assert results["error"].notna().tolist() == [False, False, True, False]
    assert "TerminatedWorkerError" in results["error"][2]
    assert results["train_score"].max() <= max(os.cpu_count() // 2, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_after_a_kill_in_mid_write_only_the_rest_is_done(tiny, data, serial, tmp_path):
    script = """
import itertools, os, signal, qiskit_qcnn_noise as qn
writes = itertools.count(1)
os.fsync = lambda _: next(writes) == 10 and os.kill(os.getpid(), signal.SIGKILL)
X, X_test, y, y_test = qn.datasets.make_stand_in("disc", size=12)
qn.sweep(
    qn.QMLPClassifier(num_layers=1, max_iter=3, optimizer=qn.Adagrad(0.5)),
    {"noise": [None, qn.GaussianNoise(0.01)], "shots": [None, 50]},
    X, y, X_test=X_test, y_test=y_test, seeds=3, out=".", n_jobs=1,
)
"""
    killed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert len(list(tmp_path.glob(".*.partial"))) == 1
    finished = {path: path.stat().st_ino for path in tmp_path.glob("*.run")}
    assert len(finished) == 4
    results = qn.sweep(tiny, grid(), **data, **QUIET, out=tmp_path, n_jobs=1)
    pd.testing.assert_frame_equal(results, serial, check_exact=True)
    assert {path: path.stat().st_ino for path in finished} == finished


def test_dask_survives_losing_a_worker_half_way(tiny, data, serial, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    add, added = Store.add, []

    def add_and_kill(store, *outcome):
        add(store, *outcome)
        added.append(outcome)
        if len(added) == 2:
            assert any(client.processing().values())
            os.kill(workers[0], signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)

    def slow(*_):  # so that work is still under way when the worker dies
        time.sleep(0.05)

    monkeypatch.setattr(Store, "add", add_and_kill)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers = list(client.run(os.getpid).values())
        monkeypatch.chdir(tmp_path)  # the workers stay elsewhere, and are told of no folder
        model = qn.QMLPClassifier(**tiny.get_params() | {"callback": slow})
        results = qn.sweep(model, grid(), **data, **QUIET, out="runs", client=client)
        assert workers[0] not in client.run(os.getpid, on_error="ignore").values()
    pd.testing.assert_frame_equal(results.iloc[:, :-1], serial.iloc[:, :-1], check_exact=True)
    assert len(added) == len(list(tmp_path.glob("runs/*.qnn"))) == 12
