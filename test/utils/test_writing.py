import errno
import os

import pytest

from qiskit_qcnn_noise.utils.writing import write_atomically


def test_replaces_the_contents_and_leaves_nothing_else(tmp_path):
    for data in (b"first and longer", b"second"):
        write_atomically(tmp_path / "file", data)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"second"]


def test_a_full_disk_keeps_the_old_contents(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space left.*file'"):
        write_atomically(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing.file'"):
        write_atomically(tmp_path / "missing" / "file", b"")
