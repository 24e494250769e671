"""What a model's file or checkpoint holds, and the checks that its parts fit together."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from qiskit_aer.primitives import EstimatorV2

from qiskit_qcnn_noise.models.training import TrainingState
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.storage import NotPlainError, describe, to_plain
from qiskit_qcnn_noise.storage.envelope import pack
from qiskit_qcnn_noise.storage.registry import registered_name

_PLACES = ("backend", "estimator")
_NEVER_STORED = (*_PLACES, "callback", "checkpoint")
_ONLY_FOR_TRAINING = ("optimizer", "gradient", "loss")  # predictions can do without them
MAY_BE_LEFT_OUT = (*_NEVER_STORED, *_ONLY_FOR_TRAINING)
_EARLIER = {"max_error": 0.0}  # what a file meant by not naming a parameter
_SIZE_WITHOUT_WEIGHTS = 10_000  # shared weights let a network have more qubits or layers than those


class Content(NamedTuple):
    """A fitted model as its file holds it."""

    settings: dict[str, Any]
    attributes: dict[str, Any]  # what the fit has learnt, by name
    history: pd.DataFrame
    state: TrainingState
    stream: np.random.Generator
    place: Any  # the name of a backend or estimator, which no file holds

    @classmethod
    def read(cls, content: dict[str, Any]) -> Content:
        """That of a decoded file of any version."""
        rest = dict(content["state"])
        history, record, stream = map(rest.pop, ("history", "record", "stream"))
        settings = _EARLIER | content["settings"]
        return cls(settings, rest, history, TrainingState(**record), stream, content["place"])

    def pack(self, kind: type, unfinished: str | None = None) -> bytes:
        """The file of an estimator of this class. A checkpoint names its ``unfinished`` fit."""
        if (class_name := registered_name(kind)) is None:
            raise NotPlainError(
                f"Pass the class {kind.__name__} to qiskit_qcnn_noise.register first."
            )
        given = self.settings
        places = [f"{k} {describe(given[k])!r}" for k in _PLACES if given[k] is not None]
        left_out = {k: describe(given[k]) for k in _ONLY_FOR_TRAINING if not _is_plain(given[k])}
        settings = {k: v for k, v in given.items() if k not in (*_NEVER_STORED, *left_out)}
        rest = {"history": self.history, "record": vars(self.state), "stream": self.stream}
        content = {
            "estimator": class_name,
            "settings": settings,
            "state": self.attributes | rest | {"unfinished": unfinished},
            "place": places[0] if places else self.place,
            "left_out": left_out,
        }
        try:
            return pack("model", to_plain(content))
        except NotPlainError as error:
            part = next((k for k in settings if not _is_plain(settings[k])), "fitted state")
            raise NotPlainError(f"The model's {part} cannot be saved: {error}.") from None


def check_size(kind: type[QuantumNetwork], architecture: dict[str, Any], count: int) -> None:
    """Refuse, without building it, a network that cannot be that of so many weights."""
    sizes = (architecture.get(name, 1) for name in ("num_qubits", "num_layers", "num_blocks"))
    is_vast = math.prod(map(int, sizes)) > count + _SIZE_WITHOUT_WEIGHTS
    if is_vast or kind.fewest_weights(architecture) > count:
        raise ValueError(f"The network is too large for its {count} weights.")


def check_weights(network: QuantumNetwork, weights: np.ndarray) -> None:
    """Raise unless stored weights are the network's."""
    if weights.shape != (network.num_weights,) or not np.isfinite(weights).all():
        raise ValueError(f"The network needs {network.num_weights} finite weights.")


def idle_network(
    kind: type[QuantumNetwork], architecture: dict[str, Any], stream: np.random.Generator
) -> QuantumNetwork:
    """A network that is never run, and so may be too wide for our simulator."""
    return kind(**architecture, estimator=EstimatorV2(), seed=stream)


def _is_plain(value: Any) -> bool:
    try:
        to_plain(value)
    except NotPlainError:
        return False
    return True
