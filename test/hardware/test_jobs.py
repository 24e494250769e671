"""A fault at each step of a job's life, on the stand-in service."""

import json
import math

import numpy as np
import pytest
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.transpiler import InstructionProperties
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import Batch, Session
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.exceptions import (
    IBMNotAuthorizedError,
    IBMRuntimeError,
    RuntimeInvalidStateError,
    RuntimeJobFailureError,
    RuntimeJobTimeoutError,
)

from qiskit_qcnn_noise import DeviceOptions, noise
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.hardware.device import Device
from test.hardware.clock import CLOCK
from test.hardware.stand_in import CLOSED, OPEN, PAID, TOKEN, Cloud, dropped
from test.references import request

pytestmark = pytest.mark.filterwarnings("error:The call now asks")

SHOTS = 1000
STEPS = ["submit", "accepted", "status", "result", "usage"]
INTERNAL_ERROR = {"status": "Failed", "reason": "Internal error.", "reasonCode": 9999}
CANCELLED = {"status": "Cancelled"}


def train(backend, seed=0, stop_after=None, **options):
    """Two rounds of two jobs. The second round depends on the seed and on the first's results."""
    angle, circuit = Parameter("angle"), QuantumCircuit(1)
    circuit.ry(angle, 0)
    options = DeviceOptions(**{"retry_delay": 0, "max_executions": SHOTS, **options})
    device = Device(backend, SHOTS, options)
    runner = device.runner(Task(circuit, (angle,), (), (((0, "Z"),),)))
    with device.call((None, ("train",)), seed) as seed:
        device.rng = np.random.default_rng(seed)
        rows = np.array([[1.0], [2.0]])
        for step in range(2):
            if step == stop_after:
                raise KeyboardInterrupt
            with device.call((None, ("inner",)), 99):
                [[values]] = runner.run([request(rows, np.empty((1, 0)))])
            assert values == pytest.approx(np.cos(rows), abs=0.15)
            rows = rows + values + device.rng.random()
    return rows


@pytest.fixture(scope="module")
def unbroken():
    return train(Cloud().backend(), journal=False)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("fault", [dropped(), RequestsApiError("Bad gateway.", 502)], ids=str)
def test_a_passing_fault_costs_nothing(cloud, unbroken, step, fault):
    cloud.faults[step] = [None, fault, fault]
    assert np.array_equal(train(cloud.backend()), unbroken)
    assert len(cloud.jobs) == 4
    assert not cloud.faults[step]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("position", range(4))
def test_the_same_call_goes_on_after_an_interrupt(cloud, unbroken, step, position):
    cloud.faults[step] = [None] * position + [KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt, match="same call again"):
        train(cloud.backend())
    assert np.array_equal(train(cloud.backend(), seed=12345), unbroken)
    assert len(cloud.jobs) == 4


@pytest.mark.parametrize("step", ["submit", "status", "result"])
def test_retries_are_bounded(cloud, unbroken, step):
    cloud.faults[step] = [dropped() for _ in range(3)]
    with pytest.raises((RequestsApiError, IBMRuntimeError), match="Connection aborted"):
        train(cloud.backend(), retries=2)
    assert cloud.requests[step] == 3
    assert np.array_equal(train(cloud.backend()), unbroken)
    assert len(cloud.jobs) == 4


def test_a_job_is_not_sent_again_while_it_cannot_be_looked_for(cloud, unbroken):
    cloud.faults.update(accepted=[dropped()], search=[dropped() for _ in range(3)])
    with pytest.raises(RequestsApiError):
        train(cloud.backend())
    assert len(cloud.jobs) == 1
    assert np.array_equal(train(cloud.backend()), unbroken)


def test_each_retry_waits_twice_as_long(cloud, caplog):
    cloud.faults["result"] = [dropped() for _ in range(3)]
    train(cloud.backend(), retry_delay=2)
    assert [record.args[1] for record in caplog.records] == [2, 4, 8]


def test_a_drop_now_and_then_in_a_long_queue_does_not_end_the_call(cloud, unbroken):
    cloud.queue_seconds = 4 * 3600
    cloud.faults["status"] = ([None] * 100 + [dropped()]) * 12
    assert np.array_equal(train(cloud.backend()), unbroken)
    assert not cloud.faults["status"]


def test_jobs_are_paced_to_five_a_minute(cloud):
    cloud.queue_seconds = cloud.billing_seconds = 0
    backend, start = cloud.backend(), CLOCK.now
    for _ in range(3):
        train(backend)
    assert (len(cloud.jobs), cloud.turned_away) == (12, 0)
    assert 120 < CLOCK.now - start < 135


def test_being_turned_away_for_the_jobs_of_another_process_uses_no_retry(cloud):
    cloud.queue_seconds = cloud.billing_seconds = 0
    for _ in range(2):
        train(cloud.backend(), retries=0)
    assert len(cloud.jobs) == 8
    assert cloud.turned_away > 0


