import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as arrays
from qiskit import QuantumCircuit
from qiskit.circuit import ClassicalRegister, Gate, Parameter, ParameterVector, library
from qiskit.circuit.classical import expr
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import (
    Operator,
    Pauli,
    PauliList,
    SparseObservable,
    SparsePauliOp,
    SuperOp,
    random_clifford,
    random_quantum_channel,
    random_statevector,
    random_unitary,
)
from qiskit.synthesis import SuzukiTrotter
from qiskit_aer import AerSimulator, noise as aer
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning import optimizers

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.gradients import rules
from qiskit_qcnn_noise.storage import NotPlainError, fingerprint, from_plain, to_plain


def round_trip(value):
    copy = from_plain(json.loads(json.dumps(to_plain(value), allow_nan=False)))
    assert fingerprint(copy) == fingerprint(value)
    return copy


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()


@given(
    st.recursive(
        SCALARS | st.complex_numbers(),
        lambda inner: (
            st.lists(inner)
            | st.tuples(inner, inner)
            | st.dictionaries(st.sampled_from(["$", "a", 1, (2, 3)]), inner)
        ),
    )
)
def test_python_values_come_back(value):
    assert repr(round_trip(value)) == repr(value)


@given(arrays.arrays(arrays.scalar_dtypes() | arrays.unicode_string_dtypes(), (2, 3)))
def test_arrays_come_back_to_the_bit(array):
    copy = round_trip(array.T)
    assert (copy.dtype, copy.shape, copy.tobytes()) == (array.dtype, (3, 2), array.T.tobytes())
    assert copy.flags.writeable


def test_object_labels_keep_their_types():
    labels = np.empty(6, object)
    labels[:] = ["a", (1, 2), np.int8(3), Decimal("1.5"), datetime.date(2024, 2, 29), np.str_("")]
    assert repr(round_trip(labels)) == repr(labels)


def test_frames_come_back():
    frame = pd.DataFrame(
        {
            "text": ["a", None],
            "object": pd.Series(["a", "b"], dtype=object),
            3: pd.array([1, None], "Int64"),
            "kind": pd.cut([0.1, 0.9], 2),
            "when": pd.to_datetime(["2024-01-01", "2024-01-02"]).tz_localize("UTC"),
            "loss": [np.nan, 0.1],
        }
    ).set_axis([7, 7])
    frame.attrs["epsilon"] = 0.1
    copy = round_trip(frame)
    pd.testing.assert_frame_equal(copy, frame, check_exact=True)
    assert copy.attrs == frame.attrs
    pd.testing.assert_series_equal(round_trip(frame["kind"]), frame["kind"])


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_random_streams_go_on_where_they_were(make):
    generator = make(5)
    generator.normal()
    assert round_trip(generator).normal(size=3).tolist() == generator.normal(size=3).tolist()


def test_formulas_survive_any_parameter_names():
    a, b, c = parameters = [Parameter(name) for name in ("p1", "2 + sin(", "p0")]
    formulas = [
        2 * (np.pi - a) * (np.pi - b),
        -(a**b) / (1 + c * a) ** -1.5 + 2**c,
        (a.arccos() + b.arcsin() * c.arctan()).abs().log().exp() - a.sign() * 1e-7,
        1e30 * a.sin() / b.cos() * c.tan() + (1 + 2j) * a.conjugate(),
    ]
    copies, copied = round_trip([formulas, parameters])
    assert [parameter.name for parameter in copied] == ["p1", "2 + sin(", "p0"]
    for formula, copy in zip(formulas, copies, strict=True):
        expected = formula.bind_all(dict(zip(parameters, (0.3, 0.5, 0.7), strict=True)))
        found = copy.bind_all(dict(zip(copied, (0.3, 0.5, 0.7), strict=True)))
        assert found == pytest.approx(expected, rel=1e-15)


def test_parameters_of_one_name_stay_apart():
    first, second = ParameterVector("w", 12), ParameterVector("w", 12)
    copies = round_trip([first[11], second[11], first[2], first[11]])
    assert copies[0] == copies[3] != copies[1]
    assert copies[2].vector[11] == copies[0]


