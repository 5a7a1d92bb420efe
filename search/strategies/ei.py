"""Expected improvement."""

import math
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat
from scipy.special import ndtr, stdtr

from ..view import View
from .base import Strategy, percent

FREEDOM = 3
"""The degrees of freedom of the Student's t that the model's errors at its picks follow."""
HALF_TRUST = 5
"""With this many results, the model's chance of a new best counts for half."""


def expected_improvement(mean: np.ndarray, sd: np.ndarray, level: float | np.ndarray) -> np.ndarray:
    """The expected excess of a normal value over `level`."""
    z = (mean - level) / sd
    return sd * np.maximum(z * ndtr(z) + np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi), 0)


def chance_of_best(view: View, position: int) -> float:
    """The chance that a candidate's measurement beats every earlier one, pending ones included.

    A pick is chosen for looking good, so the model errs most there. Its errors are given heavy
    tails, and while results are few it is blended with the chance that a blind pick is the best.
    """
    belief, count = view.belief, len(view.belief.values)
    z = (belief.mean[position] - view.best) / math.sqrt(belief.sd[position] ** 2 + belief.noise)
    trust = count / (count + HALF_TRUST)
    return float(trust * stdtr(FREEDOM, z) + (1 - trust) / (count + 1))


class Ei(Strategy):
    """Measures where the best value so far is expected to improve most."""

    kind: Literal["ei"] = "ei"
    """Selects this strategy."""
    margin: NonNegativeFloat = 0.0
    """Only gains beyond this many standard deviations of the values count."""

    def interest(self, view: View) -> np.ndarray:
        return view.belief.mean + 4 * view.belief.sd >= view.best

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        belief = view.belief
        return expected_improvement(belief.mean[where], belief.sd[where], view.best + self.margin)

    def reason(self, view: View, position: int) -> str:
        chance = chance_of_best(view, position)
        return f"largest expected improvement; {percent(chance)} chance of a new best"
