"""A search at one moment, as a strategy sees it. Everything is computed on first use."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy.special import ndtr

from .gate.classifier import REJECTED, TRUSTED
from .history import Evidence
from .model.belief import Belief, Models, Series
from .model.fitter import Fitter
from .model.fitters import Map
from .model.fitters.labels import Labels
from .model.terrain import CAP, Hills, Terrain
from .problem import Problem
from .scouting.noise import Noise
from .spaces import Candidates

Result = TypeVar("Result")


class View:
    """The evidence, the candidates and the beliefs about them. Objectives are all maximised."""

    def __init__(
        self,
        problem: Problem,
        models: Models,
        evidence: Evidence,
        doubt: np.ndarray,
        pending: np.ndarray,
        initial: int,
        noise: Noise | None = None,
    ) -> None:
        self.problem, self._models, self.candidates = problem, models, models.candidates
        self.evidence, self.pending, self.initial = evidence, pending, initial
        self.noise = noise
        """The noise at each exposure, as learned at the last refit; None unless scouting."""
        self.step = len(evidence) - evidence.warm + len(pending)
        """The number of the pick being made, from 0."""
        self.rejected, self._trusted = doubt > REJECTED, doubt < TRUSTED
        """Which rows of the evidence the gate keeps out of the models, and which it is sure of."""
        self._results: dict[object, Any] = {}

    def once(self, compute: Callable[["View"], Result]) -> Result:
        """`compute(view)`, worked out once for this view: for a strategy's methods to share."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        return self._results[compute]

    def rng(self, purpose: str = "score") -> np.random.Generator:
        """A fresh generator that depends only on the seed, the step and the purpose."""
        return self.problem.rng(self.step, purpose)

    @cached_property
    def open(self) -> np.ndarray:
        """Which candidates may be picked: not measured, pending or excluded."""
        return self.evidence.open(self.candidates, self.pending)

    def gaps(self, where: np.ndarray) -> np.ndarray:
        """The scaled distance from candidates to the nearest measured or pending point."""
        taken = Candidates(self.problem.space, np.vstack([self.evidence.points, self.pending]))
        if not len(taken):
            return np.ones(len(where))
        unit = self.candidates.unit[where]
        return np.linalg.norm(unit - taken.unit[taken.closest(unit, 1)[:, 0]], axis=1)

    @cached_property
    def outcomes(self) -> dict[str, Belief]:
        """The belief about each outcome that has enough values."""
        usable = self.noise.usable if self.noise else Evidence.usable
        beliefs = {
            name: self._models.outcome(i, usable(self.evidence, i, self.rejected), self.pending)
            for i, name in enumerate(self.problem.outcomes)
        }
        return {name: belief for name, belief in beliefs.items() if belief is not None}

    @property
    def ready(self) -> bool:
        """Whether every objective has a belief. A strategy is only asked once they do."""
        return self.problem.objectives.keys() <= self.outcomes.keys()

    @property
    def beliefs(self) -> list[Belief]:
        """The belief about each objective."""
        return [self.outcomes[name] for name in self.problem.objectives]

    @property
    def belief(self) -> Belief:
        """The belief about the first objective, usually the only one."""
        return self.beliefs[0]

    @cached_property
    def feasible(self) -> np.ndarray:
        """Which rows of the evidence met the constraints on features."""
        return self.problem.feasible(self.evidence.values)

    @cached_property
    def best(self) -> float:
        """The best value, measured or pending, that meets the constraints; else the worst."""
        met = self.feasible[self.belief.rows]
        if len(self.pending):
            met = np.concatenate([met, self.allowed(self.pending) > 0.5])
        return float(self.belief.values.max(where=met, initial=self.belief.values.min()))

    def allowed(self, points: np.ndarray | None = None) -> np.ndarray:
        """The chance that the constraints on features hold, at points or else the candidates."""
        chance = np.ones(len(self.candidates if points is None else points))
        for limit in self.problem.constraints:
            if belief := self.outcomes.get(name := str(limit.feature)):
                low, high = sorted(self.problem.outcomes[name] * end for end in limit.bounds)
                chance *= belief.between(low, high, points)
        return chance

    @cached_property
    def spoiled(self) -> np.ndarray:
        """Which rows of the evidence failed or were rejected, and were not struck out."""
        return (self.evidence.failed | self.rejected) & ~self.evidence.struck

    def _label(self, name: str, fitter: Fitter, values: np.ndarray) -> Belief | None:
        rows = np.flatnonzero(~self.evidence.struck)
        series = Series(rows, self.evidence.points[rows], values[rows], np.full(len(rows), np.nan))
        return self._models.label(name, fitter, series)

    @cached_property
    def _spoiled(self) -> Belief | None:
        if not self.spoiled.any():
            return None
        return self._label("spoiled", Labels(), self.spoiled.astype(float))

    @cached_property
    def confirmed(self) -> np.ndarray:
        """The candidates at, or nearest to, a sound result that met the constraints."""
        rows = self.feasible & ~self.spoiled & ~self.evidence.struck & self._trusted
        nearest = self.candidates.nearest(self.evidence.points[rows])
        return np.bincount(nearest, minlength=len(self.candidates)) > 0

    @cached_property
    def _full_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of this search's sound full exposures, and the candidate nearest to each."""
        rows = np.flatnonzero(self.evidence.full & ~self.spoiled & ~self.evidence.struck)
        rows = rows[rows >= self.evidence.warm]
        return rows, self.candidates.nearest(self.evidence.points[rows])

    def full_step(self, where: np.ndarray) -> int | None:
        """The step of the best sound full exposure at the candidates `where`, if there is one."""
        rows, places = self._full_rows
        if not len(rows := rows[np.isin(places, where)]):
            return None
        return int(rows[self.evidence.values[rows, 0].argmax()]) - self.evidence.warm

    @cached_property
    def in_full(self) -> np.ndarray:
        """The candidates at, or nearest to, a sound full exposure or a pending point."""
        nearest = np.append(self._full_rows[1], self.candidates.nearest(self.pending))
        return np.bincount(nearest, minlength=len(self.candidates)) > 0

    def sound(self, points: np.ndarray | None = None) -> np.ndarray | None:
        """The chance that a measurement neither fails nor is rejected; None if none has been."""
        if (belief := self._spoiled) is None:
            return None
        mean, sd = belief.at(points)
        return ndtr((belief.warp.forward(np.array(0.5)) - mean) / np.sqrt(sd**2 + belief.noise))

    @cached_property
    def _sides(self) -> Belief | None:
        if not self.evidence.votes.any():
            return None
        unit = self.problem.space.scale(self.evidence.points)
        sides = self.problem.gate.sides(self.evidence.votes, unit)
        return None if sides is None else self._label("sides", Map(), sides)

    def side(self, points: np.ndarray | None = None) -> np.ndarray | None:
        """The gate by position, negative on the bad side; None unless it is at work."""
        return self._sides and self._sides.warp.inverse(self._sides.at(points)[0])

    @cached_property
    def chance(self) -> np.ndarray:
        """For each candidate, the chance of a sound measurement that meets the constraints."""
        sound = self.sound()
        return self.allowed() if sound is None else self.allowed() * sound

    @cached_property
    def measured(self) -> np.ndarray:
        """The candidate nearest to each of the first objective's results, then each pending one."""
        points = self.evidence.points[self.belief.rows]
        return self.candidates.nearest(np.vstack([points, self.pending]))

    @cached_property
    def terrain(self) -> Terrain:
        """The first objective's posterior mean, split into hills."""
        return Terrain(self.belief, self.candidates, self.viable, self.measured)

    def _voted_down(self) -> np.ndarray:
        """The candidates on hills whose best measurements were voted bad, and not outvoted.

        The gate by position leaves bad values in the model, where they raise hills of their own.
        """
        belief, neighbours = self.belief, self.candidates.neighbours
        height = (belief.mean + belief.mean[neighbours].sum(axis=1)) / (1 + neighbours.shape[1])
        hills, votes = Hills(height, neighbours), self.evidence.votes[belief.rows]
        measured = self.measured[: len(belief.rows)]

        def highest(places: np.ndarray) -> np.ndarray:
            levels = np.full(len(hills.peaks), np.median(belief.mean))
            np.maximum.at(levels, hills.hill[places], belief.mean[places])
            return levels - np.median(belief.mean)

        bad, good = highest(measured[votes < 0]), highest(measured[votes > 0])
        return ((bad > good) & (bad >= (1 - CAP) * highest(measured)))[hills.hill]

    @cached_property
    def viable(self) -> np.ndarray:
        """Which candidates are likelier than not to be sound, allowed and inside the gate."""
        viable = self.chance >= 0.5
        viable = viable if viable.all() else viable | self.confirmed
        hilly = self.problem.gate.by == "position" and self.problem.objectives and self.ready
        if hilly and (self.evidence.votes < 0).any():
            viable = viable & ~self._voted_down()
        return viable if (side := self.side()) is None else viable & (side > 0)
