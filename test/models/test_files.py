import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import zz_feature_map
from qiskit.primitives import StatevectorEstimator
from qiskit.primitives.containers.observables_array import ObservablesArray
from qiskit.quantum_info import SparsePauliOp
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.optimizers import COBYLA
from qiskit_machine_learning.utils.loss_functions import L1Loss
from scipy.optimize import minimize
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import qiskit_qcnn_noise as qn

STORED = Path(__file__).parents[1] / "stored"
X = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), columns=["width", "height"])
LABELS = np.array(["ash", "oak", "yew"] * 4)
TARGETS = 100 + 10 * X["width"]
SHORT = {"max_iter": 2, "random_state": 0}


def own_circuit():
    encoding, weights = zz_feature_map(2), ParameterVector("w", 4)
    circuit = QuantumCircuit(2).compose(encoding)
    circuit.append(qn.SpecialUnitaryGate(weights[:3]), [1])
    circuit.crx(weights[3] ** 2 / 3, 1, 0)
    return {
        "circuit": circuit,
        "input_params": list(encoding.parameters),
        "weight_params": weights,
        "observables": ObservablesArray([SparsePauliOp(["ZI", "XX"], [1, 0.5]), "IZ"]),
    }


MODELS = {
    "qmlp": lambda: qn.QMLPClassifier(optimizer=COBYLA(30), **SHORT),
    "shots": lambda: qn.QMLPRegressor(shots=100, loss=L1Loss(), optimizer=qn.Adam(0.1), **SHORT),
    "deep": lambda: qn.DeepQMLPClassifier(
        noise=[qn.GaussianNoise(0.01), qn.noise.thermal_model(5e-6, 3e-6)], **SHORT
    ),
    "device": lambda: qn.DeepQMLPRegressor(noise=qn.noise.device_model(FakeManilaV2()), **SHORT),
    "qcnn": lambda: qn.QCNNClassifier(noise=qn.AdversarialNoise(0.1, steps=1), **SHORT),
    "stream": lambda: qn.QCNNRegressor(
        noise=qn.GaussianNoise(0.1), max_iter=1, random_state=np.random.RandomState(1)
    ),
    "circuit": lambda: qn.CircuitClassifier(**own_circuit(), **SHORT),
    "feature map": lambda: qn.QMLPClassifier(feature_map=zz_feature_map(2), **SHORT),
}


def fitted(model):
    return model.fit(X, LABELS if "Classifier" in type(model).__name__ else TARGETS)


def outputs(model):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.fixture
def path(tmp_path):
    qn.save(fitted(qn.QMLPClassifier(**SHORT)), tmp_path / "model.qnn")
    return tmp_path / "model.qnn"


def edit(path, **changes):
    document = json.loads(gzip.decompress(path.read_bytes())) | changes
    path.write_bytes(gzip.compress(json.dumps(document).encode()))


