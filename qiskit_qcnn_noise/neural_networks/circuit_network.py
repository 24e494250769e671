"""A network made of the user's own circuit."""

from collections.abc import Iterable, Sequence
from typing import Any

from qiskit.circuit import Parameter, QuantumCircuit

from qiskit_qcnn_noise.circuits.observables import PauliSums, read_observables
from qiskit_qcnn_noise.circuits.raw_vector import RawVector
from qiskit_qcnn_noise.circuits.steps import unshared, without_final_measurements
from qiskit_qcnn_noise.circuits.task import PauliTerm, Task
from qiskit_qcnn_noise.neural_networks.inputs import RawAmplitudes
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
        takes_states: A row is the state that the circuit starts from, in any form that `QCNN`
            takes. There are no ``input_params`` then.
        **options: Those of `QuantumNetwork`.

    Example:
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.x(0)
        >>> CircuitNetwork(circuit, takes_states=True).forward([[1, 0], [0, 1]], None)
        array([[-1.],
               [ 1.]])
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
        takes_states: bool = False,
        **options: Any,
    ) -> None:
        own = OwnCircuit(circuit, input_params, weight_params, takes_states)
        self.input_params, self.weight_params = own.input_params, own.weight_params
        width = circuit.num_qubits
        observables = "Z" * width if observables is None else observables
        sums = PauliSums(read_observables(observables, width))
        task = own.task(without_final_measurements(own.circuit), sums.paulis)
        super().__init__([(task, sums)], num_outputs, bias, own.inputs, **options)


class OwnCircuit:
    """A user's circuit with the checked roles of its parameters.

    Attributes:
        circuit: What follows a ``raw_feature_vector`` whose amplitudes are inputs, or else all.
        inputs: The rows of such a vector, or None.
    """

    def __init__(
        self,
        circuit: QuantumCircuit,
        input_params: Iterable[Parameter] | None,
        weight_params: Iterable[Parameter] | None,
        takes_states: bool,
    ) -> None:
        if not isinstance(circuit, QuantumCircuit) or not circuit.num_qubits:
            raise TypeError(f"circuit must be a QuantumCircuit with qubits, got {circuit!r}.")
        if takes_states not in (True, False):
            raise ValueError(f"takes_states must be True or False, got {takes_states!r}.")
        self.input_params = () if input_params is None else tuple(input_params)
        self.weight_params = () if weight_params is None else tuple(weight_params)
        if takes_states and self.input_params:
            raise ValueError("With takes_states=True a row is a state, so leave input_params out.")
        _check_roles(circuit, named := self.input_params + self.weight_params)
        self.circuit, self.inputs, self._state_qubits = circuit, None, tuple[int, ...]()
        self._takes_states = bool(takes_states)
        if (raw := RawVector.find(circuit, named)) and raw.parameters:
            if raw.parameters != self.input_params:
                raise ValueError(
                    "The parameters of a raw_feature_vector must be the input_params, all of them "
                    "and no others."
                )
            self.circuit, self.inputs = raw.body, RawAmplitudes(raw)
            self._takes_states, self._state_qubits = True, raw.qubits

    def task(self, body: QuantumCircuit, paulis: Sequence[PauliTerm]) -> Task:
        """The task of measuring these strings after ``body``, which is most of `circuit`."""
        inputs = () if self._takes_states else self.input_params
        states = self._takes_states, self._state_qubits
        return Task(unshared(body), inputs, self.weight_params, paulis, *states)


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
