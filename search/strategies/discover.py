"""Find every distinct good region, as soon as possible: a model of rough maps, and a score."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import boxcox1p, inv_boxcox1p
from torch import Tensor

from ..model.fitter import Arrays, FitProblem, Fitter, Warp, maximise
from ..model.posterior import Data, groups, log_likelihood
from ..model.priors import Prior, TwoScales
from ..model.settings import ModelSettings
from ..model.survey import Survey
from ..model.surveyed import IgnoringSurvey, Surveyed
from ..model.terrain import HEIGHT
from ..problem import Problem
from ..regions.networks import brief_inputs, evaluate, place_inputs
from ..spaces import Candidates, Space
from ..view import View
from .base import Strategy

KEPT = 0.93
"""The region of interest is expected to hold this share of the points of unfound caps."""
WEIGHED = 256
"""How many candidates the network weighs at each step."""
WORTH = np.array([1.0, 0.2, 0.05])
"""The worth of landing in an unfound region's cap, of coming close to one, and of nearing one."""
IMAGE_TRIAL, IMAGE_EVIDENCE = 8, 3.0
"""From this many results on, an image is followed only if it adds this much log likelihood."""


class YeoJohnson(Warp):
    """Shortens the longer tail of the values, by a power that follows their skewness."""

    def __init__(self, values: np.ndarray) -> None:
        super().__init__(values)
        plain = super().forward(values)
        self._bend = 0.95 * math.tanh(0.6 * np.mean(plain * plain * plain))
        self._outer = Warp(self._bent(plain))

    def _bent(self, plain: np.ndarray) -> np.ndarray:
        sign = np.sign(plain)
        return sign * boxcox1p(np.abs(plain), 1 - sign * self._bend)

    def forward(self, values: np.ndarray) -> np.ndarray:
        return self._outer.forward(self._bent(super().forward(values)))

    def inverse(self, values: np.ndarray) -> np.ndarray:
        bent = self._outer.inverse(values)
        sign = np.sign(bent)
        return super().inverse(sign * inv_boxcox1p(np.abs(bent), 1 - sign * self._bend))