def library_circuit():
    w = ParameterVector("w", 6)
    circuit = library.zz_feature_map(3)
    circuit.append(library.efficient_su2(3, reps=1).to_gate(label="ansatz"), range(3))
    circuit.append(qn.SpecialUnitaryGate(w[:3], controlled=True), [2, 0])
    terms = SparsePauliOp(["XX", "ZI"], [0.5, -1])
    circuit.append(library.PauliEvolutionGate(terms, 2 * w[3], synthesis=SuzukiTrotter()), [0, 1])
    circuit.append(library.RYGate(w[4]).control(2, annotated=True), range(3))
    circuit.append(library.RZGate(w[5]).control(2, ctrl_state=1, annotated=False), range(3))
    circuit.append(library.QFTGate(3), range(3))
    circuit.append(random_clifford(2, seed=0), [1, 2])
    circuit.prepare_state(random_statevector(4, seed=0), [0, 2])
    circuit.prepare_state("+", [1])
    circuit.unitary(random_unitary(2, seed=0), 1, label="mine")
    circuit.cx(0, 1, ctrl_state=0)
    circuit.x(0, label="marked")
    circuit.barrier()
    circuit.delay(10, 0, "ns")
    return circuit


@pytest.mark.parametrize(
    "circuit", [library_circuit(), *(random_circuit(4, 8, seed=s) for s in range(3))]
)
def test_circuits_keep_their_gates_and_their_unitary(circuit):
    copy, parameters = round_trip([circuit, circuit.parameters])
    assert parameters == list(copy.parameters)
    assert [(step.name, step.label) for step in copy] == [
        (step.name, step.label) for step in circuit
    ]
    values = np.random.default_rng(0).normal(size=len(parameters))
    assert Operator(copy.assign_parameters(values)) == Operator(circuit.assign_parameters(values))


def test_channels_and_branches_act_the_same():
    circuit = QuantumCircuit(3, 1)
    circuit.add_register(pair := ClassicalRegister(2))
    circuit.initialize(random_statevector(8, seed=1))
    circuit.append(aer.depolarizing_error(0.3, 1), [0])
    circuit.append(aer.amplitude_damping_error(0.4).to_quantumchannel(), [1])
    circuit.measure([0, 1], pair)
    with circuit.if_test((pair, 2)) as otherwise:
        circuit.reset(2)
    with otherwise, circuit.if_test((pair[0], 1)):
        circuit.h(2)
    with circuit.if_test(expr.logic_and(expr.logic_not(pair[1]), expr.less(pair, 3))):
        circuit.sx(2)
    with circuit.for_loop(range(3)) as turn:
        circuit.ry(turn / 3, 2)
    circuit.measure(2, 0)
    frequencies = []
    for each in (circuit, round_trip(circuit)):
        job = AerSimulator().run(each.decompose("quantum_channel"), shots=500, seed_simulator=0)
        frequencies.append(job.result().get_counts().int_outcomes())
    assert frequencies[0] == frequencies[1]


def test_a_gate_without_a_definition_is_refused_by_name():
    circuit = QuantumCircuit(1)
    circuit.append(Gate("opaque", 1, []), [0])
    with pytest.raises(NotPlainError, match="'opaque' has no definition"):
        to_plain(circuit)


@pytest.mark.parametrize(
    "observable",
    [
        Pauli("-XZ"),
        PauliList(["XI", "ZZ"]),
        SparsePauliOp(["XY", "II"], [0.1, -2]),
        SparseObservable.from_label("0+Z"),
        Operator.from_label("XY"),
        {"ZI": 0.5},
    ],
)
def test_observables_come_back(observable):
    assert round_trip([observable]) == [observable]


