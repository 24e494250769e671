import copy
import subprocess
import sys
from functools import partial
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import qasm3, qpy
from qiskit.quantum_info import Statevector
from qiskit_machine_learning import optimizers as upstream
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification

import qiskit_qcnn_noise as qn
from test import references as ref

X, y = load_iris(return_X_y=True)
MODEL = qn.noise.depolarizing_model(0.02, 0.1)
EVERY_NOISE = [
    MODEL,
    qn.GaussianNoise(1e-3),
    qn.DepolarizingNoise(0.1),
    qn.AdversarialNoise(0.02, steps=2),
]
CLASSIFIERS = [qn.QMLPClassifier, qn.DeepQMLPClassifier, qn.QCNNClassifier]


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_one_seed_fixes_a_run_under_every_noise_at_once(kind):
    def run(seed):
        model = kind(noise=EVERY_NOISE, shots=500, batch_size=25, max_iter=2, random_state=seed)
        return model.fit(X[::3], y[::3]).predict_proba(X)

    assert_array_equal(run(0), run(0))
    assert not np.allclose(run(0), run(1))


@pytest.mark.parametrize(
    "optimizer",
    [
        "bold_driver",
        qn.Adagrad(),
        "adam",
        "L-BFGS-B",
        "BFGS",
        "SLSQP",
        "COBYLA",
        "trust-constr",
        upstream.L_BFGS_B(),
        upstream.ADAM(lr=0.1),
        upstream.GradientDescent(learning_rate=0.3),
        upstream.COBYLA(),
        partial(minimize, method="CG"),
    ],
)
def test_every_optimiser_learns_and_calls_back_once_a_step(optimizer):
    calls = []
    model = qn.QMLPClassifier(num_layers=1, optimizer=optimizer, max_iter=25, random_state=0)
    model.set_params(callback=lambda weights, loss: calls.append((weights, loss))).fit(X, y)
    assert 5 < len(calls) == len(model.history_) == model.n_iter_ <= 25
    assert_allclose([loss for _, loss in calls], model.history_["loss"])
    assert model.mean_loss(X, y) < clone(model).set_params(max_iter=0).fit(X, y).mean_loss(X, y)


@pytest.mark.parametrize("optimizer", ["adam", "lbfgs", upstream.SPSA(maxiter=50)])
def test_a_callback_can_end_the_fit(optimizer):
    calls = []

    def stop_soon(weights, loss):
        calls.append(weights)
        if len(calls) == 3:
            raise StopIteration

    model = qn.QMLPClassifier(optimizer=optimizer, callback=stop_soon).fit(X, y)
    assert len(calls) == 3
    assert model.weights_.shape == calls[0].shape


def test_history_and_progress(capsys):
    model = qn.QMLPClassifier(
        noise=qn.GaussianNoise(0.01), max_iter=4, track_clean_loss=True, verbose=True
    )
    history = model.fit(X, y).history_
    assert list(history.columns) == ["epoch", "loss", "learning_rate", "clean_loss"]
    assert list(history["epoch"]) == [1, 2, 3, 4]
    assert history["clean_loss"].iloc[-1] == pytest.approx(model.using().mean_loss(X, y))
    assert history.attrs["gradient"] == "FiniteDifference"
    assert history.attrs["epsilon"] > 0.05
    assert history.attrs["optimizer"].startswith("Adam")
    assert "4/4" in capsys.readouterr().err


@pytest.mark.parametrize("where", [{"shots": 200}, {"batch_size": 10}])
def test_the_bold_drivers_rate_survives_noise_and_batches(where):
    model = qn.QMLPClassifier(
        num_layers=1, optimizer=qn.BoldDriver(0.3), max_iter=40, random_state=0, **where
    )
    rates = model.fit(X[::2], y[::2]).history_["learning_rate"]
    assert 0.003 < rates.min() <= rates.max() < 3
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("optimizer", ["adam", "lbfgs"])
def test_early_stopping_goes_back_to_the_best_weights(optimizer):
    rows, labels = make_classification(80, 6, flip_y=0.4, random_state=0)
    steps = []
    model = qn.QMLPClassifier(
        optimizer=optimizer, early_stopping=True, validation_fraction=0.3, n_iter_no_change=5
    )
    model.set_params(max_iter=300, random_state=0, callback=lambda w, _: steps.append(w)).fit(
        rows, labels
    )
    best = model.history_["validation_loss"].idxmin()
    assert model.n_iter_ == best + 6
    assert_array_equal(model.weights_, steps[best])
    assert model.history_["validation_score"].between(0, 1).all()


