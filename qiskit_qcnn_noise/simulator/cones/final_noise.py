"""Noise that only comes at the end, such as readout error, needs no density matrix."""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np

from qiskit_qcnn_noise.circuits.observables import PauliSums
from qiskit_qcnn_noise.circuits.outcomes import BitMap, ZStrings, letters_read, with_identity
from qiskit_qcnn_noise.circuits.task import PauliTerm
from qiskit_qcnn_noise.noise.pauli_basis import LETTERS, ROUNDING
from qiskit_qcnn_noise.simulator.operations import Z_AXIS, Fixed, Operation, is_noisy


def split_final_noise(
    operations: Sequence[Operation],
) -> tuple[list[Operation], dict[int, np.ndarray]] | None:
    """The pure operations and each qubit's last channel, if there is such noise and no other."""
    pure: list[Operation] = []
    channels: dict[int, np.ndarray] = {}
    for operation in operations:
        if not is_noisy(operation):
            if not channels.keys().isdisjoint(operation.qubits):
                return None
            pure.append(operation)
        elif isinstance(operation, Fixed) and len(operation.qubits) == 1:
            (qubit,) = operation.qubits
            channels[qubit] = operation.matrix.data @ channels.get(qubit, np.eye(4))
        else:
            return None
    return (pure, channels) if channels else None


class MappedStrings:
    """`ZStrings` after channels that each turn a qubit's Z into a sum of Z and the identity."""

    def __init__(self, paulis: ZStrings, rows: dict[int, np.ndarray]) -> None:
        self.paulis, self.count = paulis, len(paulis)
        each = [[np.array([[1, 0], rows[qubit]]) for qubit in group] for group in paulis.groups]
        self._maps = list(zip(map(BitMap, each), paulis.columns, strict=True))
        self._gain = max(prod(np.abs(m).sum(axis=1).max() for m in group) for group in each)

    def gain(self) -> float:
        """The most by which an error of the strings' values is magnified."""
        return float(self._gain)

    def _mapped(self, table: np.ndarray, back: bool) -> np.ndarray:
        wholes = (
            own.apply(with_identity(table[..., at], not back), back) for own, at in self._maps
        )
        return np.concatenate([whole[..., 1:] for whole in wholes], axis=-1)

    def combine(self, values: np.ndarray) -> np.ndarray:
        return self._mapped(values, False)

    def pull_back(self, by_sums: np.ndarray) -> np.ndarray:
        return self._mapped(by_sums, True)


def before_channels(
    paulis: Sequence[PauliTerm], channels: dict[int, np.ndarray], most: int = 256
) -> PauliSums | MappedStrings | None:
    """Each string as a sum of at most ``most`` strings measured before the channels, or None."""
    if isinstance(paulis, ZStrings):
        rows = {q: channels.get(q, np.eye(4))[Z_AXIS] for q, _ in letters_read(paulis)}
        if any(np.abs(row[1:Z_AXIS]).max() > ROUNDING for row in rows.values()):
            return None
        return MappedStrings(paulis, {qubit: row[::Z_AXIS] for qubit, row in rows.items()})
    observables = []
    for pauli in paulis:
        choices = []
        for qubit, letter in pauli:
            row = channels.get(qubit, np.eye(4))[LETTERS.index(letter)]
            choices.append(
                [
                    (qubit, LETTERS[axis], row[axis])
                    for axis in np.flatnonzero(np.abs(row) > ROUNDING)
                ]
            )
        if prod(map(len, choices)) > most:
            return None
        observables.append(
            {
                tuple((q, s) for q, s, _ in picks if s != "I"): prod(f for _, _, f in picks)
                for picks in product(*choices)
            }
        )
    return PauliSums(observables)
