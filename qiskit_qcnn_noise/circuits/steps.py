"""A circuit as a flat list of steps: nested gates opened, loops unrolled, conditions spelt out."""

import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from qiskit import transpile
from qiskit.circuit import (
    BoxOp,
    Clbit,
    ControlFlowOp,
    ControlledGate,
    ForLoopOp,
    IfElseOp,
    Instruction,
    Operation,
    ParameterExpression,
    QuantumCircuit,
)
from qiskit.circuit.classical import expr
from qiskit.circuit.library import (
    PauliEvolutionGate,
    PermutationGate,
    UnitaryGate,
    get_standard_gate_name_mapping,
)
from qiskit.quantum_info import SparseObservable, SparsePauliOp
from qiskit.synthesis import synth_permutation_basic

from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate

MAX_CONDITION_BITS = 12
NOISELESS = "noiseless"
"""The label that spares a gate its noise."""

standard_gates = cache(get_standard_gate_name_mapping)


class BitTest(NamedTuple):
    """A condition. It holds if ``truth[value]``, where bit ``i`` of the value is ``bits[i]``."""

    bits: tuple[int, ...]
    truth: tuple[bool, ...]


class Step(NamedTuple):
    """One operation on numbered qubits and classical bits."""

    operation: Any
    qubits: tuple[int, ...]
    clbits: tuple[int, ...] = ()
    condition: BitTest | None = None


def is_standard(operation: Any) -> bool:
    """Whether this is Qiskit's own gate of that name, and not a namesake."""
    model = standard_gates().get(operation.name)
    return model is not None and model.base_class is getattr(operation, "base_class", None)


def is_symbolic(operation: Any) -> bool:
    """Whether it has free parameters. Controlled gates' own ``is_parameterized`` overlooks them."""
    return any(isinstance(p, ParameterExpression) and p.parameters for p in operation.params)


def hamiltonian(gate: PauliEvolutionGate) -> SparsePauliOp:
    """The sum that a gate exponentiates."""
    summands = gate.operator if isinstance(gate.operator, list) else [gate.operator]
    return SparsePauliOp.sum(
        [SparsePauliOp.from_sparse_observable(SparseObservable(summand)) for summand in summands]
    )


def commuting_terms(gate: PauliEvolutionGate) -> bool:
    """Whether the gate equals its product formula."""
    paulis = hamiltonian(gate).paulis
    return all(paulis.commutes(pauli).all() for pauli in paulis)


def label_of(operation: Any) -> str | None:
    """The label that noise may be keyed on. As in Aer, a measurement or a reset has none."""
    return None if operation.name in ("measure", "reset") else getattr(operation, "label", None)


def is_named(operation: Any, names: Collection[str]) -> bool:
    """Whether its name or its label is among these."""
    return operation.name in names or label_of(operation) in names


def has_own_label(operation: Any) -> bool:
    """Whether the user labelled it. Qiskit's library labels some gates itself, for drawings."""
    if is_standard(operation):
        return label_of(operation) not in (None, standard_gates()[operation.name].label)
    is_library = type(operation).__module__.startswith("qiskit.circuit.library")
    return bool(label_of(operation)) and (isinstance(operation, UnitaryGate) or not is_library)


def alone(operation: Any) -> QuantumCircuit:
    """A circuit of just this operation."""
    circuit = QuantumCircuit(operation.num_qubits)
    circuit.append(operation, circuit.qubits, copy=False)
    return circuit


def unshared(circuit: QuantumCircuit) -> QuantumCircuit:
    """A copy that is safe to bind, with Cliffords and annotated gates written out in gates.

    Qiskit's own copy shares the custom gates inside branches, and binding it spoils the original.
    """
    twin = circuit.copy_empty_like()
    for item in circuit.data:
        if not (item.is_standard_gate() or isinstance(item.operation, Instruction)):
            twin.compose(definition(item.operation), item.qubits, inplace=True)
            continue
        if item.is_control_flow():
            bodies = map(unshared, item.operation.blocks)
            item = item.replace(operation=item.operation.replace_blocks(bodies))
        elif not item.is_standard_gate():
            item = item.replace(operation=item.operation.copy())
        twin.append(item, copy=False)
    return twin


