"""A device's ``Target`` as plain data."""

from typing import Any

from qiskit.circuit import Gate, Instruction, Parameter
from qiskit.circuit.controlflow import get_control_flow_name_mapping
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import InstructionProperties, QubitProperties, Target

from qiskit_qcnn_noise.storage.kind import Kind
from qiskit_qcnn_noise.storage.size_limits import claim

_TIMING = ("dt", "granularity", "min_length", "pulse_alignment", "acquire_alignment")


def target_to_data(target: Target) -> dict[str, Any]:
    """Describe a target in dicts, lists, strings and numbers, which JSON can hold."""
    return {
        "num_qubits": target.num_qubits,
        "timing": {name: getattr(target, name) for name in _TIMING},
        "qubits": [
            {"t1": qubit.t1, "t2": qubit.t2, "frequency": qubit.frequency}
            for qubit in target.qubit_properties or []
        ],
        "operations": [_operation_to_data(target, name) for name in sorted(target)],
    }


def target_from_data(data: dict[str, Any]) -> Target:
    """Rebuild the target that ``target_to_data`` described."""
    properties = [QubitProperties(**qubit) for qubit in data["qubits"]] or None
    target = Target(num_qubits=data["num_qubits"], qubit_properties=properties, **data["timing"])
    for entry in data["operations"]:
        sites = {
            tuple(qubits): None if numbers == [None, None] else InstructionProperties(*numbers)
            for qubits, *numbers in entry["sites"]
        }
        operation = _operation_from_data(entry)
        target.add_instruction(operation, None if entry["everywhere"] else sites, entry["name"])
    return target


def _operation_to_data(target: Target, name: str) -> dict[str, Any]:
    operation = target.operation_from_name(name)
    shape = None  # an operation of any width is given as a class
    if not isinstance(operation, type):
        shape = [operation.num_qubits, operation.num_clbits, len(operation.params)]
    sites = [
        [list(qubits), getattr(site, "duration", None), getattr(site, "error", None)]
        for qubits, site in target[name].items()
        if qubits is not None
    ]
    return {
        "name": name,
        "shape": shape,
        "is_gate": isinstance(operation, Gate),
        "everywhere": None in target[name],
        "sites": sorted(sites),
    }


def _operation_from_data(entry: dict[str, Any]) -> Instruction | type:
    name = entry["name"]
    known = get_standard_gate_name_mapping() | get_control_flow_name_mapping()
    if name in known:
        return known[name]
    if entry["shape"] is None:
        return Instruction
    num_qubits, num_clbits, num_parameters = entry["shape"]
    parameters = [Parameter(f"p{index}") for index in range(num_parameters)]
    if entry["is_gate"]:
        return Gate(name, num_qubits, parameters)
    return Instruction(name, num_qubits, num_clbits, parameters)


def stored_target(**data: Any) -> Target:
    """Rebuild a target from a file, within the limits."""
    claim(data["num_qubits"] or 0, "qubits")
    for entry in data["operations"]:
        claim(max(entry["shape"] or [0]), "qubits or parameters")
        claim(max((qubit for site in entry["sites"] for qubit in site[0]), default=0), "qubits")
    return target_from_data(data)


KINDS = [Kind("target", Target, target_to_data, stored_target)]
