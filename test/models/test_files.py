import gzip
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import zz_feature_map
from qiskit.primitives import StatevectorEstimator
from qiskit.primitives.containers.observables_array import ObservablesArray
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import depolarizing_error
from qiskit_aer.primitives import EstimatorV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.optimizers import COBYLA
from qiskit_machine_learning.utils.loss_functions import L1Loss
from scipy.optimize import minimize
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.storage import size_limits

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


x, u, v = map(Parameter, "xuv")
ANGLES = [u, 3 * u, -v / 2, u * v, x * u + v, (2 * v) ** 3, x / (-u * v), 0 * x, x - x, u - u + v]
NOISES = [
    qn.noise.depolarizing_model(0.02, 0.05),
    qn.noise.amplitude_damping_model(0.05),
    qn.noise.coherent_model(0.1, 0.2),
]


@pytest.mark.parametrize("seed", range(12))
def test_shared_scaled_and_cancelled_weights_come_back_under_noise(tmp_path, seed):
    rng, circuit, noise = random.Random(seed), QuantumCircuit(2), NOISES[seed % 3]
    circuit.ry(u * x, 0)
    circuit.rx(v, 1)
    for angle in rng.sample(ANGLES, 6):
        name = rng.choice(["ry", "rz", "rxx", "rzz", "cp"])
        getattr(circuit, name)(angle, *rng.sample([0, 1], 1 if name in ("ry", "rz") else 2))
    observable, rows = SparsePauliOp(["ZZ", "IX"], [1, 0.5]), X[["width"]]
    model = qn.CircuitRegressor(
        circuit=circuit, input_params=[x], weight_params=[u, v], observables=observable, noise=noise
    )
    qn.save(model.set_params(**SHORT).fit(rows, TARGETS), tmp_path / "model.qnn")
    copy = qn.load(tmp_path / "model.qnn")
    np.testing.assert_allclose(copy.predict(rows), model.predict(rows), rtol=1e-12)
    inputs, weights = copy.encode(rows[:1]), copy.weights_
    slopes = [each.network_.backward(inputs, weights)[1] for each in (copy, model)]
    np.testing.assert_allclose(*slopes, atol=1e-9)
    bound = circuit.assign_parameters({x: inputs[0, 0], u: weights[0], v: weights[1]})
    bound.save_expectation_value(observable, [0, 1])
    aer = AerSimulator(method="density_matrix", noise_model=noise).run(bound).result().data()
    assert copy.network_.features(inputs, weights).item() == pytest.approx(aer["expectation_value"])


def test_a_file_holds_the_noise_that_the_model_uses(tmp_path):
    noise = qn.noise.depolarizing_model(0.001, 0.01)
    model = fitted(qn.QMLPClassifier(noise=noise, **SHORT))
    before = outputs(model)
    noise.add_all_qubit_quantum_error(depolarizing_error(0.5, 2), "crz", warnings=False)
    qn.save(model, tmp_path / "model.qnn")
    np.testing.assert_array_equal(outputs(qn.load(tmp_path / "model.qnn")), before)


def test_a_model_that_would_not_load_is_not_saved(tmp_path, monkeypatch):
    model = fitted(MODELS["circuit"]())
    monkeypatch.setattr(size_limits, "MAX_IMPLIED", 3)
    with pytest.raises(TypeError, match="not saved.*too large to load"):
        qn.save(model, tmp_path / "model.qnn")
    assert not list(tmp_path.iterdir())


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


@pytest.mark.parametrize("path", sorted((STORED / "format_2").glob("*.qnn")), ids=lambda p: p.stem)
def test_each_kind_of_model_of_format_version_2_still_loads(path):
    expected = json.loads((STORED / "format_2" / "outputs.json").read_text())[path.stem]
    np.testing.assert_allclose(outputs(qn.load(path)), expected, atol=1e-9)


def test_labelled_gates_of_format_version_1_stay_noiseless_and_say_so():
    with pytest.warns(UserWarning, match="no noise on the gates labelled") as caught:
        model = qn.load(STORED / "labelled.qnn")
    assert len(caught) == 2  # the label of Qiskit's XXPlusYYGate, and the user's own
    expected = json.loads((STORED / "labelled_outputs.json").read_text())
    np.testing.assert_allclose(outputs(model), expected, atol=1e-9)


def test_a_model_too_wide_for_the_simulator_comes_back(tmp_path):
    inputs, circuit = ParameterVector("x", 2), QuantumCircuit(40)
    circuit.ry(u * inputs[0] + inputs[1], range(40))
    circuit.cx(range(39), range(1, 40))
    chain = EstimatorV2(options={"backend_options": {"method": "matrix_product_state"}})
    model = qn.CircuitRegressor(
        circuit=circuit, input_params=inputs, weight_params=[u], observables="Z" * 40, max_iter=0
    )
    qn.save(fitted(model.set_params(estimator=chain)), tmp_path / "model.qnn")
    copy = qn.load(tmp_path / "model.qnn").using(estimator=chain)
    np.testing.assert_allclose(outputs(copy), outputs(model))


def test_a_model_opens_on_a_machine_too_small_to_run_it(path, monkeypatch):
    expected = outputs(qn.load(path))
    monkeypatch.setenv("QCNN_NOISE_MEMORY_GB", "1e-9")
    model = qn.load(path)
    with pytest.raises(qn.TooLargeError):
        outputs(model)
    monkeypatch.delenv("QCNN_NOISE_MEMORY_GB")
    np.testing.assert_allclose(outputs(model), expected)


QCNN_ON_ANGLES = qn.QCNNClassifier(encoding="angle", **SHORT)


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        (QCNN_ON_ANGLES, {"num_qubits": 2000, "pool_size": 4}),
        (QCNN_ON_ANGLES, {"num_qubits": 9000, "blocks": "two_qubit"}),
        (qn.QMLPClassifier(**SHORT), {"num_qubits": 5000}),
        (qn.DeepQMLPClassifier(**SHORT), {"num_layers": 2000}),
    ],
)
def test_a_network_that_outgrows_its_weights_is_refused_unbuilt(path, monkeypatch, model, changes):
    qn.save(model.fit(X, LABELS), path)
    content = json.loads(gzip.decompress(path.read_bytes()))["content"]
    content["state"]["_architecture"] |= changes
    edit(path, content=content)
    monkeypatch.setattr(QuantumCircuit, "__init__", lambda *_, **__: pytest.fail("it was built"))
    with pytest.raises(ValueError, match="too large for its"):
        qn.load(path)
