"""Reading pubs, and writing an estimator's results."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.primitives import DataBin, PubResult
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.primitives.containers.observables_array import ObservablesArray
from qiskit.primitives.containers.sampler_pub import SamplerPub

from qiskit_qcnn_noise.circuits.observables import PauliSums, read_observable


class PubReader:
    """The coerced pubs of one call. Observables that several of them share are read once."""

    def __init__(self, pubs: Iterable[Any], precision: float | None) -> None:
        self._arrays: dict[int, tuple[Any, ObservablesArray]] = {}
        self._sums: dict[int, PauliSums] = {}
        self.pubs = [EstimatorPub.coerce(self._shared(pub), precision) for pub in pubs]

    def _shared(self, pub: Any) -> Any:
        if not isinstance(pub, tuple | list) or len(pub) < 2:
            return pub
        if id(pub[1]) not in self._arrays:
            self._arrays[id(pub[1])] = (pub[1], ObservablesArray.coerce(pub[1]))
        return (pub[0], self._arrays[id(pub[1])][1], *pub[2:])

    def sums(self, pub: EstimatorPub) -> PauliSums:
        """A pub's observables, in flat order."""
        if id(pub.observables) not in self._sums:
            flat = pub.observables.sparse_observables_array().ravel()
            terms = [read_observable(observable, pub.circuit.num_qubits) for observable in flat]
            self._sums[id(pub.observables)] = PauliSums(terms)
        return self._sums[id(pub.observables)]


class Sampling(NamedTuple):
    """A sampler's pub, with its `parameter_rows`."""

    circuit: QuantumCircuit
    rows: np.ndarray
    shape: tuple[int, ...]
    shots: int | None

    @classmethod
    def of(cls, pub: Any, shots: int | None) -> Sampling:
        # Upstream sends thousands of pubs of one row, and coercing one outlasts simulating it.
        match pub:
            case (QuantumCircuit() as circuit, list() | np.ndarray() as values):
                if (row := np.asarray(values, float)).shape == (circuit.num_parameters,):
                    return cls(circuit, row[None], (), shots)
        pub = SamplerPub.coerce(pub, shots)
        return cls(pub.circuit, parameter_rows(pub), pub.shape, pub.shots)


def parameter_rows(pub: EstimatorPub | SamplerPub) -> np.ndarray:
    """A pub's parameter values in flat order, with a column for each of ``circuit.parameters``."""
    values, parameters = pub.parameter_values, pub.circuit.parameters
    if not parameters:
        return np.empty((values.size, 0))
    return values.as_array(parameters).reshape(values.size, len(parameters))


def pub_result(pub: EstimatorPub, evs: np.ndarray, stds: np.ndarray) -> PubResult:
    """The result of one pub, picked from tables of (parameter rows, observables)."""
    values, observables = pub.parameter_values, pub.observables
    rows = np.arange(values.size).reshape(values.shape)
    picks = rows, np.arange(observables.size).reshape(observables.shape)
    data = DataBin(evs=np.asarray(evs[picks]), stds=np.asarray(stds[picks]), shape=pub.shape)
    metadata = {"target_precision": pub.precision, "circuit_metadata": pub.circuit.metadata}
    return PubResult(data, metadata)
