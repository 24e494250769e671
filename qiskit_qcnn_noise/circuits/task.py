"""What a model asks of any place that runs circuits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.circuit.library import StatePreparation

from qiskit_qcnn_noise.circuits.outcomes import PauliTerm as PauliTerm, ZStrings


@dataclass(frozen=True, eq=False)
class Task:
    """A circuit, the roles of its parameters, and the Pauli strings to measure after it.

    A row of input holds a value for each of ``inputs``. With ``takes_states`` it is instead the
    state that the circuit starts from: normalised amplitudes, real or complex, or (in a
    one-dimensional object array) a bound circuit that prepares it. That state is on all qubits, or
    on ``state_qubits`` if they are named.
    """

    circuit: QuantumCircuit
    inputs: tuple[Parameter, ...]
    weights: tuple[Parameter, ...]
    paulis: Sequence[PauliTerm]
    takes_states: bool = False
    state_qubits: tuple[int, ...] = ()

    @property
    def loaded(self) -> tuple[int, ...]:
        """The qubits that start from a row's state."""
        return self.state_qubits or tuple(range(self.circuit.num_qubits * self.takes_states))

    def prepared(self, state: np.ndarray | QuantumCircuit, body: QuantumCircuit) -> QuantumCircuit:
        """A circuit that prepares a row's state, and then runs ``body``."""
        if not isinstance(state, QuantumCircuit):
            state = StatePreparation(state, normalize=True)
        return body.compose(state, self.loaded, front=True)


def measurement_groups(paulis: Sequence[PauliTerm]) -> list[tuple[dict[int, str], list[int]]]:
    """Split Pauli strings into groups that the same shots can read.

    Returns:
        For each group, the letter measured on each qubit and the indices of its members.
    """
    groups: list[tuple[dict[int, str], list[int]]] = []
    for index, pauli in enumerate(paulis):
        for letters, members in groups:
            if all(letters.get(qubit, letter) == letter for qubit, letter in pauli):
                letters.update(pauli)
                members.append(index)
                break
        else:
            groups.append((dict(pauli), [index]))
    return groups


def relocated(
    paulis: Sequence[PauliTerm], positions: Sequence[int], records: Mapping[int, int] = frozendict()
) -> Sequence[PauliTerm]:
    """The strings after each qubit ``q`` has moved to ``positions[q]``, and some records too."""

    def moved(qubit: int) -> int:
        return records.get(qubit, qubit) if qubit < 0 else positions[qubit]

    if isinstance(paulis, ZStrings):
        return ZStrings(tuple(tuple(map(moved, group)) for group in paulis.groups))
    return tuple(tuple(sorted((moved(q), letter) for q, letter in pauli)) for pauli in paulis)


def basis_change(letter: str) -> QuantumCircuit:
    """The one-qubit circuit after which a Z measurement reads ``letter``."""
    circuit = QuantumCircuit(1)
    if letter == "Y":
        circuit.sdg(0)
    if letter != "Z":
        circuit.h(0)
    return circuit
