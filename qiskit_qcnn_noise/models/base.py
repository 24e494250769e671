"""A fitted model: its network, where that runs, and its state as plain data."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from qiskit.circuit import QuantumCircuit
from sklearn.utils.validation import check_is_fitted

from qiskit_qcnn_noise.models.encoding import Learnt
from qiskit_qcnn_noise.models.parameters import PLACE, Parameters
from qiskit_qcnn_noise.models.training import Record
from qiskit_qcnn_noise.models.validation import Samples, read_table
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.noise.mixture import Mixture
from qiskit_qcnn_noise.noise.report import NoiseReport

_STATE = (
    *("n_features_in_", "feature_names_in_", "classes_", "weights_", "n_iter_"),
    *("_inputs", "_targets", "_architecture", "_copies", "_unfinished"),
)


class Model(Parameters, ABC):
    """What an estimator can do once it is fitted.

    Attributes:
        network_: The network, where the model runs.
        weights_: Its weights.
        history_: A row for each epoch. ``attrs`` records the defaults that were chosen.
        n_iter_: The number of epochs trained.
    """

    _network_type: type[QuantumNetwork]
    _needs_place: str | None = None
    _unfinished: str | None = None
    _inputs: Learnt
    _targets: dict[str, Any]
    _architecture: dict[str, Any]
    _record: Record
    _copies: int
    n_features_in_: int
    n_iter_: int
    weights_: np.ndarray
    history_: pd.DataFrame

    def _read(self, X: Any, reset: bool) -> np.ndarray:
        """Check ``X``, and return it as an array."""
        return read_table(self, X, reset)

    @abstractmethod
    def _learn_inputs(self, samples: Samples) -> Learnt:
        """What `_encode` needs to know of the training data."""

    @abstractmethod
    def _encode(self, rows: np.ndarray) -> np.ndarray:
        """Rows as the network takes them."""

    @abstractmethod
    def _design(self, num_outputs: int) -> dict[str, Any]:
        """The network's arguments, but for where it runs."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def _place(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in PLACE}

    def _connect(self, seed: Any, **options: Any) -> None:
        """Build the network where the parameters say."""
        place = self._place()
        self._network = self._network_type(**self._architecture, **place, seed=seed, **options)
        self._built_for = {
            name: copy.copy(v) if isinstance(v, list) else v for name, v in place.items()
        }

    @property
    def network_(self) -> QuantumNetwork:
        """The network. It follows `set_params` of the parameters that say where it runs."""
        check_is_fitted(self)
        if self._needs_place and self.backend is None and self.estimator is None:
            raise ValueError(
                f"This model was set to run on the {self._needs_place}, which files do not hold. "
                "Say where it runs with using(...); using() alone is the exact simulator."
            )
        if not all(_same(value, self._built_for[name]) for name, value in self._place().items()):
            self._connect(copy.deepcopy(self._network.place.rng))
        return self._network

    def using(
        self,
        *,
        noise: Any = None,
        backend: Any = None,
        estimator: Any = None,
        shots: int | None = None,
        mitigation: float | None = None,
        device_options: Any = None,
        block_noise: str = "channel",
        random_state: Any = None,
    ) -> Self:
        """A fitted copy that runs elsewhere. What is not named goes back to exact.

        Each copy draws noise of its own, which the model's seed fixes unless ``random_state`` does.
        """
        check_is_fitted(self)
        if Mixture.of(noise).adversary:
            raise ValueError(
                "AdversarialNoise needs labels, so it acts in training only. To attack a fitted "
                "model and score it, call qiskit_qcnn_noise.attack(model, X, y, budget)."
            )
        twin = self._copy()
        values = (noise, backend, estimator, shots, mitigation, device_options, block_noise)
        twin.__dict__.update(zip(PLACE, values, strict=True), _needs_place=None)
        twin._connect(random_state)
        if random_state is None and not twin._network.is_exact:
            self._copies += 1
            twin._network.place.reseed([self._record.seed, 3, self._copies])
        return twin

    def _copy(self) -> Self:
        twin = copy.copy(self)
        twin.weights_, twin.history_ = self.weights_.copy(), self.history_.copy()
        twin._record, twin.checkpoint = self._record.copy(), None
        return twin

    def _map_outputs(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """``finish`` of the network's outputs, in chunks so that memory stays flat."""
        network, rows = self.network_, self._read(X, reset=False)
        chunks = network.chunks(rows, 8 * (network.num_inputs + network.chain.num_outputs))
        results = None
        for chunk in chunks:
            part = finish(network.forward(self._encode(in_double(rows[chunk])), self.weights_))
            if results is None:
                results = np.empty((len(rows), *part.shape[1:]), part.dtype)
            results[chunk] = part
        return np.asarray(results)

    def _network_rows(self, X: Any) -> np.ndarray:
        return self._encode(in_double(self._read(X, reset=False)))

    def noise_report(self) -> NoiseReport:
        """Which gates get which noise, and which get none."""
        return self.network_.noise_report()

    def mitigate(self, X: Any = None, *, p: float | None = None) -> Self:
        """A copy that divides depolarizing noise out of each measured Pauli.

        Give its probability ``p``, or rows ``X`` whose circuits serve to estimate it: they run
        where the model does, and on the exact simulator.
        """
        if (X is None) == (p is None):
            raise ValueError("Give mitigate either rows X to calibrate on, or p.")
        network = self.network_
        twin = self._copy()
        twin.mitigation = (
            p if X is None else network.estimate_depolarizing(self._network_rows(X), self.weights_)
        )
        twin._connect(copy.deepcopy(network.place.rng))
        return twin

    def bound_circuits(self, X: Any) -> list[list[QuantumCircuit]]:
        """For each row, each block's circuit with all values filled in, for QPY or OpenQASM 3."""
        check_is_fitted(self)
        return [self._network.bound_circuits(row, self.weights_) for row in self._network_rows(X)]

    def _export_state(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in _STATE if hasattr(self, name)}
        stream = self._network.place.rng
        return state | {"history": self.history_, "record": vars(self._record), "stream": stream}

    def _restore_state(self, state: dict[str, Any]) -> None:
        self.__dict__.update({name: state[name] for name in _STATE if name in state})
        self.history_, self._record = state["history"], Record.of(state["record"])
        self._connect(state["stream"])
        self._network._validate_weights(self.weights_)


def in_double(rows: np.ndarray) -> np.ndarray:
    """Rows in double precision and C order, so that no result depends on how they came."""
    return rows if rows.dtype == object else np.ascontiguousarray(rows, np.result_type(rows, float))


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    return first is second or (isinstance(first, int | float | str) and first == second)
