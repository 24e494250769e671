"""A fake or real backend as a place where networks run."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from threading import RLock
from typing import Any

import joblib
import numpy as np
from qiskit.transpiler import Target
from qiskit_ibm_runtime.exceptions import IBMError

from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.hardware.connection import Connection
from qiskit_qcnn_noise.hardware.jobs import Jobs
from qiskit_qcnn_noise.hardware.journal import Journal, default_folder
from qiskit_qcnn_noise.hardware.options import DeviceOptions
from qiskit_qcnn_noise.hardware.readout import CALIBRATION_CIRCUITS
from qiskit_qcnn_noise.hardware.rounds import DeviceTask, Load, Round
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.runner import Request, Runner
from qiskit_qcnn_noise.utils.version import VERSION


class Device:
    """Runs tasks on a backend, a ``Session`` or a ``Batch``. Building it submits nothing.

    Attributes:
        rng: The source of a simulated backend's seeds.
        last_call: Plain data on the last call that returned: the backend, whether it was
            simulated, the shots, the seed, the versions, the usage and the jobs' identifiers.
    """

    def __init__(
        self,
        backend: Any,
        shots: int | None = None,
        options: DeviceOptions | None = None,
        rng: np.random.Generator | None = None,
    ) -> None:
        if not isinstance(options, DeviceOptions | None):
            raise TypeError(f"device_options must be a DeviceOptions, got {options!r}.")
        self.options = options or DeviceOptions()
        self.connection = Connection(backend, shots, self.options)
        self.rng = np.random.default_rng(rng)
        self.shots: int = self.connection.shots
        self.name: str = self.connection.backend.name
        self.target: Target = self.connection.backend.target
        self.last_call: dict[str, Any] | None = None
        self._jobs: Jobs | None = None
        self._lock = RLock()

        room = self.options.max_executions // self.connection.executions
        self._circuits_per_job = room - self.options.mitigate_readout * CALIBRATION_CIRCUITS
        if self._circuits_per_job < 1:
            raise ValueError(
                f"shots={self.shots:,} leaves no room for a circuit in a job of at most "
                f"{self.options.max_executions:,} executions."
            )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_jobs": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=RLock())

    def __deepcopy__(self, memo: dict[int, Any]) -> "Device":
        """The copy has its own random stream, and shares the backend."""
        twin = copy.copy(self)
        twin.connection = copy.copy(self.connection)
        twin.rng = copy.deepcopy(self.rng, memo)
        return twin

    def runner(self, task: Task) -> "DeviceRunner":
        """Place a task on the device, or raise if it cannot run there."""
        return DeviceRunner(self, DeviceTask(task, self.target, self.options.layout))

    @contextmanager
    def call(self, identity: Any, seed: int) -> Iterator[int]:
        """Wrap one call of the user's, with its cap and journal. Inner calls are part of it.

        Args:
            identity: Equal for calls with equal settings and data.
            seed: The seed that the call has drawn.

        Yields:
            The seed to use: that of the open journal, if an equal call left one.
        """
        with self._lock:
            if self._jobs is not None:
                yield seed
                return
            journal = self._open_journal(joblib.hash(identity), seed)
            jobs = self._jobs = Jobs(self.connection, journal)
            with ExitStack() as stack:
                stack.callback(journal.release)
                stack.callback(self._end_call)
                try:
                    yield journal.header["seed"]
                except BaseException as error:
                    if not any(journal.jobs.values()):
                        journal.close(keep=False)
                    elif journal.path is not None:
                        error.add_note(
                            "Make the same call again to go on without paying twice. Its journal "
                            f"is {journal.path}."
                        )
                    raise
                journal.close(keep=self.connection.is_real)
            usage = asdict(jobs.usage) | {"qpu_seconds": jobs.usage.qpu_seconds}
            self.last_call = journal.header | {"usage": usage, "job_ids": jobs.ids}

    def measure(self, work: Round, loads: Sequence[Load]) -> np.ndarray:
        """Run a round's jobs, and return its values with a row for each point."""
        with self.call("one round", 0):
            assert self._jobs is not None
            results = self._jobs.run(loads, self.rng)
        values = np.zeros((work.num_points, len(work.placed.task.paulis)))
        for load, result in zip(loads, results, strict=True):
            values[load.points] += result
        return values

    def split(self, work: Round) -> list[Load]:
        """Cut a round, in order, into as few jobs as the limit allows."""
        circuits, size = range(work.num_circuits), self._circuits_per_job
        mitigate = bool(self.options.mitigate_readout)
        return [Load(work, circuits[start : start + size], mitigate) for start in circuits[::size]]

    def _open_journal(self, identity: str, seed: int) -> Journal:
        wanted = self.options.journal
        folder = (
            (default_folder() if wanted else None) if isinstance(wanted, bool) else Path(wanted)
        )
        header = {
            "backend": self.name,
            "simulated": not self.connection.is_real,
            "shots": self.shots,
            "mitigate_readout": bool(self.options.mitigate_readout),
            "seed": int(seed),
            "versions": dict(_versions()),
        }
        name = joblib.hash(f"{identity} {self.connection.fingerprint}")
        try:
            return Journal(folder, name, header)
        except OSError as error:
            error.add_note("Choose the journals' folder with DeviceOptions(journal=...).")
            raise

    def _end_call(self) -> None:
        self._jobs = None
        try:
            self.connection.close()
        except IBMError as error:  # the results are paid for, and must still reach the caller
            warnings.warn(
                f"The {self.options.reservation} could not be closed ({type(error).__name__}). "
                "It ends at its time limit.",
                stacklevel=2,
            )


class DeviceRunner(Runner):
    """A task on a device."""

    is_remote = True

    def __init__(self, device: Device, placed: DeviceTask) -> None:
        self.device, self.placed, self.task = device, placed, placed.task
        self.scatter = device.shots**-0.5

    def report(self) -> NoiseReport:
        shots = f"Each value is estimated from {self.device.shots:,} shots."
        return NoiseReport(
            notes=[f"Runs on {self.device.name}, with that backend's own noise.", shots]
        )

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        """Measure in one round. Each answer is shaped (weight sets, rows, Pauli strings)."""
        work = Round(self.placed, requests)
        return work.answers(self.device.measure(work, self.device.split(work)))


@cache
def _versions() -> dict[str, str]:
    libraries = ("qiskit", "qiskit-aer", "qiskit-ibm-runtime")
    return {"qiskit-qcnn-noise": VERSION, **{name: version(name) for name in libraries}}
