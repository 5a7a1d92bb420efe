"""The process in which a station's code runs, as labscout sees it.

Code that hangs or crashes takes only that process with it, and the next request starts another.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from ..errors import Fault, Refusal
from ..locks import LockFiles
from ..waiting import SLICE, wait_until
from .keeper import GRACE
from .messages import Channel, Message
from .options import Code

LOADING = 60
"""The least seconds that importing a station's module is allowed."""
ENDING = GRACE + 10
"""Seconds after which a process that is being ended must have gone."""


class StationProcess:
    """Takes one request at a time. It starts at the first, and never beside an earlier process."""

    def __init__(
        self, code: Code, setup: Message, timeout: float, environment: Mapping[str, str]
    ) -> None:
        self.code, self._timeout, self._environment = code, timeout, environment
        self._setup = setup | code.model_dump(mode="json") | {"folder": str(code.folder.resolve())}
        self._keeper: subprocess.Popen[bytes] | None = None
        self._channel: Channel | None = None
        self._is_busy = self._has_loaded = False

    @property
    def is_running(self) -> bool:
        """Whether it is there to take a request."""
        return bool(self._channel and self._keeper and self._keeper.poll() is None)

    def reach(self) -> None:
        """Start it, unless it runs. Raises Refusal if code that has never loaded does not."""
        if self._is_busy:
            self.interrupt()
        if self.is_running:
            return
        self.close()
        try:
            self._start()
            self.ask(self._setup, max(LOADING, self._timeout), starts=False)
        except Fault as fault:
            raise (Fault if self._has_loaded else Refusal)(str(fault)) from None
        self._has_loaded = True

    def problems(self) -> list[str]:
        """Why the code does not load. It is not loaded beside a campaign that is using it."""
        try:
            if self._is_free():
                self.reach()
        except (Fault, Refusal) as problem:
            return str(problem).splitlines()
        return []

    def ask(
        self,
        request: Message,
        seconds: float,
        meanwhile: Callable[[], None] = lambda: None,
        *,
        starts: bool = True,
    ) -> Message:
        """The reply to a request. One that takes over `seconds`, or is cancelled, ends the code."""
        if starts:
            self.reach()
        try:
            self._is_busy = True
            reply = self._exchange(request, seconds, meanwhile)
            self._is_busy = False
        finally:
            if self._is_busy:
                self.interrupt()
        if "ended" in reply and self._keeper:
            self._wait_for_exit(self._keeper)
        if "refusal" in reply:
            raise Refusal(reply["refusal"])
        if problem := reply.get("fault") or reply.get("ended"):
            raise Fault("\n".join(f"{self.code}: {line}" for line in problem.splitlines()))
        return reply

    def interrupt(self) -> None:
        """Have the code interrupted, and killed if it does not end. Does not wait."""
        if self._keeper and self._keeper.stdin:
            self._keeper.stdin.close()
        channel, self._channel, self._is_busy = self._channel, None, False
        if channel:
            channel.close()

    def close(self) -> None:
        """Let the code end as a script does, and wait until it has gone."""
        with suppress(Fault):
            self._end()

    def prove_ended(self) -> None:
        """End it. Raises Fault if that fails, or if the code still runs for a killed run."""
        self._end()
        os.close(self._take_lock())

    def _end(self) -> None:
        if not (keeper := self._keeper):
            return
        try:
            if self.is_running and not self._is_busy:
                self.ask({"do": "end"}, self._timeout, starts=False)
        finally:
            self._wait_for_exit(keeper)

    def _wait_for_exit(self, keeper: "subprocess.Popen[bytes]") -> None:
        try:
            if self._channel and not self._is_busy:
                wait_until(lambda: keeper.poll() is not None, self._timeout)
        finally:
            self.interrupt()
        if wait_until(lambda: keeper.poll() is not None, ENDING):
            self._keeper = None

    def _is_free(self) -> bool:
        if (lock := LockFiles([]).try_process_lock(self.code.module)) is not None:
            os.close(lock)
        return lock is not None

    def _take_lock(self) -> int:
        deadline = time.monotonic() + ENDING
        while (lock := LockFiles([]).try_process_lock(self.code.module)) is None:
            if time.monotonic() > deadline:
                raise Fault(f"an earlier process that runs {self.code} has not ended")
            time.sleep(SLICE)
        return lock

    def _start(self) -> None:
        lock, (ours, theirs) = self._take_lock(), socket.socketpair()
        shared = [str(theirs.fileno()), str(lock)]
        keeper = [sys.executable, "-I", str(Path(__file__).with_name("keeper.py")), *shared]
        try:
            self._keeper = subprocess.Popen(
                [*keeper, sys.executable, "-uPm", f"{__package__}.worker", *shared],
                stdin=subprocess.PIPE,
                pass_fds=[lock, theirs.fileno()],
                env={**os.environ, **self._environment},
                cwd=self.code.folder,
                start_new_session=True,
            )
            self._channel = Channel(ours.detach())
        finally:
            os.close(lock)
            theirs.close()
            ours.close()

    def _exchange(self, request: Message, seconds: float, meanwhile: Callable[[], None]) -> Message:
        assert self._channel and self._keeper
        deadline = time.monotonic() + seconds
        with suppress(EOFError, ConnectionError):
            self._channel.send(request)
            while self._keeper.poll() is None or self._channel.poll():
                if self._channel.poll(SLICE):
                    if "alive" not in (reply := self._channel.receive()):
                        return reply
                    deadline = time.monotonic() + seconds  # A suspension may last for hours.
                if time.monotonic() > deadline:
                    raise Fault(
                        f"{self.code} did not answer in {seconds:g} s, and was ended. "
                        "If it needs longer, raise `timeout`"
                    )
                meanwhile()
        wait_until(lambda: self._keeper and self._keeper.poll() is not None, GRACE)
        status = self._keeper.returncode or 0
        how = signal.strsignal(status - 128) if 128 < status < 160 else f"exit status {status}"
        raise Fault(f"the process that runs {self.code} died: {how}")
