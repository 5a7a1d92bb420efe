"""Everything a search was told, checked and kept in order. Its other state derives from this."""

import operator
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .limits import MAX_MEASUREMENTS, check_measurements
from .model.belief import Series
from .problem import Problem, Value
from .scouting.settings import FULL
from .spaces import Candidates

RECENT = 31
"""The overhead is the median of this many measurements' own."""


@dataclass(frozen=True, eq=False)
class Pick:
    """A point to measure, its row in the pool (if any), and why it was chosen."""

    point: np.ndarray
    index: int | None
    reason: str
    exposure: float | None = None
    """In seconds; None unless the search scouts."""


@dataclass(frozen=True)
class Evidence:
    """The history at one moment: a row per result, the `warm` earlier results first."""

    points: np.ndarray
    """(n, inputs), in the user's units."""
    values: np.ndarray
    """(n, outcomes), in the user's units, minimised outcomes negated; NaN where failed."""
    noise: np.ndarray
    """(n, outcomes) standard deviations; NaN where none was given."""
    lower_bound: np.ndarray
    spectra: list[np.ndarray | None]
    votes: np.ndarray
    """1 for good, -1 for bad, 0 for no vote."""
    struck: np.ndarray
    exclusions: list[np.ndarray]
    """Areas not to measure, each (2, inputs): the low and high corners."""
    warm: int
    planned: np.ndarray
    """(n, inputs): the points that were to be measured, where `points` were achieved."""
    shares: np.ndarray
    """Each exposure as a share of the full one; all 1 unless the search scouts."""

    def __len__(self) -> int:
        return len(self.points)

    @property
    def full(self) -> np.ndarray:
        """Which rows had a full exposure."""
        return self.shares >= FULL

    @property
    def failed(self) -> np.ndarray:
        """Which rows lack the value of an outcome or, if there are no outcomes, a spectrum."""
        if self.values.shape[1]:
            return np.asarray(np.isnan(self.values).any(axis=1))
        return np.array([one is None for one in self.spectra], dtype=bool)

    def usable(self, outcome: int, rejected: np.ndarray) -> Series:
        """An outcome's values, without those that failed, were struck out or were rejected."""
        values = self.values[:, outcome]
        rows = np.flatnonzero(np.isfinite(values) & ~self.struck & ~rejected)
        return Series(rows, self.points[rows], values[rows], self.noise[rows, outcome])

    def excluded(self, points: np.ndarray) -> np.ndarray:
        """Which of `points` lie in an area not to measure."""
        inside = np.zeros(len(points), dtype=bool)
        for low, high in self.exclusions:
            inside |= ((points >= low) & (points <= high)).all(axis=1)
        return inside

    def untried(self, candidates: Candidates, pending: np.ndarray) -> np.ndarray:
        """Which candidates are not measured, pending or excluded."""
        missed = self.planned[(self.planned != self.points).any(axis=1)]
        taken = candidates.among(np.vstack([self.points, missed, pending]))
        return ~(taken | self.excluded(candidates.points))

    def open(self, candidates: Candidates, pending: np.ndarray) -> np.ndarray:
        """Which candidates are untried, and no near-twin of a pending point."""
        twins = candidates.space.twins(candidates.points, pending)
        return self.untried(candidates, pending) & ~twins


def _by_row(values: Any) -> Iterable[Value]:
    """Results given as a column per outcome become a mapping per row."""
    if not isinstance(values, Mapping):
        return values
    if len({len(column) for column in values.values()}) > 1:
        raise ValueError("Every outcome needs the same number of earlier results.")
    return [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]


