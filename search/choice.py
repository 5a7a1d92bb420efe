"""From a strategy's design or scores to one pick: what applies to every strategy alike."""

from functools import cached_property

import numpy as np

from .limits import MAX_MEASUREMENTS
from .problem import Problem
from .spaces import Candidates
from .strategies import Strategy
from .view import View

GATED, SOUND, ALLOWED = 0.9, 0.5, 0.05
"""Candidates are passed over if they have less than these shares of the best chance on offer: of a
sound result (once the gate rejects some; while some only fail), and of meeting the constraints."""
KEPT = 0.25
"""`GATED` spares this share of the candidates. Each sound result raises the best chance on offer
beside itself, so without it the search would close in on one spot."""


class Exhausted(Exception):
    """Every candidate is measured, pending or excluded."""


def design(problem: Problem, strategy: Strategy, initial: int) -> Candidates:
    """The points that a strategy plans before anything is measured, in the order to visit them."""
    count = MAX_MEASUREMENTS if strategy.planned else initial
    points = strategy.design(problem, count, problem.rng(0, "design"))
    if problem.travel:
        points = np.vstack([problem.travel.tour(points[:initial]), points[initial:]])
    return Candidates(problem.space, points)


def narrowed(view: View, among: np.ndarray, points: np.ndarray | None = None) -> np.ndarray:
    """Narrow a mask over the candidates (or `points`) by the gate, failures and constraints.

    None of them rules out everything that is left.
    """
    side = view.side(points)
    if side is not None and view.problem.gate.hard and (among & (side > 0)).any():
        among = among & (side > 0)
    sound = view.sound(points)
    if sound is not None and view.rejected.any() and among.any():
        bar = min(GATED * sound[among].max(), np.quantile(sound[among], 1 - KEPT))
        among = among & (sound >= bar)
    allowed = view.allowed(points) if view.problem.constraints else None
    for chance, share in ((sound, SOUND), (allowed, ALLOWED)):
        if chance is not None:
            among = among & (chance >= share * chance.max(where=among, initial=0))
    return among


class Choice:
    """A strategy's choice among the candidates of one view."""

    def __init__(self, strategy: Strategy, view: View) -> None:
        self.strategy, self.view = strategy, view

    @cached_property
    def _pickable(self) -> np.ndarray:
        return narrowed(self.view, self.view.open)

    @cached_property
    def interest(self) -> np.ndarray:
        """The strategy's region of interest; everywhere once it holds none that may be picked."""
        view = self.view
        wanted = self.strategy.interest(view) if view.ready else view.open
        return wanted | (not view.ready or not (wanted & self._pickable).any())

    @cached_property
    def shortlist(self) -> np.ndarray:
        """Positions of the candidates in the region of interest that may be picked."""
        return np.flatnonzero(self.interest & self._pickable)

    @cached_property
    def in_force(self) -> np.ndarray:
        """The region of interest to draw: the shortlist, and the sound results in the region."""
        return self.interest & (self._pickable | self.view.confirmed)

    @property
    def shortlisted(self) -> bool:
        """Whether the shortlist has been worked out."""
        return "shortlist" in vars(self)

    @property
    def here(self) -> np.ndarray | None:
        """Where the stage will be before the next move, if that is known."""
        evidence = self.view.evidence
        visited = np.vstack([evidence.points[evidence.warm :][-1:], self.view.pending])
        return visited[-1] if len(visited) else None

    def best(self, stay: float | None = None) -> tuple[np.ndarray, str]:
        """The best point of the shortlist, and the reason for it.

        `stay` is the seconds spent at the point, if not those of the travel's settings.
        """
        strategy, view, where = self.strategy, self.view, self.shortlist
        if not len(where):
            return self._replicate()
        problem, points = view.problem, view.candidates.points
        gain = np.nan_to_num(strategy.score(view, where)) if view.ready else np.zeros(len(where))
        informed = gain.any() or (view.ready and len(where) == 1)
        gain = (gain if informed else view.gaps(where)) * np.maximum(view.chance[where], 1e-100)
        if problem.travel and (here := self.here) is not None:
            gain = problem.travel.rate(gain, here, points[where], stay)
        if (side := view.side()) is not None:
            gain = problem.gate.penalised(gain, side[where])
        position = int(where[gain.argmax()])
        if not informed:
            return points[position], "the widest gap; no lead to follow"
        return points[position], strategy.reason(view, position)

    def _replicate(self) -> tuple[np.ndarray, str]:
        """The least alike of the pending points' near-twins, once nothing else is left."""
        view = self.view
        if not len(left := np.flatnonzero(view.evidence.untried(view.candidates, view.pending))):
            raise Exhausted("Every candidate is measured, pending or excluded.")
        point = view.candidates.points[left[view.gaps(left).argmax()]]
        return point, "nearly a replicate of a pending point; nothing more distinct is left"
