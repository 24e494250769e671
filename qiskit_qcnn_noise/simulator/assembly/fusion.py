"""Merges operations, so that fewer passes go over the state."""

from collections.abc import Iterable, Sequence

from qiskit_qcnn_noise.simulator.matrices import compose
from qiskit_qcnn_noise.simulator.operations import Y_AXIS, Fixed, Operation, Phases, Rotation

MAX_PHASE_QUBITS = 6
_MAX_MERGED_QUBITS = 2
_CYCLES_PER_PHASE = 7  # against 1 for rotating a pair of entries
_OPEN_GROUPS = 4


def merge_fixed(operations: Iterable[Operation]) -> list[Operation]:
    """Multiply fixed matrices that follow each other on the same qubits."""
    result: list[Operation] = []
    latest: dict[int, int] = {}
    for operation in operations:
        qubits = operation.qubits
        if isinstance(operation, Fixed) and len(qubits) <= _MAX_MERGED_QUBITS:
            index = latest.get(qubits[0], -1)
            earlier = result[index] if index >= 0 and latest.get(qubits[-1]) == index else None
            if isinstance(earlier, Fixed) and len(earlier.qubits) == len(qubits):
                positions = tuple([earlier.qubits.index(qubit) for qubit in qubits])
                result[index] = Fixed(
                    earlier.qubits, compose(earlier.matrix, operation.matrix, positions)
                )
                continue
        for qubit in qubits:
            latest[qubit] = len(result)
        result.append(operation)
    return result


def merge_phases(operations: Iterable[Operation], width: int) -> list[Operation]:
    """Gather the diagonal rotations of a pure state into tables of phases."""
    slots: list[list[Operation]] = []
    groups: list[tuple[int, bool, set[int]]] = []
    barrier: dict[int, int] = {}  # the last slot that is not diagonal on a qubit
    for operation in operations:
        if not (isinstance(operation, Rotation) and operation.is_diagonal):
            barrier.update(dict.fromkeys(operation.qubits, len(slots)))
            slots.append([operation])
            continue
        earliest = max([barrier.get(qubit, -1) for qubit in operation.qubits])
        for slot, reads_inputs, qubits in groups[-_OPEN_GROUPS:]:
            fits = len(qubits.union(operation.qubits)) <= MAX_PHASE_QUBITS
            if slot > earliest and reads_inputs == operation.angle.reads_inputs and fits:
                qubits.update(operation.qubits)
                slots[slot].append(operation)
                break
        else:
            groups.append((len(slots), operation.angle.reads_inputs, set(operation.qubits)))
            slots.append([operation])
    for slot, reads_inputs, qubits in groups:
        members: Sequence[Rotation] = slots[slot]  # type: ignore[assignment]
        table = _CYCLES_PER_PHASE * 2 ** len(qubits) if reads_inputs else 0
        if (len(members) - 1) * (2**width + _CYCLES_PER_PHASE) > table:
            slots[slot] = [Phases(tuple(sorted(qubits)), tuple(members))]
    return [operation for slot in slots for operation in slot]


def in_passes(operations: Iterable[Operation], pairs: bool) -> list[list[Operation]]:
    """Each operation alone or, with ``pairs``, two RYs in a row on different qubits together."""
    passes: list[list[Operation]] = []
    waiting = None
    for operation in operations:
        is_ry = pairs and isinstance(operation, Rotation) and operation.axes == (Y_AXIS,)
        if is_ry and waiting not in (None, operation.qubits):
            passes[-1].append(operation)
            waiting = None
        else:
            passes.append([operation])
            waiting = operation.qubits if is_ry else None
    return passes