@pytest.mark.parametrize("instance", [OPEN, PAID], ids=["default", "other"])
@pytest.mark.parametrize("reservation", [None, "batch"])
def test_the_chosen_instance_pays_and_pays_once(cloud, unbroken, instance, reservation):
    cloud.faults["accepted"] = [None, dropped(), KeyboardInterrupt()]
    backend = cloud.backend(instance=instance, calibration_id="mine")
    cloud.faults["listing"] = [dropped()]
    with pytest.raises(KeyboardInterrupt):
        train(backend, reservation=reservation)
    cloud.faults["listing"].pop()  # a job needs no list of backends
    backend = cloud.backend(instance=instance, calibration_id="mine")
    assert np.array_equal(train(backend, reservation=reservation), unbroken)
    assert [(j.instance, j.calibration_id) for j in cloud.jobs.values()] == [(instance, "mine")] * 4


def test_a_call_goes_on_on_another_instance(cloud, unbroken):
    cloud.faults["accepted"] = [None, KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt):
        train(cloud.backend(instance=OPEN))
    assert np.array_equal(train(cloud.backend(instance=PAID)), unbroken)
    assert [job.instance for job in cloud.jobs.values()] == [OPEN, OPEN, PAID, PAID]


def test_a_job_that_runtimes_client_has_posted_twice_runs_once(cloud):
    cloud.faults["accepted"] = [None, 0]
    train(cloud.backend())
    assert len(cloud.jobs) == 5
    assert list(cloud.completed.values()) == [1] * 4


@pytest.mark.parametrize("empty_answers", [2, 4])
def test_a_paid_job_whose_result_is_late_is_not_sent_again(cloud, unbroken, empty_answers):
    cloud.faults["result"] = [""] * empty_answers
    if empty_answers > 3:
        with pytest.raises(ConnectionError, match="job-0 is done, but"):
            train(cloud.backend())
    assert np.array_equal(train(cloud.backend()), unbroken)
    assert len(cloud.jobs) == 4


def test_a_result_does_not_wait_for_missing_metrics(cloud, unbroken):
    cloud.faults["usage"] = [RequestsApiError("Not found.", 404)] * 1000
    assert np.array_equal(train(cloud.backend()), unbroken)


def test_a_job_that_was_deleted_at_the_service_is_sent_again(cloud):
    cloud.faults["result"] = [None] * 3 + [KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt):
        train(cloud.backend())
    cloud.jobs["job-3"].instance = None
    train(cloud.backend())
    assert len(cloud.jobs) == 5


@pytest.mark.parametrize("ours", [True, False], ids=["our batch", "the user's"])
@pytest.mark.parametrize("queued", [False, True], ids=["between jobs", "in the queue"])
def test_a_batch_that_has_expired_is_opened_again(cloud, unbroken, ours, queued):
    cloud.queue_seconds = 590 if queued else 0
    cloud.faults["result"] = [] if queued else [dropped()]  # and the retry takes ten minutes
    backend = cloud.backend(instance=OPEN)
    options = {"reservation": "batch"} if ours else {}
    result = train(backend if ours else Batch(backend), retry_delay=600, **options)
    assert np.array_equal(result, unbroken)
    assert list(cloud.completed.values()) == [1] * 4
    assert (CLOSED in [job.state for job in cloud.jobs.values()]) == queued
    assert len(cloud.sessions) > 1
    assert cloud.sessions[cloud.jobs[f"job-{len(cloud.jobs) - 1}"].session].closed < math.inf


@pytest.mark.parametrize("step", ["submit", "status", "result"])
@pytest.mark.parametrize(
    "fault", [RequestsApiError("Refused.", 403), IBMNotAuthorizedError("Refused.")], ids=repr
)
def test_a_refusal_is_never_retried(cloud, step, fault):
    cloud.faults[step] = [fault]
    with pytest.raises((type(fault), IBMRuntimeError), match="Refused"):
        train(cloud.backend())
    assert cloud.requests[step] == 1


def test_a_job_that_fails_for_a_passing_reason_is_sent_again(cloud):
    cloud.outcomes = [None, INTERNAL_ERROR]
    train(cloud.backend())
    assert len(cloud.jobs) == 5


def test_a_job_that_keeps_failing_is_given_up(cloud):
    cloud.outcomes = [None] + [INTERNAL_ERROR] * 9
    with pytest.raises(RuntimeJobFailureError, match="Internal error"):
        train(cloud.backend(), retries=2)
    assert len(cloud.jobs) == 1 + 3


@pytest.mark.parametrize(
    ("outcome", "error", "reason"),
    [
        ({"status": "Failed", "reason": "Circuit too long"}, RuntimeJobFailureError, "too long"),
        (CANCELLED, RuntimeInvalidStateError, "cancelled"),
    ],
)
def test_a_job_that_fails_for_good_is_sent_again_only_by_the_user(cloud, outcome, error, reason):
    cloud.outcomes = [None, None, outcome]
    with pytest.raises(error, match=reason):
        train(cloud.backend())
    assert len(cloud.jobs) == 4
    train(cloud.backend())
    assert len(cloud.jobs) == 5


