"""Tell a person who is not watching, through Prefect's notification blocks."""

import threading
from collections.abc import Callable
from typing import Any

from prefect.blocks import notifications  # noqa: F401  (registers the kinds of block)
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block

PATIENCE = 15
"""Seconds that the end of a run waits for its last notices to leave."""


class Notices:
    """Sends notices through blocks that are loaded early, and so outlast the server."""

    def __init__(self, names: list[str], say: Callable[[str], None]) -> None:
        self._say, self._names = say, names
        self._blocks: dict[str, Any] = {}
        self._sending: list[threading.Thread] = []

    def load(self) -> None:
        """Load those not yet loaded. One that cannot be is reported, and the run goes on."""
        for name in set(self._names) - set(self._blocks):
            try:
                block = Block.load(name)
            except Exception as error:
                self._say(f"No notices will go to {name}: {error}")
                continue
            if isinstance(block, NotificationBlock):
                self._blocks[name] = block
            else:
                self._say(f"No notices will go to {name}: it is not a notification block.")

    def send(self, subject: str, body: str) -> None:
        """Send a notice in the background, so that a slow service never holds up the experiment."""
        self._sending = [thread for thread in self._sending if thread.is_alive()]
        for name in self._blocks:
            thread = threading.Thread(target=self._send, args=(name, subject, body), daemon=True)
            thread.start()
            self._sending.append(thread)

    def _send(self, name: str, subject: str, body: str) -> None:
        try:
            self._blocks[name].notify(body, subject=subject)
        except Exception as error:
            self._say(f"A notice to {name} was not delivered: {type(error).__name__}")

    def flush(self) -> None:
        for thread in self._sending:
            thread.join(PATIENCE)
