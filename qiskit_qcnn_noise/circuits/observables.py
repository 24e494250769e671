"""Observables as sums over the distinct Pauli strings that have to be measured."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from qiskit.quantum_info import Operator, Pauli, PauliList, SparseObservable, SparsePauliOp
from scipy.sparse import csr_array

from qiskit_qcnn_noise.circuits.task import PauliTerm

Terms = Mapping[PauliTerm, float]
"""One observable. The empty string is the identity."""

_MAX_DIAGONALISED = 10


class Sums(Protocol):
    """So many outputs, each a constant plus a weighted sum of the values of some Pauli strings."""

    @property
    def paulis(self) -> Sequence[PauliTerm]: ...

    @property
    def count(self) -> int: ...

    def combine(self, values: np.ndarray) -> np.ndarray:
        """From (..., Pauli strings) to (..., outputs)."""

    def pull_back(self, by_sums: np.ndarray) -> np.ndarray:
        """A gradient by the outputs as one by the Pauli strings."""


class PauliSums:
    """Observables, which turn the values of the strings `paulis` into their own."""

    def __init__(self, observables: Sequence[Terms]) -> None:
        columns: dict[PauliTerm, int] = {}
        entries = [
            (factor, row, columns.setdefault(pauli, len(columns)))
            for row, terms in enumerate(observables)
            for pauli, factor in terms.items()
            if pauli
        ]
        self._observables, self.count = observables, len(observables)
        self.paulis: tuple[PauliTerm, ...] = tuple(columns) or (((0, "Z"),),)
        self._offsets = np.array([terms.get((), 0.0) for terms in observables])
        self._matrix = None
        if self._offsets.any() or entries != [(1, row, row) for row in range(self.count)]:
            factors, rows, strings = zip(*entries, strict=True) if entries else ((0.0,), (0,), (0,))
            shape = (self.count, len(self.paulis))
            matrix = csr_array((factors, (rows, strings)), shape=shape, dtype=float)
            self._matrix = matrix if matrix.nnz * 32 < np.prod(shape) else matrix.toarray()

    @property
    def is_trivial(self) -> bool:
        """Whether the observables are just the strings, in order."""
        return self._matrix is None

    def combine(self, values: np.ndarray) -> np.ndarray:
        """From (..., Pauli strings) to (..., observables)."""
        if self._matrix is None:
            return values
        sums = values.reshape(-1, values.shape[-1]) @ self._matrix.T + self._offsets
        return np.ascontiguousarray(sums).reshape(*values.shape[:-1], self.count)

    def norm(self) -> float:
        """The largest size that any observable's value can have; on many qubits, a bound on it."""
        return max(map(_norm, self._observables))

    def gain(self) -> float:
        """The most by which an observable magnifies an error of its strings' values."""
        return 1.0 if self._matrix is None else max(float(abs(self._matrix).sum(axis=1).max()), 1)

    def variances(self, of_paulis: np.ndarray) -> np.ndarray:
        """Those of the observables, if the strings' values are independent."""
        return of_paulis if self._matrix is None else of_paulis @ (self._matrix**2).T

    def pull_back(self, by_sums: np.ndarray) -> np.ndarray:
        """A gradient by the observables as one by the Pauli strings."""
        return np.ascontiguousarray(by_sums if self._matrix is None else by_sums @ self._matrix)


def _norm(terms: Terms) -> float:
    qubits = sorted({qubit for pauli in terms for qubit, _ in pauli})
    if len(terms) < 2 or len(qubits) > _MAX_DIAGONALISED:
        return sum(map(abs, terms.values()))
    near = {tuple((qubits.index(q), s) for q, s in pauli): c for pauli, c in terms.items()}
    return float(np.abs(np.linalg.eigvalsh(to_operator(near, len(qubits)).to_matrix())).max())


def read_observables(observables: Any, num_qubits: int) -> list[Terms]:
    """Read one observable, or any nesting of them, in the forms that Qiskit's estimators take."""
    found = [read_observable(observable, num_qubits) for observable in _each(observables)]
    if not found:
        raise ValueError("observables is empty; give at least one.")
    return found


def _each(observables: Any) -> Iterator[Any]:
    if hasattr(observables, "sparse_observables_array"):
        observables = observables.sparse_observables_array().ravel()
    if isinstance(observables, list | tuple | np.ndarray | PauliList):
        for member in observables:
            yield from _each(member)
    else:
        yield observables


def read_observable(observable: Any, num_qubits: int) -> Terms:
    """Read one observable. However small a term is, it stays."""
    if isinstance(observable, Mapping):
        labels = [
            (key.to_label() if isinstance(key, Pauli) else key, c) for key, c in observable.items()
        ]
        observable = SparseObservable.from_list(labels)
    elif isinstance(observable, Operator):
        observable = SparsePauliOp.from_operator(observable, atol=0, rtol=0)
    if not isinstance(observable, str | Pauli | SparsePauliOp | SparseObservable):
        raise TypeError(f"{observable!r} is not an observable.")
    observable = SparseObservable(observable)
    if observable.num_qubits != num_qubits:
        raise ValueError(
            f"An observable has {observable.num_qubits} qubits, but the circuit has {num_qubits}."
        )
    terms: dict[PauliTerm, complex] = {}
    for letters, qubits, factor in observable.as_paulis().to_sparse_list():
        pauli = tuple(sorted(zip(qubits, letters, strict=True)))
        terms[pauli] = terms.get(pauli, 0) + factor
    if not all(np.isfinite(factor) and abs(factor.imag) < 1e-10 for factor in terms.values()):
        raise ValueError("An observable must be Hermitian, with finite coefficients.")
    return {pauli: factor.real for pauli, factor in terms.items()}


def to_operator(terms: Terms, num_qubits: int) -> SparsePauliOp:
    """An observable as Qiskit writes it."""
    sparse = [
        ("".join(letter for _, letter in pauli), [qubit for qubit, _ in pauli], factor)
        for pauli, factor in terms.items()
    ]
    return SparsePauliOp.from_sparse_list(sparse, num_qubits)
