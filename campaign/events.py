"""What people tell a campaign: votes, strike-outs, requests, exclusions, pauses.

Any process may post an event, as one atomic file in the store's inbox. Whoever holds the store's
lock moves it into the event log, under the step from which it applies. The move is a single rename,
so no kill can lose an event or apply it twice.
"""

import math
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from ..common.axis import describe
from .store import durable
from .store.reader import SIDE, StoreReader
from .store.writer import Busy, locked

if TYPE_CHECKING:
    from ..search import Search


class Event(BaseModel):
    """Something a person said, with the time and an optional note."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    time: float = Field(default_factory=time.time)
    note: str = Field(default="", max_length=2000)

    def check(self, reader: StoreReader) -> None:
        """Raise ValueError if the event makes no sense for this store."""

    def apply(self, search: "Search") -> None:
        """Tell the search, if the event concerns it."""


def _check_step(reader: StoreReader, step: int) -> None:
    if not 0 <= step < reader.count:
        known = f"steps 0 to {reader.count - 1}" if reader.count else "no measurement yet"
        raise ValueError(f"There is no step {step}: {reader.path} holds {known}.")


class Vote(Event):
    """Verdicts on spectra, by step: good, bad, or None to take a vote back."""

    kind: Literal["vote"] = "vote"
    votes: dict[int, bool | None] = Field(min_length=1)

    def check(self, reader: StoreReader) -> None:
        for step in self.votes:
            _check_step(reader, step)

    def apply(self, search: "Search") -> None:
        for step, good in self.votes.items():
            search.vote(step, good=good)


class Strike(Event):
    """Keep a measurement out of the model, or let it back in. It stays in the store."""

    kind: Literal["strike"] = "strike"
    step: int
    struck: bool = True

    def check(self, reader: StoreReader) -> None:
        _check_step(reader, self.step)

    def apply(self, search: "Search") -> None:
        search.strike(self.step, self.struck)


class Request(Event):
    """Measure this point next."""

    kind: Literal["request"] = "request"
    point: list[float]

    def check(self, reader: StoreReader) -> None:
        inputs = reader.inputs
        if len(self.point) != len(inputs):
            raise ValueError(f"A point needs {', '.join(axis.name for axis in inputs)}.")
        for axis, value in zip(inputs, self.point, strict=True):
            if not axis.low <= value <= axis.high:
                raise ValueError(
                    f"{describe([axis], [value])} is outside the campaign's range, "
                    f"{axis.low:g} to {axis.high:g}."
                )
        from .feasibility import check_request  # imports torch, which other events do without

        check_request(reader, self)

    def apply(self, search: "Search") -> None:
        search.request(self.point)


class AreaEvent(Event):
    """An event about an area: a range for each of one or more axes."""

    area: dict[str, tuple[float, float]] = Field(min_length=1)

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The area, with the low end of each range first."""
        return {name: (min(ends), max(ends)) for name, ends in self.area.items()}


class Exclude(AreaEvent):
    """Measure no point inside this area. The stage may still pass through it."""

    kind: Literal["exclude"] = "exclude"

    def check(self, reader: StoreReader) -> None:
        names = [axis.name for axis in reader.inputs]
        if unknown := set(self.area) - set(names):
            raise ValueError(f"There is no axis {unknown.pop()!r}, only {', '.join(names)}.")
        from .feasibility import check_exclusion  # imports torch, which other events do without

        check_exclusion(reader, self)

    def covers(self, place: dict[str, float]) -> bool:
        """Whether a place lies in the area or, to rounding, on its edge."""
        return all(
            math.isclose(place[name], min(max(place[name], low), high), abs_tol=1e-12)
            for name, (low, high) in self.ranges.items()
        )

    def apply(self, search: "Search") -> None:
        search.exclude(self.ranges)


class Reopen(AreaEvent):
    """Undo the exclusion of this same area."""

    kind: Literal["reopen"] = "reopen"

    def check(self, reader: StoreReader) -> None:
        if self.ranges not in (one.ranges for one in exclusions(read_all(reader.path))):
            raise ValueError("That area is not excluded. Give the ranges as they were excluded.")

    def apply(self, search: "Search") -> None:
        search.reopen(self.ranges)


class Suggestion(Event):
    """A point handed to a person to measure; it is pending until its result is told."""

    kind: Literal["suggestion"] = "suggestion"
    point: list[float]
    reason: str

    def apply(self, search: "Search") -> None:
        search.expect(self.point)


class Command(Event):
    """`pause` lasts until `resume`, across restarts; `stop` ends the run under way.

    `proceed` ends a wait for votes.
    """

    kind: Literal["pause", "resume", "stop", "proceed"]


AnyEvent = Vote | Strike | Request | Exclude | Reopen | Suggestion | Command
EVENT = TypeAdapter[AnyEvent](Annotated[AnyEvent, Field(discriminator="kind")])


class Logged(NamedTuple):
    """An event, and how many measurements had been made when it took effect."""

    step: int
    event: AnyEvent


def post(store: Path, event: AnyEvent) -> None:
    """Hand an event to a campaign, or log it at once if none is running."""
    event.check(StoreReader(store))
    deliver(store, event)
    with suppress(Busy), locked(store, patience=0):
        list(take_inbox(store, StoreReader(store).count))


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


def read_all(store: Path) -> list[AnyEvent]:
    """The events of the log, then those of the inbox. One that moves meanwhile is there once."""
    waiting = read_inbox(store)
    logged = [event for _, event in read_log(store)]
    return logged + [event for event in waiting if event not in logged]


def exclusions(said: Iterable[AnyEvent]) -> list[Exclude]:
    """The exclusions among these events that no later one undoes."""
    standing: list[Exclude] = []
    for event in said:
        if isinstance(event, Exclude):
            standing.append(event)
        elif isinstance(event, Reopen):
            standing = [one for one in standing if one.ranges != event.ranges]
    return standing


def newly_excluded(store: Path, place: dict[str, float]) -> bool:
    """Whether an exclusion that the campaign has yet to take from its inbox covers a place."""
    return any(one.covers(place) for one in exclusions(read_inbox(store)))


def is_paused(log: list[Logged]) -> bool:
    """Whether the last word on pausing was `pause`."""
    words = (event.kind for _, event in reversed(log) if event.kind in ("pause", "resume"))
    return next(words, None) == "pause"


def struck(log: list[Logged]) -> set[int]:
    """The steps that stand struck out."""
    last = {event.step: event.struck for _, event in log if isinstance(event, Strike)}
    return {step for step, is_struck in last.items() if is_struck}


def votes(log: list[Logged]) -> dict[int, bool]:
    """The standing vote on each step that has one."""
    cast = (event.votes.items() for _, event in log if isinstance(event, Vote))
    last = dict(vote for batch in cast for vote in batch)
    return {step: good for step, good in last.items() if good is not None}


def _files(store: Path, folder: str) -> list[Path]:
    return sorted((store / SIDE / folder).glob("*.json"))
