"""The record on disk of one call's jobs, from which the same call goes on after a crash.

A journal is a file of JSON lines: a header, then one line for each change in a job's state.
"""

import json
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from qiskit_qcnn_noise.storage import fingerprint
from qiskit_qcnn_noise.utils.writing import write_atomically

FORMAT = 2

_held_names: ContextVar[Iterator[str] | None] = ContextVar("held_names", default=None)


def folder_of(setting: str | os.PathLike[str] | bool) -> Path | None:
    """The folder that ``DeviceOptions.journal`` stands for."""
    if setting is True:
        setting = os.environ.get("QCNN_NOISE_JOURNALS") or "~/.qiskit/qcnn-noise/journals"
    return None if setting is False else Path(setting).expanduser().resolve()


@contextmanager
def held_open(*work: str) -> Iterator[None]:
    """Make the calls within it steps of a longer work, which may be cut short after they return.

    Their journals are named by it and by their order, and stay open until somebody closes them.
    """
    token = _held_names.set(f"{fingerprint(*work)}.{step}" for step in count())
    try:
        yield
    finally:
        _held_names.reset(token)


def next_held_name() -> str | None:
    """The name of the next call's journal, within `held_open`."""
    names = _held_names.get()
    return None if names is None else next(names)


def held_journals(folder: Path | None, *work: str) -> Iterator[Journal]:
    """Each journal that `held_open` has left open for a work."""
    for path in sorted(folder.glob(f"{fingerprint(*work)}.*.jsonl")) if folder else ():
        journal = Journal(folder, path.stem, {}, [path])
        try:
            yield journal
        finally:
            journal.release()


class Journal:
    """The record of one call: an open one of the same call that no process uses, or a new one.

    Args:
        folder: Where the journals are. With None, this one is kept in memory only.
        name: Identifies the call.
        header: What a new journal records about the call. An open one keeps its own.
        others: Open journals of the same call under other names.

    Attributes:
        jobs: The latest state of each job.
        sent: That of each sending of a job, by its tag. A job that failed is sent under a new one.
    """

    def __init__(
        self, folder: Path | None, name: str, header: dict[str, Any], others: Sequence[Path] = ()
    ) -> None:
        self.header = {"format": FORMAT, **header}
        self.jobs: dict[str, dict[str, Any]] = {}
        self.sent: dict[str, dict[str, Any]] = {}
        self.path: Path | None = None
        self._lock: BaseFileLock | None = None
        if folder is None:
            return
        folder.mkdir(parents=True, exist_ok=True)
        fresh = folder / f"{name}_{uuid.uuid4().hex[:12]}.jsonl"
        for self.path in [*sorted(folder.glob(f"{name}_*.jsonl")), *others, fresh]:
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
        self._note(job, **state)

    @property
    def useful_tags(self) -> set[str]:
        """Those of the jobs that have not failed."""
        return {state["tag"] for state in self.jobs.values() if state and "failed" not in state}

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

    def _note(self, job: str, **state: Any) -> None:
        self.jobs[job] = state
        if state:
            self.sent[state["tag"]] = state

    def _read(self) -> None:
        if self.path is None or not self.path.exists():
            return
        whole, newline, _ = self.path.read_bytes().rpartition(b"\n")
        try:
            self.header, *states = map(json.loads, whole.split(b"\n"))
            if self.header["format"] not in (1, FORMAT):
                raise ValueError(f"its format is {self.header['format']}")
            for state in states:
                self._note(**state)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(
                f"The open journal {self.path} is damaged or from a newer version ({error}). "
                "Move it away to run the call afresh."
            ) from error
        os.truncate(self.path, len(whole + newline))  # a crash may have left half a line


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record).encode() + b"\n"
