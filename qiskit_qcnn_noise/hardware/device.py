"""A backend as a place where networks run."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cache, cached_property
from importlib.metadata import version
from itertools import product
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np
from qiskit.transpiler import Target

from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.hardware import format_1
from qiskit_qcnn_noise.hardware.backends import backend_of, connect, portable
from qiskit_qcnn_noise.hardware.device_options import DeviceOptions
from qiskit_qcnn_noise.hardware.job_limits import Footprint
from qiskit_qcnn_noise.hardware.jobs import Jobs
from qiskit_qcnn_noise.hardware.journal import Journal, next_held_name
from qiskit_qcnn_noise.hardware.price import Usage
from qiskit_qcnn_noise.hardware.rounds import DeviceTask, Round
from qiskit_qcnn_noise.hardware.services.service import Service
from qiskit_qcnn_noise.hardware.services.wide_fakes import WideFake
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.runner import Request, Runner, WeightSets
from qiskit_qcnn_noise.storage.fingerprints import fingerprint_or_new
from qiskit_qcnn_noise.utils.version import VERSION


class Device:
    """A backend, a ``Session`` or a ``Batch`` that runs tasks. Building it submits nothing.

    Attributes:
        journals: The folder of its journals, if it keeps any.
        max_error: That of our simulator, where it runs a fake backend's circuits.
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
        self.mode, self.options = backend, options or DeviceOptions()
        self.service = connect(backend, shots, self.options)
        self.terms, self.budget = self.service.offer()
        self.journals = self.service.journal_folder()
        self.terms.circuits_per_job(Footprint())  # refuses too many shots
        self.shots: int = self.terms.shots
        self.name: str = backend_of(backend).name
        self.target: Target = backend_of(backend).target
        if not self.target.num_qubits:
            raise ValueError(f"{self.name} does not say which qubits it has. Use an AerSimulator.")
        self.rng, self.max_error = np.random.default_rng(rng), 0.0
        self.last_call: dict[str, Any] | None = None
        self._jobs: Jobs | None = None
        self._expected: Usage | None = None
        self._lock = RLock()

    @cached_property
    def service(self) -> Service:
        """Each copy has its own, and so its own reservation."""
        return connect(self.mode, self.shots, self.options)

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"mode": portable(self.mode), "_jobs": None, "_lock": None}
        state.pop("service", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=RLock())

    def __deepcopy__(self, memo: dict[int, Any]) -> Device:
        """The copy has its own random stream, and shares the backend and the budget."""
        twin = copy.copy(self)
        twin.mode, twin.rng = self.mode, copy.deepcopy(self.rng, memo)
        return twin

    @property
    def replays_format_1(self) -> bool:
        """Whether the present call goes on from a journal of version 0.1.0."""
        return self._jobs is not None and self._jobs.journal.header["format"] == 1

    def runner(self, task: Task) -> DeviceRunner:
        """Lay a task out on the device, or raise if it cannot run there."""
        on_device = DeviceTask(task, self.target, self.options.layout, self.terms, self.max_error)
        return DeviceRunner(self, on_device)

    def expect(self, usage: Usage) -> None:
        """Have the next call refused at once, unless the budget covers this much of its work."""
        self._expected = usage

    @contextmanager
    def call(self, identity: tuple[int | None, tuple[Any, ...]], seed: int) -> Iterator[int]:
        """Wrap one call of the user's, with its journal. Inner calls are part of it.

        Args:
            identity: The seed setting, and parts that are equal for equal settings and data.
            seed: The seed that the call has drawn.

        Yields:
            The seed to use: that of the open journal, if an equal call left one.
        """
        with self._lock, ExitStack() as stack:
            if self._jobs is not None:
                yield seed
                return
            held_name = None if self.terms.is_local else next_held_name()
            journal = self._open_journal(held_name, identity, seed)
            stack.callback(journal.release)
            try:
                jobs = self._jobs = Jobs(self.service, journal, self.options)
                if self._expected is not None:
                    amount = self.terms.amount(self._expected)
                    self.budget.check(amount, journal.useful_tags, self.terms.spare)
                yield journal.header["seed"]
            except BaseException as error:
                if journal.jobs and journal.path is not None:
                    error.add_note(
                        "Make the same call again to go on without paying twice. Its journal "
                        f"is {journal.path}."
                    )
                raise
            finally:
                self._end_call()  # while the journal is open, since this too can be interrupted
            if held_name is None or journal.header["format"] == 1:
                journal.close(keep=not self.terms.is_local)
            self.last_call = journal.header | {"usage": asdict(jobs.usage), "job_ids": jobs.ids}

    def measure(self, work: Round) -> np.ndarray:
        """Run a round's jobs, and return its values with a row for each point."""
        with self.call((None, ("one round",)), 0):
            assert self._jobs is not None
            return self._jobs.run(work, self.rng)

    def former_journals(self, identity: Any) -> list[Path]:
        """Those that version 0.1 left open for a call."""
        backend, layout = backend_of(self.mode), self.options.layout
        return format_1.open_journals(self.journals, identity, backend, self.terms, layout)

    def _open_journal(self, held_name: str | None, identity: Any, seed: int) -> Journal:
        terms, backend, layout = self.terms, backend_of(self.mode), self.options.layout
        header = {
            "backend": self.name,
            "simulated": terms.is_simulated,
            "shots": self.shots,
            "mitigate_readout": terms.mitigates,
            "seed": int(seed),
            "versions": dict(_versions()),
        }
        # Sessions, budgets, retries and a real device's calibration may change on resuming.
        where = [backend if terms.is_local else self.name, self.shots, layout, terms.settings]
        if held_name:
            name = f"{held_name}.{fingerprint_or_new(where)}"
        else:
            name = fingerprint_or_new(identity, where)
        try:
            return Journal(self.journals, name, header, self.former_journals(identity))
        except OSError as error:
            error.add_note("Choose the journals' folder with DeviceOptions(journal=...).")
            raise

    def _end_call(self) -> None:
        self._jobs = self._expected = None
        try:
            self.service.close()
        except Exception as error:  # the results are paid for, and must still reach the caller
            warnings.warn(
                f"The {self.options.reservation or 'batch'} could not be closed "
                f"({type(error).__name__}). It ends at its time limit.",
                stacklevel=2,
            )


