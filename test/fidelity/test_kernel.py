import copy
import pickle
import tracemalloc
from functools import reduce
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, z_feature_map, zz_feature_map
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import Statevector
from qiskit_aer import noise as aer
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.algorithms import QSVC, QSVR, PegasosQSVC
from qiskit_machine_learning.circuit.library import raw_feature_vector
from qiskit_machine_learning.exceptions import QiskitMachineLearningError
from qiskit_machine_learning.kernels import (
    FidelityQuantumKernel,
    FidelityStatevectorKernel,
    TrainableFidelityStatevectorKernel,
)
from qiskit_machine_learning.kernels.algorithms import QuantumKernelTrainer
from qiskit_machine_learning.optimizers import COBYLA
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.hardware import measurements
from qiskit_qcnn_noise.simulator.assembly import program
from qiskit_qcnn_noise.simulator.costs import MEMORY_VARIABLE
from test import references as ref
from test.hardware.stand_in import Cloud

SEEDS = st.integers(0, 2**32 - 1)
DAMPING = qn.noise.amplitude_damping_model(0.02, 0.05)


class Unchanged(qn.OutputNoise):
    """It changes nothing, but makes the kernel run a circuit for each pair."""

    def apply(self, values, rng):
        return values


def rows(count, features, seed=0):
    return np.random.default_rng(seed).uniform(0, 2, (count, features))


def there_and_back(feature_map, x, y):
    return feature_map.assign_parameters(x).compose(feature_map.assign_parameters(y).inverse())


def aer_chance(feature_map, x, y, model, read_as_zero=(1, 0)):
    state = ref.unlabelled_density(there_and_back(feature_map, x, y), model)
    return state.probabilities() @ reduce(np.kron, [read_as_zero] * feature_map.num_qubits)


def aer_kernel(feature_map, X, Y, *noise):
    return np.array([[aer_chance(feature_map, x, y, *noise) for y in Y] for x in X])


def random_case(rng, names=ref.GATES, blocks=False, **options):
    """A kernel with its weights assigned, its feature map with them bound, and two sets of rows."""
    task = ref.random_task(rng, rng.integers(1, 5), rng.integers(1, 14), names, blocks=blocks)
    circuit = task.circuit
    circuit.ry(task.inputs[0], rng.integers(circuit.num_qubits))
    weights = {p: rng.normal() for p in task.weights if p in circuit.parameters}
    kernel = qn.FidelityKernel(circuit, reversed(weights), **options)
    kernel.assign_training_parameters(weights)
    return kernel, circuit.assign_parameters(weights), *rng.normal(size=(2, 2, kernel.num_features))


def trainable_map():
    weights, circuit = ParameterVector("w", 2), QuantumCircuit(2)
    circuit.ry(weights[0], 0)
    circuit.ry(weights[1], 1)
    return circuit.compose(zz_feature_map(2)), weights


@given(SEEDS)
def test_without_noise_it_is_the_overlap_of_statevectors(seed):
    kernel, bound, X, Y = random_case(np.random.default_rng(seed), blocks=True)
    left, right = (np.array([Statevector(bound.assign_parameters(r)) for r in R]) for R in (X, Y))
    assert_allclose(kernel.evaluate(X, Y), abs(left.conj() @ right.T) ** 2, rtol=0, atol=1e-9)
    assert_allclose(kernel.evaluate(X), abs(left.conj() @ left.T) ** 2, rtol=0, atol=1e-9)


