"""Upstream's ``raw_feature_vector``, which has no gates until it is bound, as an input state."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import Instruction, Parameter, QuantumCircuit
from qiskit_machine_learning.circuit.library.raw_feature_vector import ParameterizedInitialize

from qiskit_qcnn_noise.circuits.states import normalised, through_normalising
from qiskit_qcnn_noise.circuits.steps import with_instructions


class RawVector(NamedTuple):
    """The amplitudes that a circuit starts with. Some are numbers, and a row gives the others.

    Attributes:
        body: The rest of the circuit.
        qubits: Those that hold the amplitudes.
        parameters: The amplitudes that a row gives, in the order of its columns.
        slots: The basis state of each of those.
        fixed: All amplitudes, with zeros in the slots.
    """

    body: QuantumCircuit
    qubits: tuple[int, ...]
    parameters: tuple[Parameter, ...]
    slots: np.ndarray
    fixed: np.ndarray

    @classmethod
    def find(cls, circuit: QuantumCircuit, order: Sequence[Parameter]) -> RawVector | None:
        """That of a circuit, if it has one. ``order`` lists all the circuit's parameters."""
        if not _holds_raw(circuit):
            return None
        circuit, first, touched = _opened(circuit), None, set[Any]()
        for index, item in enumerate(circuit.data):
            if isinstance(item.operation, ParameterizedInitialize):
                if first is None and touched.isdisjoint(item.qubits):
                    first = index
                elif item.operation.is_parameterized():
                    raise ValueError(
                        "A circuit may have one raw_feature_vector with free parameters, and it "
                        "must come before all else on its qubits."
                    )
            touched.update(() if item.name == "barrier" else item.qubits)
        if first is None:
            return None
        item = circuit.data[first]
        body = with_instructions(circuit, circuit.data[:first] + circuit.data[first + 1 :])
        free = [i for i, value in enumerate(item.params) if getattr(value, "parameters", None)]
        slots = {item.params[i]: i for i in free if isinstance(item.params[i], Parameter)}
        if len(slots) < len(free) or not slots.keys().isdisjoint(body.parameters):
            raise ValueError(
                "Each amplitude of a raw_feature_vector must be a number, or a parameter that the "
                "circuit uses nowhere else."
            )
        fixed = np.array([0 if value in slots else complex(value) for value in item.params])
        parameters = tuple(parameter for parameter in order if parameter in slots)
        return cls(
            body,
            tuple(circuit.find_bit(qubit).index for qubit in item.qubits),
            parameters,
            np.array([slots[parameter] for parameter in parameters], int),
            fixed if fixed.imag.any() else fixed.real.astype(float),
        )

    def _amplitudes(self, rows: np.ndarray) -> np.ndarray:
        amplitudes = np.tile(self.fixed, (len(rows), 1))
        amplitudes[:, self.slots] = rows
        return amplitudes

    def states(self, rows: np.ndarray) -> np.ndarray:
        """The normalised state of each row."""
        return normalised(self._amplitudes(rows))

    def pull_back(self, rows: np.ndarray, by_states: np.ndarray) -> np.ndarray:
        """Slopes by those states, shaped (rows, any, amplitudes), as slopes by the rows."""
        return through_normalising(self._amplitudes(rows), by_states)[..., self.slots].real


def _wraps_raw(operation: Any) -> bool:
    """Whether it is a circuit that was appended whole, and holds one."""
    is_circuit = type(operation) is Instruction and operation.definition is not None
    return is_circuit and _holds_raw(operation.definition)


def _holds_raw(circuit: QuantumCircuit) -> bool:
    operations = (item.operation for item in circuit.data if not item.is_standard_gate())
    return any(isinstance(each, ParameterizedInitialize) or _wraps_raw(each) for each in operations)


def _opened(circuit: QuantumCircuit) -> QuantumCircuit:
    twin = circuit.copy_empty_like()
    for item in circuit.data:
        if _wraps_raw(item.operation):
            twin.compose(_opened(item.operation.definition), item.qubits, item.clbits, inplace=True)
        else:
            twin.append(item, copy=False)
    return twin
