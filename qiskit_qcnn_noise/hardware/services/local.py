"""Fake backends and simulators, through Runtime's local mode with a simulator of our own.

Left to itself, local mode starts every pub of a job from the same seed, so that their shot noise is
the same, and it converts the noise of the whole device for each pub, which takes seconds.
"""

import math
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.primitives import PrimitiveResult, SamplerPubResult
from qiskit.providers import BackendV2
from qiskit.transpiler import Target
from qiskit_aer import AerError, AerJob, AerSimulator
lazy from qiskit_ibm_runtime import Sampler
lazy from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

from qiskit_qcnn_noise.circuits.steps import sweeps_controlled_gate
from qiskit_qcnn_noise.hardware.budget import UNLIMITED
from qiskit_qcnn_noise.hardware.device_options import DeviceOptions
from qiskit_qcnn_noise.hardware.rounds import Pub
from qiskit_qcnn_noise.hardware.services.fake_circuits import with_decay
from qiskit_qcnn_noise.hardware.services.runtime import RuntimeService
from qiskit_qcnn_noise.hardware.services.wide_fakes import WideFake
from qiskit_qcnn_noise.noise.calibration import aer_model
from qiskit_qcnn_noise.simulator.costs import MEMORY_VARIABLE, TooLargeError, memory_limit
from qiskit_qcnn_noise.storage.target_data import target_to_data
from qiskit_qcnn_noise.transpiling.targets import active_qubits

_SHOTS_PER_PUB = 1_000_000


class LocalService(RuntimeService):
    """The taker of jobs for a fake backend or a simulator.

    Attributes:
        wide: What runs the circuits that are too wide for Aer, where its terms allow that.
    """

    def __init__(self, backend: BackendV2, shots: int | None, options: DeviceOptions) -> None:
        super().__init__(
            backend,
            shots,
            options,
            UNLIMITED,
            description=f"Simulated by Aer, with the noise of {backend.name}.",
            is_simulated=True,
            is_local=True,
            is_ibm=isinstance(backend, FakeBackendV2),
            is_fake=not isinstance(backend, AerSimulator),
        )
        self.wide = WideFake(backend.target, self._shots, self._terms.mitigates)
        self._simulator = LocalSimulator(backend, self._terms.decouples)

    def result(self, tag: str) -> PrimitiveResult:
        ours, job = vars(self).pop("_sent")
        if job is not None:
            job.wait_for_final_state(timeout=self._options.timeout)
        aers = iter(job.result() if job else ())
        return PrimitiveResult([next(aers) if each is None else each for each in ours])

    def _submit(self, pubs: list[Pub], tag: str, seed: int, limit: float) -> str:
        pubs = list(_in_short_sweeps(pubs, self._terms.executions))
        self.wide.reseed(seed)
        ours = [self.wide.sample(*pub) if self._terms.may_bypass_aer else None for pub in pubs]
        settings, mode = self._settings(), self._reserve(self._simulator, tag) or self._simulator
        settings.simulator.seed_simulator = seed
        left = [pub for pub, result in zip(pubs, ours, strict=True) if result is None]
        job = Sampler(mode, settings).run(left, shots=self._shots) if left else None
        self._sent: tuple[list[SamplerPubResult | None], Any] = ours, job
        return job.job_id() if job else str(uuid.uuid4())


def _in_short_sweeps(pubs: Sequence[Pub], shots: int) -> Iterator[Pub]:
    """Cut long sweeps, since Aer holds every shot of a pub as text: gigabytes for a full job."""
    size = max(1, _SHOTS_PER_PUB // max(shots, 1000))
    for circuit, values in pubs:
        if values is None:
            yield circuit, None
        else:
            yield from ((circuit, values[i : i + size]) for i in range(0, len(values), size))


class LocalSimulator(AerSimulator):
    """A simulator that runs each pub as the backend would, with its own seed, one job at a time."""

    def __init__(self, backend: BackendV2, gets_scheduled: bool) -> None:
        super().__init__()
        self._stands_for, self._gets_scheduled = backend, gets_scheduled
        self._simulators: dict[frozenset[int], AerSimulator] = {}
        self._seeds = np.random.default_rng()

    def __deepcopy__(self, memo: dict[int, Any]) -> LocalSimulator:
        return self  # Runtime copies it for each job, only to set the seed

    @property
    def target(self) -> Target:
        """The backend's, which Runtime needs for dynamical decoupling."""
        return self._stands_for.target

    def set_options(self, **fields: Any) -> None:
        """Start the pubs' seeds from a job's ``seed_simulator``."""
        self._seeds = np.random.default_rng(fields.get("seed_simulator"))

    def run(self, circuits: list[QuantumCircuit], **options: Any) -> AerJob:
        """Run with the next seed."""
        options["seed_simulator"] = int(self._seeds.integers(2**62))
        if self._gets_scheduled:  # Runtime does that for dynamical decoupling
            circuits = [_without_bystanders(circuit) for circuit in circuits]
        if not isinstance(self._stands_for, AerSimulator):
            circuits = [with_decay(each, self.target, self._gets_scheduled) for each in circuits]
        if any(map(sweeps_controlled_gate, circuits)):
            circuits = _bound(circuits, options.pop("parameter_binds"))
        simulator, limit = self._simulator(circuits), memory_limit()
        megabytes = min(math.ceil(limit / 2**20), simulator.options.max_memory_mb or math.inf)
        job = simulator.run(circuits, **options, max_memory_mb=megabytes)
        if not (result := job.result()).success:  # Aer's sampler would read every bit as 0
            if "Insufficient memory" in result.status:
                width = max(len(active_qubits(circuit)) for circuit in circuits)
                raise TooLargeError(
                    f"Aer needs more than the {megabytes / 2**10:.3g} GB of memory that it may "
                    f"take, for a circuit of {width} qubits. Use fewer qubits, or leave out "
                    f"backend= and pass noise=. {MEMORY_VARIABLE} sets the limit."
                )
            raise AerError(f"The simulation of the device failed: {result.status}")
        return job

    def _simulator(self, circuits: list[QuantumCircuit]) -> AerSimulator:
        if isinstance(self._stands_for, AerSimulator):
            return self._stands_for
        qubits = frozenset().union(*map(active_qubits, circuits))
        if qubits not in self._simulators:
            data = target_to_data(self.target)
            for entry in data["operations"]:
                entry["sites"] = [site for site in entry["sites"] if qubits.issuperset(site[0])]
            simulator = AerSimulator(noise_model=aer_model(data))
            simulator.set_max_qubits(self.target.num_qubits)
            self._simulators[qubits] = simulator
        return self._simulators[qubits]


def _without_bystanders(circuit: QuantumCircuit) -> QuantumCircuit:
    """Drop the gates that dynamical decoupling puts on all the device's unused qubits."""
    items = [item for item in circuit.data if item.name != "barrier"]
    joint = (item for item in items if item.clbits or len(item.qubits) > 1)
    used = {qubit for item in joint for qubit in item.qubits}
    kept = circuit.copy_empty_like()
    for item in items:
        if used.issuperset(item.qubits):
            kept.append(item, copy=False)
    return kept if kept.num_parameters == circuit.num_parameters else circuit


def _bound(circuits: list[QuantumCircuit], sweeps: list[dict]) -> list[QuantumCircuit]:
    return [
        circuit.assign_parameters(dict(zip(sweep, values, strict=True)))
        for circuit, sweep in zip(circuits, sweeps, strict=True)
        for values in zip(*sweep.values(), strict=True)
    ]
