"""Progress bars, which appear by themselves once a call has kept someone waiting."""

import multiprocessing
import sys
import threading
from collections.abc import Iterable, Sequence
from typing import Any

lazy from tqdm.auto import tqdm

PATIENCE = 3.0  # seconds


def is_main_thread() -> bool:
    """Whether this is the one thread that Ctrl-C reaches."""
    return threading.current_thread() is threading.main_thread()


def _is_seen() -> bool:
    """Whether a bar would reach a terminal or a notebook. Those of workers would only clash."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    is_screen = is_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())
    return is_screen and is_main_thread() and multiprocessing.parent_process() is None


def progress_bar(name: str, *, always: bool = False, **looks: Any) -> tqdm:
    """A bar that shows after a while and then vanishes or, with ``always``, at once and stays."""
    if not always:
        looks |= {"delay": PATIENCE, "leave": False} if _is_seen() else {"disable": True}
    return tqdm(desc=name, miniters=0, **looks)


def tracked[Item](chunks: Sequence[Item]) -> Iterable[Item]:
    """The chunks of a long input, with a bar if going through them takes a while."""
    return progress_bar("simulating", iterable=chunks, unit="chunk") if len(chunks) > 1 else chunks
