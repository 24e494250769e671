"""Objects that stay in one process, while its workers use them through a private socket.

A pickle holds only the socket's address. It opens to the key that ``multiprocessing`` hands down
from a process to its workers, so neither the object nor a secret is ever in a pickle.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing import AuthenticationError, current_process
from multiprocessing.connection import Client, Connection, Listener
from operator import methodcaller
from threading import Lock, Thread
from typing import Any

_LENT: dict[tuple[str, int], Any] = {}
_LENDING = Lock()


class Remote:
    """An object of another process. Its methods run there."""

    def __init__(self, address: str, key: int) -> None:
        self._address, self._key = address, key

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._address, self._key)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *arguments: self.apply(methodcaller(name, *arguments))

    def apply(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run ``function(the object, *arguments)`` where the object is."""
        try:
            with Client(self._address, authkey=current_process().authkey) as owner:
                owner.send(((self._address, self._key), function, arguments))
                result, error = owner.recv()
        except (OSError, EOFError, AuthenticationError) as lost:
            raise RuntimeError(
                "A real backend and a budget stay in the process that made them, and serve only "
                "its own workers on the same machine. That process cannot be reached from here. "
                "Use local workers, or give the model a backend and DeviceOptions made here."
            ) from lost
        if error is not None:
            raise error
        return result


class Shared:
    """An object of which there is only one: a copy is itself, and a pickle leads back to it."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Shared:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return lend(self).__reduce__()


def lend(value: Any) -> Remote:
    """Let this process's workers reach a value. Unpickled here, the result is the value again."""
    with _LENDING:
        where = _listen(os.getpid()), id(value)
    _LENT[where] = value
    return Remote(*where)


def _arrive(address: str, key: int) -> Any:
    is_home = (address, key) in _LENT and address == _listen(os.getpid())  # a fork is not home
    return _LENT[address, key] if is_home else Remote(address, key)


@cache
def _listen(process: int) -> str:
    listener = Listener(authkey=current_process().authkey, backlog=128)

    def accept() -> None:
        while True:
            with suppress(ConnectionError, EOFError, AuthenticationError):
                Thread(target=_answer, args=[listener.accept()], daemon=True).start()

    Thread(target=accept, daemon=True).start()
    return str(listener.address)


def _answer(worker: Connection) -> None:
    with worker, suppress(ConnectionError, EOFError):  # the worker may have been killed
        where, function, arguments = worker.recv()
        try:
            worker.send((function(_LENT[where], *arguments), None))
        except BaseException as error:
            worker.send((None, error))
