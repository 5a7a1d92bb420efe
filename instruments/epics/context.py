"""A libca context of our own, so that each connection has its own address list and lifetime."""

import os
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .channel import Channel, ca, library
from .names import search_settings

_ENVIRONMENT = threading.Lock()


@contextmanager
def _environment(changes: dict[str, str]) -> Iterator[None]:
    with _ENVIRONMENT:
        before = {name: os.environ.get(name) for name in changes}
        os.environ.update(changes)
        try:
            yield
        finally:
            for name, value in before.items():
                if value is None:
                    del os.environ[name]
                else:
                    os.environ[name] = value


@contextmanager
def _detached() -> Iterator[None]:
    previous = library().ca_current_context()
    library().ca_detach_context()
    try:
        yield
    finally:
        library().ca_detach_context()
        if previous:
            library().ca_attach_context(previous)


class Context:
    """Searches `addresses`, or else where the EPICS environment variables say."""

    def __init__(self, addresses: Sequence[str]) -> None:
        # Lost channels are made anew, so beacons are not needed. libca would start a repeater
        # for them, listening on every interface, unless it finds the repeater's port taken.
        self._repeater = socket.socket(type=socket.SOCK_DGRAM)
        self._repeater.bind(("127.0.0.1", 0))
        self._settings = {
            "EPICS_CA_REPEATER_PORT": str(self._repeater.getsockname()[1]),
            "EPICS_CA_AUTO_ARRAY_BYTES": "YES",  # Or libca would drop a large array in silence.
        }
        self._settings |= search_settings(addresses, "CA")
        self._searching = False
        self._lock = threading.RLock()
        with _environment(self._settings), _detached():
            ca.context_create(1)
            # Failures are raised, so libca's messages go to a C function that ignores them. One
            # in Python would abort the process if a libca thread called it during exit.
            library().ca_replace_printf_handler(library().ca_version)
            self._handle = library().ca_current_context()

    @contextmanager
    def attached(self) -> Iterator[None]:
        """Let this thread, alone, call libca; then send what it asked for."""
        with self._lock, _detached():
            if self._handle is None:
                raise RuntimeError("this Channel Access connection has been closed")
            library().ca_attach_context(self._handle)
            yield
            library().ca_flush_io()

    def channel(self, name: str) -> Channel:
        """A new channel. libca reads the address list when it makes the first."""
        if self._searching:
            return Channel(name)
        self._searching = True
        with _environment(self._settings):
            return Channel(name)

    def close(self) -> None:
        """End the context, without waiting out a frozen IOC."""
        with self._lock:
            handle, self._handle = self._handle, None

        def destroy() -> None:
            library().ca_attach_context(handle)
            library().ca_context_destroy()

        closing = threading.Thread(target=destroy, daemon=True)
        closing.start()
        closing.join(0.5)
        self._repeater.close()