def noisy_model(optimizer, **options):
    noise = [qn.GaussianNoise(1e-3), qn.AdversarialNoise(0.05, steps=2)]
    settings = {"noise": noise, "batch_size": 60, "max_iter": 6, "random_state": 0} | options
    return qn.QMLPClassifier(num_layers=1, optimizer=optimizer, **settings)


@pytest.mark.parametrize("optimizer", ["bold_driver", "adagrad", "adam"])
def test_stopping_and_going_on_equals_one_run(optimizer, tmp_path):
    whole = noisy_model(optimizer).fit(X, y)
    qn.save(noisy_model(optimizer, max_iter=3, warm_start=True).fit(X, y), tmp_path / "half.qnn")
    halves = qn.load(tmp_path / "half.qnn").fit(X, y)
    assert_array_equal(halves.weights_, whole.weights_)
    pd.testing.assert_frame_equal(halves.history_, whole.history_)
    singles = noisy_model(optimizer)
    for _ in range(6):
        singles.partial_fit(X, y, classes=[0, 1, 2])
    assert_array_equal(singles.weights_, whole.weights_)
    assert_array_equal(whole.weights_, copy.deepcopy(whole).fit(X, y).weights_)


def interrupt_at(step):
    steps = iter(range(step))

    def callback(weights, loss):
        if next(steps, None) is None:
            raise KeyboardInterrupt

    return callback


@pytest.mark.parametrize("options", [{}, {"early_stopping": True}, {"random_state": None}])
def test_ctrl_c_leaves_a_usable_model_and_the_checkpoint_resumes(tmp_path, options):
    path, steps = tmp_path / "fit.qnn", []
    stopped = noisy_model("bold_driver", checkpoint=path, callback=interrupt_at(10), **options)
    with pytest.raises(KeyboardInterrupt):
        stopped.fit(X, y)
    assert stopped.predict(X).shape == y.shape
    assert qn.load(path).n_iter_ == 3
    with pytest.raises(ValueError, match="unfinished fit with other settings"):
        clone(stopped).fit(X[1:], y[1:])
    resumed = clone(stopped).set_params(callback=lambda *step: steps.append(step)).fit(X, y)
    assert len(steps) == 9
    assert_array_equal(qn.load(path).weights_, resumed.weights_)
    if resumed.random_state is not None:
        assert_array_equal(
            resumed.weights_, noisy_model("bold_driver", **options).fit(X, y).weights_
        )


