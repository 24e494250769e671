"""Each kind of backend is taken for what it is."""

import math
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.circuit.library import SXGate
from qiskit.providers import JobError, JobStatus, JobTimeoutError
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import Batch, EstimatorV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.hardware.device import Device
from qiskit_qcnn_noise.transpiling.targets import check_supported
from test.references import request

X = np.random.default_rng(0).uniform(size=(6, 3))
Y = np.array([0, 1] * 3)


class OtherMaker(GenericBackendV2):
    """Takes four bound circuits a job, gives counts only, and cannot be pickled."""

    max_circuits = 4

    def __init__(self):
        super().__init__(4, seed=0)
        self.name, self.sent, self.troubles = "other_maker", [], []
        self._login = threading.Lock()

    @classmethod
    def _default_options(cls):
        return type(super()._default_options())(shots=100)

    def run(self, circuits, shots):
        assert len(circuits) <= 4
        for circuit in circuits:
            check_supported(circuit, self.target)
        number, status = len(self.sent), [JobStatus.DONE]
        self.sent.append(len(circuits) * shots)
        outcome = AerSimulator().run(circuits, shots=shots, seed_simulator=number).result()

        def result():
            if self.troubles:
                self.troubles.pop(0)(outcome, status)
            return outcome

        return SimpleNamespace(
            job_id=lambda: f"its-{number}", result=result, status=lambda: status[0]
        )


@pytest.fixture(scope="module")
def model():
    return qn.QMLPClassifier(num_layers=1, max_iter=0, init_range=(0, 3), random_state=0).fit(X, Y)


def on(backend, model, shots=4000, **options):
    return model.using(backend=backend, shots=shots, device_options=qn.DeviceOptions(**options))


def record(model):
    return model.network_.place.device.last_call


@pytest.mark.parametrize("mitigate", [False, True])
def test_another_makers_backend_runs_through_its_own_run(model, journals, mitigate):
    backend = OtherMaker()
    there = on(backend, model, layout=(3, 0, 1), mitigate_readout=mitigate)
    cost = qn.estimate_cost(there, X)
    assert there.predict_proba(X) == pytest.approx(model.predict_proba(X), abs=0.05)
    assert (cost.jobs, cost.shots) == (len(backend.sent), sum(backend.sent))
    assert math.isnan(cost.qpu_seconds)
    assert record(there)["job_ids"] == [f"its-{number}" for number in range(2 + mitigate)]
    assert len(list(journals.glob("closed/*"))) == 1


def test_its_shots_are_capped(model):
    backend = OtherMaker()
    with pytest.raises(qn.QPUCapError, match="360,000.0 more shots.*300,000.*max_shots="):
        model.using(backend=backend, shots=60_000).predict(X)
    there = on(backend, model, shots=100, max_shots=1000)
    there.predict(X)
    with pytest.raises(qn.QPUCapError, match="600.0 of its budget of 1,000"):
        there.predict(X)
    assert sum(backend.sent) == 600


def drop(outcome, status):
    raise ConnectionError


def fail(outcome, status):
    status[0] = JobStatus.ERROR
    raise JobError("The laser is off.")


def lose_shots(outcome, status):
    outcome.results[0].data.counts = {}


@pytest.mark.parametrize(
    ("troubles", "error", "jobs"),
    [([drop] * 4, ConnectionError, 2), ([fail], JobError, 3), ([lose_shots], JobError, 3)],
)
def test_only_its_jobs_that_failed_are_sent_again(model, troubles, error, jobs):
    backend = OtherMaker()
    backend.troubles = list(troubles)
    with pytest.raises(error):
        on(backend, model).predict(X)
    assert on(backend, model).predict_proba(X) == pytest.approx(model.predict_proba(X), abs=0.05)
    assert len(backend.sent) == jobs


def test_waiting_for_its_job_ends(model):
    backend, done = OtherMaker(), threading.Event()
    backend.troubles = [lambda *_: done.wait(10)]
    with pytest.raises(JobTimeoutError):
        on(backend, model, timeout=0.01).predict(X[:1])
    done.set()
    on(backend, model).predict(X[:1])
    assert len(backend.sent) == 1


