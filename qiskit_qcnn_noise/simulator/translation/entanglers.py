"""Cancels pairs of entangling gates, so that light cones see the rotation between them.

CX, RZ, CX is one ZZ rotation, which commutes with every Z although neither CX does. The same holds
with noise between the gates, and for any way of compiling such a rotation to Clifford gates: they
are all moved to the end, where they cancel, and what they passed is turned to match.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from heapq import merge
from itertools import groupby

import numpy as np

from qiskit_qcnn_noise.noise.pauli_basis import embed
from qiskit_qcnn_noise.simulator.matrices import Matrix, channel, compose, unitary
from qiskit_qcnn_noise.simulator.operations import Fixed, Operation, Rotation

_LOOK_AHEAD = 24  # operations on each qubit


def fold_entanglers(operations: Sequence[Operation]) -> list[Operation]:
    """Rewrite each run on two qubits that begins and ends with entangling gates that cancel."""
    timelines: dict[int, list[int]] = defaultdict(list)
    for index, operation in enumerate(operations):
        for qubit in operation.qubits:
            timelines[qubit].append(index)
    passed: dict[int, int] = defaultdict(int)
    replaced: dict[int, list[Operation]] = {}
    for index, operation in enumerate(operations):
        for qubit in operation.qubits:
            passed[qubit] += 1
        if index not in replaced and len(operation.qubits) == 2 and _is_clifford(operation):
            ahead = (timelines[q][passed[q] : passed[q] + _LOOK_AHEAD] for q in operation.qubits)
            replaced |= _fold(operations, index, *ahead)
    return [new for index, old in enumerate(operations) for new in replaced.get(index, [old])]


def _fold(
    operations: Sequence[Operation], start: int, first: list[int], second: list[int]
) -> dict[int, list[Operation]]:
    """What replaces each operation of the run from ``start``, if there is a run."""
    opening = operations[start]
    assert isinstance(opening, Fixed)
    pair, frame = opening
    end = min(first[-1], second[-1]) if first and second else start
    moved: list[Operation] = []
    members = [start]
    for index, _ in groupby(merge(first, second)):
        operation = operations[index]
        if index > end or not set(operation.qubits).issubset(pair):
            break
        members.append(index)
        positions = tuple([pair.index(qubit) for qubit in operation.qubits])
        if isinstance(operation, Rotation):
            axes, sign = _turned_axes(frame, positions, operation.axes)
            qubits = tuple(qubit for qubit, axis in zip(pair, axes, strict=True) if axis)
            moved.append(
                Rotation(qubits, tuple(filter(None, axes)), operation.angle, sign * operation.scale)
            )
        elif isinstance(operation, Fixed) and operation.matrix.is_channel:
            moved.append(Fixed(pair, _turned_channel(frame, positions, operation.matrix)))
        elif isinstance(operation, Fixed) and _is_clifford(operation):
            frame = compose(frame, operation.matrix, positions)
            if len(positions) == 2 and (factors := _factors(frame)) is not None:
                moved += [Fixed((pair[position],), factor) for position, factor in factors]
                return {member: moved if member == index else [] for member in members}
        else:
            break
    return {}


def _is_clifford(operation: Operation) -> bool:
    return isinstance(operation, Fixed) and _permutes_paulis(operation.matrix)


@lru_cache(maxsize=4096)
def _permutes_paulis(matrix: Matrix) -> bool:
    if matrix.is_channel:
        return False
    return np.count_nonzero(np.abs(matrix.as_channel.data) > 1e-14) == 4**matrix.num_qubits


@lru_cache(maxsize=4096)
def _turned_axes(
    frame: Matrix, positions: tuple[int, ...], axes: tuple[int, ...]
) -> tuple[tuple[int, int], float]:
    row = frame.as_channel.data[
        sum(axis * 4**position for position, axis in zip(positions, axes, strict=True))
    ]
    index = int(np.abs(row).argmax())
    return (index % 4, index // 4), float(np.sign(row[index]))


@lru_cache(maxsize=4096)
def _turned_channel(frame: Matrix, positions: tuple[int, ...], noise: Matrix) -> Matrix:
    turn = np.rint(frame.as_channel.data)
    return channel(turn.T @ embed(noise.data, positions, 2) @ turn)


@lru_cache(maxsize=4096)
def _factors(frame: Matrix) -> list[tuple[int, Matrix]] | None:
    """A two-qubit unitary as one for each qubit, without identities; None if it entangles."""
    high, weights, low = np.linalg.svd(frame.data.reshape(2, 2, 2, 2).swapaxes(1, 2).reshape(4, 4))
    if weights[1] > 1e-9:
        return None
    parts = [unitary(np.sqrt(2) * part.reshape(2, 2)) for part in (low[0], high[:, 0])]
    return [(i, part) for i, part in enumerate(parts) if abs(np.trace(part.data)) < 2 - 1e-9]
