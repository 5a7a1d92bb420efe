"""What a campaign file says of how to measure: its budget, scouting, and care for the sample."""

from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    Strict,
    TypeAdapter,
    model_validator,
)

from ...common.options import Options
from ...instruments import Writes
from ...search import MAX_BUDGET
from .schedule import Duration

LONGEST_BUDGET = timedelta(days=365)


def _count_or_time(written: Any) -> Any:
    if not isinstance(written, str) or written.strip().isdigit():
        return written
    try:
        seconds = TypeAdapter(Duration).validate_python(written)
    except ValueError:
        why = "write an integer, for measurements, or a time such as 90s, 45m or 2h"
        raise ValueError(f"{why}, not {written!r}") from None
    if seconds > LONGEST_BUDGET.total_seconds():
        raise ValueError(f"a budget can be at most {LONGEST_BUDGET.days}d")
    return timedelta(seconds=seconds)


Count = Annotated[int, Field(gt=0, le=MAX_BUDGET)]
CountOrTime = Annotated[
    Count | Annotated[timedelta, Strict()],
    BeforeValidator(_count_or_time, json_schema_input_type=Count | str),
]


class ScoutSettings(Options):
    """Lets the search take short measurements first, and full ones where they are worth it."""

    shortest: Duration | None = None
    """Seconds of the shortest exposure. The detector's `exposure` is the full one."""
    repeats: PositiveInt | None = None
    """In place of `shortest`, the fewest repeats, for a detector whose exposure cannot be set."""
    overhead: NonNegativeFloat | None = None
    """Seconds that a step takes besides its exposure and travel. By default, `settle` + 0.05."""

    @model_validator(mode="after")
    def _one_dial(self) -> Self:
        if (self.shortest is None) == (self.repeats is None):
            raise ValueError("give `shortest` or `repeats`, one of the two")
        return self


class DoseSettings(Options):
    """A limit on the exposure that any one spot of the sample gets."""

    limit: Duration
    """Seconds of exposure in all, follow-up stages and spoilt exposures included."""
    spot: dict[str, PositiveFloat] = {}
    """The beam's width along each axis that moves the sample: `{x: 2, y: 2}`. Exposures that
    overlap add up. By default, only those of the very same point do."""


class PeriodicJob(Options):
    """Something to do at the start, and then at intervals, between two measurements."""

    every: Duration
    """The interval by the clock, such as `20m`."""
    dark: bool = False
    """Take a new dark with the `shutter` closed, and subtract it from the spectra that follow."""
    write: Writes = {}
    """Values to write, in order: `{PV: value}`."""
    revisit: dict[str, float] = {}
    """A reference point to measure again, so that drift shows: `{x: 3, y: 4}`."""

    @property
    def kind(self) -> str:
        return "dark" if self.dark else "write" if self.write else "revisit"

    @property
    def key(self) -> str:
        """What tells it from other jobs, whatever its interval."""
        return self.model_dump_json(include={self.kind})

    @model_validator(mode="after")
    def _one_thing(self) -> Self:
        if sum(map(bool, (self.dark, self.write, self.revisit))) != 1:
            raise ValueError("give one of `dark: true`, `write` and `revisit` in each entry")
        return self
