"""What a strategy is: it names a region of interest and scores the candidates in it."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from ...common.options import Options
from ..model.settings import ModelSettings
from ..model.survey import Survey
from ..problem import Problem
from ..scouting.objectives import unconfirmed
from ..spaces import Space
from ..view import View


def percent(chance: float) -> str:
    """A chance in words, for a reason. It never claims certainty."""
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"


class Strategy(Options):
    """Names a region of interest, and scores the candidates in it.

    Its options are frozen, and its methods depend on their arguments alone. Pending points,
    exclusions, failures, constraints, the gate and travel are applied around it.
    """

    candidates: ClassVar[int] = 65_536
    """The largest pool weighed whole. Of a larger one, a part is drawn anew at each refit."""
    several: ClassVar[bool] = False
    """Whether it takes several objectives."""
    needs_objective: ClassVar[bool] = True
    """Whether it needs an objective. If not, it may be told spectra alone."""
    planned: ClassVar[bool] = False
    """Whether it follows its design to the end of the budget, whatever the values."""

    def model(self, space: Space, survey: Survey | None) -> ModelSettings:
        """The model to use, where the user chose none."""
        return ModelSettings()

    def initial(self, space: Space, budget: int) -> int:
        """The size of the initial design, where the user gave none."""
        return 10

    def design(self, problem: Problem, count: int, rng: np.random.Generator) -> np.ndarray:
        """Distinct points of the space, to measure in order before any model is used."""
        return problem.space.spread(count, rng)

    def interest(self, view: View) -> np.ndarray:
        """Which of `view.candidates` are worth scoring, as a mask."""
        return np.ones(len(view.candidates), dtype=bool)

    @abstractmethod
    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        """The gain from measuring each candidate at the positions `where`.

        Gains are not negative, and twice the gain is worth twice the time or half the chance.
        """

    @abstractmethod
    def reason(self, view: View, position: int) -> str:
        """Why the candidate at this position was picked, in words."""

    def noisiness(self, view: View, point: np.ndarray) -> float:
        """When scouting: a full exposure's noise variance, over that of what is unknown there.

        It is for what the strategy learns besides the objectives, whose noise is counted anyway.
        """
        return 0.0

    def unconfirmed(self, view: View) -> np.ndarray:
        """When scouting: the findings, (k, inputs), that lack a full exposure, best first."""
        return unconfirmed(view)

    def marks(self, view: View) -> dict[str, np.ndarray]:
        """Named sets of points, (k, inputs), for the report to draw."""
        return {}
