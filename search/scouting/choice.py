"""A scouting search's choice: where to measure next, and for how long."""

from functools import cached_property

import numpy as np

from ..choice import Choice, Exhausted, narrowed
from ..limits import MAX_MEASUREMENTS
from .objectives import first_landing
from .settings import Scout

REPEATS = (0, 2, 4, 6, 10)
"""The steps, counted from the initial design's end, that repeat the last point to learn the noise.
From there on it is every power of two, if the last exposure was short."""
SURE = 0.5
"""A summit gets a full exposure once that is this likely to be its region's first."""
SURCHARGE = 0.1
"""The share of a full measurement that each short one is charged, for the full ones it leads to."""
GROWTH = 600
"""A measurement takes at least the time spent so far over this, which keeps their number down."""
CLOSING = 24
"""The regions are checked for full exposures once the time left holds this many or fewer."""
TRIES = 3
"""A point is not chosen again after this many results, so a detector that falls short ends it."""


def first_exposure(scout: Scout) -> float:
    """The exposure until the noise is known: about half the overhead, so it costs little more."""
    short = scout.exposures[:-1] if len(scout.exposures) > 1 else scout.exposures
    wanted = max(scout.overhead / 2, scout.full / 16)
    return float(short[np.abs(np.log(short / min(wanted, scout.full / 4))).argmin()])


class Scouting:
    """Adds repeats, full exposures at the summits and an exposure to a strategy's choice."""

    def __init__(self, scout: Scout, choice: Choice, spent: float, overhead: float) -> None:
        self.scout, self.choice, self.view = scout, choice, choice.view
        self.overhead = overhead
        self.spent = spent + len(self.view.pending) * (scout.full + overhead)
        """In seconds, as if every pending point were a full measurement."""
        self.left = self.view.problem.seconds - self.spent

    def best(self) -> tuple[np.ndarray, str, float]:
        """The point, the reason for it, and the exposure."""
        view, full = self.view, self.scout.full
        if (point := self._lacking()) is not None:
            return point, "a full exposure of a region that has none, before time runs out", full
        if (point := self._repeat()) is not None:
            early = view.step - view.initial in REPEATS
            exposure = first_exposure(self.scout) if early else view.evidence.shares[-1] * full
            return point, "a repeat, to learn the noise of short exposures", exposure
        if (point := self._summit(SURE)) is not None:
            return point, "a full exposure of a summit that short ones found", full
        try:
            point, reason = self.choice.best(self.overhead + self._usual)
        except Exhausted:
            if (point := self._summit(0.0)) is None:
                raise
            return point, "a full exposure; every candidate has been scouted", full
        return point, reason, self._exposure(point)

    @cached_property
    def _usual(self) -> float:
        """The exposure of late, in seconds."""
        shares = self.view.evidence.shares[-9:]
        return self.scout.full * float(np.median(shares)) if len(shares) else self.scout.full

    def _moving(self, points: np.ndarray) -> np.ndarray:
        """The seconds from where the stage will be to each of the points."""
        travel, here = self.view.problem.travel, self.choice.here
        return travel.moving(here, points) if travel and here is not None else 0 * points[..., 0]

    @cached_property
    def _again(self) -> np.ndarray:
        """Which candidates may be given a full exposure, scouted or not."""
        view, evidence = self.view, self.view.evidence
        places = view.candidates.nearest(evidence.planned)
        tries = np.bincount(places, minlength=len(view.candidates))
        done = view.candidates.among(np.vstack([evidence.planned[evidence.full], view.pending]))
        return ~done & (tries < TRIES) & ~evidence.excluded(view.candidates.points)

    def _repeat(self) -> np.ndarray | None:
        view, evidence = self.view, self.view.evidence
        since = view.step - view.initial
        if len(self.scout.exposures) == 1 or len(evidence) == evidence.warm or self._ending:
            return None
        late = since > REPEATS[-1] and not since & (since - 1) and not evidence.full[-1]
        point = evidence.planned[-1]
        barred = evidence.excluded(point[None]) | view.problem.space.same(view.pending, point).any()
        return point if (since in REPEATS or late) and not barred[0] else None

    def _summit(self, least: float) -> np.ndarray | None:
        """The best place for a full exposure, if its chance to be a region's first is enough."""
        view, evidence = self.view, self.view.evidence
        due = not view.step % (1 + view.step // 32) or (len(evidence) and evidence.full[-1])
        modelled = view.ready and bool(view.problem.objectives)
        if least and not (modelled and due and view.step - view.initial > REPEATS[-1]):
            return None
        if not len(where := np.flatnonzero(narrowed(view, self._again))):
            return None
        points = view.candidates.points[where]
        chance = (first_landing(view) * view.chance)[where] if modelled else np.ones(len(where))
        rate = chance / (self.scout.full + self.overhead + self._moving(points))
        best = np.where(chance >= least, rate, -1).argmax()
        return points[best] if chance[best] >= least else None

    @cached_property
    def _full_cost(self) -> float:
        """The seconds that a full measurement takes, half way across the space."""
        space, travel = self.view.problem.space, self.view.problem.travel
        moving = float(travel.moving(space.low, space.high)) / 2 if travel else 0.0
        return self.scout.full + self.overhead + moving

    @property
    def _ending(self) -> bool:
        """Whether only full exposures are left: a short one's find could not be followed up."""
        rows = MAX_MEASUREMENTS - len(self.view.evidence) - len(self.view.pending)
        crowded = self.left >= rows * (self.scout.full + self.overhead)
        return bool(self.view.ready and 0 < self.left < 2 * self._full_cost) or crowded

    def _lacking(self) -> np.ndarray | None:
        """The peak of the best region without a full exposure, once time is short for them all."""
        view = self.view
        if not view.ready or not 0 < self.left <= CLOSING * self._full_cost:
            return None
        peaks = self.choice.strategy.unconfirmed(view)
        if not len(peaks) or self.left > (len(peaks) + 2) * self._full_cost:
            return None
        free = self._again[view.candidates.nearest(peaks)]
        return peaks[free.argmax()] if free.any() else None

    def _exposure(self, point: np.ndarray) -> float:
        """The exposure that tells most about this point per second."""
        scout, view = self.scout, self.view
        exposures, fixed = scout.exposures, self.overhead + float(self._moving(point))
        if self._ending or view.noise is None:
            return scout.full
        if not view.noise.pairs:
            return first_exposure(scout)
        short = exposures < scout.full
        cost = exposures + fixed + short * SURCHARGE * (scout.full + fixed)
        noisiness = self.choice.strategy.noisiness(view, point) if view.ready else 1.0
        extra = view.noise.excess(exposures / scout.full) ** 2 * noisiness
        rate = self._sound / (1 + extra) / cost
        rate[short & (exposures + fixed < self.spent / GROWTH)] = 0
        return float(exposures[rate.argmax()])

    @cached_property
    def _sound(self) -> np.ndarray:
        """For each exposure, the share of results that neither failed nor were rejected."""
        evidence, exposures = self.view.evidence, self.scout.exposures
        apart = np.abs(np.log(evidence.shares[:, None] * self.scout.full / exposures))
        nearest, spoiled = apart.argmin(axis=1), self.view.spoiled
        count, bad = (np.bincount(nearest, w, len(exposures)) for w in (None, spoiled))
        usual = spoiled.mean()
        return 1 - (bad + 4 * usual) / (count + 5)
