"""What is asked of a PV, over Channel Access or PVAccess."""

import ctypes
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from .values import Value

NORMAL, TOO_LARGE, REJECTED, DISCONNECTED, NO_WRITE_ACCESS = 1, 72, 160, 192, 376
"""How a request ended, in libca's codes."""
COMPRESSED = -1
TEXT, NUMBERS, LIMITS, RECORD_TYPE = 14, 20, 34, 38
"""The forms in which a value can be asked for, as DBR types."""
SEARCH = 0.5
"""Seconds to look, once, for a PV that need not exist."""
RENEW_AFTER = 3.0
"""Seconds after which an unconnected channel is made anew: a library's own searches slow down."""

Listener = Callable[[Value | None], None]


class Request:
    """A get, put or subscription whose first answer is awaited."""

    def __init__(self, *listeners: Listener) -> None:
        self.done = threading.Event()
        self.status = DISCONNECTED
        self.value: Value | None = None
        self.reason = ""
        """Why it failed, in the server's words, if it gave any."""
        self.subscription = ctypes.c_void_p()
        self.listeners = listeners

    def answer(self, status: int, value: Value | None = None) -> None:
        """Tell the listeners, and then whoever waits."""
        for listener in self.listeners:
            listener(value)
        self.status, self.value = status, value
        self.done.set()


@dataclass(frozen=True)
class Watcher:
    """Hears each update of a PV in one form, and None when the connection is lost."""

    listener: Listener
    form: int


class BaseChannel:
    """The state of a connection to one PV."""

    def __init__(self) -> None:
        self.connected = threading.Event()
        self._born = time.monotonic()
        self.losses = 0
        self.watchers: list[Watcher] = []
        self.last_put: Request | None = None

    @property
    def given_up(self) -> bool:
        """Whether it is better made anew than waited for."""
        return not self.connected.is_set() and time.monotonic() > self._born + RENEW_AFTER

    def _lost(self) -> None:
        self.connected.clear()
        self._born = -math.inf
        self.losses += 1
        for watcher in self.watchers:
            watcher.listener(None)
