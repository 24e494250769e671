"""Quantum states in the forms that users bring them."""

from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Statevector
from scipy.linalg.lapack import zpotrf

from qiskit_qcnn_noise.circuits.steps import flatten
from qiskit_qcnn_noise.utils.checks import MAX_MAGNITUDE, check_numbers

_State = Statevector | DensityMatrix
_ROUNDING = 1e-5  # of single precision, summed over a large matrix


def holds_circuits(rows: Any) -> bool:
    """Whether rows that `read_states` returned are circuits."""
    return (
        isinstance(rows, np.ndarray)
        and rows.dtype == object
        and isinstance(rows.flat[0], QuantumCircuit)
    )


def read_states(given: Any) -> Any:
    """Qiskit's states as a complex array, circuits as an object array, and all else as it is.

    A row is a vector of amplitudes or, if any state is a ``DensityMatrix``, a matrix.
    """
    if isinstance(given, QuantumCircuit | _State):
        given = [given]
    is_listing = isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.dtype("O")
    first = next(iter(given), None) if is_listing else None
    if not isinstance(first, QuantumCircuit | _State):
        return given
    items = list(given)
    kind = QuantumCircuit if isinstance(first, QuantumCircuit) else _State
    for index, item in enumerate(items):
        if not isinstance(item, kind) or item.num_qubits != first.num_qubits:
            raise ValueError(
                f"Row {index} is no {type(first).__name__} on {first.num_qubits} qubits, "
                "like row 0."
            )
    if kind is _State:
        is_mixed = any(isinstance(item, DensityMatrix) for item in items)
        return np.array([(DensityMatrix(item) if is_mixed else item).data for item in items])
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


def check_states(rows: np.ndarray) -> None:
    """Raise unless each row is a vector of amplitudes or a density matrix, but for its scale."""
    if rows.ndim < 3:
        state_lengths(rows)
        return
    check_numbers("The input", rows.reshape(len(rows), -1))
    for index, matrix in enumerate(rows):
        tolerance = _ROUNDING * np.trace(matrix).real
        if not (tolerance > 0 and np.abs(matrix - matrix.conj().T).max() <= tolerance):
            raise ValueError(
                f"Row {index} is no density matrix: it must be Hermitian, with a trace."
            )
        if zpotrf(matrix + tolerance * np.eye(len(matrix)))[1]:
            raise ValueError(f"Row {index} is no density matrix: it has a negative eigenvalue.")


def normalised(rows: np.ndarray) -> np.ndarray:
    """Checked amplitudes with length 1, or density matrices with trace 1."""
    if rows.ndim == 3:
        return (rows + rows.conj().mT) / (2 * np.einsum("rii->r", rows).real[:, None, None])
    lengths = state_lengths(rows)
    return rows if np.abs(lengths - 1).max() < 1e-14 else rows / lengths[:, None]


def through_normalising(rows: np.ndarray, by_states: np.ndarray) -> np.ndarray:
    """Slopes by `normalised` amplitudes, shaped (rows, any, amplitudes), as slopes by the rows."""
    lengths = state_lengths(rows)[:, None, None]
    states = rows[:, None, :] / lengths
    return (by_states - states * np.vecdot(states, by_states).real[..., None]) / lengths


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
