"""Start the process that shows a campaign to people.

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

from prefect.context import FlowRunContext

from ..campaign.log import log_file, logging_errors
from ..tasks.lab import say
from ..tasks.orders import Orders

PATIENCE = 20
"""Seconds that the end of a flow run waits for the last cards."""


@contextmanager
def companion(store: Path, orders: Orders) -> Iterator[None]:
    """Serve the live page, and keep a flow run's cards current.

    The process ends when its input closes, even after a kill. Only the cards are waited for.
    """
    context, process = FlowRunContext.get(), None
    run = context.flow_run if context else None
    options = [f"--run={run.id}"] if run else []
    options += ["--page"] if orders.live_page else []
    if options:
        with logging_errors(store, "starting the live page"), log_file(store).open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-Pm", "labscout.flows.publisher", *options, "--", store],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
    if process is None:
        yield
        return
    announced, ended = threading.Event(), threading.Event()

    def relay() -> None:
        assert process.stdout
        with process.stdout as lines:
            for line in lines:
                announced.set()
                if not ended.is_set():
                    say(orders, line.rstrip())
        process.wait()

    threading.Thread(target=copy_context().run, args=(relay,), daemon=True).start()
    cancelled = False
    try:
        yield
    except BaseException as error:
        cancelled = not isinstance(error, Exception)
        raise
    finally:
        ended.set()
        assert process.stdin
        process.stdin.close()
        if not run and not announced.is_set():
            process.kill()  # nobody has its link
        with suppress(subprocess.TimeoutExpired):
            process.wait(PATIENCE if run and not cancelled else 0)
