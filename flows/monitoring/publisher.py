"""The process that serves a run's live page, and keeps its cards in Prefect's UI up to date.

It reads the store, as anyone could, and ends once its input closes. Without a flow run it imports
nothing of Prefect.
"""

import argparse
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from uuid import UUID

from ...campaign.store.log import logging_errors
from ...report.live import LivePage

ROUND = 2
"""Seconds between looks at the store; also how long an open page has to see the run's end."""


def publish(store: Path, run: UUID | None, *, serve_page: bool) -> None:
    ended = threading.Event()
    threading.Thread(target=lambda: (sys.stdin.read(), ended.set()), daemon=True).start()
    page, link = LivePage(store), None
    with ExitStack() as stack:
        if serve_page:
            with logging_errors(store, "starting the live page"):
                link = stack.enter_context(page).url
                print(f"Live page: {link}", flush=True)
        os.nice(10)
        if run:
            from .cards import Cards

            cards = Cards(store, run, page.follower)
            _each_round(store, ended, lambda last: cards.update(None if last else link, last=last))
        else:
            ended.wait()
            time.sleep(ROUND)


def _each_round(store: Path, ended: threading.Event, update: Callable[[bool], None]) -> None:
    """Call `update` every few seconds, and once more at the end. An error is logged."""
    last = False
    while not last:
        last = ended.is_set()
        with logging_errors(store, "updating the cards in Prefect's UI"):
            update(last)
        ended.wait(ROUND)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("--run", type=UUID, help="the flow run whose cards to keep")
    parser.add_argument("--page", action="store_true", help="serve the live page")
    given = parser.parse_args()
    publish(given.store, given.run, serve_page=given.page)
