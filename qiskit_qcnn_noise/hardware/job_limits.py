"""IBM's limits on one job, and how much of them a circuit takes up.

They are those of the guides "Job limits" and "Execute dynamic circuits".
"""

from collections import Counter
from typing import Any, NamedTuple

from qiskit.circuit import Clbit, QuantumCircuit
from qiskit.circuit.classical import expr
from qiskit.transpiler import Target

from qiskit_qcnn_noise.transpiling.targets import operations, scheduled_seconds

MAX_EXECUTIONS = 10_000_000
MAX_SECONDS = 3 * 3600
MAX_INSTRUCTIONS = 26_800_000  # on one qubit
MAX_BROADCASTS = 2400  # of one bit each, or 300 of 60 bits
MAX_BYTES = 300_000_000
MAX_TAGS = 8

_MAX_CONDITION_BITS = 32
_INSTRUCTIONS = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "measure": 10, "reset": 17}
_OTHER_INSTRUCTIONS, _INIT_INSTRUCTIONS = 5, 50


class Footprint(NamedTuple):
    """The share of a job's limits that one run of a circuit takes.

    Attributes:
        seconds: Its scheduled length.
        instructions: The control system's instructions for its busiest qubit.
        broadcasts: The measured bits that it branches on, as transfers of one bit.
        gates: Its operations.
        layers: At least as many as its layers of two-qubit gates and measurements.
    """

    seconds: float = 0.0
    instructions: int = 0
    broadcasts: float = 0.0
    gates: int = 0
    layers: int = 0


def footprint_of(circuit: QuantumCircuit, target: Target) -> Footprint:
    """Measure a circuit of the device's own instructions."""
    instructions: Counter[int] = Counter()
    gates = layers = 0
    for operation, site in operations(circuit):
        gates += 1
        layers += len(site) > 1 or operation.name == "measure"
        for qubit in site:
            instructions[qubit] += _INSTRUCTIONS.get(operation.name, _OTHER_INSTRUCTIONS)
    busiest = _INIT_INSTRUCTIONS + max(instructions.values(), default=0)
    seconds = scheduled_seconds(circuit, target)
    return Footprint(seconds, busiest, _broadcasts(circuit), gates, layers)


def check_branches(circuit: QuantumCircuit) -> None:
    """Raise if the circuit branches in a way that IBM's devices cannot."""
    for item in filter(lambda item: item.is_control_flow(), circuit.data):
        if item.name != "if_else":
            raise ValueError(f"IBM's devices have if_test only, and no {item.name}.")
        if len(_bits_read(item.operation.condition)) > _MAX_CONDITION_BITS:
            raise ValueError(f"IBM's devices test at most {_MAX_CONDITION_BITS} bits at once.")
        for inner in (inner for body in item.operation.blocks for inner in body.data):
            if inner.is_control_flow() or inner.clbits or inner.name == "reset":
                raise ValueError(f"IBM's devices allow no {inner.name} inside an if_test.")


def _broadcasts(circuit: QuantumCircuit) -> float:
    """Bits that are tested again, with no measurement of them between, are not sent again."""
    total = 0.0
    sent: set[frozenset[Clbit]] = set()
    for item in circuit.data:
        if item.name == "if_else":
            if (bits := _bits_read(item.operation.condition)) not in sent:
                total += 1 + (len(bits) - 1) * (MAX_BROADCASTS / 300 - 1) / 59
                sent.add(bits)
        elif item.clbits:
            sent = {bits for bits in sent if bits.isdisjoint(item.clbits)}
    return total


def _bits_read(condition: Any) -> frozenset[Clbit]:
    if isinstance(condition, expr.Expr):
        parts = [variable.var for variable in expr.iter_vars(condition) if not variable.standalone]
    else:
        parts = [condition[0]]
    return frozenset(bit for part in parts for bit in ([part] if isinstance(part, Clbit) else part))
