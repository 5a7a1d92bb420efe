"""Picks that need no model: the next of a planned design, or the widest gap."""

from typing import TYPE_CHECKING

import numpy as np

from .candidates import Candidates
from .limits import MAX_MEASUREMENTS
from .problem import Problem
from .record import Evidence
from .sequences import generator
from .view import View

if TYPE_CHECKING:
    from .strategies import Strategy


class Design:
    """The points that a strategy plans before anything is measured."""

    def __init__(self, problem: Problem, strategy: "Strategy", initial: int) -> None:
        count = MAX_MEASUREMENTS if strategy.planned else initial
        points = strategy.design(problem, count, generator(problem.seed, 0, "design"))
        if problem.travel:
            points = np.vstack([problem.travel.tour(points[:initial]), points[initial:]])
        self._planned = Candidates(problem.space, points)

    def remaining(self, evidence: Evidence, pending: np.ndarray, most: int) -> np.ndarray:
        """The next planned points that are not measured, pending or excluded."""
        return self._planned.points[np.flatnonzero(evidence.open(self._planned, pending))[:most]]


def gaps(view: View, where: np.ndarray) -> np.ndarray:
    """The scaled distance from candidates to the nearest measured or pending point."""
    taken = Candidates(view.problem.space, np.vstack([view.evidence.points, view.pending]))
    if not len(taken):
        return np.ones(len(where))
    unit = view.candidates.unit[where]
    return np.linalg.norm(unit - taken.unit[taken.closest(unit, 1)[:, 0]], axis=1)
