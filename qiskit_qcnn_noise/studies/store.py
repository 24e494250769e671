"""A sweep's runs: ``KEY.qnn`` is the model, and ``KEY.run``, written last, is the rest."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from qiskit_qcnn_noise.models.files import loads
from qiskit_qcnn_noise.storage import from_plain, to_plain
from qiskit_qcnn_noise.storage.envelope import blaming, pack, read, unpack
from qiskit_qcnn_noise.utils.writing import StrPath, write_atomically


@dataclass
class RunRecord:
    """The record of a run: all that it leaves besides its model.

    Attributes:
        point: The labels of its grid point.
        seed: Its seed.
        settings: A label for each of the estimator's parameters, its class and the data.
        versions: The versions of this package and the libraries under it.
        seconds: How long the fit took.
        error: Why the fit failed, if it did.
        traceback: Where it failed.
        warnings: What the fit warned of.
        history: The model's ``history_`` as plain data.
        has_model: Whether a model file belongs to it.
        scores: For each condition's fingerprint, its name and its metrics or error.
    """

    point: dict[str, Any]
    seed: int
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=dict)
    seconds: float | None = None
    error: str | None = None
    traceback: str | None = None
    warnings: list[str] = field(default_factory=list)
    history: Any = None
    has_model: bool = False
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)


def make_folder(path: StrPath) -> Path:
    """Create a folder if need be, and raise now if it cannot be written."""
    folder = Path(path).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise type(error)(f"Cannot write to the folder {path}: {error.strerror}.") from None
    return folder


class Store:
    """A store of runs by their key: a folder, or memory if there is none."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._memory: dict[str, bytes] = {}

    def add(self, key: str, record: RunRecord, model: bytes | None) -> None:
        """Keep a run. It counts as done only once its record is there."""
        if model is not None:
            self._write(f"{key}.qnn", model)
        content = to_plain(vars(record) | {"history": None}) | {"history": record.history}
        self._write(f"{key}.run", pack("run", content))

    def record(self, key: str) -> RunRecord:
        """Read a run's record. Raises ``FileNotFoundError`` or ``ValueError``."""
        source = self._name(f"{key}.run")
        content, _ = unpack("run", self._read(f"{key}.run"), source)
        with blaming(source):
            history = content.pop("history")  # decoded only when asked for
            return RunRecord(**from_plain(content), history=history)

    def finished(self, key: str) -> RunRecord | None:
        """The record of a run that need not be fitted again: not failed, missing or damaged."""
        try:
            record = self.record(key)
            if record.has_model:
                unpack("model", self.model_bytes(key), key)
        except FileNotFoundError, ValueError:
            return None
        return record if record.error is None else None

    def model_bytes(self, key: str) -> bytes:
        """A run's model, as :func:`~qiskit_qcnn_noise.save` writes it."""
        return self._read(f"{key}.qnn")

    def model(self, key: str) -> Any:
        """A run's fitted model."""
        return loads(self.model_bytes(key), self._name(f"{key}.qnn"))

    def _name(self, name: str) -> str:
        return str(self._folder / name) if self._folder else name

    def _read(self, name: str) -> bytes:
        if self._folder:
            return read(self._folder / name)
        if name not in self._memory:
            raise FileNotFoundError(name)
        return self._memory[name]

    def _write(self, name: str, data: bytes) -> None:
        if self._folder:
            write_atomically(self._folder / name, data)
        else:
            self._memory[name] = data


@dataclass(frozen=True, order=True, repr=False)
class Run:
    """One fit of a sweep, found in the table's ``run`` column. It prints as its key.

    Attributes:
        key: The fingerprint of its settings, data, seed and this package's version.
        record: Its settings, versions, time and, if it failed, traceback.
    """

    key: str
    record: RunRecord = field(compare=False)
    _store: Store = field(compare=False)

    @property
    def history(self) -> pd.DataFrame:
        """The model's ``history_``, or an empty table if there is none."""
        return pd.DataFrame() if self.record.history is None else from_plain(self.record.history)

    @property
    def model(self) -> Any:
        """The fitted model, loaded afresh."""
        if not self.record.has_model:
            reason = self.record.error or "its estimator cannot be saved as plain data"
            raise ValueError(f"The run {self.key} has no model: {reason}")
        return self._store.model(self.key)

    def __repr__(self) -> str:
        return self.key
