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
from uuid import UUID

from prefect.context import FlowRunContext

from ...campaign.store import durable
from ...campaign.store.columns import SIDE
from ...campaign.store.log import log_file, logging_errors
from ...campaign.store.state import ACTIVE, read_state
from ...tasks.options import RunOptions
from ...tasks.session import say

PATIENCE = 20
"""Seconds that the end of a flow run waits for the last cards."""


@contextmanager
def publishing(store: Path, options: RunOptions) -> Iterator[None]:
    """Serve the live page, and keep a flow run's cards current.

    The process ends when its input closes, even after a kill. Only the cards are waited for.
    """
    context, process = FlowRunContext.get(), None
    run = context.flow_run if context else None
    arguments = [f"--run={run.id}"] if run else []
    arguments += ["--page"] if options.live_page else []
    if arguments:
        with logging_errors(store, "starting the live page"):
            if run:
                durable.write_bytes(_cards_file(store), str(run.id).encode())
            process = _start(store, arguments, subprocess.PIPE)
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
                    say(options, line.rstrip())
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


def refresh_cards(store: Path) -> None:
    """Update the cards of a store's last flow run, if people have said anything since it ended."""
    cards, events = _cards_file(store), store / SIDE / "events"
    said = cards.exists() and events.exists() and events.stat().st_mtime > cards.stat().st_mtime
    if said and read_state(store).phase not in ACTIVE:
        cards.touch()
        process = _start(store, [f"--run={UUID(cards.read_text())}"], subprocess.DEVNULL)
        threading.Thread(target=process.wait, daemon=True).start()


def _cards_file(store: Path) -> Path:
    return store / SIDE / "flow-run.txt"


def _start(store: Path, arguments: list[str], pipes: int) -> subprocess.Popen[str]:
    command = [
        sys.executable,
        "-Pm",
        "labscout.flows.monitoring.publisher",
        *arguments,
        "--",
        store,
    ]
    with log_file(store).open("ab") as log:
        return subprocess.Popen(
            command, stdin=pipes, stdout=pipes, stderr=log, text=True, start_new_session=True
        )
