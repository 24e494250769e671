"""How much memory this process has."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

# A controller of Linux's control groups, where it is mounted, and its limit: versions 2 and 1.
_LIMIT_FILES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}


@cache
def installed_memory(root: Path = Path("/")) -> int:
    """The machine's bytes, or fewer if a container or a batch job grants fewer."""
    return min([psutil.virtual_memory().total, *_granted(root)])


def _granted(root: Path) -> Iterator[int]:
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in _LIMIT_FILES:
            mount, name = _LIMIT_FILES[controller]
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):  # a group's limit binds all groups within it
                with suppress(OSError, ValueError):  # not in sight, or "max"
                    yield int((root / "sys/fs/cgroup" / mount / folder / name).read_text())