def test_a_new_process_predicts_exactly_the_same(tmp_path):
    expected = {}
    for name, make in MODELS.items():
        model = fitted(make())
        outputs(model)  # a random stream is saved where it stands, not where it began
        qn.save(model, tmp_path / f"{name}.qnn")
        expected[name] = outputs(model).tolist()
        pd.testing.assert_frame_equal(qn.load(tmp_path / f"{name}.qnn").history_, model.history_)
    script = f"""
import json, pathlib, pandas, qiskit_qcnn_noise as qn
X = pandas.DataFrame({X.to_dict("list")})
models = {{path.stem: qn.load(path) for path in pathlib.Path().glob("*.qnn")}}
methods = {{name: getattr(model, "predict_proba", model.predict) for name, model in models.items()}}
print(json.dumps({{name: method(X).tolist() for name, method in methods.items()}}))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert json.loads(printed) == expected


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        LABELS.astype(object),
        np.array([-1, 1] * 6, np.int8),
        np.array([True, False] * 6),
        pd.Series(LABELS, dtype="category"),
    ],
)
def test_labels_and_feature_names_come_back(tmp_path, labels):
    model = qn.QMLPClassifier(**SHORT).fit(X, labels)
    qn.save(model, tmp_path / "model.qnn")
    copy = qn.load(tmp_path / "model.qnn")
    np.testing.assert_array_equal(copy.predict(X), model.predict(X), strict=True)
    with pytest.raises(ValueError, match="feature names"):
        copy.predict(X[["height", "width"]])


def test_a_loaded_model_refits_under_the_same_noise(tmp_path):
    model = fitted(MODELS["deep"]())
    qn.save(model, tmp_path / "model.qnn")
    np.testing.assert_array_equal(fitted(qn.load(tmp_path / "model.qnn")).weights_, model.weights_)


@pytest.mark.parametrize(
    ("place", "make", "name"),
    [("backend", FakeManilaV2, "fake_manila"), ("estimator", StatevectorEstimator, "Statevector")],
)
def test_a_model_that_ran_elsewhere_waits_to_be_told_where(path, place, make, name):
    exact, elsewhere = qn.load(path), make()
    elsewhere.token = "a-secret-token"
    qn.save(exact.using(**{place: elsewhere}), path)
    assert b"a-secret-token" not in gzip.decompress(path.read_bytes())
    qn.save(qn.load(path), path)  # saving it again does not make it forget
    with pytest.raises(Exception, match=f"{place} '{name}.*using"):
        qn.load(path).predict(X)
    np.testing.assert_array_equal(outputs(qn.load(path).using()), outputs(exact))


def test_functions_are_left_out_and_the_weights_are_kept(tmp_path):
    def scipy_optimizer(fun, x0, jac=None, bounds=None):
        return minimize(fun, x0, jac=jac, options={"maxiter": 2})

    model = qn.QMLPClassifier(optimizer=scipy_optimizer, callback=lambda *_: None, **SHORT)
    qn.save(fitted(model), tmp_path / "model.qnn")
    with pytest.warns(UserWarning, match="optimizer, .*scipy_optimizer"):
        copy = qn.load(tmp_path / "model.qnn")
    assert copy.callback is None
    np.testing.assert_array_equal(outputs(copy), outputs(model))


def test_what_cannot_be_saved_is_named_and_the_old_file_stays(path):
    class OwnNoise(qn.GaussianNoise):
        pass

    before = path.read_bytes()
    with pytest.raises(TypeError, match="noise cannot be saved: OwnNoise"):
        qn.save(qn.load(path).using(noise=OwnNoise(0.1)), path)
    with pytest.raises(NotFittedError):
        qn.save(qn.QMLPClassifier(), path)
    with pytest.raises(TypeError, match="got LogisticRegression"):
        qn.save(LogisticRegression(), path)
    assert path.read_bytes() == before


def test_an_interrupted_save_leaves_the_old_model(path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    model, before = qn.load(path), path.read_bytes()
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        qn.save(model.using(shots=10), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_a_cut_or_a_flipped_bit_is_refused(path):
    data = path.read_bytes()
    for at in np.linspace(12, len(data) - 1, 20, dtype=int):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :], b""):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="model.qnn is damaged"):
                qn.load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 99, "written_by": "9.0"}, "model.qnn was written by the newer .* 9.0"),
        ({"format": "qiskit_qcnn_noise run"}, "model.qnn is not a saved model"),
        ({"content": {"estimator": "Popen", "settings": {}}}, "model.qnn cannot be loaded.*Popen"),
    ],
)
def test_other_files_are_refused_by_name(path, changes, message):
    edit(path, **changes)
    with pytest.raises(ValueError, match=message):
        qn.load(path)


@pytest.mark.parametrize("name", MODELS)
def test_each_kind_of_model_of_format_version_1_still_loads(name):
    expected = json.loads((STORED / "kinds" / "exact_outputs.json").read_text())[name]
    model = qn.load(STORED / "kinds" / f"{name}.qnn")
    np.testing.assert_allclose(outputs(model.using()), expected, atol=1e-9)
    assert model.history_.attrs["seed"] is not None


def test_a_model_of_format_version_1_still_loads():
    model = qn.load(STORED / "iris.qnn")
    expected = pd.read_csv(STORED / "iris_predictions.csv")
    rows = expected[model.feature_names_in_]
    assert model.noise[0] == qn.DepolarizingNoise(0.1)
    np.testing.assert_allclose(model.predict_proba(rows), expected[model.classes_], atol=1e-10)
