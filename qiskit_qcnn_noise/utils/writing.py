"""Writing a file so that a crash leaves the old contents or the new, never a part."""

import os
import uuid
from pathlib import Path

StrPath = str | os.PathLike[str]


def write_atomically(path: StrPath, data: bytes) -> None:
    """Replace the file at ``path`` by ``data`` in one step. Its folder must exist.

    A process killed half way can leave a hidden ``.*.partial`` file, which nothing reads.
    """
    target = Path(path).resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:  # name the caller's file, not the hidden one
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        partial.unlink(missing_ok=True)
