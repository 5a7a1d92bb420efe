"""The single best point, with no settings."""

import math
from typing import Literal

import numpy as np

from ..model.fitters import Auto
from ..model.settings import ModelSettings
from ..model.survey import Survey
from ..spaces import Space
from ..view import View
from .base import Strategy, percent
from .ei import chance_of_best, expected_improvement

FEW = 200
"""With no more candidates left than this, long shots are not worth a measurement."""


class Optimize(Strategy):
    """Goes for the single best point, choosing its model from the data."""

    kind: Literal["optimize"] = "optimize"
    """Selects this strategy."""

    def model(self, space: Space, survey: Survey | None) -> ModelSettings:
        return ModelSettings(kernel="matern32", fit=Auto())

    def initial(self, space: Space, budget: int) -> int:
        return 5

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        """Expected improvement, over the best value or the highest one within reach if lower.

        Over a value that nothing is likely to beat, it would pick whatever is least known. That
        pays only while many candidates are left, so the reach shrinks with their number.
        """
        mean, sd = view.belief.mean[where], view.belief.sd[where]
        reach = max(0, math.log2(len(where) / FEW))
        return expected_improvement(mean, sd, min(view.best, (mean + reach * sd).max()))

    def reason(self, view: View, position: int) -> str:
        chance = chance_of_best(view, position)
        return f"the most promising candidate; {percent(chance)} chance of a new best"
