"""What a fitter is: it turns data into hyperparameter samples, saved as plain arrays."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ...common.options import Options
from ..posterior import Data
from ..priors import Prior, Stationary
from ..warp import Warp

if TYPE_CHECKING:
    from ..problem import Problem

Arrays = dict[str, np.ndarray]


class Fitter(Options):
    """Fits one outcome. Each method must be a function of its arguments alone."""

    warm: ClassVar[bool] = False
    """Whether `fit` goes on from the previous fit. If not, a resume skips all but the last."""
    patch_components: ClassVar[int] = 2
    """How many components of the survey image's patch follow the position in `inputs`."""

    def inputs(self, problem: "Problem", points: np.ndarray) -> np.ndarray:
        """What the model sees of each point, (m, d)."""
        space, survey = problem.space, problem.survey
        if survey is None:
            return space.scale(points)
        patches = survey.describe(space.names, points, self.patch_components)
        return np.hstack([space.scale(points), patches])

    def warp(self, values: np.ndarray) -> Warp:
        """The scale on which these values are modelled. Called at every step."""
        return Warp(values)

    def gap(self, rows: int) -> int:
        """The number of steps from a refit on `rows` results to the next."""
        return max(1, rows // 8)

    @abstractmethod
    def fit(
        self, problem: "Problem", data: Data, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        """The state to save, from at least two rows of data."""

    def prior(self, problem: "Problem", state: Arrays) -> Prior:
        """The samples that a saved state stands for."""
        return Stationary(problem.tensor(state["theta"]), problem.model.kernel, problem.model.trend)
