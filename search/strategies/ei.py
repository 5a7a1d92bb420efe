"""Expected improvement."""

import math
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat
from scipy.special import ndtr

from ..view import View
from .base import Strategy, percent


def expected_improvement(mean: np.ndarray, sd: np.ndarray, level: float | np.ndarray) -> np.ndarray:
    """The expected excess of a normal value over `level`."""
    z = (mean - level) / sd
    return sd * np.maximum(z * ndtr(z) + np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi), 0)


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
        chance = ndtr((view.belief.mean[position] - view.best) / view.belief.sd[position])
        return f"largest expected improvement; {percent(chance)} chance of a new best"
