"""Calls that version 0.1.0 began and left open.

Beside each journal are the jobs that the service had, and what that version went on to return.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_qcnn_noise as qn

pytestmark = pytest.mark.filterwarnings("error:The call now asks")

STORED = Path(__file__).parents[1] / "stored" / "journals"
X = np.random.default_rng(0).uniform(size=(6, 3))
Y = np.array([0, 1] * 3)


def prediction(backend):
    options = qn.DeviceOptions(max_executions=200)
    network = qn.QMLP(3, 2, 1, backend=backend, shots=100, device_options=options)
    return network.forward(X, np.linspace(0, 2, network.num_weights))


def fit(backend):
    model = qn.QMLPClassifier(num_layers=1, max_iter=3, random_state=0)
    return model.set_params(backend=backend, shots=100).fit(X, Y).weights_


def fit_by_shifts(backend):
    model = qn.QMLPClassifier(num_layers=1, gradient="parameter_shift", max_iter=2, random_state=0)
    return model.set_params(backend=backend, shots=100).fit(X, Y).weights_


def fit_with_blocks(backend):
    model = qn.QCNNClassifier(gradient="spsa", max_iter=2, random_state=0)
    return model.set_params(backend=backend, shots=100).fit(X, Y).weights_


def unseeded_fit(backend):
    model = qn.QCNNClassifier(blocks="two_qubit", gradient="spsa", max_iter=3)
    return model.set_params(backend=backend, shots=100).fit(X, Y).weights_


def restore(name, journals):
    shutil.copytree(STORED / name, journals)
    return json.loads((STORED / f"{name}.json").read_text())


@pytest.mark.parametrize("call", [prediction, fit, fit_by_shifts, fit_with_blocks, unseeded_fit])
def test_the_call_goes_on_without_a_new_job(cloud, journals, call):
    stored = restore(call.__name__, journals)
    cloud.restore(stored["jobs"])
    assert call(cloud.backend()) == pytest.approx(np.array(stored["returned"]), abs=1e-9)
    assert list(cloud.jobs) == list(stored["jobs"])
    assert not list(journals.glob("*.jsonl"))


def test_a_simulated_call_keeps_the_shots_that_it_had(journals):
    returned = restore("simulated", journals)["returned"]
    assert prediction(FakeManilaV2())[:4] == pytest.approx(np.array(returned[:4]), abs=1e-9)
