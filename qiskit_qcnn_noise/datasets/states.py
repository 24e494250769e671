"""Ground and thermal states of any family of Hamiltonians, as rows for a model."""

import math
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import SparsePauliOp

from qiskit_qcnn_noise.datasets.sectors import Sectors
from qiskit_qcnn_noise.datasets.spectra import LANCZOS_VECTORS, ground_state, thermal_states
from qiskit_qcnn_noise.simulator.costs import check_bytes
from qiskit_qcnn_noise.utils.threads import single_blas_thread

_WORKING_COPIES = 5  # of a state, while it is computed


def make_states(
    hamiltonians: SparsePauliOp | Iterable[SparsePauliOp], temperature: ArrayLike | None = None
) -> np.ndarray:
    """Return the ground state of each Hamiltonian, or its thermal state.

    Each Hamiltonian is split into sectors by the Pauli strings that commute with all its terms,
    those with coefficient 0 included. A ground state lies in one sector, and a tie goes to the
    one in which the symmetries are +1. A tie within a sector gives a ``RuntimeWarning``.

    Args:
        hamiltonians: Hermitian operators on the same number of qubits, or just one.
        temperature: ``None`` for ground states. Otherwise T in exp(-H / T) / Z, in the units of
            the coefficients: one for all, one for each Hamiltonian, or several for a single one.
            At 0, the state is the even mixture of all ground states.

    Returns:
        Complex amplitudes shaped (n, 2**qubits), or with a temperature, complex density matrices
        shaped (n, 2**qubits, 2**qubits).

    Raises:
        TooLargeError: Before any work, if the states would not fit within the memory limit.

    Example:
        >>> from qiskit.quantum_info import SparsePauliOp
        >>> family = [SparsePauliOp(["ZZ", "XI", "IX"], [-1, -h, -h]) for h in (0, 0.5, 2)]
        >>> make_states(family).shape, make_states(family, temperature=0.1).shape
        ((3, 4), (3, 4, 4))
    """
    operators = _check_operators(hamiltonians)
    num_qubits, mixed = operators[0].num_qubits, temperature is not None
    temperatures = _check_temperatures(temperature if mixed else 0, len(operators))
    check_room(temperatures.size, num_qubits, mixed)

    alike: dict[bytes, list[int]] = {}
    for row, operator in enumerate(operators):
        alike.setdefault(operator.paulis.x.tobytes() + operator.paulis.z.tobytes(), []).append(row)
    groups = [(rows, *split_into_sectors(operators, rows)) for rows in alike.values()]
    tables = max(each.num_bytes + 32 * LANCZOS_VECTORS * each.size for _, each, _ in groups)
    check_room(temperatures.size, num_qubits, mixed, tables)

    shape = (2**num_qubits,) * (1 + mixed)
    states, tied = np.empty((*temperatures.shape, *shape), complex), []
    with single_blas_thread:
        while groups:  # popped, so that each group's tables are freed
            rows, sectors, sums = groups.pop()
            for row, coefficients in zip(rows, sums, strict=True):
                unit = 2.0 ** (
                    math.frexp(np.abs(coefficients).max() or 1)[1] - 1
                )  # divides exactly
                if mixed:
                    found = thermal_states(sectors, coefficients / unit, temperatures[row] / unit)
                    for column, state in enumerate(found):
                        states[row, column] = state
                else:
                    states[row], unique = ground_state(sectors, coefficients / unit)
                    tied += [] if unique else [row]
    if tied:
        warnings.warn(
            f"The ground state is degenerate, or nearly, in {len(tied)} of {len(operators)} rows, "
            f"first in row {min(tied)}, and no Pauli symmetry singles one out. Such a row is an "
            "arbitrary ground state. Add a small term that chooses one, or pass temperature=0 for "
            "the mixture of all.",
            RuntimeWarning,
            stacklevel=2,
        )
    return states.reshape(-1, *shape)


def split_into_sectors(
    operators: Sequence[SparsePauliOp], rows: Sequence[int]
) -> tuple[Sectors, np.ndarray]:
    """The sectors of some operators that list the same Paulis, and their real coefficients."""
    paulis = operators[rows[0]].paulis
    bits = 1 << np.arange(paulis.num_qubits)
    masks = np.stack([paulis.x @ bits, paulis.z @ bits], axis=1)
    masks, places = np.unique(masks, axis=0, return_inverse=True)
    sums = np.zeros((len(rows), len(masks)), complex)
    for row, total in zip(rows, sums, strict=True):
        try:
            coefficients = np.asarray(operators[row].coeffs, complex)
        except TypeError as error:
            raise ValueError(
                f"Hamiltonian {row} has free parameters. Pass "
                "[hamiltonian.assign_parameters(point) for point in points]."
            ) from error
        if not np.isfinite(coefficients).all():
            raise ValueError(f"Hamiltonian {row} has a coefficient that is NaN or infinite.")
        np.add.at(total, places, coefficients)
        if np.abs(total.imag).max() > 1e-12 * np.abs(coefficients).max():
            term = np.abs(total.imag).argmax()
            raise ValueError(
                f"Hamiltonian {row} is not Hermitian: {paulis[int(np.argmax(places == term))]} has "
                f"the coefficient {total[term]:g}."
            )
    # A constant changes no state, and a large one would drown the other terms.
    return Sectors(masks[:, 0], masks[:, 1], paulis.num_qubits), sums.real * masks.any(axis=1)


def check_room(count: int, num_qubits: int, mixed: bool = False, tables: int = 0) -> None:
    """Refuse states that need more memory than the limit."""
    needed = (16 * (count + _WORKING_COPIES) << num_qubits * (1 + mixed)) + tables
    states = f"{count:,} {'thermal' if mixed else 'ground'} state{'s' * (count != 1)}"
    advice = "Ask for fewer states or fewer qubits."
    check_bytes(needed, f"{states} of {num_qubits} qubits would need", advice)


def _check_operators(hamiltonians: SparsePauliOp | Iterable[SparsePauliOp]) -> list[SparsePauliOp]:
    single = isinstance(hamiltonians, SparsePauliOp) or not isinstance(hamiltonians, Iterable)
    operators: list[SparsePauliOp] = [hamiltonians] if single else list(hamiltonians)
    for operator in operators:
        if not isinstance(operator, SparsePauliOp):
            raise TypeError(f"hamiltonians must be SparsePauliOps, got {type(operator).__name__}.")
    widths = sorted({operator.num_qubits for operator in operators})
    if len(widths) != 1:
        raise ValueError(
            f"hamiltonians must be one or more operators on the same number of qubits, got "
            f"{f'the numbers {widths}' if widths else 'none'}."
        )
    return operators


def _check_temperatures(temperature: ArrayLike | None, count: int) -> np.ndarray:
    """The temperatures of each Hamiltonian, as its row."""
    values = np.atleast_1d(np.asarray(temperature, dtype=float))
    if values.ndim > 1 or not values.size or (count > 1 and values.size not in (1, count)):
        raise ValueError(
            f"temperature must be a number or one for each of the {count} Hamiltonians, got the "
            f"shape {values.shape}."
        )
    if not (values >= 0).all():
        raise ValueError(f"temperature must be at least 0, got {values.min():g}.")
    return np.resize(values, (count, values.size if count == 1 else 1))
