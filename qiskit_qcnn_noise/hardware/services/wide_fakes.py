"""Our simulator in Aer's stead, for a fake backend's circuits that are too wide for Aer."""

from collections.abc import Callable
from functools import cached_property
from itertools import combinations

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.primitives import SamplerPubResult
from qiskit.transpiler import Target

from qiskit_qcnn_noise.circuits.steps import without_final_measurements
from qiskit_qcnn_noise.circuits.task import Task, relocated
from qiskit_qcnn_noise.hardware.measurements import result_of_means
from qiskit_qcnn_noise.noise.calibration import DeviceNoiseModel
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.runner import Runner
from qiskit_qcnn_noise.simulator.costs import TooLargeError
from qiskit_qcnn_noise.simulator.simulation import Simulation
from qiskit_qcnn_noise.transpiling.targets import active_qubits

_QUICK_ON_AER = 8  # qubits; each further one takes it at least four times as long
_POSSIBLE_ON_AER = 24
_MAX_MITIGATED_QUBITS = 12
_KEPT_RUNNERS = 16


class WideFake:
    """A fake backend's noise and shots on our simulator.

    It draws no bits, only the mean signs that would be read from them. A circuit's metadata says
    which those are: see `DeviceTask`. Each method gives None for a circuit that is left to Aer.
    """

    def __init__(self, target: Target, shots: int, mitigates: bool) -> None:
        self._target, self._shots, self._mitigates = target, shots, mitigates
        self._rng = np.random.default_rng()
        self._known: dict[int, tuple[QuantumCircuit, Runner]] = {}

    def reseed(self, seed: int) -> None:
        """Restart the stream of shot noise, which all its runners hold."""
        self._rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state

    def sample(self, circuit: QuantumCircuit, values: np.ndarray | None) -> SamplerPubResult | None:
        """The result of a pub."""

        def measure(runner: Runner) -> SamplerPubResult:
            rows, weights = _split(circuit, np.empty((1, 0)) if values is None else values)
            means = np.empty((len(rows), len(runner.task.paulis)))
            sets, owners = np.unique(weights, axis=0, return_inverse=True)
            for index, each in enumerate(sets):
                own = owners.ravel() == index
                means[own] = runner.values(rows[own], each)
            return result_of_means(circuit, self._strings(circuit), means)

        return self._ask(circuit, measure)

    def error_bound(self, circuit: QuantumCircuit, values: np.ndarray) -> float | None:
        """That of the means, at one set of the circuit's parameters."""
        row, weights = _split(circuit, values)
        return self._ask(circuit, lambda runner: float(runner.error_bound(row[None], weights)[0]))

    def report(self, circuit: QuantumCircuit) -> NoiseReport | None:
        """What noise the circuit gets."""
        return self._ask(circuit, lambda runner: runner.report())

    def _ask[T](self, circuit: QuantumCircuit, question: Callable[[Runner], T]) -> T | None:
        if (width := len(active_qubits(circuit))) <= _QUICK_ON_AER:
            return None
        try:
            return question(self._runner(circuit))
        except TooLargeError:
            if width > _POSSIBLE_ON_AER:
                raise
            return None  # Aer follows one pure state for each shot, which is slow but fits

    @cached_property
    def _errors(self) -> ErrorTable:
        return ErrorTable([DeviceNoiseModel(self._target)])

    def _runner(self, circuit: QuantumCircuit) -> Runner:
        if id(circuit) not in self._known:
            on_bits = [tuple((bit, "Z") for bit in each) for each in self._strings(circuit)]
            paulis = relocated(on_bits, circuit.metadata["qubits"])
            inputs, weights = _split(circuit, np.array(circuit.parameters, object))
            task = Task(without_final_measurements(circuit), tuple(inputs), tuple(weights), paulis)
            simulation = Simulation(
                self._errors,
                shots=self._shots,
                rng=self._rng,
                laid_out=True,
                max_error=circuit.metadata.get("max_error", 0.0),
            )
            if len(self._known) == _KEPT_RUNNERS:
                del self._known[next(iter(self._known))]
            self._known[id(circuit)] = circuit, simulation.runner(task)
        return self._known[id(circuit)][1]

    def _strings(self, circuit: QuantumCircuit) -> list[tuple[int, ...]]:
        """The sets of bits whose mean sign is needed. Undoing readout error takes every subset."""
        each_bit = [[bit] for bit in range(len(circuit.metadata["qubits"]))]
        supports = circuit.metadata.get("supports", each_bit)
        if not self._mitigates:
            return list(dict.fromkeys(map(tuple, supports)))
        if max(map(len, supports)) > _MAX_MITIGATED_QUBITS:
            raise TooLargeError(
                "On a fake backend at this width, mitigate_readout takes Pauli strings on at most "
                f"{_MAX_MITIGATED_QUBITS} qubits."
            )
        subsets = (combinations(each, 1 + size) for each in supports for size in range(len(each)))
        return list(dict.fromkeys(subset for each in subsets for subset in each))


def _split(circuit: QuantumCircuit, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The circuit's parameters, or a table of their values, as its inputs and its weights."""
    is_input = np.array(circuit.metadata.get("are_inputs", []), bool)
    return values[..., is_input], values[..., ~is_input]
