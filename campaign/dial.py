"""How long a campaign's measurements are, and how a shorter or longer one is asked for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from .budget import Budget
from .config.schema import CampaignSettings
from .identity import exposure_fact

DEAD_TIME = 0.05
"""Seconds that labscout is taken to need for each step, with a quick detector's read-out."""


@dataclass(frozen=True)
class Dial:
    """A measurement's length is its longest detector's exposure times that one's repeats."""

    exposure: float | None
    """Seconds of one full exposure of the first detector that has one, if any is known."""
    repeats: int
    full: float
    """The length of a full measurement. An exposure that is not known counts as 1 s."""
    shortest: float | None
    """The least length, if the campaign scouts."""
    by_repeats: bool
    """Whether a measurement is shortened by fewer repeats, and not by a shorter exposure."""
    overhead: float

    @classmethod
    def of(cls, settings: CampaignSettings, identity: Mapping[str, Any] | None = None) -> Self:
        """A store's `identity` has the exposures that the file leaves to the detectors."""
        instrument, scout, signals = settings.instrument, settings.scout, settings.signals
        found = identity or {}
        known = {n: one.exposure or found.get(exposure_fact(n)) for n, one in signals.items()}
        exposure = next(filter(None, known.values()), None)
        repeats = max(one.repeats for one in signals.values())
        full = max((known[name] or 0) * one.repeats for name, one in signals.items()) or repeats
        shortest, overhead = None, DEAD_TIME + (instrument.settle if instrument else 0)
        if scout:
            share = scout.shortest / (exposure or 1) if scout.shortest else 1
            shortest = full * (scout.repeats / repeats if scout.repeats else share)
            overhead = overhead if scout.overhead is None else scout.overhead
        return cls(exposure, repeats, full, shortest, bool(scout and scout.repeats), overhead)

    def seconds_of(self, exposure: float) -> float:
        """The length of a measurement whose exposures each take so many seconds."""
        return self.full * exposure / (self.exposure or 1)

    def share(self, seconds: float | None) -> float:
        """What a measurement that is asked to take so long will be, as a share of a full one."""
        share = 1 if seconds is None else seconds / self.full
        return max(1, round(share * self.repeats)) / self.repeats if self.by_repeats else share

    def setting(self, seconds: float | None) -> tuple[float | None, int | None]:
        """The exposure and repeats to ask of the instrument. None leaves each as it is."""
        if seconds is None:
            return None, None
        if self.by_repeats:
            return None, round(self.share(seconds) * self.repeats)
        exposure = self.exposure or 1
        return exposure if seconds == self.full else exposure * seconds / self.full, None

    def dose(self, exposure: float | None = None, repeats: int | None = None) -> float:
        """The seconds for which a measurement so set exposes the sample; 0 if not known."""
        if not self.exposure:
            return 0
        count = (repeats or self.repeats) / self.repeats
        return self.full * (exposure or self.exposure) / self.exposure * count

    def budget(self, given: int | timedelta) -> Budget:
        """A campaign file's budget, in these terms."""
        if isinstance(given, int):
            return Budget(given, None, self.full, self.shortest, self.overhead)
        seconds = given.total_seconds()
        count = max(1, math.floor(seconds / (self.full + self.overhead)))
        return Budget(count, seconds, self.full, self.shortest, self.overhead)
