"""The digest by which a fit finds its checkpoint and its journal. It must never change."""

from typing import Any

import numpy as np

from qiskit_qcnn_noise.execution.place import MAX_ERROR
from qiskit_qcnn_noise.models.encoding import ANGLES
from qiskit_qcnn_noise.models.validation import Samples
from qiskit_qcnn_noise.noise.calibration import as_formerly
from qiskit_qcnn_noise.noise.mixture import Mixture
from qiskit_qcnn_noise.storage.alike_noise import as_stored
from qiskit_qcnn_noise.storage.checkpoints import Checkpoint
from qiskit_qcnn_noise.storage.fingerprints import fingerprint_or_new

_NOT_PART_OF_A_FIT = ("backend", "shots", "device_options", "checkpoint", "callback", "verbose")
_BEFORE_AUTO = {"feature_range": ANGLES, "encoding": "offset", "readout": "outcomes"}  # in 0.1

# Each parameter that version 0.1 lacked, with its default. It counts only at another value.
_ADDED = {
    "entanglement": "ring",
    "max_error": 1e-3,
    "takes_states": False,
    "interpret": None,
    "grid": None,
    "readout": "observables",
}

CHANGED_DEFAULTS = ("noise", "block_noise", "max_error")
"""The parameters that a call of version 0.1 set otherwise. A resumed fit keeps its own."""


def identify(name: str, given: dict[str, Any], start: np.ndarray | None, samples: Samples) -> str:
    """That of an estimator class, its parameters, the weights that it goes on from, and data."""
    settings = {key: value for key, value in given.items() if key not in _NOT_PART_OF_A_FIT}
    for key, default in _BEFORE_AUTO.items():
        if isinstance(given.get(key), str) and given[key] == "auto":
            settings[key] = default
    for key, added in _ADDED.items():
        if key in given and isinstance(given[key], type(added)) and given[key] == added:
            del settings[key]
    if given["backend"] is not None:  # a stored model's is 0, and its journal must be found
        settings.pop("max_error", None)
    has_models = bool(Mixture.of(given["noise"]).models)
    if not has_models and given["estimator"] is None:
        settings["block_noise"] = "channel"  # it has no effect
    if has_models and given["checkpoint"]:  # which another machine or NumPy may have written
        settings["noise"] = as_stored(given["noise"], Checkpoint(given["checkpoint"]).noise())
    shots = given["shots"] if given["backend"] is None else None  # a journal knows its own
    return fingerprint_or_new(name, settings, shots, start, *samples)


def identify_as_formerly(name: str, given: dict[str, Any], *rest: Any) -> str:
    """The identity that version 0.1, with its defaults, gave the same call."""
    former = as_formerly(given["noise"]), "channel", MAX_ERROR
    return identify(name, given | dict(zip(CHANGED_DEFAULTS, former, strict=True)), *rest)
