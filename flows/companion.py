"""Start the process that shows a flow run's campaign to people.

Figures, the live page and calls to the server all happen there, so none of them can delay a step
or end the experiment.
"""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from pathlib import Path
from typing import IO

from prefect.context import FlowRunContext

from ..tasks.lab import say
from ..tasks.orders import Orders

PATIENCE = 20
"""Seconds that the end of a run waits for the last figures."""


@contextmanager
def companion(store: Path, orders: Orders) -> Iterator[None]:
    """Outside a flow run there is none. It ends when its input closes, even after a kill."""
    context, process = FlowRunContext.get(), None
    if context and context.flow_run:
        with suppress(OSError):
            process = subprocess.Popen(
                [
                    sys.executable,
                    "-Pm",
                    "labscout.flows.publisher",
                    store,
                    str(context.flow_run.id),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                start_new_session=True,
            )
    if process is None:
        yield
        return
    relay = copy_context().run
    threading.Thread(target=relay, args=(_relay, process.stdout, orders), daemon=True).start()
    patience = 0
    try:
        yield
        patience = PATIENCE
    except Exception:
        patience = PATIENCE
        raise
    finally:
        assert process.stdin
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(patience)


def _relay(lines: IO[str], orders: Orders) -> None:
    with lines:
        for line in lines:
            say(orders, line.rstrip())
