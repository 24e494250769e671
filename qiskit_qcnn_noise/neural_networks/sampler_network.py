"""A network of the user's own circuit whose outputs are probabilities."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit

from qiskit_qcnn_noise.circuits.chances import Chances
from qiskit_qcnn_noise.circuits.measured_bits import (
    MAX_JOINT_BITS,
    outcome_sources,
    split_measurements,
    values_of,
)
from qiskit_qcnn_noise.neural_networks.circuit_network import OwnCircuit
from qiskit_qcnn_noise.neural_networks.losses import (
    ChanceCrossEntropy,
    CrossEntropy,
    Loss,
    choose_loss,
)
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.neural_networks.objective import Data, Objective
from qiskit_qcnn_noise.simulator.costs import TooLargeError
from qiskit_qcnn_noise.utils.checks import check_count

Interpret = Callable[[int], Any] | Sequence[Any] | np.ndarray


class SamplerNetwork(QuantumNetwork):
    """A network of any circuit, whose outputs are the probabilities of what it measures.

    It is the quick form of upstream's ``SamplerQNN``. Its cross-entropy is minus the logarithm of
    the right class's probability, as in ``VQC``.

    Args:
        circuit: Any circuit. An outcome is the number that its classical bits spell, or its
            register ``meas`` if it has one. A circuit without bits is measured on all qubits.
        input_params: The parameters that a row gives values to, in the order of its columns.
        weight_params: The parameters that are trained, in the order of the weights.
        interpret: A function from each outcome to the index of the output that it counts for, or
            a list of those indices. By default each outcome is an output.
        output_shape: How many outputs ``interpret`` has, or their shape if it gives tuples.
        takes_states: A row is the state that the circuit starts from, in any form that `QCNN`
            takes. There are no ``input_params`` then.
        **options: Those of `QuantumNetwork`.

    Example:
        >>> circuit, angle = QuantumCircuit(2), Parameter("angle")
        >>> _ = circuit.ry(angle, 0), circuit.cx(0, 1)
        >>> SamplerNetwork(circuit, [angle]).forward([np.pi / 3], None).round(2)
        array([[0.75, 0.  , 0.  , 0.25]])
    """

    def __init__(
        self,
        circuit: QuantumCircuit,
        input_params: Iterable[Parameter] | None = None,
        weight_params: Iterable[Parameter] | None = None,
        interpret: Interpret | None = None,
        output_shape: int | tuple[int, ...] | None = None,
        *,
        takes_states: bool = False,
        **options: Any,
    ) -> None:
        own = OwnCircuit(circuit, input_params, weight_params, takes_states)
        self.input_params, self.weight_params = own.input_params, own.weight_params
        body, held, measured = outcome_bits(own.circuit)
        shape, labels = _read_shape(interpret, output_shape, len(held)), None
        if interpret is not None or len(measured) < len(held):
            labels = _labels(interpret, values_of(held, measured), shape)
        sums = Chances(measured, labels, math.prod(shape))
        super().__init__([(own.task(body, sums.paulis), sums)], None, False, own.inputs, **options)
        self._output_shape = shape

    def _choose_loss(self, loss: Any) -> Loss:
        chosen = choose_loss(loss, None)
        return ChanceCrossEntropy(chosen.bits) if type(chosen) is CrossEntropy else chosen

    def data(self, objective: Objective, X: Any, y: Any, sample_weight: Any = None) -> Data:
        if len(self._output_shape) > 1 and np.shape(y)[1:] == self._output_shape:
            y = np.reshape(y, (-1, self.head.num_outputs))
        return super().data(objective, X, y, sample_weight)


def outcome_bits(circuit: QuantumCircuit) -> tuple[QuantumCircuit, list[int | None], list[int]]:
    """The circuit without its last measurements, and its `outcome_sources`."""
    whole = circuit if circuit.clbits else circuit.measure_all(inplace=False)
    body, sources = split_measurements(whole)
    held, measured = outcome_sources(whole, sources)
    if len(held) > MAX_JOINT_BITS:
        raise TooLargeError(
            f"An outcome has {len(held)} bits, and the limit is {MAX_JOINT_BITS}. Measure fewer "
            "qubits, or use CircuitNetwork with observables: a parity is one string of Zs."
        )
    return body if circuit.clbits else circuit, held, measured


def _read_shape(interpret: Any, output_shape: Any, bits: int) -> tuple[int, ...]:
    if output_shape is None:
        if interpret is not None:
            raise ValueError("interpret needs output_shape, the number of outputs that it has.")
        return (2**bits,)
    shape = tuple(check_count("output_shape", size) for size in np.ravel(output_shape).tolist())
    if interpret is None and math.prod(shape) < 2**bits:
        raise ValueError(
            f"The circuit has {2**bits} outcomes, but output_shape is {output_shape}. Give "
            "interpret, which says for which output each outcome counts."
        )
    return shape


def _labels(interpret: Any, outcomes: list[int], shape: tuple[int, ...]) -> np.ndarray:
    """The flat index of each outcome's output."""
    if interpret is None:
        return np.array(outcomes)
    if not (callable(interpret) or (np.ndim(interpret) and len(interpret) > outcomes[-1])):
        raise ValueError(
            f"interpret must be a function, or list the outputs of {outcomes[-1] + 1} outcomes."
        )
    found = np.array(
        list(map(interpret if callable(interpret) else interpret.__getitem__, outcomes))
    )
    indices = found.reshape(len(outcomes), -1)
    fits = indices.shape[1] == len(shape) and indices.dtype.kind in "iub"
    wrong = ((indices < 0) | (indices >= shape)).any(axis=1) if fits else np.ones(1, bool)
    if wrong.any():
        raise ValueError(
            f"interpret gives {found[wrong.argmax()].tolist()!r} for the outcome "
            f"{outcomes[wrong.argmax()]}, which is no index into the output_shape {shape}."
        )
    return np.asarray(np.ravel_multi_index(tuple(indices.astype(int).T), shape))
