"""The connections that an instrument's drivers open and share."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, Protocol, TypeVar

from .errors import try_all
from .locks import LockFiles


class Connection(Protocol):
    """A link to a control system, which knows what its drivers need of it."""

    def reach(self) -> None:
        """Raise Unreachable, naming all that a measurement needs and that does not answer."""

    def problems(self) -> list[str]:
        """All that is missing or cannot be written."""
        ...

    def close(self) -> None:
        """Disconnect."""


C = TypeVar("C", bound=Connection)


class Connections:
    """Opens each kind of connection when a driver first asks for it, and closes them together."""

    def __init__(self, files: LockFiles, addresses: Sequence[str], timeout: float) -> None:
        self.files, self.addresses, self.timeout = files, addresses, timeout
        self._open: dict[object, Any] = {}

    def shared(self, kind: Callable[["Connections"], C]) -> C:
        """The instrument's one connection of this kind."""
        if kind not in self._open:
            self._open[kind] = kind(self)
        return self._open[kind]

    def reach(self) -> None:
        """Raise Unreachable, naming all that a measurement needs and that does not answer."""
        try_all(connection.reach for connection in self._open.values())

    def problems(self) -> list[str]:
        """All that is missing or cannot be written."""
        return [problem for connection in self._open.values() for problem in connection.problems()]

    def close(self) -> None:
        """Disconnect."""
        with ExitStack() as stack:
            for connection in self._open.values():
                stack.callback(connection.close)
