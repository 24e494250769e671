import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.primitives import BackendEstimatorV2, StatevectorEstimator
from qiskit_aer import noise as aer
from qiskit_aer.primitives import EstimatorV2 as AerEstimator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.simulator import costs
from test import references as ref


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def case(network, count=5, seed=0):
    rng = np.random.default_rng(seed)
    targets = rng.normal(size=(count, *network.output_shape))
    return (
        rng.normal(size=(count, network.num_inputs)),
        targets,
        rng.normal(size=network.num_weights),
    )


@pytest.mark.parametrize("rule", ["parameter_shift", "finite_difference"])
@pytest.mark.parametrize("seed", range(6))
def test_rules_agree_with_the_adjoint_on_random_circuits(rule, seed):
    task = ref.random_task(np.random.default_rng(seed), 3, 25)
    used = [
        [p for p in group if p in task.circuit.parameters] for group in (task.inputs, task.weights)
    ]
    observables = [ref.observable(pauli, 3) for pauli in task.paulis]
    exact, other = (
        qn.CircuitNetwork(task.circuit, *used, observables, gradient=name, input_gradients=True)
        for name in ("adjoint", rule)
    )
    rows, _, weights = case(exact)
    for found, expected in zip(
        other.backward(rows, weights), exact.backward(rows, weights), strict=True
    ):
        if expected is not None:
            assert_allclose(found, expected, atol=1e-11 if rule == "parameter_shift" else 1e-7)


@pytest.mark.parametrize("rule", ["parameter_shift", "finite_difference"])
@pytest.mark.parametrize(
    "noise", [None, [qn.noise.depolarizing_model(0.01, 0.1), qn.DepolarizingNoise(0.1)]]
)
def test_rules_flow_through_blocks_and_chunks(monkeypatch, rule, noise):
    exact, other = (
        qn.DeepQMLP(3, 2, 1, 3, noise=noise, bias=True, gradient=g) for g in (None, rule)
    )
    expected = exact.loss_and_gradient(*case(exact))
    monkeypatch.setattr(costs, "WORKING_SET", 300)
    found = other.loss_and_gradient(*case(exact))
    assert found[0] == pytest.approx(expected[0], abs=1e-12)
    assert_allclose(found[1], expected[1], atol=1e-7)


@pytest.mark.parametrize(
    "build", [lambda **k: qn.QCNN(4, 2, **k), lambda **k: qn.DeepQMLP(2, 1, 1, 2, **k)]
)
def test_a_large_step_shows_its_true_bias(build):
    exact, coarse = build(), build(gradient="finite_difference", epsilon=0.1)
    rows, targets, weights = case(exact)
    own = exact.chain.num_weights
    by_hand = ref.numerical_gradient(
        lambda w: np.mean((exact.forward(rows, w) - targets) ** 2), weights, 0.1
    )
    found = coarse.loss_and_gradient(rows, targets, weights)[1]
    assert_allclose(found[:own], by_hand[:own], atol=1e-12)
    assert np.abs(found - exact.loss_and_gradient(rows, targets, weights)[1]).max() > 1e-4


def test_spsa_is_right_on_average():
    exact = qn.DeepQMLP(2, 1, 1, 2)
    rough = qn.DeepQMLP(2, 1, 1, 2, gradient=qn.gradients.SPSA(directions=600), seed=0)
    assert (
        cosine(rough.loss_and_gradient(*case(exact))[1], exact.loss_and_gradient(*case(exact))[1])
        > 0.98
    )


@pytest.mark.parametrize("where", [{"shots": 1024}, {"noise": qn.GaussianNoise(1e-2)}])
@pytest.mark.parametrize(
    "build",
    [
        lambda **k: qn.QCNN(4, 2, **k),
        lambda **k: qn.QMLP(4, 2, 2, **k),
        lambda **k: qn.DeepQMLP(4, 2, 2, 2, **k),
    ],
)
def test_the_default_step_points_the_right_way(build, where):
    exact, noisy = build(), build(seed=0, **where)
    assert isinstance(noisy.gradient, qn.gradients.FiniteDifference)
    own = exact.chain.num_weights
    found, expected = (net.loss_and_gradient(*case(exact, 30))[1][:own] for net in (noisy, exact))
    assert cosine(found, expected) > 0.85


def test_a_hopeless_step_warns():
    with pytest.warns(qn.gradients.SmallStepWarning, match="drown"):
        qn.QMLP(2, 2, 1, shots=1000, gradient="finite_difference", epsilon=1e-4)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: qn.QCNN(4, 2, gradient="parameter_shift"), "SU.N. blocks csu2, su4, su8"),
        (
            lambda: qn.QMLP(2, 2, 1, gradient="adjoint", estimator=StatevectorEstimator()),
            "simulator",
        ),
        (lambda: qn.QMLP(2, 2, 1, gradient="adjoint", epsilon=0.1), "epsilon"),
        (lambda: qn.QMLP(2, 2, 1, gradient="backprop"), "gradient must be one of"),
        (lambda: qn.QMLP(2, 2, 1, epsilon=0), "epsilon"),
    ],
)
def test_what_cannot_work_is_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("estimator", [StatevectorEstimator(), AerEstimator(), qn.ExactEstimator()])
@pytest.mark.parametrize("rule", [None, "finite_difference"])
def test_networks_run_on_any_estimator(estimator, rule):
    exact, other = (
        qn.DeepQMLP(2, 2, 1, 2),
        qn.DeepQMLP(2, 2, 1, 2, estimator=estimator, gradient=rule),
    )
    assert_allclose(
        other.loss_and_gradient(*case(exact, 2))[1],
        exact.loss_and_gradient(*case(exact, 2))[1],
        atol=1e-6,
    )


@pytest.mark.parametrize("encoding", ["amplitude", "angle"])
@pytest.mark.parametrize("estimator", [StatevectorEstimator(), AerEstimator()])
def test_the_qcnn_runs_on_any_estimator(estimator, encoding):
    exact, other = (qn.QCNN(3, 2, encoding=encoding, estimator=e) for e in (None, estimator))
    rows, _, weights = case(exact, 2)
    assert_allclose(other.forward(rows, weights), exact.forward(rows, weights), atol=1e-9)


def test_noise_of_aers_estimator_lands_or_the_call_fails():
    def on_aer(name, width):
        model = aer.NoiseModel()
        model.add_all_qubit_quantum_error(aer.depolarizing_error(0.2, width), name)
        options = {"backend_options": {"noise_model": model, "method": "density_matrix"}}
        return qn.QMLP(3, 2, 1, estimator=AerEstimator(options=options)), model

    network, model = on_aer("cx", 2)
    rows, _, weights = case(network)
    assert_allclose(
        network.forward(rows, weights),
        qn.QMLP(3, 2, 1, noise=model).forward(rows, weights),
        atol=1e-9,
    )
    with pytest.raises(ValueError, match="touches nothing"):
        on_aer("ccx", 3)[0].forward(rows, weights)


def test_observables_follow_the_layout_of_an_estimators_backend():
    estimator = BackendEstimatorV2(backend=FakeManilaV2(), options={"seed_simulator": 0})
    exact, other = qn.QMLP(3, 2, 1), qn.QMLP(3, 2, 1, estimator=estimator, shots=4000)
    weights = np.array([0.1, 0.2, 0.1, -1.5, 0, 1.5, *np.ones(6)])
    assert_allclose(
        other.features(np.zeros(3), weights), exact.features(np.zeros(3), weights), atol=0.3
    )
