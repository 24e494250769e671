"""Every rule agrees with the adjoint on shared and scaled weights, under noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import RXXGate, RYGate
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import random_clifford
from qiskit_aer import AerSimulator, noise as aer
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_qcnn_noise as qn
from test import references as ref

a, x = Parameter("a"), Parameter("x")


def coherent_cx():
    model = aer.NoiseModel()
    model.add_all_qubit_quantum_error(aer.coherent_unitary_error(RXXGate(0.2).to_matrix()), "cx")
    return model


def turning(*angles):
    circuit = QuantumCircuit(1)
    for angle in angles:
        circuit.ry(angle, 0)
    return circuit


def random_network(seed, **options):
    """Any standard gates, whose angles share three weights at scales from 0.05 to 20."""
    rng, weights, circuit = np.random.default_rng(seed), ParameterVector("w", 3), QuantumCircuit(3)
    circuit.h(range(3))
    circuit.cp(x, 0, 1)
    names = [name for name, gate in ref.GATES.items() if gate.params]
    scales = rng.choice([0.05, 1, 4, 20], 3)
    for position in range(7):
        model = ref.GATES[rng.choice(names)]
        chosen = (position + np.arange(len(model.params))) % 3
        angles = [scales[i] * weights[i] * (x if rng.random() < 0.2 else 1) for i in chosen]
        circuit.append(model.base_class(*angles), rng.permutation(3)[: model.num_qubits].tolist())
    network = qn.CircuitNetwork(
        circuit, [x], weights, ["XIZ", "IYI", "ZZI"], input_gradients=True, seed=0, **options
    )
    return network, rng.uniform(0.5, 3, (2, 1)), rng.normal(size=3), scales


NOISES = {
    "none": lambda seed: None,
    "coherent cx": lambda seed: coherent_cx(),
    "any errors": lambda seed: ref.random_model(np.random.default_rng(seed), ["cx", "sx", "rz"]),
    "builder": lambda seed: qn.noise.coherent_model(0.1, 0.2),
    "device": lambda seed: qn.noise.device_model(FakeManilaV2(), 5),
}


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("seed", range(6))
def test_exact_rules_agree(seed, noise):
    noise = NOISES[noise](seed)
    exact, rows, weights, _ = random_network(seed, noise=noise)
    for rule, tolerance in (("parameter_shift", 1e-9), ("finite_difference", 1e-6)):
        found = random_network(seed, noise=noise, gradient=rule)[0].backward(rows, weights)
        for ours, expected in zip(found, exact.backward(rows, weights), strict=True):
            assert_allclose(ours, expected, atol=tolerance)


@pytest.mark.parametrize("rule", [None, qn.gradients.SPSA(directions=3000), "parameter_shift"])
@pytest.mark.parametrize("seed", range(6))
def test_measured_rules_agree_on_average(seed, rule):
    exact, rows, weights, scales = random_network(seed, noise=coherent_cx())
    sampled = random_network(seed, noise=coherent_cx(), shots=10**5, gradient=rule)[0]
    sampled.input_gradients = False
    found = sampled.backward(np.tile(rows[:1], (20, 1)), weights)[1].mean(axis=0)
    assert_allclose(found / scales, exact.backward(rows, weights)[1][0] / scales, atol=0.15)


@pytest.mark.parametrize(
    ("circuit", "rate"),
    [(turning(*[a] * 8), 8), (turning(8 * a), 8), (turning(a * x), 8), (turning(a / 50), 0.02)],
)
@pytest.mark.parametrize("where", [{}, {"backend": AerSimulator()}])
def test_the_default_step_suits_a_weights_frequency(circuit, rate, where):
    inputs = [x] if x in circuit.parameters else []
    network = qn.CircuitNetwork(circuit, inputs, [a], shots=1024, seed=0, **where)
    slopes = network.backward(np.full((20, len(inputs)), 8.0), [1.6 / rate])[1]
    assert slopes.mean() == pytest.approx(-rate * np.sin(1.6), rel=0.08)
    assert slopes.std() < 0.1 * rate


def test_so_does_that_of_a_shared_block_and_of_an_input():
    circuit = turning(10 * x)
    for _ in range(6):
        circuit.append(qn.SpecialUnitaryGate([0, a, 0]), [0])
    network = qn.CircuitNetwork(circuit, [x], [a], shots=1024, seed=0, input_gradients=True)
    by_rows, by_weights = network.backward(np.full((20, 1), 0.04), [0.1])
    assert [by_rows.mean(), by_weights.mean()] == pytest.approx([-10, -12], rel=0.08)


def test_so_does_that_of_upstreams_gradient():
    estimator = qn.NoisyEstimator(qn.ExactEstimator(), qn.GaussianNoise(0.015), seed=0)
    job = qn.FiniteDifferenceGradient(estimator).run(
        [turning(*[a] * 8)] * 20, [ref.observable([(0, "Z")], 1)] * 20, [[0.2]] * 20
    )
    assert np.mean(job.result().gradients) == pytest.approx(-8, rel=0.08)


def test_the_shift_rule_holds_on_an_estimator_whose_noise_is_unknown():
    circuit = QuantumCircuit(2)
    circuit.ry(1.0, 0)
    circuit.ry(0.7, 1)
    circuit.cp(a, 0, 1)
    hidden = qn.NoisyEstimator(qn.ExactEstimator(coherent_cx()), qn.DepolarizingNoise(0))
    exact, shifted = (
        qn.CircuitNetwork(circuit, [], [a], ["ZZ", "XY"], **where)
        for where in ({"noise": coherent_cx()}, {"estimator": hidden})
    )
    assert isinstance(shifted.gradient, qn.gradients.ParameterShift)
    assert_allclose(shifted.backward(None, [0.9])[1], exact.backward(None, [0.9])[1], atol=1e-12)


def test_a_power_is_differentiated_rightly():
    network = qn.CircuitNetwork(turning((2 * a) ** 3), [], [a], estimator=StatevectorEstimator())
    assert network.backward(None, [0.5])[1].item() == pytest.approx(-6 * np.sin(1))


@pytest.mark.parametrize("value", [0.3, 0.97])
def test_the_adjoint_gives_the_slope_of_the_mean_under_gaussian_noise(value):
    adjoint, measured = (
        qn.CircuitNetwork(turning(a), [], [a], noise=qn.GaussianNoise(0.1), seed=0, **rule)
        for rule in ({"gradient": "adjoint"}, {"epsilon": 0.2})
    )
    rows, weights = np.empty((40_000, 0)), [np.arccos(value)]
    expected = measured.backward(rows, weights)[1].mean()
    assert adjoint.backward(None, weights)[1].item() == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("observable", [{"ZI": 1, "IZ": 1}, {"ZI": 1, "II": 0.5}, {"ZZ": 2}])
def test_cross_entropy_refuses_an_output_that_is_no_probability(observable):
    network = qn.CircuitNetwork(QuantumCircuit(2).compose(turning(a)), [], [a], observable)
    for loss in ("cross_entropy", qn.BinaryCrossEntropy()):
        with pytest.raises(ValueError, match=r"\[-1, 1\]"):
            network.loss_and_gradient(np.empty((1, 0)), [0], [0.4], loss)


def test_cross_entropy_takes_any_observable_within_range():
    network = qn.CircuitNetwork(turning(a), [], [a], {"Z": 0.6, "X": 0.8})
    loss, _ = network.loss_and_gradient(np.empty((1, 0)), [1], [0.0], "cross_entropy")
    assert loss == pytest.approx(-np.log(0.8))


@pytest.mark.parametrize("on_device", [False, True])
def test_annotated_gates_and_cliffords_have_every_gradient(on_device):
    angle, circuit = Parameter("a"), QuantumCircuit(3)
    circuit.h([0, 1])
    circuit.append(RYGate(angle).control(2, annotated=True), [0, 1, 2])
    circuit.append(random_clifford(2, seed=1), [0, 1])
    noise = qn.noise.device_model(FakeManilaV2()) if on_device else None
    adjoint, shifted = (
        qn.CircuitNetwork(circuit, [], [angle], "ZII", noise=noise, gradient=rule)
        for rule in ("adjoint", "parameter_shift")
    )
    slope = adjoint.backward(None, [1.0])[1]
    assert slope.item() == pytest.approx(-np.sin(1) / 4, rel=0.3 if on_device else 1e-12)
    assert_allclose(shifted.backward(None, [1.0])[1], slope, atol=1e-10)
