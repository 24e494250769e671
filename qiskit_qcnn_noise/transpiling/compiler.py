"""Laying out, routing and compiling a task for a device.

Every seed is fixed, so the device run and its rehearsal on the simulator get the same circuits.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import ClassicalRegister, Parameter, QuantumCircuit
from qiskit.transpiler import PassManager, Target, TranspilerError, generate_preset_pass_manager

from qiskit_qcnn_noise.circuits.outcomes import letters_read
from qiskit_qcnn_noise.circuits.steps import unshared
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.transpiling.rings import ring_layout, ring_order
from qiskit_qcnn_noise.transpiling.targets import (
    Region,
    active_qubits,
    couplers_of,
    expected_fidelity,
    operations,
    two_qubit_depth,
    working_qubits,
)

_LAYOUT_SEEDS = range(3)
_NARROW = 16  # up to this width Qiskit's own search is quick, and finds a good layout
_DIAGONAL = frozenset(
    {"z", "s", "sdg", "t", "tdg", "p", "u1", "rz", "cz", "cs", "csdg", "cp", "cu1", "crz", "rzz"}
)
_END = "qcnn_end"


class Transpiled(NamedTuple):
    """A circuit laid out on a device.

    Attributes:
        circuit: The device's own instructions at the device's width, without the final
            measurements. None where each weight set or input state has a circuit of its own.
        initial: The physical qubit of each logical qubit at the start.
        final: The same at the end, after routing.
    """

    circuit: QuantumCircuit | None
    initial: tuple[int, ...]
    final: tuple[int, ...]


def transpile_for_device(
    task: Task, target: Target, layout: Sequence[int] | None = None, as_formerly: bool = False
) -> Transpiled:
    """Lay a task out on working qubits, or on the physical qubits that ``layout`` lists."""
    compiler = DeviceCompiler(task, target, layout, as_formerly)
    if compiler.numeric or task.takes_states:  # no one circuit serves every row and weight set
        return compiler.typical._replace(circuit=None)
    return compiler.typical


def one_qubit_gates(circuit: QuantumCircuit, target: Target) -> QuantumCircuit:
    """A one-qubit circuit in the gates that the device's working qubits have."""
    if not circuit.data:
        return QuantumCircuit(1)
    qubit = Region(target, working_qubits(target)[:1])
    manager = generate_preset_pass_manager(1, target=qubit.target)
    return QuantumCircuit(1).compose(manager.run(circuit))


class DeviceCompiler:
    """A compiler for one task, which lays it out once and compiles the rest on those qubits.

    With ``as_formerly``, a wide circuit too gets the layout that version 0.1 gave it.

    Attributes:
        numeric: The parameters that need values before compiling, as those of SU(N) blocks do.
        typical: The task's circuit without its input state, with random values for ``numeric``.
    """

    def __init__(
        self,
        task: Task,
        target: Target,
        layout: Sequence[int] | None = None,
        as_formerly: bool = False,
    ) -> None:
        self._task, self._target = task, target
        needing_values = _needing_values(task.circuit)
        self.numeric = tuple(p for p in task.inputs + task.weights if p in needing_values)
        self._ordered = order_for_depth(task.circuit)
        self._working = working_qubits(target)
        region = Region(target, self._working)
        _check_fits(task.circuit, region, layout)
        generic = np.random.default_rng(0).uniform(0, 2 * np.pi, len(self.numeric))
        circuit = self._bind(dict(zip(self.numeric, generic, strict=True)))
        self._is_wide = circuit.num_qubits > _NARROW and not (
            as_formerly or self.numeric or task.takes_states
        )
        if self._is_wide and layout is None and (order := ring_order(circuit)):
            layout = ring_layout(order, region)
        self.typical = self._best_layout(circuit, region, layout)

    def __getstate__(self) -> dict[str, Any]:
        # Pass managers cannot be copied; they are built again on use.
        return {name: value for name, value in vars(self).items() if not name.endswith("_passes")}

    def body(self, values: Mapping[Parameter, float]) -> Transpiled:
        """The task's circuit, without its input state, given values for ``numeric``."""
        if not self.numeric:
            return self.typical
        return _transpiled(self._body_passes.run(self._bind(values)), self._region)

    def preparation(self, state: np.ndarray | QuantumCircuit) -> QuantumCircuit:
        """The instructions that leave an input state on the layout's initial qubits."""
        if not isinstance(state, QuantumCircuit):
            state = self._task.prepared(state, QuantumCircuit(self._task.circuit.num_qubits))
        if state.num_clbits:
            raise ValueError("An input circuit must prepare a state without classical bits.")
        unroll, route, translate = self._preparation_passes
        # Every qubit starts in 0, so routing backwards from the end saves swapping them home.
        routed = route.run(unroll.run(state).reverse_ops()).reverse_ops()
        return self._region.widen(translate.run(routed))

    def _bind(self, values: Mapping[Parameter, float]) -> QuantumCircuit:
        return unshared(self._ordered).assign_parameters(dict(values))

    def _best_layout(
        self, circuit: QuantumCircuit, region: Region, layout: Sequence[int] | None
    ) -> Transpiled:
        """Transpile with the final measurements, so that readout errors count too."""
        read = sorted({qubit for qubit, _ in letters_read(self._task.paulis) if qubit >= 0})
        record = ClassicalRegister(len(read), _END)
        measured = circuit.copy()
        measured.add_register(record)
        measured.barrier(label=_END)
        for qubit, clbit in zip(read, record, strict=True):
            measured.measure(qubit, clbit)
        candidates = []
        try:
            for seed in _LAYOUT_SEEDS:
                candidates.append(last := _passes(region, layout, seed).run(measured))
                if self._is_wide and not _is_routed(last):
                    break  # another seed would take as long again, and gain little
        except TranspilerError as error:
            raise ValueError(f"The circuit cannot be compiled for the device: {error}") from error
        best = max(
            candidates, key=lambda c: (expected_fidelity(c, region.target), -two_qubit_depth(c))
        )
        unmeasured = QuantumCircuit(best.qubits, circuit.clbits, *circuit.cregs, name=circuit.name)
        for item in best.data:
            if item.label != _END and not any(clbit in record for clbit in item.clbits):
                unmeasured.append(item, copy=False)
        return _transpiled(best, region)._replace(circuit=region.widen(unmeasured))

    @cached_property
    def _region(self) -> Region:
        """The qubits of the layout, and those it takes to connect them."""
        used = active_qubits(self.typical.circuit) | set(self.typical.initial)
        region = Region(self._target, list(used))
        whole = Region(self._target, self._working)
        couplers = couplers_of(whole.target)
        indices = [whole.index[qubit] for qubit in region.qubits]
        if couplers is None or couplers.reduce(indices, check_if_connected=False).is_connected():
            return region
        paths = [couplers.shortest_undirected_path(indices[0], index) for index in indices[1:]]
        return Region(self._target, list({whole.qubits[i] for path in paths for i in path}))

    @cached_property
    def _body_passes(self) -> PassManager:
        return _passes(self._region, self.typical.initial, seed=0)

    @cached_property
    def _preparation_passes(self) -> tuple[PassManager, PassManager, PassManager]:
        region = self._region
        return (
            generate_preset_pass_manager(1, basis_gates=["u", "cx"], seed_transpiler=0),
            generate_preset_pass_manager(
                0,
                basis_gates=["u", "cx", "swap"],
                coupling_map=couplers_of(region.target),
                initial_layout=[region.index[qubit] for qubit in self.typical.initial],
                seed_transpiler=0,
            ),
            _passes(region, region.qubits, seed=0, level=1),
        )