@pytest.mark.parametrize(
    ("backend", "option", "value"),
    [
        (OtherMaker, "max_qpu_seconds", 60),
        (OtherMaker, "reservation", "batch"),
        (OtherMaker, "sampler_options", {"twirling": {"enable_gates": True}}),
        (FakeManilaV2, "max_shots", 1000),
    ],
)
def test_an_option_that_cannot_act_is_refused(model, backend, option, value):
    with pytest.raises(ValueError, match=option):
        on(backend(), model, **{option: value})


def test_a_fake_backend_opens_runtimes_local_reservation(model, monkeypatch):
    closed = []
    monkeypatch.setattr(Batch, "close", lambda batch: closed.append(batch))
    on(FakeManilaV2(), model, shots=10, reservation="batch").predict(X[:1])
    assert len(closed) == 1


@pytest.mark.parametrize(
    ("backend", "simulated", "words"),
    [
        (lambda cloud: FakeManilaV2(), True, "Simulated by Aer"),
        (lambda cloud: AerSimulator(), True, "Simulated by Aer"),
        (lambda cloud: GenericBackendV2(3, seed=0), True, "Simulated by Aer"),
        (lambda cloud: cloud.backend(), False, "IBM's device"),
        (lambda cloud: cloud.backend("mock_device"), True, "returns random bits"),
        (lambda cloud: OtherMaker(), False, "another maker's"),
    ],
)
def test_the_report_and_the_record_say_what_it_was(cloud, model, backend, simulated, words):
    there = on(backend(cloud), model, shots=10)
    there.predict(X[:1])
    assert words in str(there.noise_report())
    assert record(there)["simulated"] is simulated


def test_a_mock_devices_job_is_found_again(cloud, model):
    cloud.faults["accepted"] = [ConnectionError()]
    on(cloud.backend("mock_device"), model, shots=10).predict(X[:1])
    assert len(cloud.jobs) == 1


def test_a_label_does_not_cost_a_gate_its_noise_on_a_fake_backend():
    def value(label):
        circuit = QuantumCircuit(1)
        for _ in range(400):
            circuit.append(SXGate(label=label), [0])
            circuit.barrier()
        device = Device(FakeManilaV2(), 4000, rng=np.random.default_rng(0))
        runner = device.runner(Task(circuit, (), (), (((0, "Z"),),)))
        return runner.values(np.empty((1, 0)), np.empty(0)).item()

    assert value("mine") == value(None) < 0.9


def test_circuits_that_differ_in_a_condition_do_not_share_a_journals_job(cloud):
    def value(condition):
        angle, circuit = Parameter("angle"), QuantumCircuit(2, 1)
        circuit.ry(angle, 0)
        circuit.measure(0, 0)
        with circuit.if_test((0, condition)):
            circuit.x(1)
        runner = Device(cloud.backend(), 10).runner(Task(circuit, (angle,), (), (((1, "Z"),),)))
        return runner.run([request(np.zeros((1, 1)), np.empty((1, 0)))])[0].item()

    cloud.faults["result"] = [KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt):
        value(0)
    with pytest.warns(UserWarning, match="other work"):
        assert value(1) == 1


def test_a_call_on_circuits_is_resumed_though_their_names_differ(cloud):
    def predict():
        rows = [QuantumCircuit(3) for _ in range(2)]
        rows[1].x(0)
        model = qn.QCNNClassifier(blocks="two_qubit", max_iter=0, random_state=0).fit(rows, [0, 1])
        return on(cloud.backend(), model, shots=10).predict(rows)

    cloud.faults["result"] = [KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt):
        predict()
    predict()
    assert len(cloud.jobs) == 1


def test_the_step_on_runtimes_estimator_suits_its_default_shots():
    def step(**where):
        return qn.QMLP(2, 1, 1, gradient="finite_difference", **where).gradient.epsilon

    estimator = EstimatorV2(FakeManilaV2(), options={"default_shots": 100})
    assert step(estimator=estimator) == step(shots=100) > step(shots=4096)
