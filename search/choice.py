"""From a strategy's scores to one pick: what applies to every strategy alike."""

import numpy as np

from .design import gaps
from .strategies import Strategy
from .view import View

GATED, SOUND, ALLOWED = 0.9, 0.5, 0.05
"""Candidates are passed over if they have less than these shares of the best chance on offer: of a
sound result (once the gate rejects some; while some only fail), and of meeting the constraints."""


class Exhausted(Exception):
    """Every candidate is measured, pending or excluded."""


def hopeful(view: View, among: np.ndarray, points: np.ndarray | None = None) -> np.ndarray:
    """Narrow a mask over the candidates (or `points`) by the gate, failures and constraints.

    None of them rules out everything that is left.
    """
    side = view.side(points)
    if side is not None and view.problem.gate.hard and (among & (side > 0)).any():
        among = among & (side > 0)
    allowed = view.allowed(points) if view.problem.limits else None
    strict = GATED if view.rejected.any() else SOUND
    for chance, share in ((view.sound(points), strict), (allowed, ALLOWED)):
        if chance is not None:
            among = among & (chance >= share * chance.max(where=among, initial=0))
    return among


def interest(strategy: Strategy, view: View) -> np.ndarray:
    """The strategy's region of interest; every candidate once it holds none that may be picked."""
    if "interest" not in view.memo:
        wanted = strategy.interest(view) if view.ready else view.open
        spent = not view.ready or not (wanted & hopeful(view, view.open)).any()
        view.memo["interest"] = wanted | spent
    return view.memo["interest"]


def shortlist(strategy: Strategy, view: View) -> np.ndarray:
    """Positions of the candidates in the region of interest that may be picked."""
    return np.flatnonzero(interest(strategy, view) & hopeful(view, view.open))


def choose(strategy: Strategy, view: View, where: np.ndarray) -> tuple[np.ndarray, str]:
    """The best point of the shortlist `where`, and the reason for it."""
    if not len(where):
        raise Exhausted("Every candidate is measured, pending or excluded.")
    problem, points = view.problem, view.candidates.points
    gain = np.nan_to_num(strategy.score(view, where)) if view.ready else np.zeros(len(where))
    informed = gain.any() or (view.ready and len(where) == 1)
    gain = (gain if informed else gaps(view, where)) * np.maximum(view.chance[where], 1e-100)
    visited = np.vstack([view.evidence.points[view.evidence.warm :][-1:], view.pending])
    if problem.travel and len(visited):
        gain = problem.travel.rate(gain, visited[-1], points[where])
    if (side := view.side()) is not None:
        gain = problem.gate.penalised(gain, side[where])
    position = int(where[gain.argmax()])
    reason = strategy.reason(view, position) if informed else "the widest gap; no lead to follow"
    return points[position], reason
