"""The envelope of every file that this package writes: gzipped JSON that names its format."""

import gc
import gzip
import io
import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from qiskit_qcnn_noise.storage.registry import UnregisteredError
from qiskit_qcnn_noise.storage.size_limits import MAX_BYTES, MAX_DEPTH, MAX_MARKS, LimitError
from qiskit_qcnn_noise.utils.version import VERSION
from qiskit_qcnn_noise.utils.writing import StrPath

FORMAT_VERSION = 2

_TOO_LONG = f"it is over the limit of {MAX_BYTES >> 20} MiB of text"
_TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"


def pack(kind: str, content: Any) -> bytes:
    """Wrap JSON data that is within the limits. Equal content gives equal bytes."""
    document = {
        "format": f"qiskit_qcnn_noise {kind}",
        "format_version": FORMAT_VERSION,
        "written_by": VERSION,
        "content": content,
    }
    try:
        _check_depth(document)
        text = json.dumps(document, allow_nan=False).encode()
        _check_size([text])
    except LimitError as error:
        raise LimitError(f"The {kind} is too large to save: {error}.") from None
    return gzip.compress(text, 6, mtime=0)


def read(path: StrPath) -> bytes:
    """A file's bytes, unless there are more than :func:`pack` ever gives."""
    if Path(path).stat().st_size > MAX_BYTES:
        raise LimitError(f"{path} is too large to load: {_TOO_LONG}.")
    return Path(path).read_bytes()


def unpack(kind: str, data: bytes, source: object) -> tuple[Any, int]:
    """What :func:`pack` wrapped, and its format version. A ``ValueError`` names ``source``."""
    try:
        document = _parse(data)
        found, version = document["format"], int(document["format_version"])
        writer, content = document["written_by"], document["content"]
    except LimitError as error:
        raise LimitError(f"{source} is too large to load: {error}.") from None
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError, OverflowError) as error:
        raise ValueError(f"{source} is damaged, or is not a saved {kind}: {error}") from error
    if found != f"qiskit_qcnn_noise {kind}":
        raise ValueError(f"{source} is not a saved {kind}: it holds a {found}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{source} was written by the newer qiskit_qcnn_noise {writer}, in format version "
            f"{version}. Version {VERSION} reads up to format version {FORMAT_VERSION}: upgrade it."
        )
    return content, version


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Whichever constructor finds a fault, the file is to blame."""
    try:
        yield
    except UnregisteredError as error:
        raise UnregisteredError(f"{source} cannot be loaded: {error}") from None
    except (LimitError, MemoryError) as error:
        raise LimitError(f"{source} is too large to load: {error}.") from None
    except Exception as error:
        raise ValueError(f"{source} is damaged: {type(error).__name__}: {error}") from error


def _parse(data: bytes) -> Any:
    with gzip.open(io.BytesIO(data)) as stream:  # gzip's checksum finds any damage
        _check_size(iter(partial(stream.read, 2**20), b""))  # a first pass, which keeps nothing
        stream.seek(0)
        try:
            document = json.load(stream)
        except RecursionError:
            raise LimitError(_TOO_DEEP) from None
    _check_depth(document)
    return document


def _check_size(pieces: Iterable[bytes]) -> None:
    size = marks = 0
    for piece in pieces:
        size += len(piece)
        marks += len(piece) - len(piece.translate(None, b",[{"))
        if size > MAX_BYTES:
            raise LimitError(_TOO_LONG)
        if marks > MAX_MARKS:
            raise LimitError(f"it is over the limit of {MAX_MARKS:,} values")


def _check_depth(document: Any) -> None:
    level = [document]
    for _ in range(MAX_DEPTH):
        if not (level := gc.get_referents(*level)):  # all that these lists and dicts hold
            return
    if any(isinstance(item, dict | list) for item in level):
        raise LimitError(_TOO_DEEP)
