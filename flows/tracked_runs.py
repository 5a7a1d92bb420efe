"""A note on disk of each deployed run, by which the supervisor takes it up after any crash.

These files lie in a folder that only this account can write, since they name a campaign file.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Self
from uuid import UUID

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from ..campaign.config.schema import CampaignSettings
from ..campaign.samples import samples
from ..campaign.store import durable
from ..campaign.store.state import Process
from ..tasks.options import RunResult
from .server.connection import home

logger = logging.getLogger(__name__)


class TrackedRun(BaseModel):
    """One flow run, through all its restarts."""

    run: UUID
    file: Path
    due: datetime
    """When it was to start, which names a dated store."""
    since: datetime = Field(default_factory=lambda: datetime.now(UTC))
    scheduled: bool = False
    budget: int | None = None
    stores: dict[str, Path] = {}
    """By sample, those that the run uses, whatever the file has come to say since."""
    process: Process | None = None
    """None while it waits to be started again."""
    results: list[RunResult] | None = None
    """Set once it has ended in good order."""
    unreported: bool = False
    """It failed before it could send a notice of its own."""
    attempts: int = 0
    """Prefect's count of the run's starts, at the last that got as far as this file."""
    crashes: int = 0
    """In a row, with nothing measured in between."""
    measured: int = 0
    """Steps in its stores at the last crash."""

    def samples(self, settings: CampaignSettings) -> list[CampaignSettings]:
        """The campaigns to run. The first call settles their stores, and saves them."""
        queue = samples(settings, self.due)
        self.stores = {one.sample or "": one.store for one in queue} | self.stores
        self.save()
        override = {"budget": self.budget} if self.budget else {}
        return [
            one.model_copy(update=override | {"store": self.stores[one.sample or ""]})
            for one in queue
        ]

    def deadline(self, settings: CampaignSettings) -> float | None:
        start = max(self.since, self.due)  # A run may start a moment early.
        end = self.scheduled and settings.schedule and settings.schedule.end_after(start)
        return end.timestamp() if end else None

    def save(self) -> None:
        """Write this to disk. On a full disk the run goes on, unsupervised."""
        try:
            durable.write_bytes(_path(self.run), self.model_dump_json().encode())
        except OSError as error:
            logger.warning("A crash of this run of %s may not be recovered: %s", self.file, error)

    def discard(self) -> None:
        durable.remove(_path(self.run))
        _path(self.run).with_suffix(".lock").unlink(missing_ok=True)

    @classmethod
    def load(cls, run: UUID) -> Self | None:
        try:
            return cls.model_validate_json(_path(run).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    @classmethod
    def all(cls) -> Iterator[Self]:
        for path in (home() / "runs").glob("*.json"):
            if tracked := cls.load(UUID(path.stem)):
                yield tracked


@contextmanager
def sole_process(run: UUID) -> Iterator[bool]:
    """Wait until no other process works on a run, and say whether one did.

    A crash that is reported late, or a server that returns, can have one run started twice.
    """
    lock, waited = FileLock(_path(run).with_suffix(".lock")), False
    try:
        lock.acquire(timeout=0)
    except Timeout:
        waited = bool(lock.acquire())
    try:
        yield waited
    finally:
        lock.release()


def _path(run: UUID) -> Path:
    return home() / "runs" / f"{run}.json"
