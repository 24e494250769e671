"""Checkpoints that version 0.1.0 left in its third epoch resume by the same call."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import Kraus
from qiskit_aer.noise import NoiseModel, QuantumError
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_qcnn_noise as qn

STORED = Path(__file__).parents[1] / "stored" / "checkpoints"
X = np.random.default_rng(0).uniform(size=(40, 4))
y = (X[:, 0] > 0.5).astype(int)
X[0, 1] = 1000  # which is scaled in another way today
STATES = np.exp(3j * X)
COMMON = {"optimizer": "adam", "max_iter": 5, "random_state": 0}
FITS = {
    "qmlp": lambda: (qn.QMLPClassifier(batch_size=20, **COMMON), X),
    "noisy qcnn": lambda: (
        qn.QCNNClassifier(noise=qn.noise.coherent_model(0.05, 0.1), **COMMON),
        X,
    ),
    "device": lambda: (
        qn.QMLPClassifier(noise=qn.noise.device_model(FakeManilaV2(), 3), **COMMON),
        X,
    ),
    "states": lambda: (qn.QCNNRegressor(**COMMON), STATES),
}


def interrupt(weights, loss):
    raise KeyboardInterrupt


@pytest.mark.parametrize("default", ["channel", "gates"])
@pytest.mark.parametrize("name", FITS)
def test_the_result_is_that_versions_unbroken_run(name, default, tmp_path):
    (model, rows), steps = FITS[name](), []
    model.set_params(checkpoint=shutil.copy(STORED / f"{name}.qnn", tmp_path), block_noise=default)
    with pytest.raises(KeyboardInterrupt):  # today's version rewrites the file
        model.set_params(callback=interrupt).fit(rows, y)
    model.set_params(callback=lambda *step: steps.append(step)).fit(rows, y)
    expected = json.loads((STORED / "unbroken.json").read_text())[name]
    assert len(steps) == 3 * 40 // (model.batch_size or 40)
    assert_allclose(model.using().predict(rows), expected["predictions"], atol=1e-7)
    assert_allclose(model.history_["loss"], expected["losses"], atol=1e-7)
    assert model.block_noise == default


def test_todays_checkpoint_tells_the_kinds_of_block_noise_apart(tmp_path):
    model, rows = FITS["noisy qcnn"]()
    model.set_params(checkpoint=tmp_path / "fit.qnn", block_noise="channel", callback=interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(rows, y)
    with pytest.raises(ValueError, match="other settings"):
        model.set_params(block_noise="gates").fit(rows, y)


def damping(rate, qubit=0, mixing=0.0):
    """Any rotation of Kraus operators into one another leaves the channel as it is."""
    kraus = np.array([[[1, 0], [0, np.sqrt(1 - rate)]], [[0, np.sqrt(rate)], [0, 0]]])
    turn = [[np.cos(mixing), np.sin(mixing)], [-np.sin(mixing), np.cos(mixing)]]
    model = NoiseModel(["ry", "rz", "cx"])
    model.add_quantum_error(QuantumError(Kraus(list(np.tensordot(turn, kraus, 1)))), "ry", [qubit])
    return model


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: [model, qn.GaussianNoise(0)]])
def test_a_checkpoint_resumes_under_noise_that_differs_only_by_rounding(wrap, tmp_path):
    model = qn.QMLPClassifier(checkpoint=tmp_path / "fit.qnn", callback=interrupt, **COMMON)
    for noise in (damping(0.1), damping(0.1 + 1e-15), damping(0.1, mixing=0.3)):
        with pytest.raises(KeyboardInterrupt):
            model.set_params(noise=wrap(noise)).fit(X, y)
    for noise in (damping(0.1 + 1e-10), damping(0.1, qubit=1), NoiseModel(["ry", "rz", "cx"])):
        with pytest.raises(ValueError, match="other settings"):
            model.set_params(noise=wrap(noise)).fit(X, y)
    with pytest.raises(ValueError, match="other settings"):
        model.set_params(noise=wrap(damping(0.1 + 1e-15))).fit(X, 1 - y)


def test_another_scale_of_the_device_does_not_resume_a_stored_checkpoint(tmp_path):
    model, rows = FITS["device"]()
    model.set_params(checkpoint=shutil.copy(STORED / "device.qnn", tmp_path))
    with pytest.raises(ValueError, match="other settings"):
        model.set_params(noise=qn.noise.device_model(FakeManilaV2(), 3 + 1e-9)).fit(rows, y)
