"""How a cancel or a termination reaches the experiment, and when it must wait."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from types import FrameType

from prefect import get_client
from prefect.context import FlowRunContext

from ..tasks.orders import Ending

Handler = Callable[[int, FrameType | None], None]
TERMINATIONS = (signal.SIGTERM, signal.SIGHUP)
POLL = 0.25
"""Seconds between asking the server whether somebody has pressed Cancel."""


@contextmanager
def _handled(handler: Handler) -> Iterator[None]:
    """A signal that is being ignored, as under `nohup`, stays so."""
    in_main = threading.current_thread() is threading.main_thread()
    heeded = [one for one in TERMINATIONS if in_main and signal.getsignal(one) != signal.SIG_IGN]
    before = {one: signal.signal(one, handler) for one in heeded}
    try:
        yield
    finally:
        for one, previous in before.items():
            signal.signal(one, previous)


@contextmanager
def exiting_cleanly() -> Iterator[None]:
    """Turn a termination into SystemExit, once: a second must not cut short the stage's stop."""
    received: list[int] = []

    def leave(number: int, _: FrameType | None) -> None:
        if not received:
            received.append(number)
            raise SystemExit(128 + number)

    with _handled(leave):
        yield


@contextmanager
def shielded() -> Iterator[None]:
    """Finish shutting down although a termination arrives. Ctrl-C still gets through."""
    with _handled(lambda *_: None):
        yield


def cancellable(body: Callable[[], list[Ending]]) -> list[Ending]:
    """Run a flow's body, which Cancel in the UI interrupts whether or not a runner is there."""
    context = FlowRunContext.get()
    assert context and context.flow_run
    run, client = context.flow_run.id, get_client(sync_client=True)
    done, cancelled = threading.Event(), threading.Event()

    def is_cancelled() -> bool:
        with suppress(Exception):
            state = client.read_flow_run(run).state
            if state and (state.is_cancelling() or state.is_cancelled()):
                cancelled.set()
        return cancelled.is_set()

    def watch() -> None:
        while not done.wait(POLL):
            if is_cancelled() and not done.is_set():
                return signal.raise_signal(signal.SIGTERM)

    with exiting_cleanly():
        threading.Thread(target=copy_context().run, args=[watch], daemon=True).start()
        try:
            return body()
        except SystemExit:
            if cancelled.is_set() or is_cancelled():
                return [Ending(None, "interrupted", "it was cancelled in Prefect")]
            raise
        finally:
            done.set()
