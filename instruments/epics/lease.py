"""A lock in a string PV, for campaigns on different machines.

The holder writes `user@host pid #beat`, with a new beat every second. A lock whose beat has
stood still for `LAPSE` seconds was left by a killed campaign, and may be taken.
"""

import getpass
import itertools
import os
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import psutil

from ..errors import Fault, Refusal
from ..waiting import pause, wait_until

if TYPE_CHECKING:
    from .client import Client

BEAT = 1.0
LAPSE = 10.0
CLAIM = re.compile(r"(?P<place>\S+@\S+) (?P<pid>\d+) #\d+")


class Lease:
    """This process's claim on a lock PV."""

    _beats = itertools.count()

    def __init__(self, pv: str, client: "Client") -> None:
        self._pv, self._client = pv, client
        place = f"{getpass.getuser()[:8]}@{socket.gethostname()[:15]}"
        self._place = re.sub(r"[^!-~]", "_", place)
        self._name = f"{self._place} {os.getpid()} #"

    @contextmanager
    def held(self) -> Iterator[None]:
        """Take the lock, keep it alive, and give it back."""
        self._await_vacancy()
        self._claim()
        released = threading.Event()
        keeper = threading.Thread(target=self._keep, args=(released,), daemon=True)
        keeper.start()
        try:
            yield
        finally:
            released.set()
            keeper.join(1)
            if self._peek().startswith(self._name):
                self._client.send(self._pv, "")
                self._peek()

    def confirm(self) -> None:
        """Raise Refusal unless the lock is still ours. An IOC's restart may have emptied it."""
        if not (text := self._read()):
            self._claim()
        elif not text.startswith(self._name):
            raise self._refusal(text)

    def _await_vacancy(self) -> None:
        if not (text := self._read()):
            return
        if not (claim := CLAIM.fullmatch(text)):
            raise Refusal(f"{self._pv} reads {text!r}: empty it once the instrument is free")
        if claim["place"] == self._place and not psutil.pid_exists(int(claim["pid"])):
            return
        if wait_until(lambda: self._read() != text, LAPSE) and (text := self._read()):
            raise self._refusal(text)

    def _claim(self) -> None:
        self._client.put(self._pv, self._beat())
        pause(0.3)  # Of two that found it free at once, the later write stands.
        if not (text := self._read()).startswith(self._name):
            raise self._refusal(text)

    def _keep(self, released: threading.Event) -> None:
        while not released.wait(BEAT):
            with suppress(Fault, RuntimeError):
                text = self._read()
                if (text.startswith(self._name) or not text) and not released.is_set():
                    self._client.send(self._pv, self._beat())

    def _beat(self) -> str:
        return f"{self._name}{next(self._beats) % 10_000}"

    def _read(self) -> str:
        return self._client.get([self._pv], text=True)[self._pv].text

    def _peek(self) -> str:
        value = self._client.peek([self._pv], 0.5, text=True).get(self._pv)
        return value.text if value else ""

    def _refusal(self, text: str) -> Refusal:
        if claim := CLAIM.fullmatch(text):
            text = f"{claim['place']}, process {claim['pid']}"
        return Refusal(f"the instrument is in use by {text or 'another campaign'} (see {self._pv})")
