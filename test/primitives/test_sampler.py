import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, z_feature_map
from qiskit.primitives import BitArray, StatevectorSampler
from qiskit.quantum_info import Statevector
from qiskit_aer import noise as aer
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2
from qiskit_machine_learning.algorithms import VQC
from qiskit_machine_learning.gradients import ParamShiftSamplerGradient
from qiskit_machine_learning.neural_networks import SamplerQNN
from qiskit_machine_learning.optimizers import GradientDescent
from qiskit_machine_learning.state_fidelities import ComputeUncompute
from scipy.stats import chi2_contingency

import qiskit_qcnn_noise as qn
from test.references import (
    AER_GATES,
    measured_case,
    numerical_gradient,
    random_model,
    random_task,
    reference_chances,
)


def dense(counts, bits):
    table = np.zeros(2**bits)
    table[list(counts)] = list(counts.values())
    return table


def assert_same_law(first, second):
    table = np.array([first, second])
    assert chi2_contingency(table[:, table.sum(axis=0) > 0]).pvalue > 1e-4


@pytest.mark.parametrize("seed", range(24))
def test_probabilities_are_those_of_aers_density_matrix_and_slopes_are_numerical_ones(seed):
    rng = np.random.default_rng(seed)
    circuit, model, readout = measured_case(rng, ("none", "readout", "gates")[seed % 3])
    values = rng.normal(size=(2, circuit.num_parameters))
    sampler, bits = qn.ExactSampler(model), circuit.num_clbits

    def chances(rows):
        found = sampler.run([(circuit, rows)]).result()[0].data.c
        return np.array([dense(found.get_int_counts(i), bits) for i in range(len(rows))])

    expected = [reference_chances(circuit.assign_parameters(v), model, readout) for v in values]
    assert chances(values) == pytest.approx(np.array(expected), abs=1e-9)
    result = qn.AdjointSamplerGradient(sampler).run([circuit] * 2, values).result()
    slopes = np.array([dense(each, bits) for each in result.gradients[1]]).T
    numerical = numerical_gradient(lambda row: chances([row])[0], values[1])
    assert slopes == pytest.approx(numerical, abs=1e-6)


def dynamic_circuit():
    """Bits that are read, overwritten, measured twice and never written, in three registers."""
    first, second, spare = (
        ClassicalRegister(n, name) for n, name in zip((2, 3, 1), "abc", strict=True)
    )
    circuit = QuantumCircuit(QuantumRegister(3), first, second, spare)
    circuit.ry(1.1, 0)
    circuit.cx(0, 1)
    circuit.measure(0, first[0])
    circuit.measure(1, first[1])
    with circuit.if_test((first[0], 1)):
        circuit.ry(0.8, 2)
    circuit.reset(0)
    circuit.ry(2.0, 0)
    circuit.rx(0.7, 1)
    circuit.measure(1, first[1])
    circuit.cx(1, 2)
    circuit.measure([2, 0, 0], second)
    return circuit


@pytest.mark.parametrize("is_noisy", [False, True])
def test_mid_circuit_bits_have_the_joint_law_of_aers_sampler(is_noisy):
    circuit, model = dynamic_circuit(), None
    if is_noisy:
        model = random_model(np.random.default_rng(1), ["ry", "rx", "cx"])
        model.add_all_qubit_readout_error([[0.9, 0.1], [0.25, 0.75]])
    theirs = AerSampler(seed=0, options={"backend_options": {"noise_model": model}})
    expected = theirs.run([circuit], shots=20_000).result()[0].join_data().get_int_counts()
    sampler = qn.ExactSampler(model, seed=0)
    drawn = sampler.run([circuit], shots=20_000).result()[0]
    assert [(name, each.num_bits) for name, each in drawn.data.items()] == [
        ("a", 2),
        ("b", 3),
        ("c", 1),
    ]
    assert_same_law(dense(drawn.join_data().get_int_counts(), 6), dense(expected, 6))
    exact = sampler.run([circuit]).result()[0]
    assert_same_law(1e9 * dense(exact.join_data().get_int_counts(), 6), dense(expected, 6))
    assert exact.data.c.get_counts() == {"0": 1}
    assert exact.join_data(["b"]).get_counts() == exact.data.b.get_counts()


