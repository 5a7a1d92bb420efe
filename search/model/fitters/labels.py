"""The model of a 0/1 label, such as whether a measurement failed."""

import math

import numpy as np
from scipy.special import log_expit

from ..fitter import Arrays, FitProblem, Fitter, Warp, maximise
from ..posterior import Data, groups, log_likelihood
from ..priors import Stationary

DOUBT = 2.0
"""The log odds against labels being clustered, before any are seen."""


class Labels(Fitter):
    """Fades the spatial signal unless it beats chance, so that stray failures close no area."""

    def warp(self, values: np.ndarray) -> Warp:
        return Warp(np.array([0.0, 1.0]))

    def fit(
        self, problem: FitProblem, data: Data, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        centre, spread = Stationary.hyperprior(data.x.shape[1])
        centre[:2], spread[:2] = (math.log(0.15), math.log(0.3)), (1, 0.5)
        centre[-1] = float(data.y.mean())
        theta = maximise(Stationary, centre, spread, data)
        scattered = theta.copy()
        scattered[0, :2] = -20, math.log(float(data.y.var(correction=0)) + 0.1)
        scattered[0, -1] = centre[-1]
        both = Stationary(problem.tensor(np.vstack([theta, scattered])))
        fits = np.sum([log_likelihood(both, part).tolist() for part in groups(data)], axis=0)
        theta[0, 0] += 2 * log_expit(fits[0] - fits[1] - DOUBT)
        return {"theta": theta}
