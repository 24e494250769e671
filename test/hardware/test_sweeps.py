"""Sweeps on a real device: priced at once, under one budget, and never paid twice."""

import math
import re

import pytest
from qiskit.transpiler import InstructionProperties
from qiskit_ibm_runtime import Batch
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import make_pipeline

import qiskit_qcnn_noise as qn
from test.hardware.stand_in import PAID
from test.hardware.test_backends import OtherMaker
from test.hardware.test_workers import X, Y, estimator

GRID = {"num_layers": [1, 2]}
BROKEN = {"status": "Failed", "reason": "No."}


def sweep(model, grid=GRID, rows=X, **settings):
    return qn.sweep(model, grid, rows, Y, **{"n_jobs": 1, "progress": False} | settings)


def trained_there(backend, cap, **settings):
    model = estimator(backend, max_qpu_seconds=cap).set_params(max_iter=2, shots=500)
    return sweep(model, X_test=X[:3], y_test=Y[:3], **settings)


def scored_there(backend, cap, **settings):
    there = {"backend": backend, "device_options": qn.DeviceOptions(max_qpu_seconds=cap)}
    conditions = {"exact": {}, "device": there, "few shots": there | {"shots": 10}}
    return sweep(estimator(None), {}, seeds=2, conditions=conditions, **settings)


def in_a_pipeline(backend, cap, **settings):
    model = make_pipeline(PCA(1), estimator(backend, max_qpu_seconds=cap))
    return sweep(model, {"qmlpclassifier__alpha": [0.1, 1]}, X * range(9), **settings)


@pytest.mark.parametrize("work", [trained_there, scored_there, in_a_pipeline])
def test_the_whole_grid_is_priced_before_the_first_job(cloud, journals, work):
    with pytest.raises(qn.QPUCapError) as refusal:
        work(cloud.backend(), 5)
    assert not cloud.jobs
    needed = float(re.search(r"needs at least (\S+) more", str(refusal.value))[1])
    assert work(cloud.backend(), needed + 0.05)["error"].isna().all()
    assert cloud.charged == pytest.approx(needed - 1, abs=0.06)  # a second was to spare
    assert not list(journals.glob("*.jsonl"))


def test_a_fake_backend_rehearses_the_refusal():
    with pytest.raises(qn.QPUCapError):
        trained_there(FakeManilaV2(), 10)


def test_a_point_that_cannot_be_priced_fails_alone(cloud):
    with pytest.warns(FitFailedWarning, match="1 of 2 runs"):
        sweep(estimator(cloud.backend()), {"shots": [20, 10**8]})
    assert len(cloud.jobs) == 2


@pytest.mark.parametrize("work", [trained_there, scored_there])
def test_workers_send_through_the_one_backend(cloud, journals, work):
    table = work(cloud.backend(calibration_id="mine"), 100, n_jobs=2)
    assert table["error"].isna().all()
    assert {(job.instance, job.calibration_id) for job in cloud.jobs.values()} == {(PAID, "mine")}
    assert cloud.turned_away == 0
    assert len(list(journals.glob("closed/*"))) >= 4
    assert not list(journals.glob("*.jsonl"))


def test_workers_spend_one_budget_and_starting_again_buys_nothing(cloud):
    cloud.overrun = 4
    with pytest.warns(FitFailedWarning, match="QPUCapError"):
        trained_there(cloud.backend(), 60, n_jobs=2)
    assert 55 < cloud.charged <= 60
    with pytest.raises(qn.QPUCapError, match="of its budget of 60 are spent"):
        trained_there(cloud.backend(), 60, n_jobs=2)
    assert cloud.charged <= 60


@pytest.mark.parametrize("stored", [False, True], ids=["in memory", "in a folder"])
@pytest.mark.parametrize(
    ("work", "jobs"), [(trained_there, 8), (scored_there, 4), (in_a_pipeline, 4)]
)
def test_calling_again_repeats_no_job_whatever_pays_for_it(cloud, tmp_path, work, jobs, stored):
    out, cloud.outcomes = tmp_path / "runs" if stored else None, [None] * (jobs - 1) + [BROKEN]
    with pytest.warns(FitFailedWarning):
        work(cloud.backend(), 100, out=out)
    assert work(Batch(cloud.backend()), 200, out=out)["error"].isna().all()
    assert len(cloud.jobs) == jobs + 1


def test_a_stored_model_is_scored_on_the_sweeps_budget(cloud, tmp_path):
    model = estimator(cloud.backend(), max_qpu_seconds=6)
    sweep(model, {}, conditions={"exact": {}}, out=tmp_path)
    sweep(model, {}, out=tmp_path)
    assert len(cloud.jobs) == 2
    with pytest.raises(qn.QPUCapError):
        model.fit(X, Y)


def test_a_sweep_that_succeeded_is_not_replayed(cloud):
    for _ in range(2):
        sweep(estimator(cloud.backend()), {})
    assert len(cloud.jobs) == 4


@pytest.mark.parametrize("kind", ["ibm", "other maker", "fake"])
def test_only_a_simulated_devices_calibration_names_a_run(cloud, tmp_path, kind):
    backend = {"ibm": cloud.backend, "other maker": OtherMaker, "fake": FakeManilaV2}[kind]()
    before = sweep(estimator(backend), {}, out=tmp_path)["run"][0]
    backend.target.update_instruction_properties("measure", (0,), InstructionProperties(1e-6, 0.2))
    after = sweep(estimator(backend), {}, out=tmp_path)["run"][0]
    assert (before.record.seconds == after.record.seconds) == (kind != "fake")


def test_options_that_change_results_name_other_runs(cloud):
    options = [
        qn.DeviceOptions(max_qpu_seconds=math.inf),
        qn.DeviceOptions(layout=[3]),
        qn.DeviceOptions(mitigate_readout=True),
        qn.DeviceOptions(sampler_options={"execution": {"rep_delay": 1e-4}}),
    ]
    model = estimator(cloud.backend()).set_params(max_iter=0)
    assert sweep(model, {"device_options": options}, conditions={0: {}})["run"].nunique() == 4
