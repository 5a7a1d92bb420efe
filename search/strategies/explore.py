"""Learn the whole spectrum everywhere, with no objective."""

from contextlib import nullcontext
from typing import ClassVar, Literal

import numpy as np
from scipy.spatial.distance import cdist

from ..cube.cleaning import usable_rows
from ..cube.cube import Cube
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
        centres = places[: max(1, count - 2 * bool(problem.survey))].copy()
        for _ in range(ROUNDS):
            nearest = cdist(places, centres, "sqeuclidean").argmin(axis=1)
            for number in np.unique(nearest):
                centres[number] = places[nearest == number].mean(axis=0)
        chosen = points[cdist(centres, places).argmin(axis=1)]
        if problem.survey:
            chosen = np.vstack([problem.layers.extremes(chosen), chosen])
        return Candidates(problem.space, np.vstack([chosen, points])).distinct().points[:count]

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        return view.once(Gain).at(where)

    def noisiness(self, view: View, point: np.ndarray) -> float:
        assert view.noise is not None
        own = view.once(Gain).noisiness(point, view.noise.channel_sd)
        return max(own, super().noisiness(view, point))

    def unconfirmed(self, view: View) -> np.ndarray:
        rows, regions = usable_rows(view.evidence, view.rejected), super().unconfirmed(view)
        if not len(rows):
            return regions
        found = Cube(view.problem, view.evidence, rows, None, nullcontext).components
        peaks = np.array([one.peak for one in found])
        return np.vstack([regions, peaks[~view.in_full[view.candidates.nearest(peaks)]]])

    def reason(self, view: View, position: int) -> str:
        rough, edge = view.once(Gain).around(view.candidates.points[[position]])
        if edge[0] > 0.25:
            return "beside a spectrum unlike the others, to outline its grain"
        return "a gap where the most is to be learned of the spectrum" if rough[0] else "a wide gap"
