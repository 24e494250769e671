"""A device's noise together with its ``Target``, and that target as plain data."""

from types import SimpleNamespace
from typing import Any

from qiskit.circuit import Gate, Instruction, Parameter
from qiskit.circuit.controlflow import get_control_flow_name_mapping
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.providers import BackendV2
from qiskit.transpiler import InstructionProperties, QubitProperties, Target
from qiskit_aer.noise import NoiseModel

from qiskit_qcnn_noise.utils.checks import check_range

_TIMING = ("dt", "granularity", "min_length", "pulse_alignment", "acquire_alignment")


class DeviceNoiseModel(NoiseModel):
    """Aer's model of a device, which also knows how circuits are laid out and routed on it.

    Attributes:
        target: A copy of the device's gates, couplings and calibration. It is never scaled, so
            the layout is the device run's at any scale.
        scale: The factor on the errors.
    """

    def __init__(self, target: Target, scale: float = 1.0) -> None:
        self.scale = check_range("scale", scale)
        self.target = target_from_data(target_to_data(target))
        scaled = target_from_data(_scale_errors(target_to_data(target), self.scale))
        device = SimpleNamespace(
            version=2, target=scaled, operation_names=list(scaled), dt=scaled.dt
        )
        relaxes = self.scale > 0 and bool(scaled.qubit_properties)
        # from_backend builds only the base class, and nothing else adds relaxation during delays.
        self.__dict__.update(vars(NoiseModel.from_backend(device, thermal_relaxation=relaxes)))

    def reset(self) -> None:
        """Remove every error and keep the target."""
        super().__init__(basis_gates=list(self.target))


def device_model(backend: BackendV2, scale: float = 1.0) -> DeviceNoiseModel:
    """The noise of a fake or real backend, from its calibration.

    At scale 1 it equals ``NoiseModel.from_backend(backend)``. A model that runs under it is laid
    out and compiled as it would be on the backend.

    Args:
        backend: The device. The model keeps no reference to it.
        scale: Multiplies gate errors, readout errors and relaxation rates. An error stops
            growing where it leaves no signal.
    """
    if not isinstance(backend, BackendV2):
        raise TypeError(f"device_model takes a backend such as FakeFez(), got {backend!r}.")
    if not backend.target.qubit_properties:
        raise ValueError(f"{backend.name} has no calibration to build a noise model from.")
    return DeviceNoiseModel(backend.target, scale)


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
    qubits = [QubitProperties(**qubit) for qubit in data["qubits"]]
    target = Target(
        num_qubits=data["num_qubits"], qubit_properties=qubits or None, **data["timing"]
    )
    for entry in data["operations"]:
        sites = {
            tuple(qubits): None if numbers == [None, None] else InstructionProperties(*numbers)
            for qubits, *numbers in entry["sites"]
        }
        everywhere = entry["everywhere"]
        target.add_instruction(
            _operation_from_data(entry), None if everywhere else sites, name=entry["name"]
        )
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


def _scale_errors(data: dict[str, Any], scale: float) -> dict[str, Any]:
    for qubit in data["qubits"]:
        for time in ("t1", "t2"):
            if qubit[time] and scale:
                qubit[time] /= scale
    for entry in data["operations"]:
        ceiling = 1.0 if entry["is_gate"] else 0.5  # a readout is a coin toss at 0.5
        for site in entry["sites"]:
            if error := site[-1]:
                site[-1] = min(error * scale, max(error, ceiling))
    return data
