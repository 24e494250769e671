"""The record on disk of one call's jobs, from which the same call goes on after a crash.

A journal is a file of JSON lines: a header, then one line for each change in a job's state.
"""

import json
import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from qiskit_qcnn_noise.utils.files import write_atomically

FORMAT = 1


def default_folder() -> Path:
    """Where journals go unless ``DeviceOptions.journal`` says otherwise."""
    return Path(os.environ.get("QCNN_NOISE_JOURNALS") or "~/.qiskit/qcnn-noise/journals")


class Journal:
    """Takes over an open journal of the same call that no process is using, or starts one.

    Args:
        folder: Where the journals are. With None, this one is kept in memory only.
        name: Identifies the call.
        header: What a new journal records about the call. An open one keeps its own.

    Attributes:
        jobs: The latest state of each job.
    """

    def __init__(self, folder: Path | None, name: str, header: dict[str, Any]) -> None:
        self.header = {"format": FORMAT, **header}
        self.jobs: dict[str, dict[str, Any]] = {}
        self.path: Path | None = None
        self._lock: BaseFileLock | None = None
        if folder is None:
            return
        folder = folder.expanduser().resolve()
        folder.mkdir(parents=True, exist_ok=True)
        fresh = folder / f"{name}-{uuid.uuid4().hex[:12]}.jsonl"
        for self.path in [*sorted(folder.glob(f"{name}-*.jsonl")), fresh]:
            self._lock = FileLock(self.path.with_suffix(".lock"))
            with suppress(Timeout):
                self._lock.acquire(blocking=False)
                break
        try:
            self._read()
        except BaseException:
            self.release()
            raise

    def write(self, job: str, **state: Any) -> None:
        """Record a job's state, on disk before this returns."""
        if self.path is not None:
            if not self.path.exists():
                write_atomically(self.path, _line(self.header))
            with self.path.open("ab") as file:
                file.write(_line({"job": job, **state}))
                file.flush()
                os.fsync(file.fileno())
        self.jobs[job] = state

    def close(self, keep: bool) -> None:
        """End the journal for good: move it to the folder ``closed``, or delete it."""
        if self.path is None or not self.path.exists():
            return
        if keep:
            closed = self.path.parent / "closed"
            closed.mkdir(exist_ok=True)
            self.path.replace(closed / self.path.name)
        else:
            self.path.unlink()

    def release(self) -> None:
        """Let another call take the journal over."""
        if self._lock is not None:
            with suppress(OSError):  # Windows deletes it on release, and not before
                Path(self._lock.lock_file).unlink()
            self._lock.release()

    def _read(self) -> None:
        if self.path is None or not self.path.exists():
            return
        whole, newline, _ = self.path.read_bytes().rpartition(b"\n")
        try:
            self.header, *states = map(json.loads, whole.split(b"\n"))
            if self.header["format"] != FORMAT:
                raise ValueError(f"its format is {self.header['format']}")
            self.jobs = {state.pop("job"): state for state in states}
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(
                f"The open journal {self.path} is damaged or from a newer version ({error}). "
                "Move it away to run the call afresh."
            ) from error
        os.truncate(self.path, len(whole + newline))  # a crash may have left half a line


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record).encode() + b"\n"
