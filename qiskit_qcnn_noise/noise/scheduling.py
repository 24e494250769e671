"""When qubits wait: the one schedule of a device's model and of fake backends."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from qiskit.circuit import Delay
from qiskit.transpiler import Target

from qiskit_qcnn_noise.circuits.perturbation import ADVERSARY
from qiskit_qcnn_noise.circuits.steps import BitTest, Step, label_of
from qiskit_qcnn_noise.transpiling.targets import seconds_of

BARRIER = "barrier"

_FINEST_TICK = 1e-15  # for a device without a dt


class Schedule(NamedTuple):
    """Steps with a delay for each wait, and how long they take in all."""

    steps: list[Step]
    seconds: float


def seconds_on(target: Target, step: Step) -> float:
    """How long a step on a device's qubits takes."""
    return seconds_of(step.operation, step.qubits, target)


def schedule(
    steps: Sequence[Step],
    seconds: Callable[[Step], float],
    dt: float | None,
    loaded: Collection[int] = (),
    read: Collection[int] = (),
) -> Schedule:
    """Start each step as late as possible, and fill the waits with delays.

    A step under a condition has its time whether it runs or not; if not, its qubits wait. Barriers
    are heeded and dropped. The adversary's gates are no part of the schedule.

    Args:
        steps: The circuit, in a device's gates.
        seconds: The length of a step. It is rounded to whole ``dt``, as a device does.
        dt: The device's unit of time.
        loaded: The qubits that hold a state from the start. The others rest in 0 until their first
            gate, which no wait can change.
        read: The qubits that are read after the end, and so wait for it.
    """
    tick = dt or _FINEST_TICK
    timed = [label_of(step.operation) != ADVERSARY for step in steps]
    # Times count ticks back from the end: the latest at which a wire must be free.
    qubits, written, tested = (defaultdict[int, int](int) for _ in range(3))
    slots: dict[int, tuple[int, int]] = {}
    for index in (index for index in reversed(range(len(steps))) if timed[index]):
        step = steps[index]
        bits = step.condition.bits if step.condition else ()
        end = max(
            [qubits[qubit] for qubit in step.qubits]
            + [written[bit] for bit in (*bits, *step.clbits)]
            + [tested[bit] for bit in step.clbits]
        )
        start = end + round(seconds(step) / tick)
        slots[index] = start, end
        qubits.update(dict.fromkeys(step.qubits, start))
        written.update(dict.fromkeys(step.clbits, start))
        tested.update({bit: max(tested[bit], start) for bit in bits})
    length = max(qubits.values(), default=0)
    free_since, padded = dict.fromkeys(loaded, length), list[Step]()

    def wait(qubit: int, ticks: int, condition: BitTest | None = None) -> None:
        if ticks:
            padded.append(Step(Delay(ticks * tick, "s"), (qubit,), (), condition))

    for index, step in enumerate(steps):
        if step.operation.name == BARRIER:
            continue
        start, end = slots.get(index, (0, 0))
        for qubit in step.qubits if timed[index] else ():
            wait(qubit, free_since.get(qubit, start) - start)
            free_since[qubit] = end
            if test := step.condition:
                wait(qubit, start - end, BitTest(test.bits, tuple(not held for held in test.truth)))
        padded.append(step)
    for qubit in sorted(read):
        wait(qubit, free_since.get(qubit, 0))
    return Schedule(padded, length * tick)
