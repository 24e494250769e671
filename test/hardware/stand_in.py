"""A stand-in for IBM's service, below Runtime's own client code.

Only the login and the object that makes the HTTP requests are replaced. The service's look-ups,
``IBMBackend``, ``Session``, ``Sampler``, ``RuntimeJobV2`` and the encoding of programs and results
are Runtime's, so their errors are too. The rules are those of IBM's guides.
"""

import hashlib
import json
import math
from collections import Counter, defaultdict
from functools import cache, wraps
from pathlib import Path
from threading import Lock, RLock
from types import SimpleNamespace

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_ibm_runtime.fake_provider.executor.run_quantum_program import run_quantum_program
from qiskit_ibm_runtime.options_models.simulator import SimulatorOptions
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS
from samplomatic.quantum_program import SamplexItem

from test.hardware.clock import CLOCK

TOKEN = "token-of-the-stand-in-account"
OPEN, PAID = (f"crn:v1:stand-in:public:quantum-computing:region:a/0:{n}::" for n in (1, 2))
CLOSED = {"status": "Failed", "reason": "Session has been closed.", "reasonCode": 1217}
RAN_TOO_LONG = {"status": "Cancelled", "reason": "Ran too long.", "reasonCode": 1305}


def dropped():
    return RequestsApiError(f"Connection aborted: /jobs?access_token={TOKEN}")


class Cloud:
    """The service's side. Its device has a fake backend's gates and times, and no noise.

    The account's default instance is on the Open plan, and a second one is paid. Jobs run one after
    the other by `CLOCK`. A result depends on the job's work, and on how often that has been done.

    Attributes:
        faults: For a step, the exception to raise (or None) at each of its next requests. The
            steps are listing, submit, accepted (after the job is taken), status, result, usage,
            search and close. A result of "" is an answer without content.
        outcomes: The state in which each next job ends, if not completed.
        overrun: The true time of a job, as a multiple of IBM's formula.
        billing_seconds: How long a finished job's charge is pending, and reads 0.
        batch_seconds: How long a batch lasts on the Open plan.
        expired: The jobs that were refused or dropped since their batch or session had ended.
        turned_away: The jobs refused for coming faster than five a minute.
    """

    def __init__(self, fake=FakeManilaV2):
        self.fake = _fake(fake)
        self.jobs, self.sessions = {}, {}
        self.faults, self.outcomes = defaultdict(list), []
        self.requests = Counter()
        self.overrun, self.queue_seconds, self.billing_seconds = 1, 3, 8
        self.reports_seconds = True
        self.batch_seconds, self.expired, self.turned_away = 600, 0, 0
        self.lock = RLock()

    def backend(self, name=None, instance=PAID, **options):
        """As a new process would get it."""
        return _Service(self).backend(name or self.fake.name, instance, **options)

    @property
    def circuits(self):
        return [sum(item.size() for item in job.program.items) for job in self.jobs.values()]

    @property
    def shots(self):
        jobs = self.jobs.values()
        return sum(job.program.shots * n for job, n in zip(jobs, self.circuits, strict=True))

    @property
    def charged(self):
        """All that will be billed, once every job has run."""
        alone = [job for job in self.jobs.values() if "dedicated" not in (job.session or "")]
        dedicated = [name for name in self.sessions if "dedicated" in name]
        return sum(job.charge for job in alone) + sum(map(self.elapsed, dedicated))

    @property
    def completed(self):
        """How often each work was done."""
        return Counter(j.work for j in self.jobs.values() if j.state["status"] == "Completed")

    def restore(self, jobs):
        """Take over finished jobs, each with its tags and its result."""
        for job_id, job in jobs.items():
            done = {"state": {"status": "Completed"}, "end": -math.inf, "charge": 2}
            self.jobs[job_id] = SimpleNamespace(
                **job, **done, instance=OPEN, backend=self.fake.name, session=None, sent=-math.inf
            )

    def step(self, step):
        self.requests[step] += 1
        fault = self.faults[step].pop(0) if self.faults[step] else None
        if fault:
            raise fault
        return fault

    def elapsed(self, session_id):
        session = self.sessions[session_id]
        ends = [job.end for job in self.jobs.values() if job.session == session_id]
        if not ends:
            return 0
        last = max(min(session.closed, session.start + session.lifetime), *ends)
        return max(min(CLOCK.now, last) - session.start, 0)

    def take(self, params, instance, session_id, tags, limit, **recorded):
        if sum(job.sent > CLOCK.now - 60 for job in self.jobs.values()) >= 5:
            self.turned_away += 1
            raise RequestsApiError("Too Many Requests.", 429)
        session = self.sessions.get(session_id)
        if session and CLOCK.now >= min(session.closed, session.start + session.lifetime):
            self.expired += 1
            raise RequestsApiError('{"code":1217,"message":"Session has been closed."}', 400)
        if len(tags or ()) > 8:
            raise RequestsApiError("Too many tags.", 400)
        converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[params["schema_version"]]
        program, options = converter.decoder(converter.model.model_validate(params))
        delay = options.execution.rep_delay or self.fake.configuration().default_rep_delay
        seconds = 2 + program.shots * sum(
            item.size() * (delay + _length(item.circuit, self.fake.target))
            for item in program.items
        )
        charge = min(self.overrun * seconds, limit or 3 * 3600)
        ends = [job.end for job in self.jobs.values() if job.end < math.inf]
        start = max([CLOCK.now + self.queue_seconds, *ends])
        state = (self.outcomes and self.outcomes.pop(0)) or _validate(program)
        if session:
            session.start = min(session.start, start)
            if start > session.start + session.lifetime:
                state, start = CLOSED, session.start + session.lifetime
                self.expired += 1
        if state:
            charge = 0
        else:
            state = RAN_TOO_LONG if charge < self.overrun * seconds else {"status": "Completed"}
        work = _digest(program)
        job_id = f"job-{len(self.jobs)}"
        self.jobs[job_id] = SimpleNamespace(
            **recorded,
            program=program,
            params=params,
            work=work,
            seed=int(work[:12], 16) + 100_000 * self.completed[work],
            instance=instance,
            session=session_id,
            tags=tags or [],
            max_execution_time=limit,
            sent=CLOCK.now,
            end=start + charge,
            charge=charge,
            state=state,
        )
        return job_id