class History:
    """Takes results and people's acts. Nothing here fits a model, so replaying them is quick."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.space = problem, problem.space
        inputs, outcomes = len(self.space.names), len(problem.outcomes)
        self._pending = self._requests = np.empty((0, inputs))
        self._points, self._planned = np.empty((2, MAX_MEASUREMENTS, inputs))
        self._values, self._noise = np.empty((2, MAX_MEASUREMENTS, outcomes))
        self._lower_bound = np.zeros(MAX_MEASUREMENTS, dtype=bool)
        self._shares = np.ones(MAX_MEASUREMENTS)
        self._spectra: list[np.ndarray | None] = []
        self._spent, self._overheads = 0.0, deque[float](maxlen=RECENT)
        # Each act starts with the number of tells before it.
        self._votes: list[tuple[int, int, int]] = []
        self._strikes: list[tuple[int, int, int]] = []
        self._exclusions: list[tuple[int, list[np.ndarray]]] = []
        """After each exclusion or reopening, the areas that stood excluded."""
        self._warm = 0

    @property
    def steps(self) -> int:
        """The number of tells so far."""
        return len(self._spectra) - self._warm

    @property
    def spent(self) -> float:
        """The seconds of exposure, overhead and travel so far; 0 unless the search scouts."""
        return self._spent

    @property
    def overhead(self) -> float:
        """The seconds that recent measurements cost besides exposure and travel, if scouting."""
        scout = self.problem.scout
        return float(np.median(self._overheads or [scout.overhead if scout else 0]))

    @property
    def acts(self) -> tuple[int, int]:
        """The number of votes and strikes so far, and of exclusions and reopenings."""
        return len(self._votes) + len(self._strikes), len(self._exclusions)

    @property
    def requests(self) -> np.ndarray:
        """The requested points that have no result yet, (points, inputs), in order."""
        return self._requests.copy()

    def expect(self, point: Pick | ArrayLike) -> None:
        """Mark a point as being measured, so that it and its surroundings are not suggested."""
        self._pending = self._with(self._pending, self._point(point))

    def withdraw(self, point: Pick | ArrayLike) -> None:
        """Give up a pending point unmeasured, as if it had never been asked for."""
        self._pending = self._without(self._pending, self._point(point))

    def tell(
        self,
        pick: Pick | ArrayLike,
        value: Value = None,
        spectrum: ArrayLike | None = None,
        *,
        noise: Value = None,
        lower_bound: bool = False,
        planned: Pick | ArrayLike | None = None,
        exposure: float | None = None,
        seconds: float | None = None,
    ) -> None:
        """Record a result at any point. A value of None or NaN means the measurement failed.

        A search with no objective takes no value, and then it is a missing `spectrum` that does.
        `noise` is the value's standard deviation, if known; `lower_bound` says it saturated.
        `planned` is the pick that this settles, if the settings achieved were not quite its own.
        If the search scouts, `exposure` is the seconds it had, if not the pick's (for a point: the
        full one), and `seconds` all that it cost, if not that plus the overhead and the travel.
        """
        point, values = self._point(pick), self.problem.signed(value)
        if isinstance(noise, Mapping):
            noise = dict.fromkeys(self.problem.outcomes) | dict(noise)
        sd = self.problem.row(noise)
        if (sd < 0).any():
            raise ValueError("`noise` is a standard deviation, and cannot be negative.")
        curve = None if spectrum is None else np.array(spectrum, dtype=np.float32).ravel()
        curve = curve if curve is not None and np.isfinite(curve).any() else None
        aim = self.space.intended(point) if planned is None else self._point(planned)
        share, cost, overhead = self._timed(aim, exposure, seconds, [pick, planned])
        self._add(point, aim, values, sd, curve, lower_bound, share)
        self._spent += cost
        self._overheads.append(overhead)
        self._pending = self._without(self._pending, aim)
        self._requests = self._without(self._requests, aim)

    def warm_start(
        self, points: ArrayLike, values: Iterable[Value] | Mapping[str, ArrayLike]
    ) -> None:
        """Add earlier results, by row or by outcome. They use no budget and no step numbers."""
        if self.steps:
            raise ValueError("Earlier results must be given before the first tell.")
        table, rows = self.space.check(points), [self.problem.signed(v) for v in _by_row(values)]
        if len(table) != len(rows):
            raise ValueError(f"There are {len(table)} earlier points but {len(rows)} results.")
        check_measurements(self._warm + len(rows) + self.problem.budget)
        for point, row in zip(table, rows, strict=True):
            self._add(point, self.space.intended(point), row)
        self._warm += len(rows)

    def vote(self, pick: Pick | int, good: bool | None) -> None:
        """Call a measurement good or bad, or withdraw the vote with None."""
        mark = 0 if good is None else 1 if good else -1
        self._votes.append((self.steps, self._step(pick), mark))

    def strike(self, pick: Pick | int, struck: bool = True) -> None:
        """Leave a measurement out of every model, or take it back in."""
        self._strikes.append((self.steps, self._step(pick), struck))

    def request(self, point: ArrayLike) -> None:
        """Have the nearest point of the space measured next, even if it was before."""
        wanted, space = self._point(point), self.space
        slack = space.slack(wanted)
        inside = ((wanted >= space.low - slack) & (wanted <= space.high + slack)).all()
        inside &= space.inside(wanted[None])[0]
        if not inside or not len(nearest := space.snap(wanted[None])):
            raise ValueError(
                f"The requested point {wanted.tolist()} is outside the search's space."
            )
        if self.excluded(nearest)[0]:
            place = ", ".join(f"{n} = {v:g}" for n, v in zip(space.names, nearest[0], strict=True))
            raise ValueError(f"The nearest candidate, {place}, lies in an excluded area.")
        self._requests = self._with(self._requests, nearest[0])

    def exclude(self, area: Mapping[str, Sequence[float]]) -> None:
        """Never pick a point inside these ranges. An axis left out is excluded over its length."""
        areas = [*self.evidence().exclusions, self._corners(area)]
        self._exclusions.append((self.steps, areas))
        self._requests = self._requests[~self.excluded(self._requests)]

    def reopen(self, area: Mapping[str, Sequence[float]]) -> None:
        """Undo the exclusion of these same ranges. Any other that overlaps them still holds."""
        corners, before = self._corners(area), self.evidence().exclusions
        areas = [other for other in before if not np.array_equal(other, corners)]
        if len(areas) == len(before):
            raise ValueError(
                f"{dict(area)} is not excluded. Give the ranges as they were excluded."
            )
        self._exclusions.append((self.steps, areas))

    def excluded(self, points: np.ndarray) -> np.ndarray:
        """Which of the (m, inputs) points lie in an excluded area."""
        return self.evidence().excluded(points)

    def evidence(self, step: int | None = None) -> Evidence:
        """The history now, or just after `step` tells, before any act that followed them."""
        rows = self._warm + (self.steps if step is None else step)
        until = self.steps + 1 if step is None else step

        def latest(acts: list[tuple[int, int, int]]) -> np.ndarray:
            marks = np.zeros(rows, dtype=int)
            for when, target, mark in acts:
                if when < until:
                    marks[self._warm + target] = mark
            return marks

        return Evidence(
            self._points[:rows],
            self._values[:rows],
            self._noise[:rows],
            self._lower_bound[:rows],
            self._spectra[:rows],
            latest(self._votes),
            latest(self._strikes).astype(bool),
            next((areas for when, areas in reversed(self._exclusions) if when < until), []),
            self._warm,
            self._planned[:rows],
            self._shares[:rows],
        )

    def _timed(
        self, aim: np.ndarray, exposure: float | None, seconds: float | None, picks: list[object]
    ) -> tuple[float, float, float]:
        """A measurement's share of the full exposure, all that it cost, and its overhead."""
        scout, travel = self.problem.scout, self.problem.travel
        if scout is None:
            return 1.0, 0.0, 0.0
        if exposure is None:
            asked = (p.exposure for p in picks if isinstance(p, Pick) and p.exposure)
            exposure = next(asked, scout.full)
        if not 0 < exposure < np.inf or not 0 <= (seconds or 0) < np.inf:
            raise ValueError("`exposure` must be a time above 0, and `seconds` at least 0.")
        last = self._planned[len(self._spectra) - 1] if self.steps else aim
        busy = exposure + (float(travel.moving(last, aim)) if travel else 0)
        if seconds is None:
            counted = busy if scout.travel_counts else exposure
            return exposure / scout.full, counted + scout.overhead, scout.overhead
        return exposure / scout.full, seconds, max(seconds - busy, 0)

    def _add(
        self,
        point: np.ndarray,
        planned: np.ndarray,
        values: np.ndarray,
        noise: np.ndarray | float = np.nan,
        spectrum: np.ndarray | None = None,
        lower_bound: bool = False,
        share: float = 1.0,
    ) -> None:
        row = len(self._spectra)
        check_measurements(row + 1)
        self._points[row], self._values[row], self._noise[row] = point, values, noise
        self._planned[row], self._lower_bound[row], self._shares[row] = planned, lower_bound, share
        self._spectra.append(spectrum)

    def _corners(self, area: Mapping[str, Sequence[float]]) -> np.ndarray:
        names = self.space.names
        if not area or not set(area) <= set(names):
            raise ValueError(f"An excluded area needs a range for one or more of {list(names)}.")
        ends = [area.get(name, (-np.inf, np.inf)) for name in names]
        if any(np.shape(pair) != (2,) or np.isnan(pair).any() for pair in ends):
            raise ValueError("Each range of an excluded area needs two numbers.")
        corners, space = np.sort(ends).T, self.space
        return corners + [[-1], [1]] * space.slack(np.clip(corners, space.low, space.high))

    def _without(self, points: np.ndarray, point: np.ndarray) -> np.ndarray:
        return points[~self.space.same(points, point)] if len(points) else points

    def _with(self, points: np.ndarray, point: np.ndarray) -> np.ndarray:
        return points if self.space.same(points, point).any() else np.vstack([points, point])

    def _point(self, pick: Pick | ArrayLike) -> np.ndarray:
        points = self.space.check(pick.point if isinstance(pick, Pick) else pick)
        if len(points) != 1:
            raise ValueError(f"Give one point, with a number for each of {list(self.space.names)}.")
        return points[0]

    def _step(self, pick: Pick | int) -> int:
        if isinstance(pick, Pick):
            told = np.stack([self._points, self._planned])[:, self._warm : len(self._spectra)]
            steps = np.flatnonzero(self.space.same(told, pick.point).any(axis=0))
            if not len(steps):
                raise ValueError("This pick has no result yet. Tell it first.")
            return int(steps[-1])
        if not 0 <= operator.index(pick) < self.steps:
            raise ValueError(f"There is no step {pick}: {self.steps} were told, numbered from 0.")
        return int(pick)
