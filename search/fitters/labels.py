"""The model of a 0/1 label, such as whether a measurement failed."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ..posterior import Data
from ..priors import Stationary
from ..warp import Warp
from .base import Arrays, Fitter
from .map import maximise

if TYPE_CHECKING:
    from ..problem import Problem


class Labels(Fitter):
    """Expects much noise, so that one stray failure closes no area but a cluster does."""

    def warp(self, values: np.ndarray) -> Warp:
        return Warp(np.array([0.0, 1.0]))

    def fit(
        self, problem: "Problem", data: Data, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        centre, spread = Stationary.hyperprior(data.x.shape[1])
        centre[:2], spread[:2] = (math.log(0.15), math.log(0.3)), (1, 0.5)
        centre[-1] = float(data.y.mean())
        return {"theta": maximise(Stationary, centre, spread, data)}
