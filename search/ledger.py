"""The half of a search that listens: it checks what it is told, and appends it to the record."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .candidates import SAME
from .limits import check_measurements
from .problem import Problem, Value
from .record import Record


@dataclass(frozen=True, eq=False)
class Pick:
    """A point to measure, its row in the pool (if any), and why it was chosen."""

    point: np.ndarray
    index: int | None
    reason: str


def _by_row(values: Any) -> Iterable[Value]:
    """Results given as a column per outcome become a mapping per row."""
    if not isinstance(values, Mapping):
        return values
    if len({len(column) for column in values.values()}) > 1:
        raise ValueError("Every outcome needs the same number of earlier results.")
    return [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]


class Ledger:
    """Takes results and people's acts. Nothing here fits a model, so replaying them is quick."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.space = problem, problem.space
        self._record = Record(len(self.space.names), len(problem.outcomes))
        self._pending = self._requests = np.empty((0, len(self.space.names)))

    @property
    def steps(self) -> int:
        """The number of tells so far."""
        return self._record.steps

    @property
    def requests(self) -> np.ndarray:
        """The requested points that have no result yet, (points, inputs), in order."""
        return self._requests.copy()

    def expect(self, point: Pick | ArrayLike) -> None:
        """Mark a point as being measured, so that it and its surroundings are not suggested."""
        self._pending = self._with(self._pending, self._point(point))

    def withdraw(self, point: Pick | ArrayLike) -> None:
        """Give up a pending point unmeasured, as if it had never been asked for."""
        self._pending = self._pending[~self.space.same(self._pending, self._point(point))]

    def tell(
        self,
        pick: Pick | ArrayLike,
        value: Value,
        spectrum: ArrayLike | None = None,
        *,
        noise: Value = None,
        lower_bound: bool = False,
    ) -> None:
        """Record a result at any point. A value of None or NaN means the measurement failed.

        `noise` is the value's standard deviation, if known; `lower_bound` says it saturated.
        """
        point, values = self._point(pick), self.problem.signed(value)
        if isinstance(noise, Mapping):
            noise = dict.fromkeys(self.problem.outcomes) | dict(noise)
        sd = self.problem.row(noise)
        if (sd < 0).any():
            raise ValueError("`noise` is a standard deviation, and cannot be negative.")
        curve = None if spectrum is None else np.array(spectrum, dtype=np.float32).ravel()
        self._record.add(point, values, sd, curve, lower_bound)
        self.withdraw(point)
        self._requests = self._requests[~self.space.same(self._requests, point)]

    def warm_start(
        self, points: ArrayLike, values: Iterable[Value] | Mapping[str, ArrayLike]
    ) -> None:
        """Add earlier results, by row or by outcome. They use no budget and no step numbers."""
        if self.steps:
            raise ValueError("Earlier results must be given before the first tell.")
        table, rows = self.space.check(points), [self.problem.signed(v) for v in _by_row(values)]
        if len(table) != len(rows):
            raise ValueError(f"There are {len(table)} earlier points but {len(rows)} results.")
        check_measurements(self._record.warm + len(rows) + self.problem.budget)
        for point, row in zip(table, rows, strict=True):
            self._record.add(point, row)
        self._record.warm += len(rows)

    def vote(self, pick: Pick | int, good: bool | None) -> None:
        """Call a measurement good or bad, or withdraw the vote with None."""
        mark = 0 if good is None else 1 if good else -1
        self._record.votes.append((self.steps, self._step(pick), mark))

    def strike(self, pick: Pick | int, struck: bool = True) -> None:
        """Leave a measurement out of every model, or take it back in."""
        self._record.strikes.append((self.steps, self._step(pick), struck))

    def request(self, point: ArrayLike) -> None:
        """Have the nearest point of the space measured next, even if it was before."""
        wanted, space = self._point(point), self.space
        slack = SAME * space.span
        inside = ((wanted >= space.low - slack) & (wanted <= space.high + slack)).all()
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
        areas = [*self._record.evidence().exclusions, self._corners(area)]
        self._record.exclusions.append((self.steps, areas))
        self._requests = self._requests[~self.excluded(self._requests)]

    def reopen(self, area: Mapping[str, Sequence[float]]) -> None:
        """Undo the exclusion of these same ranges. Any other that overlaps them still holds."""
        corners, before = self._corners(area), self._record.evidence().exclusions
        areas = [other for other in before if not np.array_equal(other, corners)]
        if len(areas) == len(before):
            raise ValueError(
                f"{dict(area)} is not excluded. Give the ranges as they were excluded."
            )
        self._record.exclusions.append((self.steps, areas))

    def excluded(self, points: np.ndarray) -> np.ndarray:
        """Which of the (m, inputs) points lie in an excluded area."""
        return self._record.evidence().excluded(points)

    def _corners(self, area: Mapping[str, Sequence[float]]) -> np.ndarray:
        names = self.space.names
        if not area or not set(area) <= set(names):
            raise ValueError(f"An excluded area needs a range for one or more of {list(names)}.")
        ends = [area.get(name, (-np.inf, np.inf)) for name in names]
        if any(np.shape(pair) != (2,) or np.isnan(pair).any() for pair in ends):
            raise ValueError("Each range of an excluded area needs two numbers.")
        return np.sort(ends).T + np.outer([-SAME, SAME], self.space.span)

    def _with(self, points: np.ndarray, point: np.ndarray) -> np.ndarray:
        return points if self.space.same(points, point).any() else np.vstack([points, point])

    def _point(self, pick: Pick | ArrayLike) -> np.ndarray:
        points = self.space.check(pick.point if isinstance(pick, Pick) else pick)
        if len(points) != 1:
            raise ValueError(f"Give one point, with a number for each of {list(self.space.names)}.")
        return points[0]

    def _step(self, pick: Pick | int) -> int:
        if isinstance(pick, Pick):
            told = self._record.evidence().points[self._record.warm :]
            steps = np.flatnonzero(self.space.same(told, pick.point))
            if not len(steps):
                raise ValueError("This pick has no result yet. Tell it first.")
            return int(steps[-1])
        if not 0 <= operator.index(pick) < self.steps:
            raise ValueError(f"There is no step {pick}: {self.steps} were told, numbered from 0.")
        return int(pick)
