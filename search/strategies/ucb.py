"""The upper confidence bound."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat

from ..view import View
from .base import Strategy


class Ucb(Strategy):
    """Measures where an optimistic estimate is best."""

    kind: Literal["ucb"] = "ucb"
    """Selects this strategy."""
    beta: NonNegativeFloat = 4.0
    """The estimate is the mean plus the square root of `beta` standard deviations."""

    def _bound(self, view: View, side: int) -> np.ndarray:
        return view.belief.mean + side * self.beta**0.5 * view.belief.sd

    def interest(self, view: View) -> np.ndarray:
        return self._bound(view, 1) >= self._bound(view, -1).max(where=view.viable, initial=-np.inf)

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        upper = self._bound(view, 1)[where]
        return upper - upper.min()

    def reason(self, view: View, position: int) -> str:
        return "best optimistic estimate"
