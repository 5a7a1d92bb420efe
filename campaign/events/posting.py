"""Check an event against its store, and hand it to the campaign."""

from contextlib import suppress
from pathlib import Path

from ..store.paths import top_store
from ..store.reader import StoreReader
from ..store.writer import Busy, locked
from .inbox import deliver, read_all, take_inbox
from .kinds import AnyEvent, Command, Exclude, Reopen, Request, exclusions


def check(reader: StoreReader, event: AnyEvent) -> None:
    """Raise ValueError, with the cause, if the event would have no effect on this campaign."""
    event.check(reader)
    if isinstance(event, Reopen):
        if event.ranges not in (one.ranges for one in exclusions(read_all(reader.path))):
            raise ValueError("That area is not excluded. Give the ranges as they were excluded.")
    elif isinstance(event, Request | Exclude):
        from . import feasibility  # imports torch, which other events do without

        if isinstance(event, Request):
            feasibility.check_request(reader, event)
        else:
            feasibility.check_exclusion(reader, event)


def post(store: Path, event: AnyEvent) -> None:
    """Hand an event to a campaign, or log it at once if none is running."""
    if isinstance(event, Command | Exclude | Reopen):
        store = top_store(store)
    check(StoreReader(store), event)
    deliver(store, event)
    with suppress(Busy), locked(store, patience=0):
        list(take_inbox(store, StoreReader(store).count))