class Skewed(Fitter):
    """The most probable hyperparameters of small features on a smooth background."""

    layout: Literal[2] = 2
    """Raise it when the entries of `theta` change, so that older checkpoints are refitted."""

    def warp(self, values: np.ndarray) -> Warp:
        return YeoJohnson(values)

    def gap(self, rows: int) -> int:
        return max(4, rows // 4)

    def hyperprior(self, inputs: int, trend: str) -> tuple[np.ndarray, np.ndarray]:
        """The centre and spread of each entry of `theta`, for positions with this many inputs."""
        return TwoScales.hyperprior(inputs, trend)

    def process(self, problem: FitProblem, theta: Tensor) -> Prior:
        """The prior with these hyperparameters."""
        return TwoScales(theta, problem.model.kernel, problem.model.trend)

    def fit(
        self, problem: FitProblem, data: Data, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        inputs = problem.space.scale(problem.space.low[None]).shape[1]
        centre, spread = self.hyperprior(inputs, problem.model.trend)
        # The optimiser sees independent unit normals; the last scales all lengths together.
        mixing = np.vstack([np.diag(spread), np.zeros(len(centre))])
        mixing[-1, 2 : 2 + inputs] = 0.4
        shift, matrix, zero = problem.tensor(centre), problem.tensor(mixing), np.zeros(len(mixing))
        best = maximise(lambda z: self.process(problem, shift + z @ matrix), zero, zero + 1, data)
        return {"theta": centre + best @ mixing}

    def prior(self, problem: FitProblem, state: Arrays) -> Prior:
        return self.process(problem, problem.tensor(state["theta"]))


class SkewedWithSurvey(Skewed):
    """Also fits how the values follow the survey image, and how far out of line the image is.

    An image that does not explain the results is set aside until a later refit finds that it does.
    """

    def inputs(self, problem: FitProblem, points: np.ndarray) -> np.ndarray:
        return np.hstack([problem.space.scale(points), problem.layers.pixels(points)])

    def hyperprior(self, inputs: int, trend: str) -> tuple[np.ndarray, np.ndarray]:
        return Surveyed.extended(*super().hyperprior(inputs, trend))

    def process(self, problem: FitProblem, theta: Tensor) -> Prior:
        levels = problem.tensor(problem.layers.levels)
        return Surveyed(theta, levels, problem.model.kernel, problem.model.trend)

    def fit(
        self, problem: FitProblem, data: Data, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        followed = super().fit(problem, data, previous, rng)
        if len(data) < IMAGE_TRIAL:
            return followed
        plain = Skewed().fit(problem, replace(data, x=data.x[:, :-2]), previous, rng)
        ignored = {"position_theta": plain["theta"]}
        with_image, without = (
            sum(log_likelihood(self.prior(problem, state), part).item() for part in groups(data))
            for state in (followed, ignored)
        )
        return followed if with_image - without > IMAGE_EVIDENCE else ignored

    def prior(self, problem: FitProblem, state: Arrays) -> Prior:
        if "theta" in state:
            return super().prior(problem, state)
        theta = problem.tensor(state["position_theta"])
        return IgnoringSurvey(theta, problem.model.kernel, problem.model.trend)


def cap_odds(view: View) -> np.ndarray:
    """In proportion to each open candidate's chance to lie in the cap of an unfound region."""
    logs = evaluate("interest", brief_inputs(view.terrain))[:, 0]
    return np.exp(logs - logs.max()) * view.open


def promising(view: View, where: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Which of the candidates `where` to weigh, as positions in it.

    They are drawn by their `odds`, favouring summits and what lies beside them or a new result.
    """
    if len(where) <= WEIGHED:
        return np.arange(len(where))
    terrain, odds = view.terrain, odds.copy()
    peaks = terrain.hills.peaks[:32]
    odds[terrain.neighbours[np.append(peaks, terrain.measured[-3:])]] *= 5
    odds[peaks] *= 20
    waits = view.rng().standard_exponential(len(where)) / (odds[where] + 1e-30)
    return np.sort(np.argpartition(waits, WEIGHED)[:WEIGHED])


class Discover(Strategy):
    """Measures where a region that is still unfound is likeliest to be reached, or neared."""

    kind: Literal["discover"] = "discover"
    """Selects this strategy."""

    def model(self, space: Space, survey: Survey | None) -> ModelSettings:
        return ModelSettings(fit=SkewedWithSurvey() if survey else Skewed())

    def initial(self, space: Space, budget: int) -> int:
        return min(2 + len(space.names), 10)

    def design(self, problem: Problem, count: int, rng: np.random.Generator) -> np.ndarray:
        points = super().design(problem, count, rng)
        if problem.survey is None or not len(points):
            return points
        points = np.vstack([problem.layers.extremes(points[-1:]), points])
        return Candidates(problem.space, points).distinct().points[:count]

    def interest(self, view: View) -> np.ndarray:
        odds = (view.once(cap_odds) * view.chance).astype(np.float32)
        ordered = np.sort(odds)
        below = ordered.cumsum()
        return odds >= ordered[np.searchsorted(below, (1 - KEPT) * below[-1])]

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        gains, weighed = np.zeros(len(where)), promising(view, where, view.once(cap_odds))
        inputs = place_inputs(view.terrain, where[weighed])
        gains[weighed] = np.exp(evaluate("progress", inputs)) @ WORTH
        return gains

    def reason(self, view: View, position: int) -> str:
        terrain = view.terrain
        height, hill = terrain.height[position], terrain.hills.hill[position]
        if height < HEIGHT:
            return "exploring a gap that could hide a region"
        if height > terrain.reached[hill]:
            return "climbing a hill towards its unmeasured summit"
        return "high ground that could hold another summit"
