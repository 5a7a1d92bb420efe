"""Hyperparameters at the maximum of their posterior density."""

from typing import Literal

import numpy as np

from ..fitter import Arrays, FitProblem, Fitter, maximise
from ..posterior import Data
from ..priors import Stationary


class Map(Fitter):
    """The single most probable set of hyperparameters."""

    kind: Literal["map"] = "map"
    """Selects this fitter."""

    def fit(
        self, problem: FitProblem, data: Data, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        kernel, trend = problem.model.kernel, problem.model.trend
        centre, spread = Stationary.hyperprior(data.x.shape[1], trend)
        return {"theta": maximise(lambda t: Stationary(t, kernel, trend), centre, spread, data)}