def test_a_second_measurement_of_a_qubit_is_misread_by_itself():
    circuit = QuantumCircuit(1, 2)
    circuit.measure([0, 0], [0, 1])
    found = qn.ExactSampler(qn.noise.readout_model(0.1)).run([circuit]).result()[0].data.c
    assert found.get_counts() == pytest.approx({"00": 0.81, "01": 0.09, "10": 0.09, "11": 0.01})


def test_pubs_keep_their_shapes_shots_and_order():
    circuit, values = real_amplitudes(3, reps=1).measure_all(inplace=False), np.arange(36.0)
    values, circuit.metadata = values.reshape(2, 3, 6), {"mark": 1}
    pubs = [(circuit, values, 7), circuit.assign_parameters(values[1, 2]), (circuit, values[0], 9)]
    ours = qn.ExactSampler(default_shots=11).run(pubs).result()
    theirs = StatevectorSampler(default_shots=11).run(pubs).result()
    for own, other in zip(ours, theirs, strict=True):
        assert type(own.data.meas) is BitArray
        assert own.data.meas.array.shape == other.data.meas.array.shape
        assert (own.data.shape, own.metadata) == (other.data.shape, other.metadata)
    exact = qn.ExactSampler().run([(circuit, values), pubs[1], pubs[2]]).result()
    expected = Statevector(pubs[1].remove_final_measurements(False)).probabilities_dict()
    for found in (exact[0].data.meas[1, 2], exact[0].data.meas[1][2], exact[1].data.meas):
        assert found.get_counts() == pytest.approx(expected)
    assert exact[0].data.meas.get_counts((1, 2)) == pytest.approx(expected)
    assert exact[2].data.meas.num_shots == 9
    for result in (ours, exact):
        restored = pickle.loads(pickle.dumps(result))
        assert restored[1].data.meas.get_counts() == result[1].data.meas.get_counts()


def test_draws_are_fresh_repeatable_and_in_no_order():
    circuit = QuantumCircuit(1)
    circuit.h(0)
    circuit.measure_all()

    def draws(sampler):
        return [sampler.run([circuit], shots=2000).result()[0].data.meas.array for _ in range(2)]

    first, second = draws(qn.ExactSampler(seed=3))
    assert not np.array_equal(first, second)
    assert np.array_equal([first, second], draws(qn.ExactSampler(seed=3)))
    assert 900 < np.count_nonzero(np.diff(first.ravel())) < 1100


def test_only_the_cone_of_the_measured_qubits_is_simulated():
    def chances(width):
        circuit = QuantumCircuit(width, 5)
        circuit.ry(0.9, range(width))
        for start in (0, 1):
            circuit.cx(range(start, width - 1, 2), range(start + 1, width, 2))
        circuit.measure(range(5), range(5))
        return circuit

    model = qn.noise.depolarizing_model(0.01, 0.05)
    found = qn.ExactSampler(model).run([chances(100)]).result()[0].data.c.get_int_counts()
    assert dense(found, 5) == pytest.approx(reference_chances(chances(8), model), abs=1e-9)


def test_bits_that_do_not_depend_on_each_other_are_drawn_at_any_width():
    circuit = QuantumCircuit(80)
    circuit.h(range(0, 80, 2))
    circuit.cx(range(0, 80, 2), range(1, 80, 2))
    circuit.measure_all()
    sampler = qn.ExactSampler(qn.noise.readout_model(0.1), seed=0)
    bits = sampler.run([circuit], shots=1000).result()[0].data.meas.to_bool_array(order="little")
    assert (bits[:, ::2] != bits[:, 1::2]).mean() == pytest.approx(0.18, abs=0.01)
    assert (bits[:, 2::2] != bits[:, 1:-1:2]).mean() == pytest.approx(0.5, abs=0.01)
    exact = sampler.run([circuit]).result()[0].data.meas
    assert exact.slice_bits([79, 78]).get_counts()["01"] == pytest.approx(0.09)
    with pytest.raises(qn.TooLargeError, match="too many outcomes to list"):
        exact.get_counts()


