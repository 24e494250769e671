"""A circuit's qubits and bits: their registers, and where a transpiler laid them out."""

from typing import Any

from qiskit.circuit import (
    AncillaRegister,
    ClassicalRegister,
    Clbit,
    QuantumCircuit,
    QuantumRegister,
    Qubit,
)
from qiskit.transpiler import Layout, TranspileLayout

from qiskit_qcnn_noise.storage.size_limits import claim

_REGISTERS = {kind.__name__: kind for kind in (QuantumRegister, AncillaRegister, ClassicalRegister)}


def positions(circuit: QuantumCircuit, bits: Any) -> list[int]:
    """Where some qubits or bits stand in a circuit."""
    return [circuit.find_bit(bit).index for bit in bits]


def wire_parts(circuit: QuantumCircuit) -> dict[str, Any]:
    """The arguments of :func:`empty_circuit`."""
    parts = {"num_qubits": circuit.num_qubits, "num_clbits": circuit.num_clbits}
    registers = [
        [type(register).__name__, register.name, positions(circuit, register)]
        for register in (*circuit.qregs, *circuit.cregs)
    ]
    if registers != _usual_registers(**parts):
        parts["registers"] = registers
    if (layout := circuit.layout) is not None:
        parts["layout"] = {
            "initial": layout.initial_index_layout(),
            "routing": layout.routing_permutation(),
            "width": len(layout.final_index_layout()),
        }
    return parts


def empty_circuit(
    num_qubits: int, num_clbits: int, registers: Any = None, layout: Any = None
) -> QuantumCircuit:
    """A circuit with these wires and no steps."""
    claim(num_qubits, "qubits")
    claim(num_clbits, "bits")
    qubits, clbits = [Qubit() for _ in range(num_qubits)], [Clbit() for _ in range(num_clbits)]
    built: list[Any] = []
    owned: set[Any] = set()
    if registers is None:
        registers = _usual_registers(num_qubits, num_clbits)
    for kind, name, members in registers:
        bits = clbits if kind == "ClassicalRegister" else qubits
        if owned.isdisjoint(bits[member] for member in members):
            built.append(_REGISTERS[kind](len(members), name))
            for member, bit in zip(members, built[-1], strict=True):
                bits[member] = bit
        else:  # another name for bits of earlier registers
            built.append(_REGISTERS[kind](name=name, bits=[bits[member] for member in members]))
        owned.update(built[-1])
    circuit = QuantumCircuit(qubits, clbits, *built)
    if layout is not None:
        circuit._layout = _layout(qubits, **layout)  # Qiskit's passes set it so, too
    return circuit


def _usual_registers(num_qubits: int, num_clbits: int) -> list[list[Any]]:
    usual = ("QuantumRegister", "q", num_qubits), ("ClassicalRegister", "c", num_clbits)
    return [[kind, name, list(range(size))] for kind, name, size in usual if size]


def _layout(qubits: list[Qubit], initial: list[int], routing: list[int], width: int) -> Any:
    if any(sorted(order) != list(range(len(qubits))) for order in (initial, routing)):
        raise ValueError("a layout is no permutation of its circuit's qubits")
    virtual = QuantumRegister(len(qubits), "q")
    return TranspileLayout(
        Layout(dict(zip(virtual, initial, strict=True))),
        {qubit: index for index, qubit in enumerate(virtual)},
        Layout(dict(zip(qubits, routing, strict=True))),
        width,
        qubits,
    )
