"""From a strategy's scores to one pick: what applies to every strategy alike."""

import numpy as np

from .design import gaps
from .strategies import Strategy
from .view import View

HOPELESS = 0.25
"""Candidates with less than this share of the best chance of a usable result are passed over."""


class Exhausted(Exception):
    """Every candidate is measured, pending or excluded."""


def hopeful(view: View, sound: np.ndarray | None, side: np.ndarray | None) -> np.ndarray | bool:
    """Which points are left once failures and a hard gate have ruled some out. Never none."""
    keep = True if sound is None else sound >= HOPELESS * sound.max()
    if side is not None and view.problem.gate.hard and (keep & (side > 0)).any():
        return keep & (side > 0)
    return keep


def shortlist(strategy: Strategy, view: View) -> np.ndarray:
    """Positions of the open candidates in the region of interest; all open ones if it has none."""
    where = np.flatnonzero(view.open)
    if not len(where):
        return where
    sound, side = (None if a is None else a[where] for a in (view.sound(), view.side()))
    where = where[np.broadcast_to(hopeful(view, sound, side), len(where))]
    if view.ready and (wanted := interest(strategy, view)[where]).any():
        return where[wanted]
    return where


def interest(strategy: Strategy, view: View) -> np.ndarray:
    """The strategy's region of interest, computed once per view."""
    if "interest" not in view.memo:
        view.memo["interest"] = strategy.interest(view)
    return view.memo["interest"]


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


def follow(view: View, planned: np.ndarray) -> np.ndarray:
    """The first planned point that failures, the gate and the constraints do not rule out."""
    sound = view.sound(planned)
    if view.problem.limits:
        sound = view.allowed(planned) * (1 if sound is None else sound)
    return planned[np.argmax(hopeful(view, sound, view.side(planned)))]
