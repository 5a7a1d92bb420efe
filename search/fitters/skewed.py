"""The model of a rough map: skewed values straightened, and length scales that move together."""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import boxcox1p, inv_boxcox1p

from ..posterior import Data
from ..priors import Stationary
from ..warp import Warp
from .base import Arrays, Fitter
from .map import maximise

if TYPE_CHECKING:
    from ..problem import Problem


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
    """The most probable hyperparameters, expecting small features of similar size on each axis."""

    def warp(self, values: np.ndarray) -> Warp:
        return YeoJohnson(values)

    def gap(self, rows: int) -> int:
        return max(4, rows // 4)

    def fit(
        self, problem: "Problem", data: Data, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        kernel, trend, inputs = problem.model.kernel, problem.model.trend, data.x.shape[1]
        centre, spread = Stationary.hyperprior(inputs, trend)
        lengths = slice(2, 2 + inputs)
        centre[1], spread[:2] = math.log(0.03), (0.7, 1.5)
        centre[lengths] += math.log(0.7)
        spread[lengths] *= 0.45
        # The optimiser sees independent unit normals; the last scales all lengths together.
        mixing = np.vstack([np.diag(spread), np.zeros(len(centre))])
        mixing[-1, lengths] = 0.4
        shift, matrix, zero = problem.tensor(centre), problem.tensor(mixing), np.zeros(len(mixing))
        best = maximise(
            lambda z: Stationary(shift + z @ matrix, kernel, trend), zero, zero + 1, data
        )
        return {"theta": centre + best @ mixing}
