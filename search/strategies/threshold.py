"""The outline of where a feature passes a level."""

from typing import Literal

import numpy as np
from scipy.special import ndtr

from ..view import View
from .base import Strategy


class Threshold(Strategy):
    """Measures where it is most in doubt which side of a level the objective lies on."""

    kind: Literal["threshold"] = "threshold"
    """Selects this strategy."""
    level: float
    """The level, in the objective's units. `maximize` outlines what is above, `minimize` below."""

    def interest(self, view: View) -> np.ndarray:
        return np.abs(self._margin(view)) < 3

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        # The chance of error alone is a half all along the outline, however well that is known.
        return view.belief.sd[where] * ndtr(-np.abs(self._margin(view)[where]))

    def reason(self, view: View, position: int) -> str:
        chance = ndtr(self._margin(view)[position])
        return f"the outline is least certain here; {chance:.0%} chance of passing {self.level:g}"

    def marks(self, view: View) -> dict[str, np.ndarray]:
        inside = (self._margin(view) > 0) & view.viable
        edge = inside & ~inside[view.candidates.neighbours].all(axis=1)
        return {"outline": view.candidates.points[edge]}

    def _margin(self, view: View) -> np.ndarray:
        """By how many standard deviations each candidate is expected to pass the level."""
        belief, (sign,) = view.belief, view.problem.objectives.values()
        return (belief.mean - belief.warp.forward(np.array([sign * self.level]))) / belief.sd
