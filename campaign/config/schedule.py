"""When a campaign runs unattended, and when it must end."""

import re
from datetime import datetime, time, timedelta
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, field_validator
from tzlocal import get_localzone_name

from ...common.options import Options

GRACE = timedelta(minutes=5)
"""How late a scheduled run may start."""
SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def _seconds(written: Any) -> Any:
    if not isinstance(written, str | bool):
        return written
    if match := re.fullmatch(rf"([\d.]+) *({'|'.join(SECONDS)})", str(written).strip().lower()):
        return float(match[1]) * SECONDS[match[2]]
    raise ValueError(f"{written!r} is not a duration: write seconds, or such as 90s, 10m or 2h")


Duration = Annotated[
    float, Field(gt=0), BeforeValidator(_seconds, json_schema_input_type=float | str)
]


class Schedule(Options):
    """When `labscout serve` starts the campaign."""

    cron: str
    """Minute, hour, day, month and weekday: `"0 22 * * fri"` is Friday at 22:00."""
    timezone: str = Field(default_factory=get_localzone_name)
    """A name such as `Europe/Berlin`. By default, the machine's own."""
    latest_end: time | None = None
    """A time of day, such as `"06:00"`, after which a scheduled run starts no further step."""
    store: Literal["continue", "dated"] = "continue"
    """Whether each scheduled run continues the one store, or makes one named after its time."""

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str) -> str:
        """What the fields mean is for Prefect to say, in `flows.cron`."""
        if len(cron.split()) != 5:
            raise ValueError(f"{cron!r} is not a cron expression: it needs five fields")
        return cron

    @field_validator("timezone")
    @classmethod
    def _known(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone, such as Europe/Berlin") from None
        return name

    @field_validator("latest_end", mode="before")
    @classmethod
    def _time_of_day(cls, written: Any) -> Any:
        if isinstance(written, int | float):
            raise ValueError('write a time of day, such as "06:00"')
        return written.zfill(5) if isinstance(written, str) else written

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(ZoneInfo(self.timezone))

    def is_missed(self, due: datetime, now: datetime) -> bool:
        """Whether a run is too late to start: past its grace or its latest end."""
        return now >= min(due + GRACE, self.end_after(due) or due + GRACE)

    def end_after(self, start: datetime) -> datetime | None:
        """The latest end of a run that starts at this moment."""
        if self.latest_end is None:
            return None
        start = self.local(start)
        end = datetime.combine(start.date(), self.latest_end, start.tzinfo)
        return end if end > start else end + timedelta(days=1)
