"""The price of a job, the limits that cut a round into jobs, and what is refused."""

import json
import math

import numpy as np
import pytest
from qiskit.circuit import ClassicalRegister, Parameter, QuantumCircuit, QuantumRegister
from qiskit.circuit.classical import expr
from qiskit.circuit.random import random_circuit
from qiskit.compiler import transpile
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2, FakeMiami
from sklearn.datasets import load_iris

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.hardware import job_limits
from qiskit_qcnn_noise.hardware.device import Device
from qiskit_qcnn_noise.transpiling.targets import scheduled_seconds
from test.hardware.stand_in import Cloud

X, Y = load_iris(return_X_y=True)
TWIRLING = {"twirling": {"enable_gates": True, "enable_measure": True}}
DECOUPLING = {"dynamical_decoupling": {"enable": True, "sequence_type": "XY4"}}


def on(backend, model, shots=1024, **options):
    options = qn.DeviceOptions(**{"max_qpu_seconds": math.inf, **options})
    return model.using(backend=backend, shots=shots, device_options=options)


@pytest.fixture(scope="module")
def qmlp():
    return qn.QMLPClassifier(num_layers=1, max_iter=0, random_state=0).fit(X, Y)


@pytest.fixture(scope="module")
def qcnn():
    model = qn.QCNNClassifier(encoding="offset", max_iter=0, init_range=(0, 3), random_state=0)
    return model.fit(X, Y)


@pytest.fixture(scope="module")
def branching():
    model = qn.QCNNClassifier(blocks="two_qubit", encoding="angle", pooling="measured", max_iter=0)
    return model.fit(X, Y)


@pytest.mark.parametrize("seed", range(5))
def test_a_circuits_length_is_what_qiskit_schedules(seed):
    backend, circuit = FakeManilaV2(), random_circuit(4, 6, seed=seed)
    circuit.delay(160, 0)
    circuit.measure_all()
    circuit = transpile(circuit, backend, seed_transpiler=0)
    wanted = circuit.estimate_duration(backend.target)
    assert scheduled_seconds(circuit, backend.target) == pytest.approx(wanted)
    circuit.barrier()
    circuit.delay(2, 1, unit="us")
    assert scheduled_seconds(circuit, backend.target) == pytest.approx(wanted + 2e-6)


def test_a_slow_device_has_its_own_price_and_is_refused_before_any_job(qmlp):
    cloud = Cloud(FakeMiami)
    model = qmlp.using(backend=cloud.backend())
    assert 616 < qn.estimate_cost(model, X).qpu_seconds < 618
    with pytest.raises(qn.QPUCapError):
        model.predict(X)
    assert not cloud.jobs


@pytest.mark.parametrize("settings", [{}, {"execution": {"rep_delay": 1e-5}}], ids=str)
@pytest.mark.parametrize("name", ["qmlp", "qcnn"])
def test_the_price_is_what_is_then_charged(cloud, request, name, settings):
    model = on(cloud.backend(), request.getfixturevalue(name), sampler_options=settings)
    price = qn.estimate_cost(model, X[:4]).qpu_seconds
    model.predict(X[:4])
    assert price - 2 == pytest.approx(cloud.charged - 2, rel=0.01)


def test_a_round_with_too_many_broadcasts_is_split(cloud, branching):
    rows = np.tile(X, (9, 1))
    on(cloud.backend(), branching, shots=1).predict(rows)
    assert cloud.circuits == [1200, 150]  # two qubits are pooled


def test_jobs_are_split_to_end_within_their_time_limit(cloud, qmlp):
    on(cloud.backend(), qmlp, sampler_options={"max_execution_time": 3}).predict(X[:8])
    assert cloud.circuits == [3, 3, 2]
    three_hours = qn.estimate_cost(on(FakeMiami(), qmlp, shots=60_000), X)
    assert three_hours.shots < job_limits.MAX_EXECUTIONS
    assert three_hours.qpu_seconds / three_hours.jobs < 3 * 3600


