"""Learn the whole spectrum everywhere, with no objective."""

from typing import ClassVar, Literal

import numpy as np
from scipy.spatial import KDTree

from ..cube.cleaning import cleaned, usable_rows
from ..cube.places import Places
from ..spaces import Space
from ..view import View
from .base import Strategy


class Explore(Strategy):
    """Measures where the most is to be learned about the whole spectrum."""

    kind: Literal["explore"] = "explore"
    """Selects this strategy."""

    several: ClassVar[bool] = True
    needs_objective: ClassVar[bool] = False

    def initial(self, space: Space, budget: int) -> int:
        return 32

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        rows, places = usable_rows(view.evidence, view.rejected), Places(view.problem)
        if len(rows) < 4:
            return np.zeros(len(where))
        table = cleaned(view.evidence, rows, places(view.evidence.points[rows]))
        near = KDTree(table.places).query(places(view.candidates.points[where]), 4)[1]
        gram = table.values @ table.values.T
        spread = gram.diagonal()[near].mean(1) - gram[near[:, None], near[..., None]].mean((1, 2))
        return view.gaps(where) ** 2 * np.maximum(spread, 0) ** 0.3

    def reason(self, view: View, position: int) -> str:
        return "a gap between spectra that differ"
