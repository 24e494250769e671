"""What a device's ``Target`` says: which parts work, what it accepts, and how well."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from numbers import Real

import numpy as np
from qiskit.circuit import Delay, Gate, Operation, QuantumCircuit
from qiskit.transpiler import CouplingMap, Target
from qiskit.utils import apply_prefix

DEAD_ERROR = 0.5
"""A calibrated error from which a gate or a readout is taken to be broken."""


class Region:
    """Some qubits of a device, renumbered from 0, with the operations that work on them.

    The ``target`` is built in sorted order, so that transpiling gives the same circuit in every
    process.
    """

    def __init__(self, device: Target, qubits: Sequence[int]) -> None:
        self.qubits = sorted(qubits)
        self.index = {qubit: index for index, qubit in enumerate(self.qubits)}
        self._device_width = device.num_qubits
        self.target = Target(num_qubits=len(self.qubits), dt=device.dt)
        for name in sorted(device):
            operation = device.operation_from_name(name)
            if None in device[name]:
                if isinstance(operation, type) or operation.num_qubits <= len(self.qubits):
                    self.target.add_instruction(operation, name=name)
            elif name != "rzz":  # IBM's takes angles in [0, pi/2] only, which weights leave
                sites = {
                    tuple(self.index[qubit] for qubit in site): device[name][site]
                    for site in sorted(device[name])
                    if all(qubit in self.index for qubit in site)
                    and error_of(device, name, site) < DEAD_ERROR
                }
                if sites:
                    self.target.add_instruction(operation, sites, name=name)

    def widen(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """Move a circuit on the region's qubits to the device's."""
        wide = QuantumCircuit(self._device_width, name=circuit.name)
        wide.add_bits(circuit.clbits)
        wide.add_register(*circuit.cregs)
        wide.compose(circuit, self.qubits[: circuit.num_qubits], circuit.clbits, inplace=True)
        wide.global_phase = 0
        return wide


def working_qubits(target: Target) -> list[int]:
    """The largest set of working qubits that working couplers connect."""
    dead = {
        site[0]
        for name in target
        if name == "measure" or isinstance(target.operation_from_name(name), Gate)
        for site in target[name]
        if site is not None and len(site) == 1 and error_of(target, name, site) >= DEAD_ERROR
    }
    alive = Region(target, [qubit for qubit in range(target.num_qubits) if qubit not in dead])
    couplers = couplers_of(alive.target)
    if couplers is None:
        return alive.qubits
    return sorted(alive.qubits[index] for index in couplers.largest_connected_component())


def couplers_of(target: Target) -> CouplingMap | None:
    """The coupled pairs in both directions, or None if every pair is coupled."""
    if (directed := target.build_coupling_map()) is None:
        return None
    couplers = CouplingMap()
    for qubit in range(target.num_qubits):
        couplers.add_physical_qubit(qubit)
    edges = directed.get_edges()
    for edge in sorted({*edges, *(edge[::-1] for edge in edges)}):
        couplers.add_edge(*edge)
    return couplers


def error_of(target: Target, name: str, qubits: tuple[int, ...]) -> float:
    """The calibrated error of an operation, or 0 if the target gives none."""
    return getattr(target.get(name, {}).get(qubits), "error", None) or 0.0


def operations(
    circuit: QuantumCircuit, qubits: Sequence[int] | None = None
) -> Iterator[tuple[Operation, tuple[int, ...]]]:
    """Each operation but barriers with its qubits' indices, inside control flow too."""
    indices = range(circuit.num_qubits) if qubits is None else qubits
    index = dict(zip(circuit.qubits, indices, strict=True))
    for instruction in circuit.data:
        site = tuple(index[qubit] for qubit in instruction.qubits)
        if instruction.name != "barrier":
            yield instruction.operation, site
        if instruction.is_control_flow():
            for body in instruction.operation.blocks:
                yield from operations(body, site)


def active_qubits(circuit: QuantumCircuit) -> set[int]:
    """The qubits that a circuit acts on."""
    return {qubit for _, site in operations(circuit) for qubit in site}


def check_supported(circuit: QuantumCircuit, target: Target) -> None:
    """Raise unless the device has every instruction on the qubits it is given."""
    for name, site in {(operation.name, site) for operation, site in operations(circuit)}:
        if not target.instruction_supported(name, site):
            raise ValueError(f"The device has no {name!r} on qubits {list(site)}.")


def expected_fidelity(circuit: QuantumCircuit, target: Target) -> float:
    """The chance that no gate or measurement fails, by the calibration. Idling is not counted."""
    errors = [error_of(target, operation.name, site) for operation, site in operations(circuit)]
    return float(np.prod(1 - np.array(errors)))


def scheduled_seconds(circuit: QuantumCircuit, target: Target) -> float:
    """The length of a circuit if each operation starts as soon as it can, and branches are taken.

    Qiskit's ``estimate_duration`` refuses branches, and gates that the calibration gives no time.
    """
    free: dict[object, float] = defaultdict(float)
    index = {qubit: position for position, qubit in enumerate(circuit.qubits)}
    for item in circuit.data:
        site = tuple(index[qubit] for qubit in item.qubits)
        bodies = item.operation.blocks if item.is_control_flow() else ()
        steps = [step for body in bodies for step in operations(body, site)]
        seconds = sum(seconds_of(*step, target) for step in steps or [(item.operation, site)])
        wires = (*item.qubits, *item.clbits)
        end = max((free[wire] for wire in wires), default=0.0) + seconds
        free.update(dict.fromkeys(wires, end))
    return max(free.values(), default=0.0)


def delay_seconds(delay: Delay, dt: float | None) -> float:
    """How long a ``Delay`` lasts."""
    if not isinstance(delay.duration, Real):
        raise ValueError(f"A delay that decays needs a fixed length, got {delay.duration}.")
    if delay.unit != "dt":
        return apply_prefix(float(delay.duration), delay.unit)
    if dt is None:
        raise ValueError("The device does not say how long a dt is. Give the delay in seconds.")
    return float(delay.duration) * dt


def seconds_of(operation: Operation, site: tuple[int, ...], target: Target) -> float:
    """How long an operation takes on these qubits, or 0 if that is not known."""
    if isinstance(operation, Delay) and isinstance(operation.duration, Real):
        return delay_seconds(operation, target.dt or 0.0)
    return getattr(target.get(operation.name, {}).get(site), "duration", None) or 0.0


def two_qubit_depth(circuit: QuantumCircuit) -> int:
    """The depth in two-qubit gates."""
    return circuit.depth(lambda item: len(item.qubits) == 2 and not item.is_directive())
