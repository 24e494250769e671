"""Compiles gates to those that a noise model names, and routes them on the pairs it names."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import permutations
from typing import Any

from qiskit import transpile
from qiskit.circuit import Gate, IfElseOp, ParameterVector, QuantumCircuit
from qiskit.circuit.library import UnitaryGate
from qiskit.transpiler import CouplingError, Target, TranspilerError

from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
from qiskit_qcnn_noise.circuits.steps import alone, is_standard, standard_gates
from qiskit_qcnn_noise.noise.errors import ErrorTable

SEED = 0


class Compiler:
    """A compiler to a model's ``basis_gates``.

    Every Aer model lists ``cx`` there, noisy or not. So unless the circuit already uses a noisy
    two-qubit gate, the noiseless ones are left out, and compiling leads to the noisy ones.
    """

    def __init__(self, table: ErrorTable, gates_in_use: Iterable[str], width: int) -> None:
        self._table, self._width, self._device = table, width, table.target
        gates = {name for name in table.basis if isinstance(standard_gates()[name], Gate)}
        wide = {name for name in gates if standard_gates()[name].num_qubits > 1}
        self._noisy_wide = wide & table.names
        preferred = gates - (wide - self._noisy_wide) if self._noisy_wide else gates
        self.native = gates if self._noisy_wide & set(gates_in_use) else preferred
        self._bases = [sorted(preferred), sorted(gates)] if gates else []
        self._templates: dict[str, QuantumCircuit | None] = {}

    def translate(self, operation: Any) -> QuantumCircuit | None:
        """An operation in the model's gates, or None if there is no way."""
        if isinstance(operation, UnitaryGate):
            bases = [narrow for basis in self._bases for narrow in _with_one_entangler(basis)]
            return _in_basis(alone(operation), bases, level=1)
        if not is_standard(operation):
            level = int(isinstance(operation, SpecialUnitaryGate))
            return _in_basis(alone(operation), self._bases, level)
        if operation.name not in self._templates:
            angles = ParameterVector("_template", len(operation.params))
            blank = operation.base_class(*angles)
            self._templates[operation.name] = _in_basis(alone(blank), self._bases, level=0)
        template = self._templates[operation.name]
        if template is None or not operation.params:
            return template
        return template.assign_parameters(
            {angle: operation.params[angle.index] for angle in template.parameters}
        )

    def lacks_pair(self, name: str, qubits: tuple[int, ...]) -> bool:
        """Whether a gate has noise on particular pairs, but not on this one."""
        pairs = self._pairs.get(name)
        if self._device is not None and pairs is not None:
            return not self._device.instruction_supported(name, qubits)
        return pairs is not None and qubits not in pairs

    @cached_property
    def _pairs(self) -> dict[str, set[tuple[int, ...]] | None]:
        return {name: self._table.pairs(name) for name in self._noisy_wide}

    @cached_property
    def _target(self) -> Target:
        if self._device is not None:
            return self._device
        named = [qubit for pairs in self._pairs.values() for pair in pairs or () for qubit in pair]
        width = max(self._width, 1 + max(named))
        target = Target(num_qubits=width)
        for name in (*self._bases[0], "measure", "reset", "delay"):
            gate = standard_gates()[name]
            if gate.num_qubits <= 2:
                positions = self._pairs.get(name) or permutations(range(width), gate.num_qubits)
                target.add_instruction(gate, dict.fromkeys(sorted(positions)))
        target.add_instruction(IfElseOp, name="if_else")
        return target

    def route(self, circuit: QuantumCircuit, qubits: Iterable[int], level: int) -> QuantumCircuit:
        """Compile a circuit that starts on ``qubits`` so that it uses the named pairs only."""
        layout = list(qubits)
        try:
            return _transpile(
                circuit, target=self._target, initial_layout=layout, optimization_level=level
            )
        except (TranspilerError, CouplingError) as error:
            raise ValueError(
                f"The noise model has errors for particular qubit pairs, and qubits {layout} "
                "cannot be routed on those pairs. Name the missing pairs in the model, or use an "
                f"all-qubit error. The transpiler said: {error}"
            ) from error


def _with_one_entangler(basis: list[str]) -> list[list[str]]:
    """Given several, Qiskit would synthesise a matrix with any of them, and another next time."""
    wide = [name for name in basis if standard_gates()[name].num_qubits > 1]
    wide.sort(key=lambda name: (name != "cx", name not in ("cz", "ecr")))
    return [[name for name in basis if name == own or name not in wide] for own in wide or [""]]


def _in_basis(circuit: QuantumCircuit, bases: list[list[str]], level: int) -> QuantumCircuit | None:
    for basis in bases:
        with suppress(TranspilerError):
            return _transpile(circuit, basis_gates=basis, optimization_level=level)
    return None


def _transpile(circuit: QuantumCircuit, **options: Any) -> QuantumCircuit:
    return transpile(circuit, seed_transpiler=SEED, qubits_initially_zero=False, **options)