def without_final_measurements(circuit: QuantumCircuit) -> QuantumCircuit:
    """A circuit as an estimator runs it: the observables say what to measure at its end.

    Qiskit's own method also drops a qubit's last measurement if a later ``if_test`` reads its bit.
    """
    if "measure" not in circuit.count_ops():
        return circuit
    kept, busy = [], set[Any]()
    for item in reversed(circuit.data):
        wires = {*item.qubits, *item.clbits}
        if item.name not in ("measure", "barrier") or not busy.isdisjoint(wires):
            kept.append(item)
            busy |= set() if item.name == "barrier" else wires
    return with_instructions(circuit, reversed(kept))


def with_instructions(circuit: QuantumCircuit, items: Iterable[Any]) -> QuantumCircuit:
    """A circuit with the same wires and layout, and these instructions."""
    twin = circuit.copy_empty_like()
    for item in items:
        twin.append(item, copy=False)
    return twin


def sweeps_controlled_gate(circuit: QuantumCircuit) -> bool:
    """Whether Aer must get it bound: it sweeps ``crz`` and its kin at angle 0, without a word."""
    gates = (step.operation for step in flatten(circuit))
    return any(isinstance(gate, ControlledGate) and is_symbolic(gate) for gate in gates)


def flatten(circuit: QuantumCircuit, keep: Collection[str] = ()) -> list[Step]:
    """List a circuit's steps. Nested gates with a name or label in ``keep`` stay closed."""
    whole = Step(None, tuple(range(circuit.num_qubits)), tuple(range(circuit.num_clbits)))
    return list(steps_within(circuit, whole, keep))


def steps_within(body: QuantumCircuit, outer: Step, keep: Collection[str] = ()) -> Iterator[Step]:
    """The steps of ``body`` when it stands for ``outer``."""
    qubits = dict(zip(body.qubits, outer.qubits, strict=True))
    clbits = dict(zip(body.clbits, outer.clbits, strict=False))
    for instruction in body.data:
        operation = instruction.operation
        step = Step(
            operation,
            tuple([qubits[qubit] for qubit in instruction.qubits]),
            tuple([clbits[clbit] for clbit in instruction.clbits]),
            outer.condition,
        )
        if instruction.is_standard_gate() or _is_leaf(operation) or is_named(operation, keep):
            if operation.name == "measure" and step.condition:
                raise ValueError("A measurement inside if_test is not supported.")
            if step.qubits:
                yield step
        elif isinstance(operation, ControlFlowOp):
            yield from _control_flow(step, clbits, keep)
        elif operation.name != "barrier":
            yield from steps_within(definition(operation), step, keep)


def _is_leaf(operation: Any) -> bool:
    return (
        operation.name in ("measure", "reset", "delay", "kraus")
        or isinstance(operation, SpecialUnitaryGate | UnitaryGate | PauliEvolutionGate)
        or (is_standard(operation) and not isinstance(operation, ControlFlowOp))
    )


def definition(operation: Operation) -> QuantumCircuit:
    """What an operation is made of."""
    if not isinstance(operation, Instruction):  # a Clifford, or an annotated gate
        return transpile(
            alone(operation),
            basis_gates=["u", "cx"],
            optimization_level=0,
            qubits_initially_zero=False,
        )
    if isinstance(operation, PermutationGate):  # the transpiler's swaps, not those of its matrix
        return _handed_down(operation, synth_permutation_basic(operation.pattern))
    if operation.definition is not None:
        return _handed_down(operation, operation.definition)
    if hasattr(operation, "__array__") and not is_symbolic(operation):
        return _handed_down(operation, alone(UnitaryGate(operation.to_matrix())))
    raise ValueError(
        f"The instruction {operation.name!r} is not supported: it has no definition in gates, "
        "and no fixed matrix. If Qiskit can synthesise it, transpile the circuit first."
    )


