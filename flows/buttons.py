"""Make Cancel and Pause in Prefect's UI act at once, whether or not a runner is there."""

import signal
import threading
from collections.abc import Callable
from contextvars import copy_context
from pathlib import Path
from typing import Any

from prefect import State, get_client
from prefect.context import FlowRunContext
from prefect.exceptions import Pause

from ..campaign.store.log import logging_errors
from ..tasks.options import RunResult
from .signals import exiting_cleanly

POLL = 0.25
"""Seconds between asking the server whether somebody has pressed a button."""

_pressed: list[State[Any]] = []
"""The state that a button has put this process's flow run in, or that of its parent."""


def interruptible(body: Callable[[], list[RunResult]], store: Path) -> list[RunResult]:
    """Run a flow's body until it ends or is cancelled. A pause is raised as Prefect's `Pause`."""
    context = FlowRunContext.get()
    assert context and context.flow_run
    run, client, done = context.flow_run.id, get_client(sync_client=True), threading.Event()

    def is_pressed() -> bool:
        with logging_errors(store, "asking Prefect's server whether the run is to go on"):
            state = client.read_flow_run(run).state
            if state and (state.is_cancelling() or state.is_cancelled() or state.is_paused()):
                _pressed.append(state)
        return bool(_pressed)

    def watch() -> None:
        while not done.wait(POLL):
            if is_pressed() and not done.is_set():
                return signal.raise_signal(signal.SIGTERM)

    def exception(number: int) -> BaseException:
        paused = _pressed and _pressed[0].is_paused()
        return Pause(state=_pressed[0]) if paused else SystemExit(128 + number)

    _pressed.clear()
    with exiting_cleanly(exception):
        threading.Thread(target=copy_context().run, args=[watch], daemon=True).start()
        try:
            return body()
        except SystemExit as leaving:
            if _pressed or is_pressed():
                return [RunResult.of(leaving, "it was cancelled in Prefect")]
            raise
        finally:
            done.set()
