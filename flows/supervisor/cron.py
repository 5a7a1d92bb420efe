"""A schedule's cron expression, read by the code with which Prefect's server starts its runs."""

import asyncio
from datetime import UTC, datetime, timedelta

from prefect.server.schemas.schedules import CronSchedule
from pydantic import ValidationError

from ...campaign.config.file import describe_mistake
from ...campaign.config.schedule import Schedule
from ...campaign.config.schema import CampaignSettings


def next_start(schedule: Schedule, after: datetime) -> datetime:
    """The first start later than a moment, in the schedule's time zone."""
    reading = CronSchedule(cron=schedule.cron, timezone=schedule.timezone)
    [start] = asyncio.run(reading.get_dates(n=1, start=after + timedelta(microseconds=1)))
    return start


def describe_schedule(settings: CampaignSettings) -> str:
    """When a campaign runs next, in words. Raises ValueError if Prefect cannot schedule it."""
    if not (schedule := settings.schedule):
        return "no schedule"
    try:
        return f"next run {next_start(schedule, datetime.now(UTC)):%a %d %b %H:%M %Z}"
    except ValidationError:
        why = 'is not a cron expression that Prefect reads; "0 22 * * fri" is Friday at 22:00'
    except ValueError:
        why = "names a day that never comes"
    raise ValueError(describe_mistake(settings, ("schedule", "cron"), f"{schedule.cron!r} {why}"))