def test_noise_alone_can_make_bits_depend_on_each_other():
    circuit = QuantumCircuit(6)
    circuit.cz(0, 5)
    circuit.measure_all()
    model = aer.NoiseModel()
    model.add_all_qubit_quantum_error(aer.pauli_error([("XX", 0.2), ("II", 0.8)]), "cz")
    found = qn.ExactSampler(model).run([circuit]).result()[0].data.meas
    assert found.get_counts() == pytest.approx({"000000": 0.8, "100001": 0.2})


def test_a_laid_out_circuit_gets_the_noise_of_its_qubits():
    backend, circuit = FakeManilaV2(), real_amplitudes(3, reps=2).assign_parameters(np.arange(9))
    circuit = transpile(
        circuit.measure_all(False), backend, initial_layout=[4, 2, 0], seed_transpiler=0
    )
    model = aer.NoiseModel.from_backend(backend)
    theirs = AerSampler(seed=0, options={"backend_options": {"noise_model": model}})
    expected = theirs.run([circuit], shots=50_000).result()[0].data.meas.get_int_counts()
    found = qn.ExactSampler(qn.noise.device_model(backend, idle=False)).run([circuit]).result()[0]
    assert_same_law(1e9 * dense(found.data.meas.get_int_counts(), 3), dense(expected, 3))


FEATURES, ANSATZ = z_feature_map(3, reps=1), real_amplitudes(3, reps=1)
CIRCUIT = FEATURES.compose(ANSATZ)
ROLES = {"input_params": FEATURES.parameters, "weight_params": ANSATZ.parameters}
X, WEIGHTS = np.random.default_rng(0).normal(size=(4, 3)), np.arange(6.0)


def forms():
    named = CIRCUIT.copy()
    named.add_register(ClassicalRegister(3, "out"))
    named.measure(range(3), range(3))
    options = {"initial_layout": [3, 1, 0], "seed_transpiler": 0}
    return {
        "plain": CIRCUIT,
        "another register": named,
        "measured, then laid out": transpile(CIRCUIT.measure_all(False), FakeManilaV2(), **options),
        "laid out": transpile(CIRCUIT, FakeManilaV2(), **options),
    }


@pytest.mark.parametrize("form", forms().items(), ids=lambda form: form[0])
def test_upstreams_network_reads_each_row_and_its_slopes_in_every_form(form):
    stock = SamplerQNN(circuit=CIRCUIT, input_gradients=True, **ROLES)
    expected, slopes = stock.forward(X, WEIGHTS), stock.backward(X, WEIGHTS)
    sampler, given = qn.ExactSampler(), {"circuit": form[1], "input_gradients": True, **ROLES}
    ours = SamplerQNN(sampler=sampler, gradient=qn.AdjointSamplerGradient(sampler), **given)
    for network in (ours, qn.SamplerNetwork(**given)):
        assert network.forward(X, WEIGHTS) == pytest.approx(expected, abs=1e-9)
        assert network.forward(X[2], WEIGHTS) == pytest.approx(expected[2:3], abs=1e-9)
        for own, other in zip(network.backward(X, WEIGHTS), slopes, strict=True):
            assert own == pytest.approx(other, abs=1e-9)
    drawing = SamplerQNN(sampler=qn.ExactSampler(default_shots=40_000, seed=0), **given)
    assert drawing.forward(X, WEIGHTS) == pytest.approx(expected, abs=0.01)


