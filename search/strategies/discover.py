"""Find every distinct good region, as soon as possible."""

from typing import Literal

import numpy as np

from ..fitters.skewed import Skewed
from ..model import ModelSettings
from ..network import network
from ..scoring import HEIGHT
from ..spaces import Space
from ..survey import Survey
from ..terrain import Terrain
from ..view import View
from .base import Strategy

WEIGHED = 384
"""How many candidates the network weighs at each step."""
WORTH = np.array([1.0, 0.2, 0.05])
"""The worth of landing in an unfound region's cap, of coming close to one, and of nearing one."""


def promising(view: View, where: np.ndarray) -> np.ndarray:
    """Which of the candidates `where` to weigh, as positions in it.

    They are drawn at random, favouring those that may top the best measurement on their own hill.
    """
    if len(where) <= WEIGHED:
        return np.arange(len(where))
    terrain = Terrain.of(view)
    level = np.maximum(terrain.reached - 0.05, HEIGHT)[terrain.hills.hill]
    sd = terrain.sd + 0.05
    odds = sd * np.exp(1.2 * np.minimum((terrain.height - level) / sd, 0.5))
    peaks = terrain.hills.peaks[:32]
    odds[terrain.neighbours[np.append(peaks, terrain.measured[-3:])]] *= 10
    odds[peaks] *= 100
    waits = view.rng().standard_exponential(len(where)) / (odds[where] + 1e-12)
    return np.sort(np.argpartition(waits, WEIGHED)[:WEIGHED])


class Discover(Strategy):
    """Measures where a region that is still unfound is likeliest to be reached, or neared."""

    kind: Literal["discover"] = "discover"
    """Selects this strategy."""

    def model(self, space: Space, survey: Survey | None) -> ModelSettings:
        return ModelSettings(fit=Skewed())

    def initial(self, space: Space, budget: int) -> int:
        return min(2 + len(space.names), 10)

    def interest(self, view: View) -> np.ndarray:
        terrain = Terrain.of(view)
        return terrain.height + 3 * terrain.sd + terrain.noise >= HEIGHT

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        gains, weighed = np.zeros(len(where)), promising(view, where)
        clues = Terrain.of(view).clues(where[weighed])
        gains[weighed] = np.exp(network("progress")(clues)) @ WORTH
        return gains

    def reason(self, view: View, position: int) -> str:
        terrain = Terrain.of(view)
        height, hill = terrain.height[position], terrain.hills.hill[position]
        if height < HEIGHT:
            return "exploring a gap that could hide a region"
        if height > terrain.reached[hill]:
            return "climbing a hill towards its unmeasured summit"
        return "high ground that could hold another summit"
