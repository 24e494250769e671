"""Quantum states in the forms that users bring them."""

from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.quantum_info import Statevector

from qiskit_qcnn_noise.circuits.steps import flatten
from qiskit_qcnn_noise.utils.checks import MAX_MAGNITUDE, check_numbers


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
    is_listing = isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.dtype("O")
    first = next(iter(given), None) if is_listing else None
    if not isinstance(first, QuantumCircuit | Statevector):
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


def state_lengths(rows: np.ndarray) -> np.ndarray:
    """Each row's length. Raises if a row cannot be normalised."""
    with np.errstate(over="ignore", invalid="ignore"):
        lengths = np.sqrt(np.vecdot(rows, rows).real)
    if not lengths.max() < MAX_MAGNITUDE:
        check_numbers("The input", rows)
    for row in np.flatnonzero(lengths < 1e-100):  # the squares may have underflowed
        if not (largest := np.abs(rows[row]).max()):
            raise ValueError(f"Row {row} is all zero, which is no quantum state.")
        lengths[row] = largest * np.linalg.norm(rows[row] / largest)
    return lengths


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