def test_a_killed_fit_resumes(tmp_path):
    script = f"""
import os, time, qiskit_qcnn_noise as qn
from sklearn.datasets import load_iris
def die(weights, loss):
    time.sleep(0.05)
    if qn.load({str(tmp_path / "fit.qnn")!r}).n_iter_:
        os._exit(9)
qn.QMLPClassifier(shots=100, max_iter=200, gradient="spsa", random_state=0, callback=die,
    checkpoint={str(tmp_path / "fit.qnn")!r}).fit(*load_iris(return_X_y=True))
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    model = qn.QMLPClassifier(shots=100, max_iter=200, gradient="spsa", random_state=0)
    assert 0 < qn.load(tmp_path / "fit.qnn").n_iter_ < 200
    resumed = clone(model).set_params(checkpoint=tmp_path / "fit.qnn").fit(X, y)
    assert_array_equal(resumed.weights_, model.fit(X, y).weights_)


def test_scipy_goes_on_from_the_saved_weights(tmp_path):
    model = qn.QMLPClassifier(
        max_iter=12, checkpoint=tmp_path / "fit.qnn", callback=interrupt_at(8), random_state=0
    )
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    losses = clone(model).set_params(callback=None).fit(X, y).history_["loss"]
    assert len(losses) == 12
    assert losses.is_monotonic_decreasing


def test_a_failed_fit_keeps_the_fitted_model(tmp_path):
    model = qn.QMLPClassifier(max_iter=5).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="one class"):
        model.fit(X[:, :2], 0 * y)
    with pytest.raises(OSError, match="missing"):
        model.set_params(checkpoint=tmp_path / "missing" / "fit.qnn").fit(X[:, :2], y)
    assert_array_equal(model.predict_proba(X), before)


def test_using_replaces_the_place_and_leaves_the_original():
    noisy = qn.QMLPClassifier(noise=MODEL, max_iter=10, random_state=0).fit(X, y)
    before, settings = noisy.predict_proba(X), MODEL.to_dict()
    clean = noisy.using()
    assert clean.noise is None
    assert np.abs(clean.predict_proba(X) - before).max() > 0.01
    assert_allclose(clean.using(noise=MODEL).predict_proba(X), before, atol=1e-12)
    assert_allclose(clone(noisy).fit(X, y).predict_proba(X), before, atol=1e-12)
    assert_allclose(
        noisy.using(estimator=qn.ExactEstimator(MODEL)).predict_proba(X), before, atol=1e-12
    )
    assert_allclose(clean.set_params(noise=MODEL).predict_proba(X), before, atol=1e-12)
    clean.weights_ += 1
    assert_array_equal(noisy.predict_proba(X), before)
    assert str(MODEL.to_dict()) == str(settings)
    with pytest.raises(ValueError, match="attack"):
        noisy.using(noise=qn.AdversarialNoise(0.1))


def test_each_copy_draws_its_own_shots():
    def draws():
        model = qn.QMLPClassifier(max_iter=3, random_state=0).fit(X, y)
        return [model.using(shots=50).predict_proba(X) for _ in range(2)]

    assert not np.allclose(*draws())
    assert_array_equal(draws(), draws())


def test_class_weight_is_a_sample_weight():
    rows, labels = X[50:115], y[50:115]
    shares = np.where(labels == 1, 65 / 100, 65 / 30)
    model = qn.QMLPClassifier(max_iter=10, random_state=0)
    weighted = clone(model).set_params(class_weight="balanced").fit(rows, labels)
    assert_allclose(weighted.weights_, model.fit(rows, labels, shares).weights_, atol=1e-8)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_bound_circuits_export_and_give_the_models_values(kind):
    model = kind(max_iter=3, random_state=0).fit(X, y)
    last, file = model.bound_circuits(X[7:8])[0][-1], BytesIO()
    qpy.dump(last, file)
    network = model.network_
    expected = network.features(model.encode(X[7:8]), model.weights_)[0]
    for circuit in (qpy.load(BytesIO(file.getvalue()))[0], qasm3.loads(qasm3.dumps(last))):
        paulis = network.chain.stages[-1].task.paulis
        found = [
            Statevector(circuit).expectation_value(ref.observable(p, circuit.num_qubits)).real
            for p in paulis
        ]
        assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("kind", "targets"),
    [(qn.QMLPClassifier, [0, 1, 2, 1] * 3), (qn.QMLPRegressor, np.c_[np.arange(12), np.ones(12)])],
)
def test_one_run_gives_the_loss_and_the_score(kind, targets):
    rows = np.random.default_rng(0).normal(size=(12, 2))
    model = kind(max_iter=2, random_state=0).fit(rows, targets)
    once, first, second = (model.using(shots=20, random_state=1) for _ in range(3))
    expected = first.mean_loss(rows, targets), second.score(rows, targets)
    assert once.loss_and_score(rows, targets) == expected
    assert np.array_equal(once.predict(rows), second.predict(rows))  # as many shots are drawn
