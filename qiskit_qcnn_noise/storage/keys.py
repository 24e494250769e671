"""A circuit's identity within one process, for caches that are asked on every call.

It is made of the same parts as a file and a fingerprint, but skips their text.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression, QuantumCircuit

from qiskit_qcnn_noise.circuits.expressions import angle_key
from qiskit_qcnn_noise.storage.circuits import step_parts
from qiskit_qcnn_noise.storage.codec import kind_of
from qiskit_qcnn_noise.storage.kind import NotPlainError

_HASHABLE = (str, int, float, complex, type(None), Parameter)


def circuit_key(circuit: QuantumCircuit, angles: list[float] | None = None) -> Hashable:
    """Equal only for circuits that do the same.

    Args:
        circuit: Any circuit.
        angles: A list that gets the arguments of its standard gates, which then do not count.

    Raises:
        NotPlainError: It holds something that cannot be identified.
    """
    positions = {qubit: position for position, qubit in enumerate(circuit.qubits)}
    key: list[Hashable] = [circuit.num_qubits, circuit.layout is None]
    key.append(_key(circuit.global_phase) if angles is None else None)
    for item in circuit.data:
        if not item.is_standard_gate():
            key.append(_key(step_parts(item, circuit)))
            continue
        arguments = None
        if angles is None:
            arguments = tuple(map(angle_key, item.params))
        else:
            angles += item.params
        key.append((item.name, item.label, *[positions[q] for q in item.qubits], arguments))
    return tuple(key)


def _key(value: Any) -> Hashable:
    if isinstance(value, _HASHABLE):
        return value
    if isinstance(value, list | tuple):
        return tuple([item if isinstance(item, _HASHABLE) else _key(item) for item in value])
    if isinstance(value, dict):
        return (*value, _key(list(value.values())))
    if isinstance(value, ParameterExpression):
        return angle_key(value)
    if isinstance(value, QuantumCircuit):
        return circuit_key(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.dtype.str, value.shape, value.tobytes()
    if (kind := kind_of(value)) is None:
        raise NotPlainError(f"{type(value).__name__} is not plain data")
    return kind.name, _key(kind.parts(value))
