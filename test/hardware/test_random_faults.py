"""Fits and sweeps under random faults, made again until they return or the budget ends."""

import os
import warnings
from functools import cache

import numpy as np
import pytest
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.exceptions import IBMError, RuntimeJobFailureError

import qiskit_qcnn_noise as qn
from test.hardware.clock import CLOCK
from test.hardware.stand_in import OPEN, TOKEN, Cloud, dropped

pytestmark = pytest.mark.filterwarnings("error:The call now asks")

X, Y = np.array([[0.1], [0.9], [0.3], [0.7]]), np.array([0, 1, 0, 1])
SEEDS = int(os.environ.get("QCNN_NOISE_FAULT_SEEDS", 6))
STEPS = ["submit", "accepted", "status", "result", "usage", "search", "close"]


class Killed(BaseException):
    pass


def model(backend, options, **settings):
    settings = {"num_layers": 1, "gradient": "spsa", "shots": 50, "random_state": 0, **settings}
    return qn.QMLPClassifier(backend=backend, device_options=options, **settings)


def fit(backend, options, out):
    return model(backend, options, max_iter=3, batch_size=2).fit(X, Y).weights_.tolist()


def sweep(backend, options, out):
    estimator, grid = model(backend, options, max_iter=1), {"num_layers": [1, 2]}
    with warnings.catch_warnings(action="ignore"):
        table = qn.sweep(estimator, grid, X, Y, out=out, n_jobs=1, progress=False)
    if table["error"].notna().any():
        cause = table["error"].dropna().iloc[0]
        raise (qn.QPUCapError if cause.startswith("QPUCapError") else IBMError)(cause)
    return [run.model.weights_.tolist() for run in table["run"]], table["train_loss"].tolist()


@cache
def undisturbed(work):
    cloud = Cloud()
    return work(cloud.backend(), qn.DeviceOptions(max_executions=300), None), cloud


def stormy(random):
    cloud = Cloud()
    cloud.overrun = random.choice([0.5, 1, 1.5, 3])
    cloud.billing_seconds = random.choice([0, 20, 250])
    cloud.queue_seconds = random.choice([0, 5, 350])
    cloud.batch_seconds = random.choice([1, 2])  # less than a job takes
    internal = {"status": "Failed", "reason": "Internal error."}
    cloud.outcomes = [internal if random.random() < 0.1 else None for _ in range(20)]
    for step in STEPS:
        faults = [dropped, lambda: RequestsApiError("Busy.", 429), Killed, lambda: None]
        if step == "result":
            faults[1] = str  # an empty answer
        drawn = random.choice(faults, 30, p=[0.15, 0.05, 0.05, 0.75])
        cloud.faults[step] = [fault() for fault in drawn]
    return cloud


@pytest.mark.parametrize("work", [fit, sweep])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_fault_costs_a_second_too_many_or_changes_the_result(work, seed, tmp_path):
    random = np.random.default_rng(seed)
    wanted, calm = undisturbed(work)
    cloud, is_tight = stormy(random), seed % 4 == 3
    cap = round(calm.charged * (1.3 if is_tight else 6))
    cloud.overrun = 3 if is_tight else cloud.overrun
    out = tmp_path / "runs" if seed % 2 else None
    settings = {
        "max_executions": 300,
        "retries": int(random.integers(3)),
        "reservation": "batch" if seed % 3 == 0 else None,
    }

    def attempts():
        for attempt in range(100):
            if attempt == 0 or random.random() < 0.5:  # a new process, with a new budget
                backend = cloud.backend(instance=OPEN)
                options = qn.DeviceOptions(max_qpu_seconds=cap, **settings)
            try:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "The batch could not be closed")
                    return work(backend, options, out)
            except Killed, IBMError, RuntimeJobFailureError, ConnectionError:
                CLOCK.sleep(random.choice([0, 1000]))
        pytest.fail("It never got through.")

    if is_tight:
        with pytest.raises(qn.QPUCapError):
            attempts()
        assert cloud.charged <= cap
        cap *= 10
    assert attempts() == wanted
    assert cloud.charged <= cap
    assert cloud.completed == calm.completed
    if seed == 0:  # the storm does reach batches
        assert cloud.expired
    assert not any(TOKEN in path.read_text("latin1") for path in tmp_path.rglob("*.*"))
