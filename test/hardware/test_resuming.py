"""Fits on a device that fail half way and are made again, through the public interface."""

import gzip
import subprocess
import sys

import numpy as np
import pytest
from qiskit_ibm_runtime import Session
from qiskit_ibm_runtime.exceptions import IBMRuntimeError

import qiskit_qcnn_noise as qn
from test.hardware.stand_in import TOKEN, Cloud, dropped

pytestmark = pytest.mark.filterwarnings("error:The call now asks")

X = np.random.default_rng(0).uniform(size=(6, 3))
Y = np.array([0, 1] * 3)


def spsa_fit(backend, random_state=0, checkpoint=None, **options):
    options = qn.DeviceOptions(retry_delay=0, **options)
    model = qn.DeepQMLPClassifier(
        num_layers=1,
        num_blocks=2,
        gradient="spsa",
        max_iter=2,
        batch_size=3,
        random_state=random_state,
    )
    model.set_params(backend=backend, shots=100, device_options=options, checkpoint=checkpoint)
    return model.fit(X, Y)


@pytest.fixture(scope="module")
def unbroken():
    return spsa_fit(Cloud().backend(), journal=False)


@pytest.mark.parametrize("step", ["submit", "accepted", "status", "result", "usage"])
def test_an_interrupted_fit_is_made_again_for_the_price_of_one(cloud, unbroken, step):
    cloud.faults[step] = [None, dropped(), None, None, None, KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt):
        spsa_fit(cloud.backend(), reservation="batch")
    assert np.array_equal(spsa_fit(cloud.backend()).weights_, unbroken.weights_)
    assert len(cloud.jobs) == 8
    assert [session.closed < np.inf for session in cloud.sessions.values()] == [True]


def test_a_fit_that_resumes_from_a_checkpoint_takes_the_rest_from_its_journal(
    cloud, unbroken, tmp_path
):
    cloud.faults["result"] = [None] * 6 + [KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt):
        spsa_fit(cloud.backend(), checkpoint=tmp_path / "fit.qnn")
    model = spsa_fit(cloud.backend(), checkpoint=tmp_path / "fit.qnn")
    assert np.array_equal(model.weights_, unbroken.weights_)
    assert len(cloud.jobs) == 8


def test_an_unseeded_fit_goes_on_in_a_new_session(cloud):
    session = Session(cloud.backend())
    cloud.faults["submit"] = [None] * 5 + [IBMRuntimeError("The session is closed.")]
    with pytest.raises(IBMRuntimeError, match="closed"):
        spsa_fit(session, random_state=None)
    model = spsa_fit(Session(cloud.backend()), random_state=None)
    assert model.history_.attrs["device"]["job_ids"] == list(cloud.jobs)
    assert len(cloud.jobs) == 8


def test_another_seed_does_not_take_over_an_open_journal(cloud):
    cloud.faults["result"] = [None, KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt):
        spsa_fit(cloud.backend(), random_state=0)
    assert spsa_fit(cloud.backend(), random_state=1).history_.attrs["seed"] == 1
    assert len(cloud.jobs) == 2 + 8


def test_a_killed_process_loses_no_job(tmp_path):
    script = """
import os, sys
import numpy as np
from qiskit_ibm_runtime import Sampler
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
import qiskit_qcnn_noise as qn

jobs, run = [], Sampler.run
def counted(*arguments, **keywords):
    if len(jobs) == int(sys.argv[1]):
        os._exit(9)
    jobs.append(run(*arguments, **keywords))
    return jobs[-1]
Sampler.run = counted
model = qn.QCNNClassifier(blocks="two_qubit", gradient="spsa", max_iter=4, backend=FakeManilaV2())
model.fit(np.array([[0.0, 1.0], [1.0, 0.5]]), ["a", "b"])
print(len(jobs), model.n_iter_)
"""
    killed, again = (
        subprocess.run([sys.executable, "-c", script, limit], capture_output=True, text=True)
        for limit in ("3", "9")
    )
    assert (killed.returncode, again.stdout.split()) == (9, ["1", "4"]), again.stderr


def test_a_saved_model_holds_no_credential(cloud, tmp_path):
    model = spsa_fit(cloud.backend())
    qn.save(model, tmp_path / "model.qnn")
    loaded = qn.load(tmp_path / "model.qnn")
    assert TOKEN.encode() not in gzip.decompress((tmp_path / "model.qnn").read_bytes())
    assert loaded.backend is None
    assert loaded.history_.attrs["device"]["simulated"] is False
