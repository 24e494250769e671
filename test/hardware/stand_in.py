"""A stand-in for IBM's service, below Runtime's own client code.

Only the object that makes the HTTP requests is replaced. ``IBMBackend``, ``Session``, ``Sampler``,
``RuntimeJobV2`` and the encoding of programs and results are Runtime's, so their errors are too.
"""

from collections import Counter, defaultdict
from types import SimpleNamespace

from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService, RuntimeJobV2
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_ibm_runtime.fake_provider.executor.run_quantum_program import run_quantum_program
from qiskit_ibm_runtime.options_models.simulator import SimulatorOptions
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS
from samplomatic.quantum_program import SamplexItem

TOKEN = "token-of-the-stand-in-account"


def dropped():
    return RequestsApiError(f"Connection aborted: /jobs?access_token={TOKEN}")


class Cloud:
    """The service's side. Its device has FakeManilaV2's gates and no noise.

    Attributes:
        faults: For a step, the exception to raise (or None) at each of its next requests. The
            steps are submit, accepted (after the job is taken), status, result, usage, search
            and close.
        outcomes: The state in which each next job ends, if not completed.
    """

    def __init__(self):
        self.token = TOKEN
        self._instance = "instance"
        self.jobs, self.sessions = {}, {}
        self.faults, self.outcomes = defaultdict(list), []
        self.requests = Counter()
        self.charged_seconds = 0
        self.service = _Service(self)
        fake = FakeManilaV2()
        self._properties = fake.properties().to_dict()
        self._configuration = fake.configuration()

    def __deepcopy__(self, memo):
        return self

    def backend(self):
        return IBMBackend(self._configuration, self.service, self, self._instance)

    @property
    def circuits(self):
        return [sum(item.size() for item in job.program.items) for job in self.jobs.values()]

    @property
    def shots(self):
        jobs = self.jobs.values()
        return sum(job.program.shots * n for job, n in zip(jobs, self.circuits, strict=True))

    def restore(self, jobs):
        for job_id, job in jobs.items():
            self.jobs[job_id] = SimpleNamespace(**job, state={"status": "Completed"})

    def _step(self, step):
        self.requests[step] += 1
        if self.faults[step] and (fault := self.faults[step].pop(0)):
            raise fault

    def backend_properties(self, name, **_):
        return self._properties

    def backend_status(self, name):
        return {
            "backend_name": name,
            "backend_version": "1",
            "operational": True,
            "pending_jobs": 0,
            "status_msg": "active",
        }

    def create_session(self, backend, instance, max_time, mode):
        session_id = f"{mode}-{len(self.sessions)}"
        self.sessions[session_id] = SimpleNamespace(open=True, max_time=max_time)
        return {"id": session_id}

    def close_session(self, session_id):
        self._step("close")
        self.sessions[session_id].open = False

    def program_run(self, *, params, session_id, job_tags, backend_name, max_execution_time, **_):
        self._step("submit")
        if session_id and not self.sessions[session_id].open:
            raise RequestsApiError("Session has been closed.", 409)
        converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[params["schema_version"]]
        program, _ = converter.decoder(converter.model.model_validate(params))
        for item in program.items:
            if isinstance(item, SamplexItem):
                item.samplex.finalize()
        job_id = f"job-{len(self.jobs)}"
        self.jobs[job_id] = SimpleNamespace(
            program=program,
            params=params,
            session=session_id,
            tags=job_tags,
            max_execution_time=max_execution_time,
            state=(self.outcomes and self.outcomes.pop(0)) or {"status": "Completed"},
        )
        self._step("accepted")
        return {"id": job_id, "backend": backend_name}

    def job_get(self, job_id, **_):
        self._step("status")
        if job_id not in self.jobs:
            raise RequestsApiError("Not found.", 404)
        return {"id": job_id, "state": self.jobs[job_id].state}

    def jobs_get(self, *, job_tags, **_):
        self._step("search")
        found = [{"id": key} for key, job in self.jobs.items() if set(job_tags) <= set(job.tags)]
        return {"jobs": found, "count": len(found)}

    def job_metadata(self, job_id):
        self._step("usage")
        return {"usage": {"status": "complete", "qpu_charge_time_seconds": self.charged_seconds}}

    def job_results(self, job_id):
        job = self.jobs[job_id]
        if job.state["status"] != "Completed":
            return ""
        self._step("result")
        if hasattr(job, "result"):
            return job.result
        options = SimulatorOptions(seed_simulator=100_000 * list(self.jobs).index(job_id))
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


class _Service(QiskitRuntimeService):
    """Runtime's service, without its login and its catalogue of backends."""

    def __new__(cls, cloud):
        return object.__new__(cls)

    def __init__(self, cloud):
        self._channel = "ibm_quantum_platform"
        self._active_api_client = cloud
        self._api_clients = {cloud._instance: cloud}

    def __deepcopy__(self, memo):
        return self

    def backend(self, name):
        return self._active_api_client.backend()

    def _check_instance_usage(self):
        pass

    def _decode_job(self, raw_data):
        return RuntimeJobV2(None, self._active_api_client, raw_data["id"], "executor", self)
