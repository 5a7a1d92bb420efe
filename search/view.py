"""A search at one moment, as a strategy sees it. Everything is computed on first use."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from .belief import Belief
from .epoch import Epoch
from .fitters import Map
from .fitters.labels import Labels
from .hills import Hills
from .record import Evidence
from .refits import usable
from .scoring import CAP
from .sequences import generator


class View:
    """The evidence, the candidates and the beliefs about them. Objectives are all maximised."""

    def __init__(self, epoch: Epoch, evidence: Evidence, pending: np.ndarray, initial: int) -> None:
        self.problem, self.candidates = epoch.problem, epoch.candidates
        self.evidence, self.pending, self.initial = evidence, pending, initial
        self.step = len(evidence) - evidence.warm + len(pending)
        """The number of the pick being made, from 0."""
        self.memo: dict[str, Any] = {}
        """For a strategy to share work between its methods. It lasts for this moment only."""
        self._epoch = epoch

    def rng(self, purpose: str = "score") -> np.random.Generator:
        """A fresh generator that depends only on the seed, the step and the purpose."""
        return generator(self.problem.seed, self.step, purpose)

    @cached_property
    def open(self) -> np.ndarray:
        """Which candidates may be picked: not measured, pending or excluded."""
        return self.evidence.open(self.candidates, self.pending)

    @cached_property
    def rejected(self) -> np.ndarray:
        """Which rows of the evidence the gate keeps out of the models."""
        return self.problem.gate.rejected(self.evidence)

    @cached_property
    def outcomes(self) -> dict[str, Belief]:
        """The belief about each outcome that has enough values."""
        beliefs = {
            name: self._epoch.outcome(i, usable(self.evidence, self.rejected, i), self.pending)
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
        for limit in self.problem.limits:
            if belief := self.outcomes.get(name := str(limit.feature)):
                low, high = sorted(self.problem.outcomes[name] * end for end in limit.bounds)
                chance *= belief.between(low, high, points)
        return chance

    @cached_property
    def spoiled(self) -> np.ndarray:
        """Which rows of the evidence failed or were rejected, and were not struck out."""
        failed = np.isnan(self.evidence.values).any(axis=1)
        return (failed | self.rejected) & ~self.evidence.struck

    @cached_property
    def _spoiled(self) -> Belief | None:
        if not self.spoiled.any():
            return None
        return self._epoch.label("spoiled", Labels(), self.evidence, self.spoiled.astype(float))

    @cached_property
    def confirmed(self) -> np.ndarray:
        """The candidates at, or nearest to, a sound result that met the constraints."""
        rows = self.feasible & ~self.spoiled & ~self.evidence.struck
        rows &= self.problem.gate.trusted(self.evidence)
        nearest = self.candidates.nearest(self.evidence.points[rows])
        return np.bincount(nearest, minlength=len(self.candidates)) > 0

    def sound(self, points: np.ndarray | None = None) -> np.ndarray | None:
        """The chance that a measurement neither fails nor is rejected; None if none has been."""
        if (belief := self._spoiled) is None:
            return None
        mean, sd = belief.at(points)
        spread = np.sqrt(sd**2 + float(belief.posterior.prior.noise(belief.inputs[:1]).mean()))
        return ndtr((belief.warp.forward(np.array(0.5)) - mean) / spread)

    @cached_property
    def _sides(self) -> Belief | None:
        if not self.evidence.votes.any():
            return None
        sides = self.problem.gate.sides(
            self.evidence, self.problem.space.scale(self.evidence.points)
        )
        return None if sides is None else self._epoch.label("sides", Map(), self.evidence, sides)

    def side(self, points: np.ndarray | None = None) -> np.ndarray | None:
        """The gate by position, negative on the bad side; None unless it is at work."""
        return self._sides and self._sides.warp.inverse(self._sides.at(points)[0])

    @cached_property
    def chance(self) -> np.ndarray:
        """For each candidate, the chance of a sound measurement that meets the constraints."""
        sound = self.sound()
        return self.allowed() if sound is None else self.allowed() * sound

    def _voted_down(self) -> np.ndarray:
        """The candidates on hills whose best measurements were voted bad, and not outvoted.

        The gate by position leaves bad values in the model, where they raise hills of their own.
        """
        belief, neighbours = self.belief, self.candidates.neighbours
        height = (belief.mean + belief.mean[neighbours].sum(axis=1)) / (1 + neighbours.shape[1])
        hills, votes = Hills(height, neighbours), self.evidence.votes[belief.rows]
        measured = self.candidates.nearest(self.evidence.points[belief.rows])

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
        if self.problem.gate.by == "position" and self.ready and (self.evidence.votes < 0).any():
            viable = viable & ~self._voted_down()
        return viable if (side := self.side()) is None else viable & (side > 0)