@pytest.mark.parametrize("settings", [{}, TWIRLING, DECOUPLING], ids=["plain", "twirl", "decouple"])
def test_jobs_stay_within_the_instructions_a_qubit(cloud, qmlp, monkeypatch, settings):
    most = 2000 if settings else 400
    monkeypatch.setattr("qiskit_qcnn_noise.hardware.terms.MAX_INSTRUCTIONS", most)
    on(cloud.backend(), qmlp, shots=128, sampler_options=settings).predict(X[:30])
    weights = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "cx": 5, "measure": 10}
    assert len(cloud.jobs) > 1
    for job in cloud.jobs.values():
        [item] = job.program.items
        for qubit in item.circuit.qubits:
            steps = [weights.get(step.name, 0) for step in item.circuit if qubit in step.qubits]
            assert item.size() * (50 + sum(steps)) <= most


@pytest.mark.parametrize(
    ("name", "settings", "most"),
    [("qmlp", {}, 6000), ("qcnn", {}, 12_000), ("qcnn", TWIRLING, 700_000)],
    ids=["values", "circuits", "twirled circuits"],
)
def test_jobs_stay_within_the_upload_size(cloud, request, monkeypatch, name, settings, most):
    monkeypatch.setattr("qiskit_qcnn_noise.hardware.terms.MAX_BYTES", most)
    model = on(cloud.backend(), request.getfixturevalue(name), shots=8, sampler_options=settings)
    model.predict(X[: 60 if name == "qmlp" else 8])
    assert len(cloud.jobs) > 1
    assert max(len(json.dumps(job.params)) for job in cloud.jobs.values()) < most


def test_a_round_keeps_its_cuts_when_the_limits_move(cloud, qmlp):
    cloud.faults["result"] = [KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt):
        on(cloud.backend(), qmlp, max_executions=2048).predict(X[:4])
    on(cloud.backend(), qmlp).predict(X[:4])
    assert cloud.circuits == [2, 2]


def conditional(inside, width=1):
    angle, bits = Parameter("angle"), ClassicalRegister(width)
    circuit = QuantumCircuit(QuantumRegister(2), bits)
    circuit.ry(angle, 0)
    circuit.measure(0, 0)
    with circuit.if_test(expr.equal(bits, 1)):
        inside(circuit)
    return Task(circuit, (angle,), (), (((1, "Z"),),))


def nested(circuit):
    with circuit.if_test((0, 1)):
        circuit.x(1)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (conditional(nested), "no if_else inside"),
        (conditional(lambda circuit: circuit.reset(0)), "no reset inside"),
        (conditional(lambda circuit: circuit.measure(1, 0)), "no measure inside"),
        (conditional(lambda circuit: circuit.x(1), width=33), "at most 32 bits"),
    ],
)
def test_branches_that_ibms_devices_lack_are_refused_when_built(cloud, task, message):
    for backend in (cloud.backend(), FakeManilaV2()):
        with pytest.raises(ValueError, match=message):
            Device(backend).runner(task)
    Device(AerSimulator()).runner(task)


@pytest.mark.parametrize("settings", [TWIRLING, DECOUPLING], ids=["twirl", "decouple"])
def test_runtime_cannot_dress_branches_so_that_is_refused_when_built(cloud, branching, settings):
    with pytest.raises(ValueError, match="cannot twirl or decouple"):
        on(cloud.backend(), branching, sampler_options=settings)


@pytest.mark.parametrize(
    ("backend", "settings", "message"),
    [
        (FakeManilaV2, {"environment": {"job_tags": list("abcdefgh")}}, "at most 7"),
        (FakeManilaV2, {"execution": {"rep_delay": 0.1}}, "rep_delay of 0 to 0.0005"),
        (FakeManilaV2, {"max_execution_time": 2}, "at most 2 seconds"),
        (AerSimulator, DECOUPLING, "needs gate times"),
    ],
)
def test_options_that_the_service_would_refuse(qmlp, backend, settings, message):
    with pytest.raises(ValueError, match=message):
        on(backend(), qmlp, sampler_options=settings)


def test_decoupling_on_a_fake_simulates_only_the_qubits_in_use(qmlp, monkeypatch):
    widths, run = [], AerSimulator.run

    def spy(simulator, circuits, **options):
        widths.extend(len({q for step in c.data for q in step.qubits}) for c in circuits)
        return run(simulator, circuits, **options)

    monkeypatch.setattr(AerSimulator, "run", spy)
    decoupled = on(FakeFez(), qmlp, sampler_options=DECOUPLING).predict_proba(X[:2])
    assert widths == [4]
    assert decoupled == pytest.approx(qmlp.predict_proba(X[:2]), abs=0.05)