def every_error():
    model = aer.NoiseModel(["cz", "sx", "rz"])
    model.add_all_qubit_quantum_error(aer.depolarizing_error(0.1, 2), "cz")
    model.add_all_qubit_quantum_error(aer.thermal_relaxation_error(50, 30, 1), "sx")
    model.add_all_qubit_quantum_error(aer.QuantumError(random_quantum_channel(2, seed=0)), "mine")
    model.add_quantum_error(aer.coherent_unitary_error(random_unitary(2, seed=0)), "rz", [1])
    model.add_quantum_error(aer.PauliError(["II", "XZ"], [0.9, 0.1]), "cz", [1, 0])
    model.add_quantum_error(aer.PauliLindbladError(["XI", "ZZ"], [0.1, 0.2]), "cz", [2, 0])
    model.add_quantum_error(aer.reset_error(0.1, 0.2), "measure", [0])
    model.add_all_qubit_readout_error([[0.9, 0.1], [0.2, 0.8]])
    model.add_readout_error([[0.7, 0.3], [0.0, 1.0]], [1])
    return model


def test_noise_models_keep_every_kind_of_error():
    model = every_error()
    copy = round_trip(model)
    assert (copy.basis_gates, copy.noise_qubits) == (model.basis_gates, model.noise_qubits)
    circuit = QuantumCircuit(3)
    circuit.sx(range(3))
    circuit.rz(1, 1)
    circuit.x(2, label="mine")
    circuit.cz([0, 1, 2], [1, 0, 0])
    circuit.save_superop()
    channels = [
        AerSimulator(method="superop", noise_model=each).run(circuit).result().data()["superop"]
        for each in (model, copy, None)
    ]
    assert SuperOp(channels[0]) == SuperOp(channels[1]) != SuperOp(channels[2])


@pytest.mark.parametrize("edited", [False, True])
def test_a_device_model_keeps_its_target(edited):
    model = qn.noise.device_model(FakeManilaV2(), scale=2)
    if edited:
        model.add_quantum_error(aer.depolarizing_error(0.5, 1), "rz", [0])
    copy = round_trip(model)
    assert (type(copy), copy.scale, copy) == (type(model), 2, model)
    assert copy.target["cx"][3, 4].error == FakeManilaV2().target["cx"][3, 4].error


def test_our_own_settings_come_back():
    settings = [
        [qn.GaussianNoise(0.1), qn.DepolarizingNoise(0.2), qn.AdversarialNoise(0.1, steps=3)],
        [qn.BoldDriver(0.3), qn.Adagrad(0.2), qn.Adam(0.1)],
        [rules.Adjoint(), rules.FiniteDifference(0.1), rules.ParameterShift(), rules.SPSA()],
        [qn.SquaredError(), qn.CrossEntropy(), qn.BinaryCrossEntropy(), qn.DeviceOptions()],
    ]
    assert round_trip(settings) == settings


@pytest.mark.parametrize(
    "optimizer",
    [
        optimizers.ADAM(lr=0.3),
        optimizers.COBYLA(maxiter=7, options={"catol": 0.1}),
        optimizers.L_BFGS_B(maxfun=9),
        optimizers.SPSA(3, learning_rate=0.1, perturbation=0.2),
        optimizers.SciPyOptimizer("BFGS", {"maxiter": 4}),
    ],
)
def test_upstream_optimizers_keep_their_settings(optimizer):
    copy = round_trip(optimizer)
    assert type(copy) is type(optimizer)
    assert (
        copy.settings.items()
        >= {k: v for k, v in optimizer.settings.items() if k != "options"}.items()
    )


@pytest.mark.parametrize(
    "data",
    [
        {"$": "os.system"},
        {"$": "settings", "name": "check_range", "settings": {}},
        {"$": "upstream optimizer", "name": "OptimizerResult", "settings": {}},
        {"$": "upstream optimizer", "name": "ADAM", "settings": {"snapshot_dir": "."}},
        {"$": "formula", "text": "print(1)", "parameters": []},
        {"$": "generator", "state": {"bit_generator": "seed"}},
        {
            "$": "array",
            "dtype": "O",
            "shape": [1],
            "data": {"$": "bytes", "base64": "AAAAAAAAAAA="},
        },
    ],
)
def test_only_listed_constructors_are_called(data):
    with pytest.raises(ValueError, match="unknown|no class|not registered|not a formula|OBJECT"):
        from_plain(data)
