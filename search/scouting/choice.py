"""A scouting search's choice: where to measure next, and for how long."""

from functools import cached_property

import numpy as np

from ..choice import Choice, Exhausted, narrowed
from ..limits import MAX_MEASUREMENTS
from .landings import first_landing
from .objectives import added_noise
from .settings import Scout

REPEATS = (0, 2, 4, 6, 10)
"""The steps, counted from the initial design's end, that repeat the last point to learn the noise.
From there on it is every power of two, if the last exposure was short."""
SURE, PATIENCE = 0.6, 20.0
"""A full exposure is taken at this chance of a first landing, if short ones cost next to nothing.
That bar has halved after the time of `PATIENCE` full measurements."""
CLOSER = 2.0
"""A likely cap gets a short exposure at this many times the chance a second of a full one."""
SURCHARGE = 0.15
"""The share of a full measurement that each short one is charged, for the full ones it leads to."""
GROWTH = 600
"""A measurement takes at least the time spent so far over this, which keeps their number down."""
OFTEN = 64
"""Landings are weighed at each step at first, and at one step fewer for each this many results."""
CLOSING = 16
"""The findings are checked for full exposures once the time left holds this many or fewer."""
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
        self.scout, self.choice, self.view, self.overhead = scout, choice, choice.view, overhead
        self.spent = spent + len(self.view.pending) * (scout.full + overhead)
        """In seconds, as if every pending point were a full measurement."""
        self.left = self.view.problem.seconds - self.spent

    def best(self) -> tuple[np.ndarray, str, float]:
        """The point, the reason for it, and the exposure."""
        view, full = self.view, self.scout.full
        if (point := self._lacking()) is not None:
            return point, "a full exposure of a finding that has none, before time runs out", full
        if (point := self._repeat()) is not None:
            early = view.step - view.initial in REPEATS
            exposure = first_exposure(self.scout) if early else self._usual
            return point, "a repeat, to learn the noise of short exposures", exposure
        if (point := self._likeliest(self._again, self._bar, full)) is not None:
            return point, "a full exposure of a summit that short ones found", full
        bar = CLOSER * self._bar * self._cheapness
        if (point := self._likeliest(view.open, bar, self._usual)) is not None:
            return (
                point,
                "a closer look at a summit, before its full exposure",
                self._exposure(point),
            )
        try:
            point, reason = self.choice.best(self.overhead + self._usual)
        except Exhausted:
            if not len(where := np.flatnonzero(narrowed(view, self._again))):
                raise
            chances = first_landing(view)[where] if self._modelled else np.zeros(len(where))
            point = view.candidates.points[where[chances.argmax()]]
            return point, "a full exposure; every candidate has been scouted", full
        return point, reason, self._exposure(point)

    @cached_property
    def _usual(self) -> float:
        """The exposure of late, in seconds: one of the choices."""
        shares, exposures = np.sort(self.view.evidence.shares[-12:]), self.scout.exposures
        share = shares[len(shares) // 3] if len(shares) else 1
        return float(exposures[np.abs(np.log(share * self.scout.full / exposures)).argmin()])

    @property
    def _cheapness(self) -> float:
        """The time of a usual measurement, as a share of a full one's."""
        return (self._usual + self.overhead) / (self.scout.full + self.overhead)

    @property
    def _bar(self) -> float:
        """The chance of a first landing that is worth a full exposure now."""
        waited = self.spent / (self.scout.full + self.overhead)
        return SURE * (1 - 0.7 * self._cheapness) / (1 + waited / PATIENCE)

    @property
    def _modelled(self) -> bool:
        return bool(self.view.problem.objectives) and self.view.ready

    @cached_property
    def _chances(self) -> np.ndarray:
        """Each candidate's chance of a first landing; 0 at the steps that do not weigh it."""
        view, full = self.view, self.view.evidence.full
        due = not view.step % (1 + view.step // OFTEN) or full[-2:].tolist() == [False, True]
        if not (due and self._modelled and view.step - view.initial > REPEATS[-2]) or full.all():
            return np.zeros(len(view.candidates))
        return first_landing(view) * view.chance

    def _likeliest(self, among: np.ndarray, bar: float, exposure: float) -> np.ndarray | None:
        """Of the candidates whose chance passes the bar, the one with most of it per second."""
        if not (likely := self._chances >= bar).any():
            return None
        if not len(where := np.flatnonzero(likely & narrowed(self.view, among))):
            return None
        points = self.view.candidates.points[where]
        return points[(self._chances[where] / (exposure + self._fixed(points))).argmax()]

    def _fixed(self, points: np.ndarray) -> np.ndarray:
        """The seconds that measuring each of the points costs, besides the exposure."""
        travel, here = self.view.problem.travel, self.choice.here
        moving = travel.moving(here, points) if travel and here is not None else 0
        return np.full(points.shape[:-1], self.overhead) + moving

    @cached_property
    def _again(self) -> np.ndarray:
        """Which candidates may be given a full exposure, scouted or not."""
        view, evidence = self.view, self.view.evidence
        places = view.candidates.locate(evidence.planned[evidence.warm :])
        free = np.bincount(places[places >= 0], minlength=len(view.candidates)) < TRIES
        done = np.vstack(
            [evidence.planned[evidence.warm :][evidence.full[evidence.warm :]], view.pending]
        )
        return free & ~view.candidates.among(done) & ~evidence.excluded(view.candidates.points)

    def _repeat(self) -> np.ndarray | None:
        view, evidence = self.view, self.view.evidence
        since = view.step - view.initial
        if len(self.scout.exposures) == 1 or len(evidence) == evidence.warm or self._ending:
            return None
        late = since > REPEATS[-1] and not since & (since - 1) and not evidence.full[-1]
        point = evidence.planned[-1]
        if since not in REPEATS and not late:
            return None
        barred = evidence.excluded(point[None]) | view.problem.space.same(view.pending, point).any()
        return None if barred[0] else point

    @cached_property
    def _full_cost(self) -> float:
        """The seconds that a full measurement takes of the budget, half way across the space."""
        space, travel = self.view.problem.space, self.view.problem.travel
        counted = travel and self.scout.travel_counts
        moving = float(travel.moving(space.low, space.high)) / 2 if travel and counted else 0.0
        return self.scout.full + self.overhead + moving

    @property
    def _ending(self) -> bool:
        """Whether only full exposures are left: a short one's find could not be followed up."""
        rows = MAX_MEASUREMENTS - len(self.view.evidence) - len(self.view.pending)
        crowded = self.left >= rows * (self.scout.full + self.overhead)
        return bool(self.view.ready and 0 < self.left < 2 * self._full_cost) or crowded

    def _lacking(self) -> np.ndarray | None:
        """The best finding without a full exposure, once time is short for them all."""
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
        exposures, fixed = scout.exposures, float(self._fixed(point))
        if self._ending or view.noise is None:
            return scout.full
        if not view.noise.pairs:
            return first_exposure(scout)
        short = exposures < scout.full
        cost = exposures + fixed + short * SURCHARGE * (scout.full + fixed)
        extra = view.noise.excess(shares := exposures / scout.full) ** 2
        if view.ready:
            own = extra * self.choice.strategy.noisiness(view, point)
            extra = np.maximum(own, added_noise(view, point, shares))
        rate = self._sound / (1 + extra) / cost
        rate[short & (exposures + fixed < self.spent / GROWTH)] = 0
        best = int(rate.argmax())
        chance = self._chances[view.candidates.nearest(point[None])[0]]
        return (
            scout.full
            if chance / self._bar + rate[-1] / rate[best] >= 1
            else float(exposures[best])
        )

    @cached_property
    def _sound(self) -> np.ndarray:
        """For each exposure, the share of results that neither failed nor were rejected."""
        evidence, exposures = self.view.evidence, self.scout.exposures
        apart = np.abs(np.log(evidence.shares[:, None] * self.scout.full / exposures))
        nearest, spoiled = apart.argmin(axis=1), self.view.spoiled
        count, bad = (np.bincount(nearest, w, len(exposures)) for w in (None, spoiled))
        usual = spoiled.mean()
        return 1 - (bad + 4 * usual) / (count + 5)
