"""Keeps a fit's progress in a file, in the format of `save`."""

from pathlib import Path
from time import perf_counter
from typing import Any

_TRAINING_PER_WRITING = 20  # so that checkpoints take at most a twentieth of the time


class Checkpoint:
    """The file of one fit, which ``identity`` tells from all others."""

    def __init__(self, path: Any, identity: str) -> None:
        self._path, self.identity = Path(path), identity
        self._due = 0.0

    def unfinished_model(self) -> Any:
        """The model that this very fit left behind, if any. Another fit's is never overwritten."""
        from qiskit_qcnn_noise.models.files import load  # that module lists the estimators

        if not self._path.exists():
            return None
        model = load(self._path)
        if model._unfinished not in (None, self.identity):
            raise ValueError(
                f"{self._path} holds an unfinished fit with other settings or data. Repeat that "
                "call to finish it, delete the file, or give another checkpoint."
            )
        return model if model._unfinished else None

    def is_due(self) -> bool:
        return perf_counter() >= self._due

    def write(self, model: Any) -> None:
        from qiskit_qcnn_noise.models.files import save

        start = perf_counter()
        save(model, self._path)
        self._due = perf_counter() + _TRAINING_PER_WRITING * (perf_counter() - start)
