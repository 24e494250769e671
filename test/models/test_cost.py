import copy
import math

import numpy as np
import pytest
from qiskit_ibm_runtime import Session
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2
from qiskit_machine_learning.optimizers import SPSA
from sklearn.pipeline import make_pipeline

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.hardware.budget import QPUCapError
from qiskit_qcnn_noise.transpiling.targets import operations
from test.hardware.stand_in import Cloud

X = np.random.default_rng(0).uniform(size=(6, 3))
Y = np.array([0, 1] * 3)
QMLP = {"num_layers": 1, "reencode": False}


@pytest.fixture
def cloud():
    return Cloud()


def on(cloud, model, **options):
    options = qn.DeviceOptions(**{"max_qpu_seconds": math.inf, **options})
    return model.set_params(backend=cloud.backend(), shots=64, device_options=options)


def sent(cloud):
    return len(cloud.jobs), sum(cloud.circuits), cloud.shots


def counts(cost):
    return cost.jobs, cost.circuits, cost.shots


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (qn.QMLPClassifier(**QMLP, max_iter=2), {}),
        (qn.QMLPClassifier(**QMLP, optimizer=qn.BoldDriver(maxiter=3), batch_size=4), {}),
        (qn.QMLPRegressor(**QMLP, max_iter=2), {"max_executions": 2000, "mitigate_readout": True}),
        (qn.DeepQMLPClassifier(**QMLP, max_iter=2), {}),
        (qn.DeepQMLPClassifier(**QMLP, max_iter=2, gradient="parameter_shift"), {}),
        (qn.QCNNClassifier(max_iter=2, gradient="spsa"), {}),
        (qn.QMLPClassifier(**QMLP, max_iter=2, noise=qn.AdversarialNoise(0.1, steps=2)), {}),
    ],
    ids=["plain", "batches", "split", "deep", "shift", "qcnn", "adversary"],
)
def test_the_counts_of_a_fit_are_what_is_then_sent(cloud, model, options):
    cost = qn.estimate_cost(on(cloud, model, **options), X, Y)
    assert not cloud.jobs
    assert not hasattr(model, "weights_")
    model.fit(X, Y)
    assert (counts(cost), cost.kind) == (sent(cloud), "exact")
    assert cost.qpu_seconds == pytest.approx(cloud.charged, rel=0.01)


@pytest.mark.parametrize("model_type", [qn.QMLPRegressor, qn.DeepQMLPClassifier, qn.QCNNClassifier])
def test_a_prediction_is_priced_with_the_depth_and_fidelity_of_what_is_sent(cloud, model_type):
    model = model_type(max_iter=2, random_state=0).fit(X, Y).using(backend=cloud.backend())
    cost = qn.estimate_cost(model, X[:3])
    model.predict(X[:3])
    assert counts(cost) == sent(cloud)
    assert counts(qn.estimate_cost(model_type(backend=FakeManilaV2()), X[:3])) == sent(cloud)

    target = FakeManilaV2().target
    circuits = [item.circuit for job in cloud.jobs.values() for item in job.program.items]
    assert cost.two_qubit_depth == max(c.depth(lambda item: item.name == "cx") for c in circuits)
    assert cost.expected_fidelity == pytest.approx(
        min(
            math.prod(1 - target[gate.name][site].error for gate, site in operations(circuit))
            for circuit in circuits
        )
    )


def stop(weights, loss):
    raise StopIteration


@pytest.mark.parametrize(
    "settings",
    [
        {"early_stopping": True, "n_iter_no_change": 1, "tol": 10},
        {"callback": stop},
        {"optimizer": "l-bfgs-b"},
    ],
    ids=["early stopping", "callback", "line search"],
)
def test_a_fit_that_may_stop_early_is_bounded_from_above(cloud, settings):
    model = on(cloud, qn.QMLPClassifier(**QMLP, max_iter=3, random_state=0, **settings))
    cost = qn.estimate_cost(model, X, Y)
    model.fit(X, Y)
    assert cost.kind == "upper bound"
    assert all(0 < real < bound for real, bound in zip(sent(cloud), counts(cost), strict=True))


def test_a_foreign_optimiser_is_priced_by_running_it(cloud):
    optimizer = SPSA(maxiter=3, learning_rate=0.1, perturbation=0.1)
    model = on(cloud, qn.QMLPClassifier(**QMLP, optimizer=optimizer))
    cost = qn.estimate_cost(model, X, Y)
    model.fit(X, Y)
    assert (counts(cost), cost.kind) == (sent(cloud), "typical")


def test_pricing_a_warm_start_changes_nothing(cloud):
    model = qn.QMLPClassifier(**QMLP, max_iter=3, random_state=0).fit(X, Y)
    model = model.using(backend=FakeManilaV2(), shots=64)
    model.set_params(warm_start=True, max_iter=2, gradient="spsa")
    unpriced = copy.deepcopy(model)
    assert qn.estimate_cost(model, X, Y).circuits == 2 * 3 * len(X)
    assert np.array_equal(model.fit(X, Y).weights_, unpriced.fit(X, Y).weights_)


def test_an_epoch_of_the_qcnn_papers_recipe_takes_seven_qpu_hours():
    states = np.random.default_rng(0).normal(size=(51, 512)).astype(complex)
    model = qn.QCNNRegressor(pool_size=3, readout="x", max_iter=1, backend=FakeFez())
    cost = qn.estimate_cost(model, states, np.zeros(51))
    assert cost.circuits == 51 * (1 + 2 * 513)
    assert cost.qpu_seconds / 3600 == pytest.approx(6.9, abs=0.1)
    assert cost.expected_fidelity < 0.05
    assert "circuits 52,377" in str(cost)


@pytest.mark.parametrize("settings", [{}, {"early_stopping": True}], ids=str)
def test_a_fit_over_the_default_cap_is_refused_before_its_first_job(cloud, settings):
    model = qn.QMLPClassifier(**QMLP, backend=Session(cloud.backend()), **settings)
    with pytest.raises(QPUCapError, match="max_qpu_seconds"):
        model.fit(X, Y)
    assert not cloud.jobs


def test_a_cap_of_a_second_more_than_the_forecast_is_enough(cloud):
    model = on(cloud, qn.QMLPClassifier(**QMLP, max_iter=3))
    seconds = qn.estimate_cost(model, X, Y).qpu_seconds
    with pytest.raises(QPUCapError):
        on(cloud, model, max_qpu_seconds=seconds + 0.99).fit(X, Y)
    assert not cloud.jobs
    assert on(cloud, model, max_qpu_seconds=seconds + 1).fit(X, Y).n_iter_ == 3


def test_a_fit_that_may_stop_in_time_runs_up_to_the_cap(cloud):
    model = qn.QMLPClassifier(**QMLP, callback=lambda weights, loss: None)
    with pytest.raises(QPUCapError):
        on(cloud, model, max_qpu_seconds=11).fit(X, Y)
    assert model.n_iter_ == len(cloud.jobs) == 3


def test_what_has_no_price_is_refused():
    with pytest.raises(ValueError, match="backend="):
        qn.estimate_cost(qn.QMLPClassifier(), X, Y)
    with pytest.raises(TypeError, match="last step"):
        qn.estimate_cost(make_pipeline(qn.QMLPClassifier()), X, Y)
