"""The user's own circuit as scikit-learn estimators."""

import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from qiskit.quantum_info import SparseObservable

from qiskit_qcnn_noise.circuits.states import check_states, holds_circuits, read_states
from qiskit_qcnn_noise.models.base import Model
from qiskit_qcnn_noise.models.supervised import Classifier, Regressor
from qiskit_qcnn_noise.models.validation import read_state_rows, read_table
from qiskit_qcnn_noise.neural_networks.circuit_network import CircuitNetwork, OwnCircuit
from qiskit_qcnn_noise.neural_networks.objective import Objective
from qiskit_qcnn_noise.neural_networks.sampler_network import SamplerNetwork, outcome_bits
from qiskit_qcnn_noise.storage.registry import register
from qiskit_qcnn_noise.utils.checks import check_choice


@dataclass(repr=False, eq=False)
class _CircuitModel(Model):
    """An estimator around a `CircuitNetwork`, of any targets."""

    circuit: Any = None
    input_params: Any = None
    weight_params: Any = None
    observables: Any = None
    _: KW_ONLY
    feature_range: tuple[float, float] | str | None = None
    head: bool = True
    takes_states: bool = False

    def _read(self, X: Any, reset: bool) -> np.ndarray:
        if not (self.takes_states if reset else self._architecture.get("takes_states")):
            return super()._read(X, reset)
        if self.feature_range is not None:
            raise ValueError("feature_range scales angles, and cannot act with takes_states=True.")
        rows = np.asarray(X := read_states(X))
        if rows.ndim > 2:
            if rows.shape[1:] != (rows.shape[1],) * 2:
                raise ValueError(f"A state is a vector or a square matrix, got {rows.shape[1:]}.")
            rows = rows.astype(complex, copy=False)
        if rows.dtype.kind == "c" or (rows.size and holds_circuits(rows)):
            return read_state_rows(self, X, rows, reset)
        check_states(rows := read_table(self, X, reset))
        return rows

    def _roles(self) -> dict[str, Any]:
        """The arguments that every network of the circuit takes."""
        if self.circuit is None or (self.input_params is None and not self.takes_states):
            raise ValueError("Give a circuit, and as input_params its parameter for each feature.")
        inputs, weights = (
            [] if self.input_params is None else list(self.input_params),
            self.weight_params,
        )
        if self.takes_states and self.n_features_in_ != 2 ** (width := self.circuit.num_qubits):
            raise ValueError(
                f"A state of the circuit's {width} qubits has {2**width} amplitudes, but those "
                f"of X have {self.n_features_in_}."
            )
        if not self.takes_states and len(inputs) != self.n_features_in_:
            raise ValueError(
                f"input_params lists {len(inputs)}, but X has {self.n_features_in_} features."
            )
        if weights is None:
            taken = set(inputs)
            weights = [parameter for parameter in self.circuit.parameters if parameter not in taken]
        return {
            "circuit": self.circuit.copy(),
            "input_params": inputs,
            "weight_params": list(weights),
            "takes_states": self.takes_states,
        }

    def design(self, num_outputs: int) -> dict[str, Any]:
        roles, observables = self._roles(), self.observables
        if observables is None:
            width = self.circuit.num_qubits
            strings = [[qubit] for qubit in range(width)] if self.head else [list(range(width))]
            observables = [
                SparseObservable.from_sparse_list([("Z" * len(s), s, 1)], width) for s in strings
            ]
        return roles | {
            "observables": observables,
            "num_outputs": num_outputs if self.head else None,
            "bias": self.head,
        }


@register
@dataclass(repr=False, eq=False, kw_only=True)
class CircuitClassifier(_CircuitModel, Classifier):
    """Your own circuit as a classifier.

    Args:
        circuit: Any circuit.
        input_params: Its parameter for each feature.
        weight_params: The parameters to train. By default all others.
        observables: Anything that Qiskit's estimators accept. By default Z on each qubit or,
            without a head, on all at once.
        feature_range: Map each feature's range onto these angles, or ``"auto"`` as in
            `QMLPClassifier`. By default there is no scaling.
        head: Put a dense layer after the observables. Without it they are the logits, one a class;
            for two classes, a single observable in [-1, 1] does too.
        takes_states: Each row is the state that the circuit starts from: amplitudes, a
            ``Statevector``, a ``DensityMatrix``, a square matrix or a circuit that prepares it.
        readout: ``"observables"``, or ``"probabilities"`` to read as ``VQC`` does: each measured
            outcome counts for one class, and there is no head. See `SamplerNetwork`.
        interpret: With that readout, a function from an outcome to its class's index in
            ``classes_``, or a list of those. By default the outcome modulo the number of classes.

    `Model` lists the rest.

    Example:
        >>> from qiskit.circuit.library import real_amplitudes
        >>> circuit = real_amplitudes(1)
        >>> model = CircuitClassifier(circuit, takes_states=True, readout="probabilities")
        >>> model.fit([[1, 1], [1, -1]], ["plus", "minus"]).predict([[0.6, 0.8]]).tolist()
        ['plus']
    """

    readout: str = "observables"
    interpret: Any = None

    @property
    def _reads_probabilities(self) -> bool:
        return "interpret" in self._architecture

    @property
    def network_type(self) -> Any:  # type: ignore[override]
        """The class of the network, which follows from the readout."""
        return SamplerNetwork if self._reads_probabilities else CircuitNetwork

    def design(self, num_outputs: int) -> dict[str, Any]:
        if check_choice("readout", self.readout, ("observables", "probabilities")) == "observables":
            if self.interpret is not None:
                raise ValueError(
                    "interpret would have no effect: it needs readout='probabilities'."
                )
            return super().design(num_outputs)
        if self.observables is not None:
            raise ValueError("observables would have no effect: it needs readout='observables'.")
        roles, interpret = self._roles(), self.interpret
        outcomes = range(count := 2 ** len(outcome_bits(OwnCircuit(**roles).circuit)[1]))
        if interpret is None:
            if count < num_outputs:
                raise ValueError(
                    f"The circuit's {count} outcomes are too few for {num_outputs} classes."
                )
            interpret = np.arange(count) % num_outputs
        table = np.array([*map(interpret, outcomes)] if callable(interpret) else interpret)
        return roles | {"interpret": table, "output_shape": num_outputs}

    def _loss_targets(self, targets: np.ndarray, objective: Objective) -> np.ndarray:
        targets = super()._loss_targets(targets, objective)
        return np.maximum(targets, 0) if self._reads_probabilities else targets

    def _logits(self, outputs: np.ndarray) -> np.ndarray:
        if self._reads_probabilities:
            return np.log(np.maximum(outputs, np.finfo(float).eps))
        return super()._logits(outputs)

    def _pack(self, stream: np.random.Generator, unfinished: str | None = None) -> bytes:
        """A file holds no function, so it gets the table that was made of it."""
        twin = copy.copy(self)
        if callable(self.interpret) and self._reads_probabilities:
            twin.interpret = self._architecture["interpret"]
        return Model._pack(twin, stream, unfinished)


@register
@dataclass(repr=False, eq=False, kw_only=True)
class CircuitRegressor(_CircuitModel, Regressor):
    """Your own circuit as a regressor.

    Its parameters are those of `CircuitClassifier`, without ``readout`` and ``interpret``.
    """