class DeviceRunner(Runner):
    """A task on a device."""

    is_remote = True

    def __init__(self, device: Device, on_device: DeviceTask) -> None:
        self.device, self.on_device, self.task = device, on_device, on_device.task
        self.scatter = device.shots**-0.5

    @property
    def _wide(self) -> WideFake | None:
        service: Any = self.device.service
        return service.wide if self.device.terms.may_bypass_aer else None

    def error_bound(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        on_device, bounds = self.on_device, np.zeros(len(rows))
        if (wide := self._wide) is None:
            return bounds
        work = Round(on_device, [Request(rows, WeightSets(weights))])
        for row, group in product(range(len(rows)), range(len(on_device.groups))):
            state, values = work.point(row)
            circuit = on_device.circuit(state, values, group)
            own = values[[on_device.columns[parameter] for parameter in circuit.parameters]]
            bounds[row] = max(bounds[row], wide.error_bound(circuit, own) or 0.0)
        return bounds

    def report(self) -> NoiseReport:
        wide, typical = self._wide, self.on_device.typical
        if wide and typical and (report := wide.report(typical[0])):
            note = (
                f"Simulated with the noise of {self.device.name}. The circuit is too wide for Aer, "
                "so our simulator stands in."
            )
            report.notes.insert(0, note)
            return report
        shots = f"Each value is estimated from {self.device.shots:,} shots."
        return NoiseReport(notes=[self.device.terms.description, shots])

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        work = Round(self.on_device, requests)
        return work.answers(self.device.measure(work))


@cache
def _versions() -> dict[str, str]:
    libraries = ("qiskit", "qiskit-aer", "qiskit-ibm-runtime")
    return {"qiskit-qcnn-noise": VERSION, **{name: version(name) for name in libraries}}
