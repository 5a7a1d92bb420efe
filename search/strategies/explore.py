"""Learn the whole spectrum everywhere, with no objective."""

from typing import ClassVar, Literal

import numpy as np
from scipy.spatial.distance import cdist

from ..cube.gain import PROBES, Gain
from ..cube.places import Places
from ..problem import Problem
from ..spaces import Candidates, Space
from ..view import View
from .base import Strategy

INITIAL = 32
ROUNDS = 15
"""How often the points of the initial design move to the middle of the areas nearest to them."""


class Explore(Strategy):
    """Measures where the most is to be learned about the whole spectrum. It needs no objective."""

    kind: Literal["explore"] = "explore"
    """Selects this strategy."""

    several: ClassVar[bool] = True
    needs_objective: ClassVar[bool] = False

    def initial(self, space: Space, budget: int) -> int:
        return min(INITIAL, budget)

    def design(self, problem: Problem, count: int, rng: np.random.Generator) -> np.ndarray:
        points = problem.space.spread(max(PROBES, count), rng)
        if not count or len(points) < 4 * count:
            return points[:count]
        places = Places(problem)(points)
        centres = places[:count].copy()
        for _ in range(ROUNDS):
            nearest = cdist(places, centres, "sqeuclidean").argmin(axis=1)
            for number in np.unique(nearest):
                centres[number] = places[nearest == number].mean(axis=0)
        chosen = points[cdist(centres, places).argmin(axis=1)]
        return Candidates(problem.space, np.vstack([chosen, points])).distinct().points[:count]

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        return view.once(Gain).at(where)

    def reason(self, view: View, position: int) -> str:
        rough, edge = view.once(Gain).around(view.candidates.points[[position]])
        if edge[0] > 0.25:
            return "beside a spectrum unlike the others, to outline its grain"
        return "a gap where the most is to be learned of the spectrum" if rough[0] else "a wide gap"