def _one_at_a_time(request):
    @wraps(request)
    def locked(client, *arguments, **keywords):
        with client.cloud.lock:
            return request(client, *arguments, **keywords)

    return locked


class _Client:
    """One instance's requests. Like Runtime's, it can be copied and cannot be pickled."""

    def __init__(self, cloud, instance):
        self.cloud, self._instance = cloud, instance
        self.token, self._token_lock = TOKEN, Lock()

    def __deepcopy__(self, memo):
        return _Client(self.cloud, self._instance)

    def list_backends(self, include_mocks=False):
        self.cloud.step("listing")
        return [{"name": self.cloud.fake.name}, {"name": "mock_device", "class": "mock"}]

    def backend_configuration(self, backend_name, **_):
        return self._file("conf") | {"backend_name": backend_name}

    def backend_properties(self, name, **_):
        return self._file("props")

    def _file(self, kind):
        fake = self.cloud.fake
        return json.loads((Path(fake.dirname) / getattr(fake, f"{kind}_filename")).read_text())

    def backend_status(self, name):
        status = {"operational": True, "pending_jobs": 0, "status_msg": "active"}
        return {"backend_name": name, "backend_version": "1", **status}

    def cloud_usage(self):
        return {}

    @_one_at_a_time
    def create_session(self, backend, instance, max_time, mode):
        if instance == OPEN and mode == "dedicated":
            raise RequestsApiError("You are not authorized to run a session.", 400)
        session_id = f"{mode}-{len(self.cloud.sessions)}"
        lifetime = max_time or (self.cloud.batch_seconds if instance == OPEN else 8 * 3600)
        self.cloud.sessions[session_id] = SimpleNamespace(
            max_time=max_time, lifetime=lifetime, start=math.inf, closed=math.inf
        )
        return {"id": session_id}

    def session_details(self, session_id):
        return {"id": session_id, "elapsed_time": self.cloud.elapsed(session_id)}

    def close_session(self, session_id):
        self.cloud.step("close")
        self.cloud.sessions[session_id].closed = CLOCK.now

    @_one_at_a_time
    def program_run(self, *, params, session_id, job_tags, max_execution_time, **rest):
        self.cloud.step("submit")
        backend, calibration = rest["backend_name"], rest["calibration_id"]
        job = params, self._instance, session_id, job_tags, max_execution_time
        job_id = self.cloud.take(*job, backend=backend, calibration_id=calibration)
        if self.cloud.step("accepted") == 0:  # a 502, on which Runtime's client posts again
            job_id = self.cloud.take(*job, backend=backend, calibration_id=calibration)
        return {"id": job_id, "backend": backend}

    def _job(self, job_id):
        job = self.cloud.jobs.get(job_id)
        if job is None or job.instance != self._instance:
            raise RequestsApiError("Not found.", 404)
        return job

    def _described(self, job_id):
        job = self._job(job_id)
        state = job.state if CLOCK.now >= job.end else {"status": "Queued"}
        return {"id": job_id, "backend": job.backend, "program": {"id": "executor"}, "state": state}

    @_one_at_a_time
    def job_get(self, job_id, **_):
        self.cloud.step("status")
        return self._described(job_id)

    def job_cancel(self, job_id):
        vars(self._job(job_id)).update(state={"status": "Cancelled"}, charge=0, end=CLOCK.now)

    @_one_at_a_time
    def jobs_get(self, *, job_tags, include_mocks, **_):
        self.cloud.step("search")
        found = [
            self._described(job_id)
            for job_id, job in self.cloud.jobs.items()
            if set(job_tags) <= set(job.tags) and job.instance == self._instance
            if include_mocks or not job.backend.startswith("mock")
        ]
        return {"jobs": found, "count": len(found)}

    @_one_at_a_time
    def job_metadata(self, job_id):
        self.cloud.step("usage")
        job = self._job(job_id)
        is_final = CLOCK.now >= job.end + self.cloud.billing_seconds
        usage = {"status": "complete" if is_final else "pending", "unit": "resource_units"}
        usage["value"] = is_final * job.charge / 60
        if self.cloud.reports_seconds:
            usage["qpu_charge_time_seconds"] = is_final * job.charge
        return {"usage": usage}

    @_one_at_a_time
    def job_results(self, job_id):
        job = self._job(job_id)
        if job.state["status"] != "Completed" or self.cloud.step("result") == "":
            return ""
        if not hasattr(job, "result"):
            job.result = _simulate(job)
        return job.result