def test_all_156_qubits_of_a_device_may_be_measured():
    backend = FakeFez()
    circuit, model = transpile(CIRCUIT, backend, seed_transpiler=0), qn.noise.device_model(backend)
    sampler = qn.ExactSampler(model)
    gradient = qn.AdjointSamplerGradient(sampler)
    network = SamplerQNN(circuit=circuit, sampler=sampler, gradient=gradient, **ROLES)
    found, clean = (
        network.forward(X, WEIGHTS),
        SamplerQNN(circuit=CIRCUIT, **ROLES).forward(X, WEIGHTS),
    )
    assert found.sum(axis=1) == pytest.approx(1)
    assert 1e-3 < np.abs(found - clean).max() < 0.05
    numerical = numerical_gradient(lambda w: network.forward(X, w), WEIGHTS)
    assert network.backward(X, WEIGHTS)[1] == pytest.approx(numerical, abs=1e-7)


def test_upstreams_own_gradient_and_fidelity_read_exact_results():
    sampler, measured = (
        qn.ExactSampler(qn.noise.depolarizing_model(0.01, 0.1)),
        CIRCUIT.measure_all(False),
    )
    values = [np.arange(9.0)]
    ours = qn.AdjointSamplerGradient(sampler).run([measured], values).result().gradients[0]
    theirs = ParamShiftSamplerGradient(sampler).run([measured], values).result().gradients[0]
    for own, other in zip(ours, theirs, strict=True):
        assert own == pytest.approx(other, abs=1e-9)
    fidelity = ComputeUncompute(qn.ExactSampler())
    found = fidelity.run([FEATURES] * 2, [FEATURES] * 2, X[:2], X[2:]).result().fidelities
    assert found == pytest.approx(np.prod(np.cos(X[:2] - X[2:]) ** 2, axis=1))
    assert fidelity.options.default_shots is None


def test_a_variational_classifier_takes_the_path_that_it_takes_upstream():
    def fitted(**given):
        options = {
            "optimizer": GradientDescent(maxiter=3, learning_rate=0.3),
            "initial_point": WEIGHTS,
        }
        model = VQC(feature_map=FEATURES, ansatz=ANSATZ, **options, **given)
        return model.fit(X, np.array([0, 1, 1, 0])).weights

    assert fitted(sampler=qn.ExactSampler()) == pytest.approx(fitted(), abs=1e-6)


def test_blocks_have_slopes_too():
    task = random_task(np.random.default_rng(4), 3, 14, AER_GATES, blocks=True)
    block = qn.SpecialUnitaryGate(ParameterVector("b", 3))
    circuit = task.circuit.compose(block, [1]).measure_all(False)
    values, sampler = np.linspace(0, 1, circuit.num_parameters), qn.ExactSampler()
    slopes = qn.AdjointSamplerGradient(sampler).run([circuit], [values]).result().gradients[0]
    bare = circuit.remove_final_measurements(False)
    expected = numerical_gradient(
        lambda v: Statevector(bare.assign_parameters(v)).probabilities(), values
    )
    assert pytest.approx(expected, abs=1e-7) == np.array([dense(each, 3) for each in slopes]).T


def test_what_cannot_work_is_named():
    chain = real_amplitudes(30, reps=1).assign_parameters(np.ones(60)).measure_all(False)
    with pytest.raises(qn.TooLargeError, match="30 measured bits depend on each other"):
        qn.ExactSampler().run([chain], shots=10)
    with pytest.raises(ValueError, match="ExactSampler takes Aer noise models"):
        qn.ExactSampler(qn.GaussianNoise(0.1))
    with pytest.raises(ValueError, match="default_shots"):
        qn.ExactSampler(default_shots=0)
    with pytest.raises(TypeError, match="needs an ExactSampler"):
        qn.AdjointSamplerGradient(StatevectorSampler())
    with pytest.warns(UserWarning, match="measures nothing"):
        assert not qn.ExactSampler().run([QuantumCircuit(1)], shots=5).result()[0].data
    only_cz = aer.NoiseModel()
    only_cz.add_all_qubit_quantum_error(aer.depolarizing_error(0.1, 2), "cz")
    with pytest.raises(ValueError, match="cz"):
        qn.ExactSampler(only_cz).run([(FEATURES.measure_all(False), X)])


