import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, transpile
from qiskit.circuit.library import real_amplitudes, z_feature_map
from qiskit.primitives import StatevectorEstimator
from qiskit_aer.noise import NoiseModel, pauli_error
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2
from qiskit_machine_learning.algorithms import NeuralNetworkClassifier
from qiskit_machine_learning.neural_networks import SamplerQNN
from qiskit_machine_learning.optimizers import L_BFGS_B
from qiskit_machine_learning.utils.loss_functions import CrossEntropyLoss

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.simulator.planning import shifts
from test.references import measured_case, numerical_gradient, reference_chances


def case(width, rows=3):
    features, ansatz = z_feature_map(width, reps=1), real_amplitudes(width, reps=1)
    roles = {"input_params": features.parameters, "weight_params": ansatz.parameters}
    rng = np.random.default_rng(width)
    given = {"circuit": features.compose(ansatz), **roles}
    return given, rng.normal(size=(rows, width)), rng.normal(size=2 * width)


@pytest.mark.parametrize("seed", range(100, 118))
def test_outputs_are_aers_probabilities_and_all_slopes_are_numerical_ones(seed):
    rng = np.random.default_rng(seed)
    circuit, model, readout = measured_case(rng, ("none", "readout", "gates")[seed % 3])
    weights, inputs = circuit.parameters[:-2], circuit.parameters[-2:]
    network = qn.SamplerNetwork(circuit, inputs, weights, noise=model, input_gradients=True)
    X, w = rng.normal(size=(9, len(inputs))), rng.normal(size=len(weights))
    outputs, pull_back = network.vjp(X, w)
    expected = reference_chances(circuit.assign_parameters([*w, *X[8]]), model, readout)
    assert outputs[8] == pytest.approx(expected, abs=1e-9)
    by_weights = numerical_gradient(lambda point: network.forward(X, point), w)
    by_row = numerical_gradient(lambda point: network.forward(point, w)[0], X[8])
    found, pull = network.backward(X, w), rng.normal(size=outputs.shape)
    assert found[0][8] == pytest.approx(by_row, abs=1e-6)
    assert found[1] == pytest.approx(by_weights, abs=1e-6)
    assert pull_back(pull)[0][8] == pytest.approx(pull[8] @ by_row, abs=1e-6)
    assert pull_back(pull)[1] == pytest.approx(np.tensordot(pull, by_weights), abs=1e-6)