def _handed_down(operation: Instruction, body: QuantumCircuit) -> QuantumCircuit:
    """The body of an operation, whose parts are all spared their noise if it is."""
    if operation.label != NOISELESS:
        return body
    spared = body.copy_empty_like()
    for item in unshared(body).data:
        (part := item.operation.to_mutable()).label = NOISELESS
        spared.append(part, item.qubits, item.clbits)
    return spared


def _control_flow(step: Step, clbits: dict[Clbit, int], keep: Collection[str]) -> Iterator[Step]:
    operation = step.operation
    if isinstance(operation, IfElseOp):
        for body, wanted in zip(operation.blocks, (True, False), strict=False):
            condition = _tabulate(operation.condition, wanted, step.condition, clbits)
            body = _handed_down(operation, body)
            yield from steps_within(body, step._replace(condition=condition), keep)
    elif isinstance(operation, ForLoopOp):
        indices, variable, body = operation.params
        for index in indices:
            turn = (
                body.assign_parameters({variable: index}) if variable in body.parameters else body
            )
            yield from steps_within(_handed_down(operation, turn), step, keep)
    elif isinstance(operation, BoxOp):
        yield from steps_within(_handed_down(operation, operation.body), step, keep)
    else:
        raise ValueError(f"{operation.name!r} is not supported; if_test, for_loop and box are.")


def _tabulate(test: Any, wanted: bool, outer: BitTest | None, clbits: dict[Clbit, int]) -> BitTest:
    if isinstance(test, tuple):
        test = expr.lift_legacy_condition(test)
    outer = outer or BitTest((), (True,))
    own = [clbits[bit] for variable in expr.iter_vars(test) for bit in _bits_of(variable)]
    bits = tuple(dict.fromkeys([*outer.bits, *own]))
    if len(bits) > MAX_CONDITION_BITS:
        raise ValueError(f"if_test reads {len(bits)} bits; the limit is {MAX_CONDITION_BITS}.")

    def holds(value: int) -> bool:
        result = _evaluate(test, lambda bit: value >> bits.index(clbits[bit]) & 1)
        return outer.truth[value % len(outer.truth)] and bool(result) == wanted

    return BitTest(bits, tuple(holds(value) for value in range(2 ** len(bits))))


def _bits_of(variable: expr.Var) -> Sequence[Clbit]:
    if variable.standalone:
        raise ValueError(f"if_test on the classical variable {variable.name!r} is not supported.")
    return [variable.var] if isinstance(variable.var, Clbit) else variable.var


_BINARY = {
    "BIT_AND": operator.and_,
    "LOGIC_AND": operator.and_,
    "BIT_OR": operator.or_,
    "LOGIC_OR": operator.or_,
    "BIT_XOR": operator.xor,
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
}


def _evaluate(node: expr.Expr, read: Callable[[Clbit], int]) -> int:
    mask = 2 ** getattr(node.type, "width", 1) - 1
    if isinstance(node, expr.Var):
        return sum(read(bit) << power for power, bit in enumerate(_bits_of(node)))
    if isinstance(node, expr.Value):
        return int(node.value)
    if isinstance(node, expr.Cast):
        value = _evaluate(node.operand, read)
        return value & mask if hasattr(node.type, "width") else int(bool(value))
    if isinstance(node, expr.Unary) and node.op.name in ("BIT_NOT", "LOGIC_NOT"):
        return _evaluate(node.operand, read) ^ mask
    if isinstance(node, expr.Binary) and node.op.name in _BINARY:
        return int(_BINARY[node.op.name](_evaluate(node.left, read), _evaluate(node.right, read)))
    raise ValueError(f"The if_test condition {node} is not supported.")
