"""Quantum states in the forms that users bring them."""

from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.quantum_info import Statevector

from qiskit_qcnn_noise.circuits.steps import flatten


def holds_circuits(rows: Any) -> bool:
    """Whether rows that `read_states` returned are circuits."""
    return (
        isinstance(rows, np.ndarray)
        and rows.dtype == object
        and isinstance(rows.flat[0], QuantumCircuit)
    )


def read_states(given: Any) -> Any:
    """``Statevector`` s as complex rows, circuits as an object array, and all else as it is."""
    if isinstance(given, QuantumCircuit | Statevector):
        given = [given]
    is_listing = isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.dtype(
        object
    )
    if (
        not is_listing
        or not len(given)
        or not isinstance(next(iter(given)), QuantumCircuit | Statevector)
    ):
        return given
    items = list(given)
    kind = QuantumCircuit if isinstance(items[0], QuantumCircuit) else Statevector
    for index, item in enumerate(items):
        if not isinstance(item, kind) or item.num_qubits != items[0].num_qubits:
            raise ValueError(
                f"Row {index} is no {kind.__name__} on {items[0].num_qubits} qubits, like row 0."
            )
    if kind is Statevector:
        return np.array([state.data for state in items])
    for index, circuit in enumerate(items):
        _check_prepares_a_state(circuit, index)
    return np.fromiter(items, object, len(items))


def _check_prepares_a_state(circuit: QuantumCircuit, index: int) -> None:
    if circuit.num_parameters:
        raise ValueError(f"The circuit of row {index} has unbound parameters.")
    started: set[int] = set()
    for step in flatten(circuit):
        name = step.operation.name
        if name in ("measure", "kraus") or (name == "reset" and step.qubits[0] in started):
            raise ValueError(
                f"The circuit of row {index} must prepare a pure state, but has a {name}."
            )
        started.update(step.qubits if name != "reset" else ())
