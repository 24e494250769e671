"""Keeps a fit's progress in a file, in the format of `save`."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

from qiskit_qcnn_noise.storage.codec import from_plain
from qiskit_qcnn_noise.storage.envelope import blaming, read, unpack
from qiskit_qcnn_noise.utils.writing import StrPath, write_atomically

_TRAINING_PER_WRITING = 20  # so that checkpoints take at most a twentieth of the time


class Checkpoint:
    """The file that keeps one fit's progress."""

    def __init__(self, path: StrPath) -> None:
        self._path, self._due = Path(path), 0.0

    def unfinished(
        self, identity: str = "", former: Callable[[], str] = str
    ) -> dict[str, Any] | None:
        """What the fit of this identity left behind, if anything. Raises if another fit did.

        ``former`` gives the identity that version 0.1, with its defaults, gave the same call.
        """
        if (content := self._content()) is None:
            return None
        found, expected = content["state"].get("unfinished"), identity
        if "_unfinished" in content["state"]:
            found, expected = content["state"]["_unfinished"], former()
        if found not in (None, expected):
            raise ValueError(
                f"{self._path} holds an unfinished fit with other settings or data. Repeat that "
                "call to finish it, delete the file, or give another checkpoint."
            )
        return content if found else None

    def noise(self) -> Any:
        """The ``noise`` of the unfinished fit that it holds, whichever that is; else None."""
        content = self._content()
        if content and any(map(content["state"].get, ("unfinished", "_unfinished"))):
            return content["settings"]["noise"]
        return None

    def offer(self, pack: Callable[[], bytes]) -> None:
        """Write what ``pack`` gives if a write is due, as the first one is; else on `flush`."""
        self._pack = pack
        if perf_counter() >= self._due:
            self.flush()

    def flush(self, pack: Callable[[], bytes] | None = None) -> None:
        """Write what ``pack`` gives, or else the last offer."""
        start = perf_counter()
        write_atomically(self._path, (pack or self._pack)())
        self._due = perf_counter() + _TRAINING_PER_WRITING * (perf_counter() - start)

    def _content(self) -> dict[str, Any] | None:
        if not self._path.exists():
            return None
        plain, _ = unpack("model", read(self._path), self._path)
        with blaming(self._path):
            return from_plain(plain)