def test_waiting_ends_and_the_job_is_collected_later(cloud, unbroken):
    cloud.outcomes = [{"status": "Queued"}]
    with pytest.raises(RuntimeJobTimeoutError):
        train(cloud.backend(), timeout=0.01)
    cloud.jobs["job-0"].state = {"status": "Completed"}
    assert np.array_equal(train(cloud.backend()), unbroken)
    assert len(cloud.jobs) == 4


def test_after_an_expired_session_a_new_one_runs_only_what_is_left(cloud):
    cloud.outcomes = [None, None, CANCELLED, CANCELLED]
    expired = Session(cloud.backend())
    with pytest.raises(RuntimeInvalidStateError):
        train(expired)
    cloud.sessions[expired.session_id].closed = CLOCK.now
    with pytest.raises(IBMRuntimeError, match="Session has been closed"):
        train(expired)
    train(Session(cloud.backend()))
    assert [job.session for job in cloud.jobs.values()] == ["dedicated-0"] * 4 + ["dedicated-1"] * 2


def test_jobs_are_collected_after_a_new_calibration_has_moved_the_layout(cloud):
    cloud.faults["result"] = [KeyboardInterrupt()]
    settings = {"mitigate_readout": True, "max_executions": 3 * SHOTS}
    with pytest.raises(KeyboardInterrupt):
        train(cloud.backend(), **settings)

    def read_qubit(job):
        circuit = job.program.items[0].circuit
        return circuit.find_bit(circuit.data[-1].qubits[0]).index

    before, backend = read_qubit(cloud.jobs["job-0"]), cloud.backend()
    backend.target.update_instruction_properties("measure", (before,), InstructionProperties(0, 1))
    train(backend, **settings)
    assert [read_qubit(job) == before for job in cloud.jobs.values()] == [True, True, False, False]


def test_a_call_that_returned_is_never_replayed(cloud, journals):
    assert not np.array_equal(train(cloud.backend()), train(cloud.backend()))
    assert len(cloud.jobs) == 8
    assert [path.name for path in journals.iterdir()] == ["closed"]


def test_other_work_under_the_same_identity_is_not_taken_from_the_journal(cloud, journals):
    cloud.faults["result"] = [None, None, KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt):
        train(cloud.backend())
    [path] = journals.iterdir()
    path.write_text(path.read_text().replace('"seed": 0', '"seed": 1'))
    with pytest.warns(UserWarning, match="other work"):
        train(cloud.backend())
    assert len(cloud.jobs) == 6


def test_a_simulated_call_is_replayed_only_under_the_same_noise(journals):
    def simulator(flip):
        return AerSimulator(noise_model=noise.readout_model(flip))

    with pytest.raises(KeyboardInterrupt):
        train(simulator(0.01), stop_after=1)
    assert np.array_equal(train(simulator(0.02), 1), train(simulator(0.02), 1, journal=False))
    assert np.array_equal(train(simulator(0.01), 1), train(simulator(0.01), 0, journal=False))
    assert not list(journals.iterdir())


@pytest.mark.parametrize("reservation", ["batch", "session"])
@pytest.mark.parametrize("fault", [None, KeyboardInterrupt(), ValueError()], ids=repr)
def test_a_reservation_of_ours_is_closed_on_any_exit(cloud, reservation, fault):
    cloud.faults["result"] = [None, None, fault]
    if fault is None:
        train(cloud.backend(), reservation=reservation)
    else:
        with pytest.raises(type(fault)):
            train(cloud.backend(), reservation=reservation)
    [(name, session)] = cloud.sessions.items()
    assert [job.session for job in cloud.jobs.values()] == [name] * 4
    assert session.closed < math.inf
    assert session.max_time == (120 if reservation == "session" else None)


def test_results_survive_a_failure_to_close(cloud, unbroken):
    cloud.faults["close"] = [dropped()] * 4
    with pytest.warns(UserWarning, match="batch could not be closed"):
        assert np.array_equal(train(cloud.backend(), reservation="batch"), unbroken)


def test_the_journal_has_every_job_and_no_credential(cloud, journals, caplog):
    for step in STEPS:
        cloud.faults[step] = [dropped()]
    train(cloud.backend(), seed=7)
    [path] = journals.glob("closed/*")
    header, *states = map(json.loads, path.read_text().splitlines())
    assert (header["backend"], header["simulated"], header["seed"]) == ("fake_manila", False, 7)
    assert [state["id"] for state in states if "values" in state] == list(cloud.jobs)
    assert "trying again" in caplog.text
    assert TOKEN not in path.read_text() + caplog.text


def test_a_folder_that_cannot_hold_the_journal_stops_the_call_before_any_job(cloud, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="DeviceOptions"):
        train(cloud.backend(), journal=tmp_path / "file")
    assert not cloud.jobs
