"""How Ctrl-C or a termination reaches the experiment, and when it must wait."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TypeVar

Handler = Callable[[int, FrameType | None], None]
Result = TypeVar("Result")
TERMINATIONS = (signal.SIGTERM, signal.SIGHUP)
INTERRUPTIONS = (signal.SIGINT, *TERMINATIONS)


@contextmanager
def _handled(signals: Iterable[int], handler: Handler) -> Iterator[None]:
    """Handle these signals for a while. One that is being ignored, as under `nohup`, stays so."""
    in_main = threading.current_thread() is threading.main_thread()
    heeded = [one for one in signals if in_main and signal.getsignal(one) != signal.SIG_IGN]
    before = {one: signal.signal(one, handler) for one in heeded}
    try:
        yield
    finally:
        for one, previous in before.items():
            signal.signal(one, previous)


def _exit(number: int) -> BaseException:
    return SystemExit(128 + number)


@contextmanager
def exiting_cleanly(exception: Callable[[int], BaseException] = _exit) -> Iterator[None]:
    """Turn the first termination into an exception, and ignore any that follow."""
    received: list[int] = []

    def leave(number: int, _: FrameType | None) -> None:
        if not received:
            received.append(number)
            raise exception(number)

    with _handled(TERMINATIONS, leave):
        yield


@contextmanager
def shielded() -> Iterator[None]:
    """Ignore terminations. Ctrl-C still gets through."""
    with _handled(TERMINATIONS, lambda *_: None):
        yield


def run_and_finish(
    work: Callable[[], object], finish: Callable[[BaseException | None], Result]
) -> Result:
    """Do `work`, and then `finish`, which is told what `work` raised and is never interrupted.

    An ordinary error is left to `finish`. An interruption is raised once `finish` has returned.
    """
    before = {one: signal.getsignal(one) for one in INTERRUPTIONS}
    received: list[int] = []
    interruptions: list[BaseException] = []
    working, error = True, None

    def interrupt(number: int, frame: FrameType | None) -> None:
        if not callable(handler := before[signal.Signals(number)]):
            raise _exit(number)
        handler(number, frame)

    def receive(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if working and len(received) == 1:
            try:
                interrupt(number, frame)
            except BaseException as interruption:
                interruptions.append(interruption)
                raise

    with _handled(INTERRUPTIONS, receive):
        try:
            try:
                work()
            finally:
                working = False
        except BaseException as raised:
            error = raised
        error = next(iter(interruptions), error)  # A library that it hit may raise its own error.
        result = finish(error)
    if error and not isinstance(error, Exception):
        raise error
    if received:
        interrupt(received[0], None)
    return result