def test_the_report_lists_readout_error():
    report = qn.ExactSampler(qn.noise.readout_model(0.1)).noise_report(CIRCUIT.measure_all(False))
    assert {qubits for _, qubits, noise in report.counts if noise != "none"} == {(0,), (1,), (2,)}


def test_a_row_of_values_may_come_in_any_of_qiskits_forms():
    circuit, row = ANSATZ.measure_all(False), np.arange(6.0)
    by_name = dict(zip(reversed(circuit.parameters), row[::-1], strict=True))
    pubs = [(circuit, form) for form in (row, list(range(6)), tuple(row), by_name, row[None])]
    results = qn.ExactSampler().run(pubs).result()
    expected = Statevector(ANSATZ.assign_parameters(row)).probabilities_dict()
    assert [each.data.shape for each in results] == [(), (), (), (), (1,)]
    assert all(each.data.meas.get_counts() == pytest.approx(expected) for each in results)
    drawn = qn.ExactSampler().run([pubs[0], (circuit, np.empty((0, 6)))], shots=5).result()
    assert [each.data.meas.array.shape for each in drawn] == [(5, 1), (0, 5, 1)]
    with pytest.raises(ValueError, match="shots must be"):
        qn.ExactSampler().run(pubs[:1], shots=0)
    with pytest.raises(ValueError, match="inconsistent"):
        qn.ExactSampler().run([(circuit, row[1:])])
    with pytest.raises(AttributeError, match="run with shots"):
        results[0].data.meas.get_bitstrings()
    with pytest.raises(IndexError, match="too many indices"):
        results[0].data.meas.get_counts(0)


@pytest.mark.parametrize("width", [1, 8, 9, 70])
def test_joined_shots_are_counted_as_qiskit_counts_them(width):
    circuit = QuantumCircuit(QuantumRegister(width), ClassicalRegister(2, "unused"))
    circuit.ry(ParameterVector("angle", 1)[0], range(width))
    circuit.measure_all()
    result = qn.ExactSampler(seed=0).run([(circuit, [[0.3], [2.9]])], shots=200).result()[0]
    for names in (["meas"], ["meas", "unused"], ["unused", "meas"]):
        ours = result.join_data(names)
        theirs = BitArray.concatenate_bits([result.data[name] for name in names])
        assert ours == theirs
        for loc in (None, 1):
            assert ours.get_counts(loc) == theirs.get_counts(loc)
            assert ours.get_int_counts(loc) == theirs.get_int_counts(loc)


@pytest.mark.parametrize(
    "noise", [qn.noise.depolarizing_model(0.01, 0.1), qn.noise.device_model(FakeManilaV2(), 2)]
)
def test_a_pickle_keeps_the_noise_and_the_draws_but_nothing_compiled(noise):
    sampler, pubs = qn.ExactSampler(noise, seed=0), [(ANSATZ.measure_all(False), WEIGHTS)]
    fresh = len(pickle.dumps(sampler))
    sampler.run(pubs, shots=10)
    stored = pickle.dumps(sampler)
    assert len(stored) < 1.1 * fresh
    for shots in (None, 100):
        first, second = (
            each.run(pubs, shots=shots).result()[0].data.meas.get_counts()
            for each in (pickle.loads(stored), sampler)
        )
        assert first == second


def test_threads_may_share_a_sampler():
    noise, circuit = qn.noise.depolarizing_model(0.01, 0.1), ANSATZ.measure_all(False)
    tables = [np.random.default_rng(size).normal(size=(size, 6)) for size in range(1, 33)]
    sampler = qn.ExactSampler(noise)

    def zeros(rows, sampler=sampler):
        return sampler.run([(circuit, rows)]).result()[0].data.meas.get_counts()["000"]

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(zeros, tables))
    alone = qn.ExactSampler(noise)
    assert found == pytest.approx([zeros(rows, alone) for rows in tables])
