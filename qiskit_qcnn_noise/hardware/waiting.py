"""Waiting for a service, and asking it again."""

import logging
import time
from collections.abc import Callable, Iterator

from qiskit.providers import JobTimeoutError
lazy from qiskit_ibm_runtime.exceptions import RuntimeJobTimeoutError

logger = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0
_PAUSE_WHEN_BUSY = 20.0


def polls(timeout: float, awaited: str) -> Iterator[float]:
    """Sleep longer and longer between a loop's turns, yield each pause, and raise at timeout."""
    waited = pause = 0.0
    while True:
        yield pause
        if waited >= timeout:
            raise timed_out(timeout, awaited)
        pause = min(max(waited / 4, _FIRST_PAUSE), _LONGEST_PAUSE, timeout)
        time.sleep(pause)
        waited += pause


def timed_out(timeout: float, awaited: str) -> JobTimeoutError:
    """The error that ends a wait."""
    return RuntimeJobTimeoutError(f"Timed out after {timeout:g} s of waiting for {awaited}.")


def retrying[T](step: Callable[[], T], retries: int, delay: float, timeout: float) -> T:
    """Take a step until its connection holds. A service that only says "later" uses no retry."""
    failures = turned_away = 0
    while True:
        try:
            return step()
        except Exception as error:
            status = _status(error)
            if status == 429 and turned_away * _PAUSE_WHEN_BUSY < timeout:
                turned_away += 1
                pause_after(error, _PAUSE_WHEN_BUSY)
            elif (status in (-1, 408) or status >= 500) and failures < retries:
                pause_after(error, delay * 2**failures)
                failures += 1
            else:
                raise


def pause_after(error: Exception, seconds: float) -> None:
    """Sleep, and log why."""
    # Only the type is logged: the text of a failed request can hold an address with a token.
    logger.warning("%s; trying again in %g s.", type(error).__name__, seconds)
    time.sleep(seconds)


def _status(error: BaseException) -> int:
    """The HTTP status; -1 if no answer came, and 0 if the error is no failed request."""
    for cause in (error, error.__context__):  # Runtime's wrappers keep it only in their context
        if isinstance(status := getattr(cause, "status_code", None), int):
            return status
    return -1 if isinstance(error, ConnectionError | TimeoutError) else 0
