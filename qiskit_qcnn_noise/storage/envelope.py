"""The envelope of every file that this package writes: gzipped JSON that names its format."""

import gzip
import json
import zlib
from typing import Any

from qiskit_qcnn_noise.utils.version import VERSION

FORMAT_VERSION = 1


def pack(kind: str, content: Any) -> bytes:
    """Wrap JSON data. Equal content gives equal bytes."""
    document = {
        "format": f"qiskit_qcnn_noise {kind}",
        "format_version": FORMAT_VERSION,
        "written_by": VERSION,
        "content": content,
    }
    return gzip.compress(json.dumps(document, allow_nan=False).encode(), 6, mtime=0)


def unpack(kind: str, data: bytes, source: object) -> Any:
    """Return what :func:`pack` wrapped, or raise a ``ValueError`` that names ``source``."""
    try:
        document = json.loads(gzip.decompress(data))  # gzip's checksum finds any damage
        found, version = document["format"], int(document["format_version"])
        writer, content = document["written_by"], document["content"]
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{source} is damaged, or is not a saved {kind}: {error}") from error
    if found != f"qiskit_qcnn_noise {kind}":
        raise ValueError(f"{source} is not a saved {kind}: it holds a {found}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{source} was written by the newer qiskit_qcnn_noise {writer}, in format version "
            f"{version}. Version {VERSION} reads up to format version {FORMAT_VERSION}: upgrade it."
        )
    return content
