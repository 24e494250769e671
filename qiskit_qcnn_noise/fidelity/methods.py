"""The ways to the chance of all zeros: from a vector for each row, or a circuit for each pair."""

import copy
from typing import Any

import numpy as np
from qiskit.circuit import (
    Barrier,
    CircuitError,
    CircuitInstruction,
    Parameter,
    ParameterVector,
    QuantumCircuit,
)

from qiskit_qcnn_noise.circuits.measured_bits import MAX_JOINT_BITS
from qiskit_qcnn_noise.circuits.steps import unshared
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.execution.place import Place
from qiskit_qcnn_noise.neural_networks.sampler_network import SamplerNetwork
from qiskit_qcnn_noise.noise.injectors import DepolarizingNoise
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.simulator.cones.final_noise import split_final_noise
from qiskit_qcnn_noise.simulator.cones.light_cones import independent_parts
from qiskit_qcnn_noise.simulator.costs import TooLargeError, memory_limit
from qiskit_qcnn_noise.simulator.overlaps import Overlaps
from qiskit_qcnn_noise.simulator.simulator import CompiledTask
from qiskit_qcnn_noise.utils.checks import defined

_QUICK_WHEN_MIXED = 8  # qubits; on more, a few hundred rows cost more than all their pure pairs


class ByRow:
    """The chances from our simulator's overlaps. All zeros comes up by a binomial law.

    Attributes:
        is_positive: The matrix of any rows with themselves has no negative eigenvalue.
    """

    def __init__(
        self, overlaps: Overlaps, compiled: CompiledTask, place: Place, mitigation: float
    ) -> None:
        self._overlaps, self._report, self.place = overlaps, compiled.report, place
        self._kept, self._mitigation = place.noise.shrinkage, mitigation
        self._uniform = 0.5**compiled.task.circuit.num_qubits
        self.is_positive = overlaps.is_pure and not (place.shots or mitigation)

    def measure(
        self, x: np.ndarray, y: np.ndarray | None, wanted: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """The ``wanted`` entries. Without ``y``, none is below the diagonal."""
        chances = defined(self._overlaps.matrix(x, y, weights)[wanted])
        chances = self._depolarized(chances, self._kept).clip(0, 1)
        if shots := self.place.shots:
            chances = self.place.rng.binomial(shots, chances) / shots
        return self._depolarized(chances, 1 / (1 - self._mitigation))

    def _depolarized(self, chances: np.ndarray, kept: float) -> np.ndarray:
        return chances if kept == 1 else kept * chances + (1 - kept) * self._uniform

    def report(self) -> NoiseReport:
        report, place = copy.deepcopy(self._report), self.place
        report.note("The simulation is exact, and evolves each row once.")
        report.notes += [
            f"{noise} acts before the measurement." for noise in place.noise.on_outputs
        ]
        if place.shots:
            report.note(f"Each value is estimated from {place.shots:,} shots.")
        if self._mitigation:
            report.note(f"Mitigation undoes depolarizing noise of {self._mitigation:.4g}.")
        return report


class ByPair:
    """The chances from a network of the whole circuit, all in one call."""

    is_positive = False

    def __init__(self, network: SamplerNetwork) -> None:
        self._network, self.place, self.report = network, network.place, network.noise_report

    def measure(
        self, x: np.ndarray, y: np.ndarray | None, wanted: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """The ``wanted`` entries."""
        first, second = np.nonzero(wanted)
        if self.place.device and 8 * len(first) * 2**self._network.num_qubits > memory_limit():
            raise TooLargeError(
                f"All outcomes of {len(first):,} circuits on {self._network.num_qubits} qubits do "
                "not fit in memory. Evaluate fewer rows at once."
            )
        pairs = np.hstack([x[first], (x if y is None else y)[second]])
        return self._network.forward(pairs, weights)[:, 0]


type Method = ByRow | ByPair


def choose_method(half: Task, options: dict[str, Any]) -> Method:
    """The quickest way that is true to the options, for a feature map with Z on each qubit."""
    place, mitigation = Place(**options), options.get("mitigation") or 0.0
    if place.noise.adversary:
        raise ValueError("AdversarialNoise needs labels, which a kernel does not get.")
    y = tuple(ParameterVector("qcnn_y", len(half.inputs)))
    circuit, simulation = _there_and_back(half, y), place.simulation
    is_by_row = (
        place.device is None
        and place.estimator is None
        and not simulation.mitigate_readout
        and all(type(noise) is DepolarizingNoise for noise in place.noise.on_outputs)
    )
    if is_by_row and not place.noise.models:
        compiled = CompiledTask(half)
        return ByRow(Overlaps.of_states(compiled), compiled, place, mitigation)
    if half.takes_states:
        raise ValueError(
            "A kernel of raw_feature_vector takes only shots and DepolarizingNoise, since its "
            "gates change with each row. For other noise or a backend, encode features as angles."
        )
    if is_by_row:
        compiled = simulation.compile(Task(circuit, half.inputs, half.weights + y, half.paulis))
        if not _needs_pairs(compiled, simulation.block_noise):
            overlaps = Overlaps.of_halves(compiled) or Overlaps.of_states(CompiledTask(half))
            return ByRow(overlaps, compiled, place, mitigation)
    if circuit.num_qubits > MAX_JOINT_BITS:
        raise TooLargeError(
            f"With these settings the kernel measures all outcomes of each pair's circuit, which "
            f"has {circuit.num_qubits} qubits; the limit is {MAX_JOINT_BITS}."
        )
    options = {"max_error": 0.0} | options | {"backend": place.device}
    return ByPair(SamplerNetwork(circuit, half.inputs + y, half.weights, bool, 2, **options))


def _needs_pairs(compiled: CompiledTask, block_noise: str) -> bool:
    """Whether the noise changes with the weights, or a pure state for each pair is far cheaper."""
    if compiled.is_estimated or compiled.is_unrouted:
        return block_noise == "gates"
    if len(compiled.paulis) > MAX_JOINT_BITS or not split_final_noise(compiled.operations):
        return False
    parts = independent_parts(compiled.operations, (), False)
    return any(part.width > _QUICK_WHEN_MIXED for part in parts)


def _there_and_back(half: Task, y: tuple[Parameter, ...]) -> QuantumCircuit:
    """U(x), then U(y) inverted. A barrier keeps a compiler from merging their gates."""
    try:
        back = unshared(half.circuit).inverse()
    except CircuitError as error:
        raise ValueError(f"The feature map must have an inverse: {error.message}") from error
    back.assign_parameters(dict(zip(half.inputs, y, strict=True)), inplace=True)
    circuit = QuantumCircuit(half.circuit.qubits)  # without any classical bits, which are idle
    for item in (
        *half.circuit.data,
        CircuitInstruction(Barrier(back.num_qubits), back.qubits),
        *back.data,
    ):
        circuit.append(item, copy=False)
    return circuit
