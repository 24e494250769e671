"""Estimates of work, in processor cycles for one tile of rows, and the limit on memory."""

import os

from qiskit_qcnn_noise.simulator.operations import (
    Block,
    Fixed,
    Leave,
    Operation,
    Part,
    Rotation,
    is_noisy,
)
from qiskit_qcnn_noise.utils.memory import installed_memory

CYCLES_PER_OPERATION = 25
CYCLES_PER_CALL = 40_000  # what it takes to enter a kernel from Python
CYCLES_PER_JOB = 200_000  # and to wake a thread
CYCLES_TO_WATCH = 1e9  # a longer call shows its progress, and Ctrl-C can stop it
CYCLES_PER_TERM = 5  # of the sparse method, with its share of the bound
JOBS_PER_THREAD = 2  # with fewer, waking it costs more than it gains
WORKING_SET = 2**22  # the floats that a chunk of a long input may take
MEMORY_VARIABLE = "QCNN_NOISE_MEMORY_GB"


class TooLargeError(MemoryError, ValueError):
    """A simulation that cannot fit in memory, refused before anything is allocated."""


def state_size(qubits: int, mixed: bool) -> int:
    """The number of floats in a state."""
    return 4**qubits if mixed else 2 * 2**qubits


def _work(operation: Operation, mixed: bool) -> float:
    if isinstance(operation, Rotation):
        return 0.6 if mixed else 0.3 if operation.is_diagonal else 1.0
    width = len(operation.qubits)
    if isinstance(operation, Fixed) and (width <= 2 or not mixed):
        return (operation.matrix.as_channel if mixed else operation.matrix).work
    if isinstance(operation, Fixed | Block):
        return 3 + state_size(width, mixed) / 2
    return 1.0


def part_cost(part: Part) -> float:
    """The cycles that a part takes for the values of one tile."""
    positions = {qubit: position + 1 for position, qubit in enumerate(part.qubits)}
    sizes = [float(state_size(min(width, 200), part.mixed)) for width in range(len(positions) + 1)]
    joined, left, total = part.loaded, 0, 0.0
    for operation in part.operations:
        top, leaves = max([positions[q] for q in operation.qubits]), type(operation) is Leave
        if leaves or len(operation.qubits) > 1:
            joined = max(joined, top)
        total += _work(operation, part.mixed) * sizes[joined - left if top <= joined else 1]
        left += leaves
    reading = 0 if part.mixed else len(part.reads)
    loading = 8 * sizes[part.loaded] if part.loaded else 0
    overhead = CYCLES_PER_OPERATION * (len(part.operations) + len(positions) + len(part.reads))
    total += 8.0 * part.num_outputs if part.joint else 0
    return total + sizes[-1 - left] * (1.5 + reading) + loading + overhead


def memory_limit() -> float:
    """The bytes that a simulation may take: half of what there is, unless the user says."""
    setting = os.environ.get(MEMORY_VARIABLE)
    return float(setting) * 2**30 if setting else installed_memory() / 2


def fits(part: Part) -> bool:
    """Whether a part's state, its gradient and a checkpoint or two stay within the memory limit."""
    return 8 * 4 * state_size(part.width, part.mixed) <= memory_limit()


def check_bytes(needed: int, subject: str, advice: str) -> None:
    """Refuse what needs more memory than the limit. ``subject`` ends on its verb."""
    if needed > memory_limit():
        size = f"{needed / 2**30:.3g}" if needed < 2**73 else f"2^{needed.bit_length() - 31}"
        raise TooLargeError(
            f"{subject} {size} GB of memory; the limit is {memory_limit() / 2**30:.3g} GB. "
            f"{advice} {MEMORY_VARIABLE} sets the limit."
        )


def check_memory(floats: int, part: Part, remark: str = "") -> None:
    """Refuse a simulation that needs more memory than the limit."""
    if 8 * floats > memory_limit():  # the message takes a pass over the circuit
        mixed = any(map(is_noisy, part.operations))
        advice = (
            f"{remark} Use fewer qubits, or fewer layers and local observables, which narrow the "
            f"light cones{'; or no gate noise' * mixed}; or run on a device with backend=."
        )
        subject = f"Simulating {part.width} qubits {'under noise ' * mixed}needs"
        check_bytes(8 * floats, subject, advice.lstrip())


def check_outputs(floats: int) -> None:
    """Refuse results that need more memory than the limit."""
    advice = "Pass fewer rows at a time, or measure fewer qubits."
    check_bytes(8 * floats, "The probabilities of all outcomes and rows need", advice)


def chunks(count: int, floats_each: int, least: int = 1) -> list[slice]:
    """Cut ``count`` items into runs that fit the working set."""
    step = max(WORKING_SET // max(floats_each, 1), least)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]
