"""What is charged under a cap, by the stand-in's own accounts."""

import copy
import math
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from qiskit_ibm_runtime import Session
from qiskit_ibm_runtime.exceptions import RuntimeJobMaxTimeoutError, RuntimeJobTimeoutError
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_qcnn_noise as qn
from test.hardware.stand_in import CLOSED, OPEN

ROWS = np.array([[0.1], [0.2]])
WEIGHTS = np.full(qn.QMLP(1, 1, 1).num_weights, 0.3)
SECONDS = 2.51  # of a job of two circuits


def network(backend, options=None, **settings):
    options = qn.DeviceOptions(**settings) if settings else options
    return qn.QMLP(1, 1, 1, backend=backend, shots=1000, device_options=options)


def spend_all(*networks):
    """Take turns until the budget says no, and return what it says."""
    for turn in range(100):
        try:
            networks[turn % len(networks)].forward(ROWS + turn, WEIGHTS)
        except RuntimeJobMaxTimeoutError:
            pass
        except qn.QPUCapError as error:
            return str(error)
    pytest.fail("The budget never ended.")


def test_every_call_copy_and_model_under_the_options_shares_their_budget(cloud):
    options = qn.DeviceOptions(max_qpu_seconds=14)
    first = network(cloud.backend(), options)
    others = copy.deepcopy(first), pickle.loads(pickle.dumps(first))
    message = spend_all(first, *others, network(cloud.backend(), copy.deepcopy(options)))
    assert len(cloud.jobs) == 5
    assert "2.5 more QPU seconds, and 12.6 of its budget of 14 are spent" in message
    assert "DeviceOptions(max_qpu_seconds=...)" in message
    network(cloud.backend(), max_qpu_seconds=14).forward(ROWS, WEIGHTS)


def test_models_that_name_no_cap_share_one_of_120_seconds(cloud):
    cloud.overrun = 10
    message = spend_all(network(cloud.backend()), network(cloud.backend(), retries=1))
    assert "budget of 120 " in message
    assert 100 < cloud.charged <= 120


