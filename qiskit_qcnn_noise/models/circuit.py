"""The user's own circuit as scikit-learn estimators."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from qiskit.quantum_info import SparseObservable

from qiskit_qcnn_noise.models.base import Model
from qiskit_qcnn_noise.models.supervised import Classifier, Regressor
from qiskit_qcnn_noise.storage.registry import register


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

    def design(self, num_outputs: int) -> dict[str, Any]:
        if self.circuit is None or self.input_params is None:
            raise ValueError("Give a circuit, and as input_params its parameter for each feature.")
        inputs, weights, observables = list(self.input_params), self.weight_params, self.observables
        if len(inputs) != self.n_features_in_:
            raise ValueError(
                f"input_params lists {len(inputs)}, but X has {self.n_features_in_} features."
            )
        if weights is None:
            taken = set(inputs)
            weights = [parameter for parameter in self.circuit.parameters if parameter not in taken]
        if observables is None:
            width = self.circuit.num_qubits
            strings = [[qubit] for qubit in range(width)] if self.head else [list(range(width))]
            observables = [
                SparseObservable.from_sparse_list([("Z" * len(s), s, 1)], width) for s in strings
            ]
        return {
            "circuit": self.circuit.copy(),
            "input_params": inputs,
            "weight_params": list(weights),
            "observables": observables,
            "num_outputs": num_outputs if self.head else None,
            "bias": self.head,
        }


@register
@dataclass(repr=False, eq=False, kw_only=True)
class CircuitClassifier(_CircuitModel, Classifier):
    """A `CircuitNetwork` that classifies.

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

    `Model` lists the rest.
    """


@register
@dataclass(repr=False, eq=False, kw_only=True)
class CircuitRegressor(_CircuitModel, Regressor):
    """A `CircuitNetwork` that predicts numbers. Its parameters are those of `CircuitClassifier`."""
