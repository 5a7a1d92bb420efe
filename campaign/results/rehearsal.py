"""What a rehearsal's runs say about strategy and budget, beside a plain raster."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from ...common.numbers import duration, number
from ...search import Travel
from ...search.scoring import Truth
from ..budget import FULL

RASTER, COARSE, SCOUTING = "raster", "coarse raster", " with scout"
ENOUGH = 0.9
"""The share of the regions, on average over seeds, that the advised budget finds."""


@dataclass(frozen=True)
class Clock:
    """What measurements cost: seconds or, if the exposure is not known, 1 each."""

    limit: float
    full: float = 1
    overhead: float = 0
    travel: Travel | None = None
    is_time: bool = False

    def ends(self, points: np.ndarray, shares: np.ndarray | float = 1) -> np.ndarray:
        """When each of some measurements, taken in turn, is over."""
        costs = np.zeros(len(points)) + shares * self.full + self.overhead
        if self.travel:
            costs[1:] += self.travel.moving(points[:-1], points[1:])
        return costs.cumsum()

    def waits(self, truth: Truth, points: np.ndarray, shares: np.ndarray | float = 1) -> np.ndarray:
        """When each region gets a full measurement; one step past the limit if it never does."""
        ends, never = self.ends(points, shares), self.limit + self.full + self.overhead
        counts = (ends <= self.limit * (1 + 1e-9)) & (shares >= FULL)
        hits = truth.caps[:, truth.nearest(points)] & counts
        return np.where(hits, ends, never).min(axis=1, initial=never)

    def show(self, amount: float) -> str:
        """A time, or a number of measurements."""
        return duration(amount) if self.is_time else str(math.ceil(amount))

    def __str__(self) -> str:
        moves = "and the stage's travel" if self.travel else "but no travel (give --speed)"
        times = f"{number(self.full, 3)} s of exposure, {number(self.overhead, 3)} s of overhead"
        return f"A full measurement counts as {times}, {moves}."


@dataclass(frozen=True)
class Rehearsal:
    """For each way to measure, when it had a full measurement of each region: (seeds, regions)."""

    waits: dict[str, np.ndarray]
    clock: Clock
    candidates: int
    whole: float
    """What a raster of every point costs."""

    @classmethod
    def of(
        cls, truth: Truth, clock: Clock, runs: Iterable[tuple[str, np.ndarray, np.ndarray]]
    ) -> Self:
        """From each run's name, points and their shares of a full measurement."""
        waits: dict[str, list[np.ndarray]] = {}
        for name, points, shares in runs:
            waits.setdefault(name, []).append(clock.waits(truth, points, shares))
        order = np.lexsort(truth.points.T)
        waits[RASTER] = [clock.waits(truth, scan) for scan in _rasters(truth.points)]
        whole = float(clock.ends(truth.points[order])[-1])
        if whole > clock.limit and np.issubdtype(truth.pixels.dtype, np.integer):
            waits[COARSE] = _coarse_waits(truth, clock, order)
        table = {name: np.array(rows) for name, rows in waits.items() if rows}
        return cls(table, clock, len(order), whole)

    @property
    def regions(self) -> int:
        return self.waits[RASTER].shape[1]

    @property
    def ranking(self) -> list[str]:
        return sorted(self.waits, key=lambda name: self.waits[name].mean())

    def found(self, name: str, moments: np.ndarray | float) -> np.ndarray:
        """The share of the regions found by each of some moments: (seeds, moments)."""
        return (self.waits[name][..., None] <= np.multiply(moments, 1 + 1e-9)).mean(axis=1)

    def needed(self, name: str) -> float | None:
        """The least budget that finds enough of the regions, if the one tried does."""
        waits = np.sort(self.waits[name], axis=None)
        wait = float(waits[math.ceil(ENOUGH * len(waits) - 1e-9) - 1])
        if wait > self.clock.limit * (1 + 1e-9):
            return None
        # These two fit themselves to the budget, so a smaller one would not do the same.
        return self.clock.limit if name == COARSE or name.endswith(SCOUTING) else wait

    def wait(self, name: str) -> tuple[float, float]:
        """The mean wait for a region, and its standard error over seeds."""
        means = self.waits[name].mean(axis=1)
        return means.mean(), means.std(ddof=1) / len(means) ** 0.5 if len(means) > 1 else math.nan

    def table(self) -> tuple[list[str], list[list[str]]]:
        clock, limit = self.clock, self.clock.show(self.clock.limit)
        wait = "mean wait (s)" if clock.is_time else "mean wait"
        return ["strategy", wait, f"found in {limit}", f"budget for {ENOUGH:.0%}"], [
            [
                name,
                "{:.1f} ± {:.1f}".format(*self.wait(name)).removesuffix(" ± nan"),
                f"{self.found(name, clock.limit).mean():.0%}",
                clock.show(needed) if (needed := self.needed(name)) else f"over {limit}",
            ]
            for name in self.ranking
        ]

    def notes(self) -> list[str]:
        """What the figures assume."""
        simulated = "Short exposures are simulated from the map, by a model of its noise."
        scouts = any(name.endswith(SCOUTING) for name in self.waits)
        return [str(self.clock)] * self.clock.is_time + [simulated] * scouts

    def advice(self) -> str:
        (best, *others), clock = self.ranking, self.clock
        use = f"Use {best}"
        if best in (RASTER, COARSE):
            use = f"No search beats a plain raster here. Use a {best}"
        elif best + SCOUTING in others:
            use = f"Use {best} without `scout`"
        if needed := self.needed(best):
            sentences = [f"{use}, with a budget of at least {clock.show(needed)}."]
        else:
            sentences = [
                f"{use}, with a budget over {clock.show(clock.limit)}: that finds "
                f"{self.found(best, clock.limit).mean():.0%} of the regions. Raise `budget` and "
                "rehearse again to learn what it takes."
            ]
        if close := [name for name in others if self._is_close(name, best)]:
            sentences.append(f"On these seeds {' and '.join(close)} did about as well.")
        raster = f"A raster of all {self.candidates} points"
        if self.whole <= clock.limit * (1 + 1e-9):
            sentences.append(
                f"{raster} fits in the budget and misses nothing, so the raster wins unless you "
                f"need the regions before {clock.show(self.whole)}."
            )
        elif clock.is_time:
            sentences.append(f"{raster} would take {clock.show(self.whole)}.")
        return " ".join(sentences)

    def _is_close(self, one: str, best: str) -> bool:
        (wait, error), (least, its_error) = self.wait(one), self.wait(best)
        return wait - least < 2 * math.hypot(*np.nan_to_num([error, its_error]))


def _rasters(points: np.ndarray) -> Iterator[np.ndarray]:
    """A raster from each corner of the two slowest axes: which one is near a region is luck."""
    signs = np.ones(points.shape[1])
    for corner in product((1, -1), repeat=min(2, len(signs))):
        signs[-2:] = corner
        yield points[np.lexsort((signs * points).T)]


def _coarse_waits(truth: Truth, clock: Clock, order: np.ndarray) -> list[np.ndarray]:
    """The waits of the finest raster of every so many points that fits, shifted in each way.

    Whether one such grid hits a region is luck, so its shifts stand in for seeds.
    """
    pixels, points = truth.pixels[order], truth.points[order]
    for stride in range(2, int(pixels.max()) + 2):
        shifts = np.unique(pixels % stride, axis=0, return_inverse=True)[1]
        scans = [points[shifts == shift] for shift in range(shifts.max() + 1)]
        if np.median([clock.ends(scan)[-1] for scan in scans]) <= clock.limit:
            return [clock.waits(truth, scan) for scan in scans]
    return []
