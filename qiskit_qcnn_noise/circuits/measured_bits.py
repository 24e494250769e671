"""What a circuit's classical bits hold at its end, and which of them a network reads."""

from collections.abc import Sequence
from typing import Any

from qiskit.circuit import QuantumCircuit

from qiskit_qcnn_noise.circuits.outcomes import record
from qiskit_qcnn_noise.circuits.steps import flatten, with_instructions

MAX_JOINT_BITS = 24
"""The most bits whose outcomes are listed together."""


def split_measurements(circuit: QuantumCircuit) -> tuple[QuantumCircuit, dict[int, int]]:
    """The circuit without the measurements that end it, and the source of each bit that is written.

    A source is the qubit to measure at the end or, if the bit was measured earlier, its `record`.
    """
    kept, busy, sources = [], set[Any](), dict[int, int]()
    for item in reversed(circuit.data):
        wires = {*item.qubits, *item.clbits}
        if item.name in ("measure", "barrier") and busy.isdisjoint(wires):
            if item.name == "barrier":
                continue
            qubit, bit = (circuit.find_bit(wire).index for wire in (*item.qubits, *item.clbits))
            if bit not in sources and qubit not in sources.values():
                sources[bit] = qubit
                continue
        kept.append(item)
        busy |= set() if item.name == "barrier" else wires
    body = with_instructions(circuit, reversed(kept))
    if any(item.clbits for item in kept):
        written = (step.clbits[0] for step in flatten(body) if step.operation.name == "measure")
        sources = {bit: record(bit) for bit in written} | sources
    return body, sources


def network_bits(circuit: QuantumCircuit, sources: dict[int, int]) -> list[int]:
    """The bits that make a network's outcome, from the lowest up.

    As in ``SamplerQNN``, those are the register ``meas``, or else all. If every qubit of a device
    is measured, they are those of the circuit that was laid out on it.
    """
    registers = [register for register in circuit.cregs if register.name == "meas"] or circuit.cregs
    clbits = [clbit for register in registers for clbit in register] or circuit.clbits
    bits = [circuit.find_bit(clbit).index for clbit in clbits]
    if circuit.layout is not None and [*map(sources.get, bits)] == [*range(circuit.num_qubits)]:
        return [bits[qubit] for qubit in circuit.layout.final_index_layout()]
    return bits


def outcome_sources(
    circuit: QuantumCircuit, sources: dict[int, int]
) -> tuple[list[int | None], list[int]]:
    """The source of each of the `network_bits`, if it has one; and those sources, once each."""
    held = [sources.get(bit) for bit in network_bits(circuit, sources)]
    if not (measured := [source for source in dict.fromkeys(held) if source is not None]):
        raise ValueError("The circuit measures nothing into the bits that make its outcome.")
    return held, measured


def values_of(held: Sequence[int | None], measured: Sequence[int]) -> list[int]:
    """For each outcome of the ``measured`` sources, the number that the ``held`` ones spell."""
    values = [0]
    for source in measured:
        worth = sum(1 << position for position, own in enumerate(held) if own == source)
        values += [value + worth for value in values]
    return values
