"""Recording one thread's warnings, where ``warnings.catch_warnings`` would take every thread's."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

_recording: dict[int, list[Warning]] = {}
_lock, _installed = threading.Lock(), ExitStack()


@contextmanager
def recorded_warnings() -> Iterator[list[Warning]]:
    """Collect the warnings of this thread in place of showing them."""
    caught: list[Warning] = []
    with _lock:
        if not _recording:
            _installed.enter_context(warnings.catch_warnings())
            warnings.simplefilter("always", append=True)  # also if another thread gave it first
            warnings.showwarning = partial(_record_or_show, warnings.showwarning)
        _recording[threading.get_ident()] = caught
    try:
        yield caught
    finally:
        with _lock:
            del _recording[threading.get_ident()]
            if not _recording:
                _installed.close()


def _record_or_show(show: Any, message: Warning, *details: Any) -> None:
    if (caught := _recording.get(threading.get_ident())) is None:
        show(message, *details)
    else:
        caught.append(message)