INTERPRETS = {
    "parity": (lambda k: k.bit_count() % 2, 2),
    "low bits": (lambda k: k % 4, 4),
    "modulo 3": (lambda k: k % 3, 3),
    "many": (lambda k: k // 2, 40),
    "pairs": (lambda k: (k % 2, k.bit_count()), (2, 7)),
    "constant": (lambda k: 1, 2),
}


@pytest.mark.parametrize("name", INTERPRETS)
def test_interpret_means_what_it_does_upstream(name):
    given, X, w = case(6)
    given |= dict(zip(("interpret", "output_shape"), INTERPRETS[name], strict=True))
    ours, stock = qn.SamplerNetwork(**given), SamplerQNN(**given)
    assert ours.output_shape == stock.output_shape
    assert ours.forward(X, w) == pytest.approx(stock.forward(X, w), abs=1e-9)
    slopes = stock.backward(X[0], w)[1]
    assert ours.backward(X[0], w)[1] == pytest.approx(slopes, abs=1e-9)
    outputs, pull_back = ours.vjp(X[0], w)
    assert pull_back(outputs)[1] == pytest.approx(
        outputs.ravel() @ slopes.reshape(-1, len(w)), abs=1e-9
    )
    assert ours.loss_and_gradient(X[:1], 0 * outputs, w)[1] == pytest.approx(
        2 * pull_back(outputs)[1]
    )


def test_cross_entropy_is_that_of_the_probabilities():
    given, X, w = case(3, rows=5)
    network = qn.SamplerNetwork(**given, interpret=lambda k: k % 3, output_shape=3)
    y = np.array([0, 2, 1, 1, 0])

    def upstream(point):
        return CrossEntropyLoss()(network.forward(X, point), np.eye(3)[y]).mean()

    for targets in (y, np.eye(3)[y]):
        loss, slope = network.loss_and_gradient(X, targets, w, qn.CrossEntropy(bits=True))
        assert loss == pytest.approx(upstream(w))
        assert slope == pytest.approx(numerical_gradient(upstream, w), abs=1e-6)
    assert network.loss_and_gradient(X, y, w, "cross_entropy")[0] == pytest.approx(loss * np.log(2))
    for rule in ("finite_difference", "parameter_shift"):
        other = qn.SamplerNetwork(
            **given, interpret=np.arange(8) % 3, output_shape=3, gradient=rule
        )
        found = other.loss_and_gradient(X, y, w, qn.CrossEntropy(bits=True))[1]
        assert found == pytest.approx(slope, abs=1e-5)
    with pytest.raises(ValueError, match="one-hot"):
        network.loss_and_gradient(X, 2 * np.eye(3)[y] - 1, w, "cross_entropy")


def test_what_cannot_happen_has_chance_0_and_a_finite_loss():
    circuit = QuantumCircuit(5)
    circuit.h(0)
    circuit.cx(0, range(1, 5))
    network = qn.SamplerNetwork(circuit)
    assert np.flatnonzero(network.forward(None, None)).tolist() == [0, 31]
    assert network.loss_and_gradient(None, [1], None, "cross_entropy")[0] == pytest.approx(
        np.log(1e10)
    )


@pytest.mark.parametrize("width", [3, 5])
def test_shots_are_whole_counts_with_a_multinomials_covariance(width):
    given, X, w = case(width, rows=1)
    noise = qn.noise.readout_model(0.05)
    exact = qn.SamplerNetwork(**given, noise=noise).forward(X, w)[0]
    drawn = qn.SamplerNetwork(**given, noise=noise, shots=100, seed=0).forward(X.repeat(8000, 0), w)
    assert 100 * drawn == pytest.approx(np.rint(100 * drawn), abs=1e-9)
    assert drawn.min() == 0
    assert drawn.mean(axis=0) == pytest.approx(exact, abs=2e-3)
    assert 100 * np.cov(drawn.T) == pytest.approx(
        np.diag(exact) - np.outer(exact, exact), abs=0.012
    )


@pytest.mark.parametrize("mitigates", [False, True])
def test_a_fake_backend_and_its_rehearsal_agree(mitigates):
    given, X, w = case(5, rows=2)
    backend, options = FakeManilaV2(), qn.DeviceOptions(mitigate_readout=mitigates)
    rehearsed = qn.SamplerNetwork(
        **given, noise=qn.noise.device_model(backend), device_options=options
    )
    run = qn.SamplerNetwork(**given, backend=backend, shots=50_000, seed=0, device_options=options)
    assert run.forward(X, w) == pytest.approx(rehearsed.forward(X, w), abs=0.01)
    gap = np.abs(rehearsed.forward(X, w) - qn.SamplerNetwork(**given).forward(X, w)).max()
    assert gap > 0.002


def test_a_few_bits_of_a_wide_circuit_run_under_a_devices_noise():
    given, X, w = case(30, rows=2)
    given["circuit"] = given["circuit"].compose(
        real_amplitudes(30, reps=0).assign_parameters([1] * 30)
    )
    given["circuit"].add_register(ClassicalRegister(5))
    given["circuit"].measure(range(5), range(5))
    backend = FakeFez()
    rehearsed = qn.SamplerNetwork(**given, noise=qn.noise.device_model(backend)).forward(X, w)
    assert 1e-3 < np.abs(rehearsed - qn.SamplerNetwork(**given).forward(X, w)).max() < 0.1
    run = qn.SamplerNetwork(**given, backend=backend, shots=50_000, seed=0)
    assert run.forward(X, w) == pytest.approx(rehearsed, abs=0.01)


def test_other_places_and_noise_on_the_outputs():
    given, X, w = case(5)
    exact = qn.SamplerNetwork(**given).forward(X, w)
    foreign = qn.SamplerNetwork(**given, estimator=StatevectorEstimator())
    assert foreign.forward(X, w) == pytest.approx(exact, abs=1e-9)
    noise = qn.DepolarizingNoise(0.2)
    assert qn.SamplerNetwork(**given, noise=noise).forward(X, w) == pytest.approx(
        0.8 * exact + 0.2 / 32
    )
    assert qn.SamplerNetwork(**given, noise=noise, mitigation=0.2).forward(X, w) == pytest.approx(
        exact
    )


def test_bits_that_are_measured_early_or_never():
    circuit = QuantumCircuit(1, 3)
    circuit.h(0)
    circuit.measure(0, 2)
    circuit.x(0)
    circuit.measure(0, 0)
    assert qn.SamplerNetwork(circuit).forward(None, None)[0] == pytest.approx(
        [0, 0.5, 0, 0, 0.5, 0, 0, 0]
    )
    with pytest.raises(ValueError, match="only from measurements at the end"):
        qn.SamplerNetwork(circuit, backend=FakeManilaV2())
    circuit.measure_all()
    assert qn.SamplerNetwork(circuit).forward(None, None)[0] == pytest.approx([0.5, 0.5])


def test_inside_upstreams_classifier():
    given, X, w = case(2, rows=30)
    network = qn.SamplerNetwork(**given, interpret=lambda k: k % 2, output_shape=2)
    y = network.forward(X, w).argmax(axis=1)
    model = NeuralNetworkClassifier(network, optimizer=L_BFGS_B(maxiter=30), initial_point=w + 0.5)
    assert model.fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interpret": lambda k: k % 2}, "needs output_shape"),
        ({"output_shape": 2}, "has 4 outcomes"),
        ({"interpret": lambda k: k - 1, "output_shape": 4}, "gives -1 for the outcome 0"),
        ({"interpret": lambda k: k, "output_shape": 3}, "gives 3 for the outcome 3"),
        ({"interpret": lambda k: k / 2, "output_shape": 3}, "no index"),
        ({"interpret": lambda k: k, "output_shape": (2, 2)}, "no index"),
        ({"interpret": [0, 1], "output_shape": 2}, "outputs of 4 outcomes"),
        ({"interpret": [0] * 4, "output_shape": 0}, "output_shape"),
        ({"circuit": QuantumCircuit(2, 1)}, "measures nothing"),
        ({"circuit": QuantumCircuit(40)}, "An outcome has 40 bits"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        qn.SamplerNetwork(**{"circuit": QuantumCircuit(2)} | options)


@pytest.mark.parametrize("noise", [None, qn.noise.readout_model(0.05)])
def test_a_jacobian_that_reuses_the_start_of_the_circuit_is_the_same(noise, monkeypatch):
    given, X, w = case(7, rows=20)
    expected = qn.SamplerNetwork(**given, noise=noise, gradient="parameter_shift").backward(X, w)[1]
    monkeypatch.setattr(shifts, "_WORTH_REUSING", 0)
    monkeypatch.setattr(shifts._Split, "cost", lambda *_: 0)
    assert qn.SamplerNetwork(**given, noise=noise).backward(X, w)[1] == pytest.approx(expected)


@pytest.mark.parametrize("measured", [3, 6])
def test_qubits_that_are_not_measured_leave_a_noisy_cone_that_is_too_wide(measured):
    """At the end of a chain of CX, the bits have passed all its noise."""
    circuit, rate = QuantumCircuit(40, measured), 0.02
    circuit.cx(range(39), range(1, 40))
    circuit.measure(range(40 - measured, 40), range(measured))
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(pauli_error([("XI", rate), ("II", 1 - rate)]), "cx")
    first = (1 - (1 - 2 * rate) ** (40 - measured)) / 2
    found = qn.SamplerNetwork(circuit, noise=noise).forward(None, None)[0]
    assert found[[0, -1]] == pytest.approx(
        np.array([1 - first, first]) * (1 - rate) ** (measured - 1)
    )


def test_a_circuit_that_is_laid_out_already_is_named():
    backend, (given, _, _) = FakeFez(), case(2)
    given["circuit"] = transpile(given["circuit"], backend)
    with pytest.raises(ValueError, match="before transpiling"):
        qn.SamplerNetwork(**given, backend=backend)