class _Service(QiskitRuntimeService):
    """Runtime's service, as its login leaves it."""

    def __new__(cls, cloud):
        return object.__new__(cls)

    def __init__(self, cloud):
        self._cloud, self._channel = cloud, "ibm_quantum_platform"
        self._account = SimpleNamespace(instance=OPEN, token=TOKEN)
        self._all_instances = [{"crn": OPEN, "plan": "open"}, {"crn": PAID, "plan": "premium"}]
        self._default_instance, self._instance_auto = True, False
        self._saved_instances, self._backend_instance_groups = [], []
        self._backend_configs, self._backends_info_per_instance = {}, {}
        self._active_api_client = _Client(cloud, OPEN)
        self._api_clients = {OPEN: self._active_api_client}

    def _create_new_cloud_api_client(self, instance):
        return _Client(self._cloud, instance)


@cache
def _fake(kind):
    return kind()


def _length(circuit, target):
    """Without branches, as Qiskit schedules it."""
    return 1e-5 if circuit.has_control_flow_op() else circuit.estimate_duration(target)


def _validate(program):
    """The state of a job that fails the service's validation, if it does."""
    weights = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "cx": 5, "cz": 5, "measure": 10, "reset": 17}
    instructions, broadcasts, nested = Counter(), 0, False
    for item in program.items:
        branches = item.circuit.get_instructions("if_else")
        broadcasts += item.size() * len({str(each.operation.condition) for each in branches})
        inside = {step.name for each in branches for body in each.params if body for step in body}
        nested |= bool(inside & {"if_else", "measure", "reset"})
        for step in item.circuit.data:
            for qubit in step.qubits:
                index = item.circuit.find_bit(qubit).index
                instructions[index] += item.size() * weights.get(step.name, 0)
    broken = {
        "Too many executions": program.shots * sum(item.size() for item in program.items) > 10**7,
        "Too many instructions": max(instructions.values()) > 26_800_000,
        "Too many broadcasts": broadcasts > 2400,
        "Not allowed in a conditional": nested,
    }
    reason = next((reason for reason, is_broken in broken.items() if is_broken), None)
    return reason and {"status": "Failed", "reason": reason}


def _digest(program):
    work = [
        (
            [
                (step.name, [item.circuit.find_bit(q).index for q in step.qubits])
                for step in item.circuit
            ],
            [value for step in item.circuit for value in step.params if isinstance(value, float)],
            np.asarray(getattr(item, "circuit_arguments", 0)).tolist(),
        )
        for item in program.items
    ]
    return hashlib.sha256(repr([work, program.shots]).encode()).hexdigest()


def _simulate(job):
    for item in job.program.items:
        if isinstance(item, SamplexItem):
            item.samplex.finalize()
    options = SimulatorOptions(seed_simulator=job.seed)
    items = [
        {
            "results": {name: CompressedTensorModel.from_numpy(item[name]) for name in item},
            "metadata": {},
        }
        for item in run_quantum_program(AerSimulator(), job.program, options)
    ]
    return QuantumProgramResultModel(
        data=items,
        metadata={"chunk_timing": []},
        passthrough_data=job.params["quantum_program"]["passthrough_data"],
        semantic_role=job.params["quantum_program"]["semantic_role"],
    ).model_dump_json()
