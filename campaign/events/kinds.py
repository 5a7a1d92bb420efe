"""The kinds of event, and what a list of them adds up to."""

import math
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from ...common.axis import describe
from ..store.reader import StoreReader

if TYPE_CHECKING:
    from ...search import Search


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


def exclusions(said: Iterable[AnyEvent]) -> list[Exclude]:
    """The exclusions among these events that no later one undoes."""
    standing: list[Exclude] = []
    for event in said:
        if isinstance(event, Exclude):
            standing.append(event)
        elif isinstance(event, Reopen):
            standing = [one for one in standing if one.ranges != event.ranges]
    return standing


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
