"""A network made of the user's own circuit."""

from collections.abc import Iterable
from typing import Any

from qiskit.circuit import Parameter, QuantumCircuit

from qiskit_qcnn_noise.circuits.observables import PauliSums, read_observables
from qiskit_qcnn_noise.circuits.steps import unshared, without_final_measurements
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork


class CircuitNetwork(QuantumNetwork):
    """A network of any circuit, with one output for each observable.

    Args:
        circuit: Any circuit. It is copied, without the measurements that end it.
        input_params: The parameters that a row gives values to, in the order of its columns.
        weight_params: The parameters that are trained, in the order of the weights.
        observables: Anything that Qiskit's estimators accept. By default Z on all qubits at once.
        num_outputs: Put a dense head with so many outputs after the observables.
        bias: Give that head a bias.
        **options: Those of `QuantumNetwork`.
    """

    def __init__(
        self,
        circuit: QuantumCircuit,
        input_params: Iterable[Parameter] | None = None,
        weight_params: Iterable[Parameter] | None = None,
        observables: Any = None,
        *,
        num_outputs: int | None = None,
        bias: bool = False,
        **options: Any,
    ) -> None:
        if not isinstance(circuit, QuantumCircuit) or not circuit.num_qubits:
            raise TypeError(f"circuit must be a QuantumCircuit with qubits, got {circuit!r}.")
        self.input_params = () if input_params is None else tuple(input_params)
        self.weight_params = () if weight_params is None else tuple(weight_params)
        _check_roles(circuit, self.input_params + self.weight_params)
        width = circuit.num_qubits
        observables = "Z" * width if observables is None else observables
        sums = PauliSums(read_observables(observables, width))
        body = unshared(without_final_measurements(circuit))
        task = Task(body, self.input_params, self.weight_params, sums.paulis)
        super().__init__([(task, sums)], num_outputs, bias, **options)


def _check_roles(circuit: QuantumCircuit, named: tuple[Parameter, ...]) -> None:
    present, seen = set(circuit.parameters), set()
    for parameter in named:
        if parameter not in present:
            raise ValueError(
                f"{parameter!r} is not in the circuit. Parameters match as objects, not by name."
            )
        if parameter in seen:
            raise ValueError(f"The parameter {parameter} is listed twice among inputs and weights.")
        seen.add(parameter)
    if missing := [parameter.name for parameter in circuit.parameters if parameter not in seen]:
        raise ValueError(
            f"These parameters are neither inputs nor weights: {', '.join(missing[:8])}."
        )