@pytest.mark.parametrize("reports_seconds", [True, False], ids=["seconds", "resource units"])
@pytest.mark.parametrize("billing_seconds", [0, 200])
@pytest.mark.parametrize("jobs_a_round", [1, 2])
def test_estimates_far_too_low_do_not_break_the_cap(
    cloud, jobs_a_round, billing_seconds, reports_seconds
):
    vars(cloud).update(overrun=20, billing_seconds=billing_seconds, reports_seconds=reports_seconds)
    spend_all(network(cloud.backend(), max_executions=2000 // jobs_a_round))
    assert 115 < cloud.charged <= 120


def test_a_time_limit_is_never_rounded_up_past_the_cap(cloud):
    cloud.overrun = 3
    spend_all(network(cloud.backend(), max_qpu_seconds=SECONDS + 0.1))
    assert cloud.charged <= SECONDS + 0.1


def test_each_jobs_time_limit_is_what_is_left(cloud):
    cloud.overrun = 4
    spend_all(network(cloud.backend(), max_qpu_seconds=33.5))
    assert [job.max_execution_time for job in cloud.jobs.values()] == [33, 23, 13, 3]


def test_jobs_that_are_queued_together_share_what_is_left(cloud):
    network(cloud.backend(), max_executions=1000).forward(ROWS, WEIGHTS)
    first, second = cloud.jobs.values()
    assert (first.max_execution_time, second.max_execution_time) == (60, 60)
    assert first.sent == second.sent


@pytest.mark.parametrize("billing_seconds", [0, math.inf], ids=["charged less", "never billed"])
def test_the_estimate_counts_unless_the_charge_is_larger(cloud, billing_seconds):
    cloud.overrun, cloud.billing_seconds = 0.1, billing_seconds
    spend_all(network(cloud.backend(), max_qpu_seconds=3.5 * SECONDS))
    assert len(cloud.jobs) == 3


def test_threads_are_never_granted_the_same_seconds(cloud):
    cloud.overrun, options = 5, qn.DeviceOptions(max_qpu_seconds=60)
    backend = cloud.backend()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(spend_all, [network(backend, options) for _ in range(4)]))
    assert 55 < cloud.charged <= 60


def test_a_job_that_was_left_in_the_queue_keeps_its_seconds(cloud):
    cloud.queue_seconds, impatient = 1000, network(cloud.backend(), timeout=10)
    for rows in (ROWS, ROWS + 1):
        with pytest.raises(RuntimeJobTimeoutError):
            impatient.forward(rows, WEIGHTS)
    assert len(cloud.jobs) == 1


def test_a_new_budget_counts_the_jobs_of_the_call_that_it_takes_over(cloud):
    cloud.overrun, cloud.billing_seconds = 100, 0
    with pytest.raises(RuntimeJobMaxTimeoutError):
        network(cloud.backend(), max_qpu_seconds=100).forward(ROWS, WEIGHTS)
    for cap in (100, 200):  # the job would be killed again
        with pytest.raises(qn.QPUCapError, match="101.0 more QPU seconds, and 100.0 of"):
            network(cloud.backend(), max_qpu_seconds=cap).forward(ROWS, WEIGHTS)
    network(cloud.backend(), max_qpu_seconds=400).forward(ROWS, WEIGHTS)
    assert [job.max_execution_time for job in cloud.jobs.values()] == [100, 300]


def test_a_job_killed_at_the_users_time_limit_is_not_sent_again_as_it_was(cloud):
    cloud.overrun = 5
    limited = network(cloud.backend(), sampler_options={"max_execution_time": 10})
    with pytest.raises(RuntimeJobMaxTimeoutError):
        limited.forward(ROWS, WEIGHTS)
    with pytest.raises(ValueError, match="killed after 10 s.*max_execution_time"):
        limited.forward(ROWS, WEIGHTS)
    assert len(cloud.jobs) == 1


@pytest.mark.parametrize(
    ("outcome", "jobs"), [({"status": "Failed", "reason": "Internal error."}, 3), (CLOSED, 4)]
)
def test_a_failed_job_counts_unless_its_batch_had_ended(cloud, outcome, jobs):
    cloud.outcomes, cloud.billing_seconds = [outcome], 0
    spend_all(network(cloud.backend(), max_qpu_seconds=3.5 * SECONDS))
    assert len(cloud.jobs) == jobs


@pytest.mark.parametrize("ours", [True, False], ids=["our session", "the user's"])
def test_a_sessions_idle_time_counts(cloud, ours):
    cloud.queue_seconds = 10 * (not ours)
    cloud.faults["result"] = [ConnectionError(), None] * 50 * ours  # ten idle seconds a job
    backend = cloud.backend() if ours else Session(cloud.backend())
    reservation = "session" if ours else None
    spend_all(network(backend, max_qpu_seconds=60, reservation=reservation, retry_delay=10))
    assert 4 < len(cloud.jobs) < 8


def test_the_open_plan_refuses_a_session_when_the_model_is_built(cloud):
    with pytest.raises(ValueError, match="Open plan has no sessions"):
        network(cloud.backend(instance=OPEN), reservation="session")


def test_a_fake_backend_rehearses_the_budget():
    assert "7.5 of its budget of 9 " in spend_all(network(FakeManilaV2(), max_qpu_seconds=9))


def test_a_stranger_to_the_process_cannot_spend_its_budget():
    script = "import pickle, sys; pickle.load(sys.stdin.buffer).left()"
    budget = pickle.dumps(qn.DeviceOptions(max_qpu_seconds=9).budget("max_qpu_seconds", None))
    other = subprocess.run([sys.executable, "-c", script], input=budget, capture_output=True)
    assert b"cannot be reached from here" in other.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_does_not_get_a_second_budget():
    budget = qn.DeviceOptions(max_qpu_seconds=9).budget("max_qpu_seconds", None)
    fork = multiprocessing.get_context("fork").Process(target=budget.left)
    fork.start()
    fork.join()
    assert (budget.left(), fork.exitcode) == (9, 1)
