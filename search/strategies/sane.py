"""SANE (Biswas et al., Digital Discovery 2025): expected improvement, weighted by a cost that
pulls towards, or pushes away from, a growing list of foci."""

from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt
from scipy.spatial.distance import cdist

from ..view import View
from .base import Strategy
from .ei import expected_improvement

DOMINANT = 0.6
"""The share of all expected improvement at which one candidate changes the cost."""


def distances(unit: np.ndarray, foci: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The L1 distance to the last focus, and the mean one to the earlier foci (0 if none)."""
    table = cdist(unit, foci, "cityblock")
    return table[:, -1], table[:, :-1].sum(axis=1) / max(len(foci) - 1, 1)


def find_foci(
    unit: np.ndarray, values: np.ndarray, reviews: np.ndarray, draws: np.ndarray, inputs: int
) -> list[int]:
    """The rows that became foci, in order.

    `reviews` gives the number of rows known at each review, and `draws` a uniform number for each.
    """
    foci: list[int] = []
    for known, draw in zip(reviews, draws, strict=True):
        seen = values[:known]
        if (best := int(seen.argmax())) not in foci:
            foci.append(best)
        elif len(later := np.setdiff1d(np.arange(foci[-1], known), foci)):
            current, earlier = distances(unit[later], unit[foci])
            scaled = (seen[later] - seen.min()) / (np.ptp(seen) or 1)
            top = (current * scaled * (earlier if len(foci) > 1 else 1)).argmax()
            if draw < (current[top] + scaled[top]) / inputs:
                foci.append(int(later[top]))
    return foci


def cost(improvement: np.ndarray, unit: np.ndarray, foci: np.ndarray) -> np.ndarray:
    """The cost of each candidate. One that is not positive rules the candidate out."""
    current, earlier = distances(unit, foci)
    if improvement.max() >= DOMINANT * improvement.sum() and (earlier > current).any():
        return earlier - current
    return current + earlier


class Sane(Strategy):
    """Looks for several optima: first near the foci it finds on the way, then far from them."""

    kind: Literal["sane"] = "sane"
    """Selects this strategy."""
    exploit: float = Field(default=0.5, ge=0, le=1)
    """The share of the steps after the initial design that stay near the foci."""
    every: PositiveInt = 5
    """The number of steps between looks for a new focus."""
    margin: NonNegativeFloat = 0.01
    """Only gains beyond this many standard deviations of the values count."""

    def _foci(self, view: View) -> np.ndarray:
        evidence, rows, problem = view.evidence, view.belief.rows, view.problem
        rows = rows[view.feasible[rows]] if view.feasible[rows].any() else rows
        first = min(evidence.warm + view.initial, len(evidence))
        reviews = np.searchsorted(rows, np.arange(first, len(evidence) + 1, self.every))
        foci = find_foci(
            problem.space.scale(evidence.points[rows]),
            evidence.values[rows, 0],
            np.maximum(reviews, 1),
            problem.rng(0, "foci").random(len(reviews)),
            len(problem.space.names),
        )
        return evidence.points[rows[foci]]

    def _exploiting(self, view: View) -> bool:
        return view.step - view.initial < self.exploit * (view.problem.budget - view.initial)

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        belief, foci = view.belief, view.problem.space.scale(view.once(self._foci))
        gain = expected_improvement(belief.mean[where], belief.sd[where], view.best + self.margin)
        price = cost(gain, view.candidates.unit[where], foci)
        weight = 1 / np.maximum(price, 1e-9) if self._exploiting(view) else price
        return gain * weight * (price > 0)

    def reason(self, view: View, position: int) -> str:
        phase = "exploiting near" if self._exploiting(view) else "exploring away from"
        return f"best expected improvement for its cost, {phase} focus {len(view.once(self._foci))}"

    def marks(self, view: View) -> dict[str, np.ndarray]:
        return {"foci": view.once(self._foci)}
