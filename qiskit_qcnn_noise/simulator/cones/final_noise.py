"""Noise that only comes at the end, such as readout error, needs no density matrix."""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np

from qiskit_qcnn_noise.circuits.observables import PauliSums
from qiskit_qcnn_noise.circuits.task import PauliTerm
from qiskit_qcnn_noise.noise.pauli_basis import LETTERS, ROUNDING
from qiskit_qcnn_noise.simulator.operations import Fixed, Operation, is_noisy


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


def before_channels(
    paulis: Sequence[PauliTerm], channels: dict[int, np.ndarray], most: int = 256
) -> PauliSums | None:
    """Each string as a sum of at most ``most`` strings measured before the channels, or None."""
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
