"""A real backend, which cannot be pickled, in clones, grid searches and sweeps."""

import copy
import math
import pickle

import joblib
import numpy as np
import pytest
from qiskit_ibm_runtime import Batch
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_validate

import qiskit_qcnn_noise as qn
from test.hardware.stand_in import PAID, TOKEN
from test.hardware.test_backends import OtherMaker

X, Y = np.linspace(0, 1, 8)[:, None], np.array([0, 1] * 4)


def estimator(backend, **options):
    settings = {"num_layers": 1, "gradient": "spsa", "max_iter": 1, "shots": 20, "random_state": 0}
    options = qn.DeviceOptions(**options) if options else None
    return qn.QMLPClassifier(backend=backend, device_options=options, **settings)


@pytest.mark.parametrize("mode", [lambda backend: backend, Batch], ids=["backend", "batch"])
@pytest.mark.parametrize(
    "duplicate", [clone, copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_a_copy_has_the_very_backend(cloud, mode, duplicate):
    backend = mode(cloud.backend(calibration_id="mine"))
    with pytest.raises(TypeError, match="pickle"):
        pickle.dumps(backend)
    model = estimator(backend).fit(X, Y)
    assert TOKEN.encode() not in pickle.dumps(model)
    twin = duplicate(model)
    assert twin.backend is backend
    twin.predict(X) if hasattr(twin, "weights_") else twin.fit(X, Y)
    assert [job.calibration_id for job in cloud.jobs.values()] == ["mine"] * 2


def test_a_grid_search_runs_in_worker_processes(cloud):
    model = estimator(cloud.backend(calibration_id="mine"), reservation="batch")
    search = GridSearchCV(model, {"alpha": [0.1, 1]}, cv=2, n_jobs=2, error_score="raise")
    search.fit(X, Y)
    billed = [(job.instance, job.calibration_id) for job in cloud.jobs.values()]
    assert billed == [(PAID, "mine")] * 9
    assert cloud.turned_away == 0
    assert all(batch.closed < math.inf for batch in cloud.sessions.values())


@pytest.mark.parametrize("options", [{}, {"max_qpu_seconds": 120}], ids=["default", "named"])
@pytest.mark.filterwarnings("ignore")
def test_workers_spend_one_budget(cloud, options):
    cloud.overrun = 15
    backend = cloud.backend()
    folds = cross_validate(
        estimator(backend, **options), X, Y, cv=4, n_jobs=2, return_estimator=True
    )
    assert np.isnan(folds["test_score"]).any()
    assert 115 < cloud.charged <= 120
    assert all(model.backend is backend for model in folds["estimator"])


def test_workers_spend_one_budget_of_shots_on_another_makers_device():
    backend = OtherMaker()
    model = estimator(backend, max_shots=400).set_params(max_iter=0).fit(X, Y)

    def attempt(rows):  # an error in a worker would end the pool, which is slow to start
        try:
            return len(model.predict(rows))
        except qn.QPUCapError:
            return 0

    done = joblib.Parallel(2)(joblib.delayed(attempt)(X + shift) for shift in range(3))
    assert 0 in done
    assert 0 < sum(backend.sent) <= 400


def test_workers_cannot_open_sessions(cloud):
    model = estimator(cloud.backend(), reservation="session")
    with pytest.raises(ValueError, match="n_jobs=1"):
        cross_validate(model, X, Y, cv=2, n_jobs=2)
    assert not cloud.sessions