@pytest.mark.parametrize("by_pair", [False, True])
@given(SEEDS)
@settings(max_examples=10)
def test_under_noise_it_is_aers_density_matrix(by_pair, seed):
    rng = np.random.default_rng([seed, by_pair])
    model, (up, down) = ref.random_model(rng, [*ref.AER_GATES, "sdg"]), rng.uniform(0, 0.1, 2)
    model.add_all_qubit_readout_error(aer.ReadoutError([[1 - up, up], [down, 1 - down]]))
    noise = [model, Unchanged()] if by_pair else model
    kernel, bound, X, Y = random_case(rng, ref.AER_GATES, noise=noise)
    expected = aer_kernel(bound, X[:1], Y, model, (1 - up, down))
    assert_allclose(kernel.evaluate(X[0], Y), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("block_noise", ["gates", "channel"])
def test_trained_blocks_get_the_noise_that_a_network_gives_them(block_noise):
    x, y, w = ParameterVector("x", 2), ParameterVector("y", 2), ParameterVector("w", 15)
    circuit = QuantumCircuit(2)
    for turn in (circuit.ry, circuit.rx):
        turn(x[0], 0), turn(x[1], 1)
        circuit.append(qn.SpecialUnitaryGate(list(w)), [0, 1])
    whole = circuit.compose(circuit.assign_parameters(dict(zip(x, y, strict=True))).inverse())
    options, pair, weights = {"noise": DAMPING, "block_noise": block_noise}, rows(1, 4), rows(1, 15)
    zzz = qn.CircuitNetwork(whole, [*x, *y], w, ["IZ", "ZI", "ZZ"], **options).forward(
        pair, weights
    )
    kernel = qn.FidelityKernel(circuit, w, **options)
    kernel.assign_training_parameters(weights[0])
    assert kernel.evaluate(pair[:, :2], pair[:, 2:]) == pytest.approx((1 + zzz.sum()) / 4, abs=1e-9)


def test_readout_error_alone_needs_no_density_matrix(monkeypatch):
    monkeypatch.setenv(MEMORY_VARIABLE, "0.02")
    feature_map, X = zz_feature_map(11, reps=1, entanglement="linear"), rows(2, 11) / 20
    kernel = qn.FidelityKernel(feature_map, noise=qn.noise.readout_model(0.01, 0.2))
    chances = Statevector(there_and_back(feature_map, *X)).probabilities()
    assert kernel.evaluate(*X) == pytest.approx(chances @ reduce(np.kron, [[0.99, 0.2]] * 11))


@pytest.mark.parametrize("layout", [None, [0, 2, 4]], ids=["own layout", "through other qubits"])
def test_a_rehearsal_is_aer_on_the_circuit_that_the_backend_gets(layout):
    backend, feature_map, (x, y) = FakeManilaV2(), zz_feature_map(3, reps=1), rows(2, 3) / 4
    options = {"device_options": qn.DeviceOptions(layout=layout)}
    with mock.patch.object(measurements, "measure", wraps=measurements.measure) as measure:
        on_fake = qn.FidelityKernel(feature_map, backend=backend, shots=20_000, seed=0, **options)
    sent, qubits = measure.call_args.args
    values = {p: (x if p in feature_map.parameters else y)[p.index] for p in sent.parameters}
    body = sent.assign_parameters(values).remove_final_measurements(inplace=False)
    state = ref.aer_density(ref.padded(body, backend.target), aer.NoiseModel.from_backend(backend))
    errors = [backend.target["measure"][qubit,].error for qubit in reversed(qubits)]
    expected = state.probabilities(qubits) @ reduce(np.kron, [[1 - e, e] for e in errors])

    rehearsal = qn.FidelityKernel(feature_map, noise=qn.noise.device_model(backend), **options)
    assert rehearsal.evaluate(x, y) == pytest.approx(expected, abs=1e-9)
    assert on_fake.evaluate(x, y) == pytest.approx(expected, abs=4 * np.sqrt(expected / 20_000))
    assert {"cx", "delay"} <= set(rehearsal.noise_report().noisy)


def test_a_backend_gets_one_job_of_the_entries_above_the_diagonal_within_its_budget(tmp_path):
    cloud, X = Cloud(), rows(4, 2)
    options = qn.DeviceOptions(max_qpu_seconds=5, journal=tmp_path)
    kernel = qn.FidelityKernel(
        zz_feature_map(2), backend=cloud.backend(), shots=1000, device_options=options
    )
    exact = FidelityStatevectorKernel(feature_map=zz_feature_map(2)).evaluate(X)
    assert_allclose(kernel.evaluate(X), exact, atol=0.07)
    assert cloud.circuits == [6]
    assert kernel.place.device.last_call["usage"]["shots"] == 6000
    assert list(tmp_path.rglob("*.jsonl"))
    with pytest.raises(qn.QPUCapError):
        clone(kernel).evaluate(X + 1)
    assert cloud.circuits == [6]


def test_an_estimator_gives_the_same():
    kernel, X = qn.FidelityKernel(zz_feature_map(2), estimator=StatevectorEstimator()), rows(3, 2)
    assert_allclose(kernel.evaluate(X), qn.FidelityKernel(zz_feature_map(2)).evaluate(X))


def test_shots_follow_the_law_of_aers_sampler():
    feature_map, (x, y), shots, draws = zz_feature_map(2), rows(2, 2) / 8, 20, 1500
    model = qn.noise.thermal_model(2e-5, 2e-5)
    model.add_all_qubit_readout_error([[0.97, 0.03], [0.1, 0.9]])
    circuit = there_and_back(feature_map, x, y).measure_all(inplace=False)
    sampler = SamplerV2(seed=0, options={"backend_options": {"noise_model": model}})
    bits = sampler.run([circuit], shots=shots * draws).result()[0].data.meas.array
    theirs = (bits.reshape(draws, shots) == 0).sum(axis=1)
    kernel = qn.FidelityKernel(feature_map, noise=model, shots=shots, seed=0)
    ours = shots * kernel.evaluate(x, [y] * draws)[0]
    assert_allclose(ours, ours.round())
    assert stats.ks_2samp(ours.round(), theirs).pvalue > 0.01
    assert ours.std() == pytest.approx(theirs.std(), rel=0.1)


def test_a_seed_fixes_the_whole_sequence_of_draws():
    first, second = (qn.FidelityKernel(zz_feature_map(2), shots=100, seed=1) for _ in range(2))
    assert_array_equal(before := first.evaluate(rows(5, 2)), second.evaluate(rows(5, 2)))
    assert not np.array_equal(before, first.evaluate(rows(5, 2)))


@pytest.mark.parametrize("mitigation", [None, 0.1])
def test_global_depolarizing_mixes_in_the_uniform_chance(mitigation):
    feature_map, X, Y = zz_feature_map(2), rows(2, 2), rows(3, 2, 1)
    kept = 0.7 / (1 - (mitigation or 0))
    expected = kept * qn.FidelityKernel(feature_map).evaluate(X, Y) + (1 - kept) / 4
    for noise in ([qn.DepolarizingNoise(0.3)], [qn.DepolarizingNoise(0.3), Unchanged()]):
        kernel = qn.FidelityKernel(feature_map, noise=noise, mitigation=mitigation)
        assert_allclose(kernel.evaluate(X, Y), expected)


@pytest.mark.parametrize("duplicates", ["all", "off_diagonal", "none"])
@pytest.mark.parametrize("enforce_psd", [False, True])
def test_duplicates_and_positivity_are_treated_as_upstream_does(duplicates, enforce_psd):
    feature_map, X = z_feature_map(1), rows(6, 1)[[0, 1, 2, 0, 3, 4, 5]]
    model = qn.noise.coherent_model(0.3)  # under which K(x, y) is far from K(y, x)

    def run(_, __, lefts, rights):
        found = [aer_chance(feature_map, x, y, model) for x, y in zip(lefts, rights, strict=True)]
        return SimpleNamespace(result=lambda: SimpleNamespace(fidelities=found))

    options = {"enforce_psd": enforce_psd, "evaluate_duplicates": duplicates}
    fidelity = SimpleNamespace(run=run)
    theirs = FidelityQuantumKernel(feature_map=feature_map, fidelity=fidelity, **options)
    ours = qn.FidelityKernel(feature_map, noise=model, **options)
    assert_allclose(matrix := ours.evaluate(X, X.copy()), theirs.evaluate(X), atol=1e-9)
    assert_allclose(ours.evaluate(X[:1], X[:4]), theirs.evaluate(X[:1], X[:4]), atol=1e-9)
    assert (np.linalg.eigvalsh(matrix).min() > -1e-12) == enforce_psd


@pytest.mark.parametrize(
    "make", [QSVC, QSVR, lambda **kernel: PegasosQSVC(**kernel, C=100, num_steps=30, seed=0)]
)
def test_upstreams_machines_learn_what_they_do_with_their_own_kernel(make):
    X, feature_map = rows(30, 2), zz_feature_map(2)
    ours, theirs = (
        make(quantum_kernel=kernel).fit(X[:20], 1 * (X[:20, 0] > 1))
        for kernel in (
            qn.FidelityKernel(feature_map),
            FidelityStatevectorKernel(feature_map=feature_map),
        )
    )
    method = "predict" if make is QSVR else "decision_function"
    assert_allclose(getattr(ours, method)(X[20:]), getattr(theirs, method)(X[20:]), atol=1e-6)


def test_the_trainer_takes_the_steps_that_it_does_with_upstreams_kernel():
    (feature_map, weights), X = trainable_map(), rows(12, 2)
    ours, theirs = (
        QuantumKernelTrainer(kernel, "svc_loss", COBYLA(8), [0.3, 0.5]).fit(X, X[:, 0] > 1)
        for kernel in (
            qn.FidelityKernel(feature_map, weights),
            TrainableFidelityStatevectorKernel(
                feature_map=feature_map, training_parameters=weights
            ),
        )
    )
    assert_allclose(ours.optimal_point, theirs.optimal_point, atol=1e-5)
    assert_allclose(ours.quantum_kernel.evaluate(X), theirs.quantum_kernel.evaluate(X), atol=1e-5)


@pytest.mark.parametrize("noise", [None, DAMPING, qn.GaussianNoise(0.01)])
def test_copies_go_on_as_the_original_does(noise):
    X, kernel = rows(4, 2), qn.FidelityKernel(*trainable_map(), noise=noise, shots=500, seed=0)
    kernel.assign_training_parameters([0.3, 0.5])
    kernel.evaluate(X[0], X)
    copies = [clone(kernel), copy.deepcopy(kernel), pickle.loads(pickle.dumps(kernel))]
    expected = kernel.evaluate(X)
    for each in copies:
        assert_array_equal(each.evaluate(X), expected)


def test_scikit_learn_takes_it_as_a_callable_with_data_frames():
    X, kernel = rows(24, 2), qn.FidelityKernel(z_feature_map(2), noise=DAMPING)
    frame, y = pd.DataFrame(X).astype({0: "Float64"}), X[:, 0] > 1
    expected = cross_val_score(SVC(kernel=kernel.evaluate), X, y, cv=2)
    assert expected.min() > 0.7
    assert_allclose(cross_val_score(SVC(kernel=kernel.evaluate), frame, y, cv=2), expected)
    assert_allclose(cross_val_score(QSVC(quantum_kernel=kernel), frame, y, cv=2), expected)


def test_a_growing_list_is_evolved_once_and_again_for_new_weights():
    X, kernel = rows(9, 2), qn.FidelityKernel(*trainable_map(), noise=DAMPING)
    for weights in ([0.3, 0.5], [0.3, 1.5]):
        kernel.assign_training_parameters(weights)
        expected = kernel.evaluate(X[:-1], X[1:])[0]
        with (
            mock.patch.object(program, "assemble", side_effect=AssertionError),
            mock.patch.object(
                program.Program, "values", autospec=True, side_effect=program.Program.values
            ) as values,
        ):
            for count in (2, 2, 5, 8):
                assert_allclose(kernel.evaluate(X[0], X[1 : 1 + count])[0], expected[:count])
        assert sum(len(call.args[1]) for call in values.call_args_list) == 4 + 8
        assert_allclose(kernel.evaluate(X[0], X[:0:-1])[0], expected[::-1])
        kernel.evaluate(X[0], X[1:3])  # which the next weights must not reuse


@pytest.mark.parametrize(("noise", "qubits"), [(None, 9), (DAMPING, 5)])
def test_blocks_keep_within_the_memory_limit_and_change_nothing(noise, qubits, monkeypatch):
    feature_map, X = zz_feature_map(qubits, reps=1, entanglement="linear"), rows(300, qubits) / 9
    kernel = qn.FidelityKernel(feature_map, noise=noise, enforce_psd=False)
    whole, above = kernel.evaluate(X, X[:-1]), np.triu_indices(299, 1)
    assert_allclose(kernel.evaluate(X)[above], whole[above])
    monkeypatch.setenv(MEMORY_VARIABLE, str(2**-10))
    assert_allclose(kernel.evaluate(X)[above], whole[above])
    tracemalloc.start()
    found = kernel.evaluate(X[:20], X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20  # the states of all rows take over twice that
    assert_allclose(found[:, :-1], whole[:20])


def test_qubits_that_nothing_entangles_are_simulated_apart():
    X, Y = rows(2, 100) / 9, rows(2, 100, 1) / 9
    wide = z_feature_map(100, reps=1).compose(
        real_amplitudes(100, reps=1).assign_parameters([1] * 200)
    )
    assert_allclose(qn.FidelityKernel(wide).evaluate(X, Y), (np.cos(X[:, None] - Y) ** 2).prod(2))
    X, Y = np.tile(X[0, :2], 50), np.tile(Y[0, :2], 50)
    expected = aer_chance(z_feature_map(2), X[:2], Y[:2], DAMPING) ** 50
    assert_allclose(qn.FidelityKernel(z_feature_map(100), noise=DAMPING).evaluate(X, Y), expected)


@pytest.mark.parametrize("noise", [None, DAMPING, qn.GaussianNoise(0.1)])
def test_what_is_too_large_is_refused_at_once(noise):
    with pytest.raises(qn.TooLargeError, match="50 qubits"):
        qn.FidelityKernel(zz_feature_map(50, reps=1, entanglement="linear"), noise=noise)


def test_a_raw_feature_vector_gives_squared_cosines():
    X, Y = rows(3, 8) - 1, rows(2, 8, 1) - 1
    expected = (X @ Y.T) ** 2 / np.outer((X**2).sum(1), (Y**2).sum(1))
    assert_allclose(qn.FidelityKernel(raw_feature_vector(8)).evaluate(X, Y), expected)
    sampled = qn.FidelityKernel(raw_feature_vector(8), shots=10_000, seed=0).evaluate(X, Y)
    assert 0 < abs(sampled - expected).max() < 0.02
    with pytest.raises(ValueError, match="raw_feature_vector"):
        qn.FidelityKernel(raw_feature_vector(8), noise=DAMPING)


@pytest.mark.parametrize("noise", [None, DAMPING, Unchanged()])
def test_final_measurements_are_left_out(noise):
    plain = zz_feature_map(2)
    ours, expected = (
        qn.FidelityKernel(each, noise=noise).evaluate(rows(3, 2))
        for each in (plain.measure_all(inplace=False), plain)
    )
    assert_array_equal(ours, expected)


def test_bad_settings_are_refused_by_name():
    (feature_map, weights), with_reset = trainable_map(), zz_feature_map(2)
    with_reset.reset(0)
    for arguments, options, message in [
        ([None], {}, "must be a QuantumCircuit"),
        ([QuantumCircuit(1)], {}, "no parameters"),
        ([with_reset], {}, "inverse.*reset"),
        ([zz_feature_map(2), weights], {}, "not in the circuit"),
        ([feature_map], {"evaluate_duplicates": "some"}, "evaluate_duplicates"),
        ([feature_map], {"noise": qn.AdversarialNoise(0.1)}, "AdversarialNoise"),
        ([feature_map], {"shots": 0}, "shots"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            qn.FidelityKernel(*arguments, **options)


def test_bad_rows_and_weights_are_refused_by_name():
    kernel = qn.FidelityKernel(*trainable_map())
    with pytest.raises(QiskitMachineLearningError, match="has not been bound"):
        kernel.evaluate(rows(2, 2))
    kernel.assign_training_parameters([0, np.nan])
    with pytest.raises(ValueError, match="training parameters.*NaN"):
        kernel.evaluate(rows(2, 2))
    kernel.assign_training_parameters([0, 1])
    for bad, message in [(rows(2, 3), "2 features"), ([[1j, 0]], "real"), ([[0, np.nan]], "NaN")]:
        with pytest.raises(ValueError, match=f"y_vec.*{message}"):
            kernel.evaluate(rows(2, 2), bad)
    (x,) = (logarithm := z_feature_map(1)).parameters
    with pytest.raises(ValueError, match="not finite"):
        qn.FidelityKernel(logarithm.assign_parameters([x.log()])).evaluate([[-1], [1]])
