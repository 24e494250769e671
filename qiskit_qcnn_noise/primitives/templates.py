"""Recognises circuits of one shape, so that an estimator compiles each shape once."""

from collections.abc import Hashable
from functools import cache
from typing import NamedTuple

from qiskit.circuit import Parameter, ParameterVector, QuantumCircuit

from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from qiskit_qcnn_noise.circuits.steps import flatten
from qiskit_qcnn_noise.storage.keys import circuit_key
from qiskit_qcnn_noise.storage.kind import NotPlainError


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
    def of(cls, circuit: QuantumCircuit, keep_angles: bool = False) -> Template:
        angles: list[float] = []
        try:
            key = circuit_key(circuit, None if circuit.num_parameters or keep_angles else angles)
        except NotPlainError:
            key, angles = object(), []  # equal to no other key
        return cls(key, circuit, angles)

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


def block_parameters(circuit: QuantumCircuit) -> set[Parameter]:
    """The parameters of a circuit's SU(N) blocks."""
    return {
        parameter
        for step in flatten(circuit)
        if isinstance(step.operation, SpecialUnitaryGate)
        for value in step.operation.params
        for parameter in getattr(value, "parameters", ())
    }
