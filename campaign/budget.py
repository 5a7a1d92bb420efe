"""A campaign's budget, in measurements or in time, and how much of it is spent."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

from ..common.numbers import duration
from .store.reader import StoreReader

FULL = 0.75
"""A measurement of at least this share of a full one counts as full, as it does to the search."""


@dataclass
class Spent:
    """What a campaign's steps have taken so far."""

    steps: int = 0
    short: int = 0
    """How many of them were shorter than a full measurement."""
    shares: float = 0
    """The sum of their lengths, each as a share of a full measurement."""
    seconds: float = 0
    """Their measuring time, waits left out."""

    @classmethod
    def of(cls, reader: StoreReader) -> Self:
        shares, seconds = reader.shares(), float(reader.measuring_times().sum())
        return cls(reader.count, int((shares < FULL).sum()), sum(shares.tolist()), seconds)

    def add(self, share: float, seconds: float) -> None:
        """Count one more step."""
        self.steps, self.short = self.steps + 1, self.short + (share < FULL)
        self.shares, self.seconds = self.shares + share, self.seconds + seconds


@dataclass(frozen=True)
class Budget:
    """A number of full measurements, or else a time. The store's attributes keep it."""

    measurements: int
    """Under a time, as many as would fit if the stage took none."""
    seconds: float | None = None
    full: float = 1
    """Seconds of a full measurement's exposures."""
    shortest: float | None = None
    """Seconds of the shortest measurement's, if the campaign scouts."""
    overhead: float = 0
    """Seconds that each step is expected to take besides."""

    @classmethod
    def of(cls, reader: StoreReader) -> Self:
        return cls(**reader.attrs.get("budget_terms", {"measurements": reader.attrs["budget"]}))

    def attributes(self) -> dict[str, Any]:
        """What a store keeps of it."""
        return {"budget": self.measurements, "budget_terms": asdict(self)}

    @property
    def counts_steps(self) -> bool:
        """Whether each step uses one of its `measurements`."""
        return self.seconds is None and self.shortest is None

    @property
    def time(self) -> float:
        """Its seconds, or those of its full measurements."""
        return self.seconds or self.measurements * (self.full + self.overhead)

    def used(self, spent: Spent) -> float:
        """The share of it that is gone: 1 once it is spent."""
        if self.counts_steps:
            return min(1, spent.steps / max(self.measurements, 1))
        nominal = spent.shares * self.full + spent.steps * self.overhead
        return min(1, round((spent.seconds if self.seconds else nominal) / self.time, 9))

    def search_options(self, most: int) -> dict[str, Any]:
        """What a `Search` is told of it, if that can take at most so many results."""
        count = min(self.measurements, most) if self.seconds else self.measurements
        if self.shortest is None:
            return {"budget": count}
        scout = {"full": self.full, "shortest": self.shortest, "overhead": self.overhead}
        scout["travel_counts"] = bool(self.seconds)
        step = self.full + self.overhead
        seconds = max(self.time, step) if count == self.measurements else count * step
        return {"budget": seconds, "scout": scout}

    def __str__(self) -> str:
        if self.seconds:
            return f"{duration(self.seconds)} of measuring"
        return f"{self.measurements} {'full ' * (not self.counts_steps)}measurements"

    def tally(self, spent: Spent) -> str:
        """How far the campaign has come, in words."""
        if self.counts_steps:
            return f"{spent.steps} of {self.measurements} measured"
        measured = f"{spent.steps} measured" + f" ({spent.short} short)" * bool(spent.short)
        if self.seconds:
            return f"{measured} in {duration(spent.seconds)} of {duration(self.seconds)}"
        worth = math.floor(self.used(spent) * self.measurements + 1e-6)
        return f"{measured} for the cost of {worth} of {self.measurements} full ones"


def effort(spent: Spent, dose: float) -> str:
    """The time and the dose so far, in words."""
    return f"{duration(spent.seconds)}, with a dose of {duration(dose)}"
