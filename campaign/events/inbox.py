"""Write events to a store's inbox, move them into its log, and read both."""

import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..store import durable
from ..store.columns import SIDE
from ..store.paths import top_store
from .kinds import EVENT, AnyEvent, Logged, exclusions


def deliver(store: Path, event: AnyEvent) -> None:
    """Put an event in the inbox."""
    name = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.json"
    durable.write_bytes(store / SIDE / "inbox" / name, event.model_dump_json().encode())


def take_inbox(store: Path, step: int) -> Iterator[Logged]:
    """Move waiting events into the log, one by one. The caller holds the lock."""
    for file in _files(store, "inbox"):
        try:
            event = EVENT.validate_json(file.read_bytes())
        except ValueError:
            durable.move(file, file.with_suffix(".rejected"))
            continue
        logged = _files(store, "events")
        number = int(logged[-1].name.partition("-")[0]) + 1 if logged else 0
        durable.move(file, store / SIDE / "events" / f"{number:06d}-step-{step}.json")
        yield Logged(step, event)


def read_log(store: Path, skip: int = 0) -> list[Logged]:
    """The events that have taken effect, in order."""
    log = []
    for file in _files(store, "events")[skip:]:
        try:
            log.append(
                Logged(int(file.stem.split("-")[-1]), EVENT.validate_json(file.read_bytes()))
            )
        except ValueError:
            raise ValueError(f"{file} is damaged. Delete it, and say the same again.") from None
    return log


def read_inbox(store: Path) -> list[AnyEvent]:
    """The events that the running campaign has yet to take."""
    waiting = []
    for file in _files(store, "inbox"):
        with suppress(FileNotFoundError, ValueError):  # taken meanwhile, or about to be rejected
            waiting.append(EVENT.validate_json(file.read_bytes()))
    return waiting


def read_said(store: Path, step: int) -> list[Logged]:
    """The log, then the inbox as if taken at `step`. An event that moves meanwhile comes once."""
    waiting = read_inbox(store)  # Read after the log, it could miss an event that moves.
    log = read_log(store)
    logged = [event for _, event in log]
    return log + [Logged(step, event) for event in waiting if event not in logged]


def read_all(store: Path) -> list[AnyEvent]:
    """The events of `read_said`, without their steps."""
    return [event for _, event in read_said(store, 0)]


def newly_excluded(store: Path, place: dict[str, float]) -> bool:
    """Whether an exclusion that the campaign has yet to take from its inbox covers a place."""
    return any(one.covers(place) for one in exclusions(read_inbox(top_store(store))))


def _files(store: Path, folder: str) -> list[Path]:
    return sorted((store / SIDE / folder).glob("*.json"))
