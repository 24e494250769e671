"""The simulator that Runtime's local mode is given in place of a fake backend.

Left to itself, local mode starts every pub of a job from the same seed, so that their shot noise is
the same, and it converts the noise of the whole device for each pub, which takes seconds.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import joblib
import numpy as np
from qiskit.circuit import ControlledGate, ParameterExpression, QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.transpiler import Target
from qiskit_aer import AerError, AerJob, AerSimulator

from qiskit_qcnn_noise.hardware.rounds import Pub
from qiskit_qcnn_noise.noise.calibration import DeviceNoiseModel
from qiskit_qcnn_noise.storage.targets import (
    target_from_data,
    target_to_data,
)
from qiskit_qcnn_noise.transpiling.targets import operations

_SHOTS_PER_PUB = 1_000_000


def in_short_sweeps(pubs: Sequence[Pub], shots: int) -> Iterator[Pub]:
    """Cut long sweeps, since Aer holds every shot of a pub as text: gigabytes for a full job."""
    size = max(1, _SHOTS_PER_PUB // max(shots, 1000))
    for circuit, values in pubs:
        if values is None:
            yield circuit, None
        else:
            yield from ((circuit, values[i : i + size]) for i in range(0, len(values), size))


class LocalSimulator(AerSimulator):
    """Runs each pub as the backend would, with a seed of its own. It serves one job at a time."""

    def __init__(self, backend: BackendV2) -> None:
        super().__init__()
        self._stands_for = backend
        self._simulators: dict[frozenset[int], AerSimulator] = {}
        self._seeds = np.random.default_rng()

    def __deepcopy__(self, memo: dict[int, Any]) -> "LocalSimulator":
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
        if any(map(_has_swept_controlled_gate, circuits)):
            circuits = _bound(circuits, options.pop("parameter_binds"))
        job = self._simulator(circuits).run(circuits, **options)
        if not (result := job.result()).success:  # Aer's sampler would read every bit as 0
            raise AerError(f"The simulation of the device failed: {result.status}")
        return job

    def _simulator(self, circuits: list[QuantumCircuit]) -> AerSimulator:
        if isinstance(self._stands_for, AerSimulator):
            return self._stands_for
        steps = (step for circuit in circuits for step in operations(circuit))
        qubits = frozenset(qubit for step, site in steps if step.name != "delay" for qubit in site)
        if qubits not in self._simulators:
            data = target_to_data(self.target)
            for entry in data["operations"]:
                entry["sites"] = [site for site in entry["sites"] if qubits.issuperset(site[0])]
            simulator = AerSimulator(noise_model=DeviceNoiseModel(target_from_data(data)))
            simulator.set_max_qubits(self.target.num_qubits)
            self._simulators[qubits] = simulator
        return self._simulators[qubits]


def _has_swept_controlled_gate(circuit: QuantumCircuit) -> bool:
    """Aer sweeps ``crz`` and its kin at angle 0, whatever the values, and gives no error."""
    gates = (gate for gate, _ in operations(circuit) if isinstance(gate, ControlledGate))
    return any(isinstance(value, ParameterExpression) for gate in gates for value in gate.params)


def _bound(circuits: list[QuantumCircuit], sweeps: list[dict]) -> list[QuantumCircuit]:
    return [
        circuit.assign_parameters(dict(zip(sweep, values, strict=True)))
        for circuit, sweep in zip(circuits, sweeps, strict=True)
        for values in zip(*sweep.values(), strict=True)
    ]


def noise_fingerprint(backend: BackendV2) -> str:
    """Tells apart simulated backends that share a name and differ in their noise."""
    if not isinstance(backend, AerSimulator):
        return joblib.hash(repr(target_to_data(backend.target)))
    model = backend.options.noise_model
    errors = model.to_dict(serializable=True)["errors"] if model else []
    return joblib.hash(repr([error | {"id": None} for error in errors]))
