"""Recognises circuits of one shape, so that an estimator compiles each shape once."""

from collections.abc import Hashable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import Parameter, ParameterVector, QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate

from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from qiskit_qcnn_noise.circuits.steps import flatten, hamiltonian, label_of


class Template(NamedTuple):
    """A circuit's shape, and the values that it fills the shape with if it has no parameters.

    Attributes:
        key: Equal only for circuits that the same compilation serves.
        angles: The arguments of a bound circuit's standard gates, which the key leaves out.
    """

    key: Hashable
    source: QuantumCircuit
    angles: list[float]

    @classmethod
    def of(cls, circuit: QuantumCircuit) -> "Template":
        is_bound = not circuit.num_parameters
        places = {qubit: place for place, qubit in enumerate(circuit.qubits)}
        key: list[Hashable] = [circuit.num_qubits, circuit.layout is None]
        angles: list[float] = []
        others = circuit.copy_empty_like()
        for item in circuit.data:
            arguments: Hashable = None
            if not item.is_standard_gate():
                others.append(item, copy=False)
            elif is_bound:
                angles += item.params
            else:
                arguments = tuple(item.params)
            key.append((item.name, item.label, *[places[q] for q in item.qubits], arguments))
        key += [(label_of(op), _content(op), *rest) for op, *rest in flatten(others)]
        return cls(tuple(key), circuit, angles)

    def circuit(self) -> tuple[QuantumCircuit, tuple[Parameter, ...]]:
        """The shape as a circuit, and its parameters in the order of the values."""
        if not self.angles:
            return self.source, tuple(self.source.parameters)
        parameters = _angle_parameters(len(self.angles))
        shape, unused = self.source.copy_empty_like(), iter(parameters)
        for item in self.source.data:
            if item.is_standard_gate() and item.params:
                gate = item.operation.base_class(*(next(unused) for _ in item.params))
                gate.label = item.label
                item = item.replace(operation=gate)
            shape.append(item, copy=False)
        return shape, parameters


@cache
def _angle_parameters(count: int) -> tuple[Parameter, ...]:
    return tuple(ParameterVector("angle", count))


def _content(operation: Any) -> Hashable:
    arguments = [p.tobytes() if isinstance(p, np.ndarray) else p for p in operation.params]
    if isinstance(operation, PauliEvolutionGate):
        arguments += [*hamiltonian(operation).to_list(), operation.synthesis]
    return (operation.name, *arguments)


def block_parameters(circuit: QuantumCircuit) -> set[Parameter]:
    """The parameters of a circuit's SU(N) blocks."""
    return {
        parameter
        for step in flatten(circuit)
        if isinstance(step.operation, SpecialUnitaryGate)
        for value in step.operation.params
        for parameter in getattr(value, "parameters", ())
    }