def order_for_depth(circuit: QuantumCircuit) -> QuantumCircuit:
    """Move each diagonal gate to the first free step after the last gate it may not commute with.

    A ring of CRZs then takes two or three steps, and not one for each qubit.
    """
    earliest: dict[object, int] = defaultdict(int)
    taken: dict[object, set[int]] = defaultdict(set)
    steps = []
    for item in circuit.data:
        wires = [*item.qubits, *item.clbits]
        if item.is_standard_gate() and item.name in _DIAGONAL:
            start = max(earliest[wire] for wire in wires)
            step = next(s for s in count(start) if not any(s in taken[wire] for wire in wires))
        else:
            step = max((max(taken[wire], default=-1) for wire in wires), default=-1) + 1
            for wire in wires:
                earliest[wire], taken[wire] = step + 1, set()
        for wire in wires:
            taken[wire].add(step)
        steps.append(step)
    ordered = circuit.copy_empty_like()
    for position in np.argsort(steps, kind="stable"):
        ordered.append(circuit.data[position])
    return ordered


def _needing_values(circuit: QuantumCircuit) -> set[Parameter]:
    """The parameters of gates that have no definition while they are unbound."""
    found: set[Parameter] = set()
    for item in circuit.data:
        if item.is_control_flow():
            found.update(*map(_needing_values, item.operation.blocks))
        elif not item.is_standard_gate():
            own = {p for value in item.operation.params for p in getattr(value, "parameters", ())}
            definition = item.operation.definition if own else None
            found |= own if definition is None else _needing_values(definition)
    return found


def _check_fits(circuit: QuantumCircuit, region: Region, layout: Sequence[int] | None) -> None:
    width = circuit.num_qubits
    if width > len(region.qubits):
        advice = (
            " Pass it as it was before transpiling; DeviceOptions(layout=...) fixes its qubits."
        )
        raise ValueError(
            f"The circuit needs {width} qubits, but the device has {len(region.qubits)} that work "
            f"and are connected.{advice * (circuit.layout is not None)}"
        )
    if layout is not None:
        if len(layout) != width or len(set(layout)) != width:
            raise ValueError(f"layout must list {width} different qubits, got {list(layout)}.")
        if unusable := [qubit for qubit in layout if qubit not in region.index]:
            raise ValueError(f"layout lists qubits {unusable}, which are absent, dead or cut off.")
    used = {operation.name for operation, _ in operations(circuit)}
    if "if_else" in used and "if_else" not in region.target:
        raise ValueError(
            "The device cannot branch on a measurement (if_test). Choose one that can, or for a "
            "QCNN use pooling='controlled'."
        )


def _passes(region: Region, layout: Sequence[int] | None, seed: int, level: int = 3) -> PassManager:
    return generate_preset_pass_manager(
        level,
        target=region.target,
        initial_layout=None if layout is None else [region.index[qubit] for qubit in layout],
        seed_transpiler=seed,
        qubits_initially_zero=False,
    )


def _is_routed(transpiled: QuantumCircuit) -> bool:
    moves = [] if transpiled.layout is None else transpiled.layout.routing_permutation()
    return moves != sorted(moves)


def _transpiled(transpiled: QuantumCircuit, region: Region) -> Transpiled:
    initial = final = list(range(transpiled.num_qubits))
    if (layout := transpiled.layout) is not None:
        initial, final = layout.initial_index_layout(True), layout.final_index_layout()
    return Transpiled(
        region.widen(transpiled),
        tuple(region.qubits[index] for index in initial),
        tuple(region.qubits[index] for index in final),
    )
