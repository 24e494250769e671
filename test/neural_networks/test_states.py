"""States and ``raw_feature_vector`` as the input of a user's circuit."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import StatePreparation, efficient_su2, real_amplitudes
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import DensityMatrix, Pauli, Statevector, random_density_matrix
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.circuit.library import raw_feature_vector
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN

import qiskit_qcnn_noise as qn
from test.references import aer_density, numerical_gradient, random_states

RNG = np.random.default_rng(0)
NOISE = qn.noise.amplitude_damping_model(0.02, 0.1)


def preparing(state):
    circuit = QuantumCircuit(len(state).bit_length() - 1)
    circuit.append(StatePreparation(state), circuit.qubits)
    return circuit


@pytest.mark.parametrize("width", [2, 5])
@pytest.mark.parametrize("noise", [None, NOISE])
def test_every_form_of_state_starts_any_circuit(width, noise):
    circuit, states = efficient_su2(width, reps=1), random_states(RNG, 2, width)
    w, pauli = RNG.normal(size=circuit.num_parameters), "XY" + "I" * (width - 2)
    given = {"weight_params": circuit.parameters, "takes_states": True, "noise": noise}
    estimating = qn.CircuitNetwork(circuit, observables=pauli, **given)
    sampling = qn.SamplerNetwork(circuit, **given)
    mixed = [random_density_matrix(2**width, seed=seed) for seed in range(2)]
    forms = [3 * states, [*map(Statevector, states)], [*map(preparing, states)]]
    for starts, each in ((states, forms), (mixed, [mixed, np.array(mixed)])):
        ends = [aer_density(circuit.assign_parameters(w), noise, start) for start in starts]
        for X in each:
            expected = [end.expectation_value(Pauli(pauli)).real for end in ends]
            assert estimating.forward(X, w)[:, 0] == pytest.approx(expected, abs=1e-9)
            chances = np.array([end.probabilities() for end in ends])
            assert sampling.forward(X, w) == pytest.approx(chances, abs=1e-9)
        numerical = numerical_gradient(lambda point, X=X: sampling.forward(X, point), w)
        assert sampling.backward(X, w)[1] == pytest.approx(numerical, abs=1e-7)
    outputs, pull_back = sampling.vjp(3 * states, w)
    pull = RNG.normal(size=outputs.shape)

    def total(parts):
        return np.vdot(pull, sampling.forward(parts[0] + 1j * parts[1], w))

    real, imaginary = numerical_gradient(total, 3 * np.array([states.real, states.imag]))
    assert pull_back(pull)[0] == pytest.approx(real + 1j * imaginary, abs=1e-7)
    assert sampling.vjp(mixed, w)[1](pull)[0] is None


def raw_circuit(is_nested=False):
    """Amplitudes on two of three qubits, out of order, after a gate on the third."""
    raw, ansatz, circuit = raw_feature_vector(4), real_amplitudes(3, reps=1), QuantumCircuit(3)
    circuit.h(1)
    if is_nested:
        circuit.append(raw, [2, 0])
    else:
        circuit.compose(raw, [2, 0], inplace=True)
    roles = {"input_params": list(raw.parameters)[::-1], "weight_params": list(ansatz.parameters)}
    return {"circuit": circuit.compose(ansatz), **roles}


def end_state(row, w, noise=None):
    start = QuantumCircuit(3)
    start.append(StatePreparation(row[::-1], normalize=True), [2, 0])
    rest = QuantumCircuit(3)
    rest.h(1)
    rest.compose(real_amplitudes(3, reps=1).assign_parameters(w), inplace=True)
    return aer_density(rest, noise, DensityMatrix(start))


@pytest.mark.parametrize(("noise", "is_nested"), [(None, False), (None, True), (NOISE, False)])
def test_a_raw_feature_vector_has_values_and_slopes_in_networks_and_primitives(noise, is_nested):
    given, X, w = (
        raw_circuit(is_nested) | {"input_gradients": True},
        RNG.normal(size=(3, 4)),
        np.arange(6.0),
    )
    X[0, 1:3] = 0
    sampler, estimator = qn.ExactSampler(noise), qn.ExactEstimator(noise)
    on_estimator = {"estimator": estimator, **given}
    networks = [
        qn.SamplerNetwork(**given, noise=noise),
        SamplerQNN(**given, sampler=sampler, gradient=qn.AdjointSamplerGradient(sampler)),
        qn.CircuitNetwork(**given, noise=noise),
        EstimatorQNN(**on_estimator, gradient=qn.AdjointGradient(estimator)),
        EstimatorQNN(**on_estimator, gradient=qn.FiniteDifferenceGradient(estimator)),
    ]
    chances = np.array([end_state(row, w, noise).probabilities() for row in X])
    by_row = numerical_gradient(lambda row: end_state(row, w, noise).probabilities(), X[0])
    by_weights = numerical_gradient(lambda point: end_state(X[0], point, noise).probabilities(), w)
    for network in networks:
        mix = (
            np.eye(8)
            if network.output_shape == (8,)
            else np.diag(Pauli("ZZZ").to_matrix()).real[None]
        )
        assert network.forward(X, w) == pytest.approx(chances @ mix.T, abs=1e-9)
        for found, expected in zip(network.backward(X, w), (by_row, by_weights), strict=True):
            assert found[0] == pytest.approx(mix @ expected, abs=1e-6)


def test_a_raw_feature_vector_is_the_same_bound_swept_or_padded():
    circuit, sampler = raw_circuit()["circuit"].measure_all(False), qn.ExactSampler(NOISE)
    values = RNG.normal(size=(2, 10))
    padded = circuit.assign_parameters({circuit.parameters[0]: values[1, 0]})
    pubs = [(circuit, values), circuit.assign_parameters(values[1]), (padded, values[1, 1:])]
    swept, *others = sampler.run(pubs).result()
    expected = end_state(values[1, 3::-1], values[1, 4:], NOISE).probabilities_dict()
    for found in (swept.data.meas[1], *(other.data.meas for other in others)):
        assert found.get_counts() == pytest.approx(expected)


def test_a_raw_feature_vector_runs_in_every_place():
    given, X, w, backend = raw_circuit(), RNG.normal(size=(2, 4)), np.arange(6.0), FakeManilaV2()
    exact = qn.SamplerNetwork(**given)
    foreign = qn.SamplerNetwork(**given, estimator=StatevectorEstimator())
    assert foreign.forward(X, w) == pytest.approx(exact.forward(X, w), abs=1e-9)
    assert foreign.backward(X, w)[1] == pytest.approx(exact.backward(X, w)[1], abs=1e-9)
    rehearsed = qn.SamplerNetwork(**given, noise=qn.noise.device_model(backend)).forward(X, w)
    assert 0.005 < np.abs(rehearsed - exact.forward(X, w)).max() < 0.15
    run = qn.SamplerNetwork(**given, backend=backend, shots=50_000, seed=0)
    assert run.forward(X, w) == pytest.approx(rehearsed, abs=0.01)
    (bound,) = exact.bound_circuits(X[0], w)
    assert Statevector(bound).probabilities() == pytest.approx(exact.forward(X, w)[0])


def test_a_raw_feature_vector_needs_only_its_own_qubits():
    raw = raw_feature_vector(4)
    circuit = QuantumCircuit(60).compose(raw, [58, 59])
    circuit.cx(59, 0)
    network = qn.CircuitNetwork(circuit, raw.parameters, observables="I" * 59 + "Z")
    assert network.forward([1, 1, 1, 2], None)[0, 0] == pytest.approx(-3 / 7)


def test_what_cannot_work_is_named():
    raw, angle = raw_feature_vector(2), Parameter("angle")
    late, more, twice = QuantumCircuit(1), raw.copy(), raw.copy()
    late.h(0)
    more.ry(angle, 0)
    twice.ry(raw.parameters[0], 0)
    for arguments, message in [
        ((late.compose(raw), raw.parameters), "before all else on its qubits"),
        ((more, more.parameters), "must be the input_params"),
        ((raw, None, raw.parameters), "must be the input_params"),
        ((twice, raw.parameters), "uses nowhere else"),
    ]:
        with pytest.raises(ValueError, match=message):
            qn.CircuitNetwork(*arguments)
    with pytest.raises(ValueError, match="leave input_params out"):
        qn.SamplerNetwork(raw, raw.parameters, takes_states=True)
    with pytest.raises(ValueError, match="Row 1 is all zero"):
        qn.SamplerNetwork(raw, raw.parameters).forward([[1, 0], [0, 0]], None)
