"""A model that holds several kinds of structure at once, and weighs them by the evidence."""

import math
from typing import ClassVar, Literal

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from ..fitter import Arrays, FitProblem, Fitter, Warp, maximise
from ..posterior import Data
from ..priors import KERNELS, Prior, distance

TYPICAL = 8192
"""The number of candidates from which each input's mean and spread are taken."""


class Ranked(Warp):
    """Halfway between the values and their normal scores; below the median, the scores alone.

    So neither a few disasters nor one outstanding value hide the differences among the rest.

    Values that all have one sign keep it in `inverse`: past the one nearest to zero, they shrink
    by a factor for each unit. `forward` stays straight there, so a limit beyond zero still guides.
    """

    def __init__(self, values: np.ndarray) -> None:
        super().__init__(values)
        z = super().forward(values)
        knots, rows, counts = np.unique(z, return_inverse=True, return_counts=True)
        bent, median = knots, np.median(z)
        if len(knots) > 2:
            scores = ndtri((counts.cumsum() - counts / 2) / len(z))
            above = (knots - median) / (np.sqrt(np.mean((z[z >= median] - median) ** 2)) or 1)
            bent = scores + np.where(
                knots < median, scores - np.interp(median, knots, scores), above
            )
            bent = (bent - bent[rows].mean()) / bent[rows].std()
        self._knots, self._bent = knots, bent
        self._sign = int((values > 0).all()) - int((values < 0).all())
        self._least = float(np.abs(values).min())
        self._decay = float(np.log(np.abs(values)).std()) if self._sign else 0.0

    def forward(self, values: np.ndarray) -> np.ndarray:
        return _through(super().forward(values), self._knots, self._bent)

    def inverse(self, values: np.ndarray) -> np.ndarray:
        straight = super().inverse(_through(values, self._bent, self._knots))
        if not self._sign or len(self._knots) < 2:
            return straight
        past = np.maximum(self._sign * (self._bent[0 if self._sign > 0 else -1] - values), 0)
        return np.where(past > 0, self._sign * self._least * np.exp(-self._decay * past), straight)


def _through(x: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """The broken line through the points, continued with a slope of one."""
    return np.interp(x, xs, ys) + (x - np.clip(x, xs[0], xs[-1]))


class Blend(Prior):
    """The sum of four processes: a kernel on all inputs together, a line and a parabola for each
    input alone, and one curve that all numeric inputs share.

    A row of `theta` holds the logarithms of their four variances and the noise's, the mean, the
    logarithm of a common length scale, and each input's departure from it. An input with a short
    length scale also gets a larger line and parabola. A category's columns count as one input.
    """

    def __init__(self, theta: Tensor, kernel: str, columns: dict[str, Tensor]) -> None:
        self._correlation, self._columns = KERNELS[kernel], columns
        self._joint, *self._parts, self._nugget = theta[:, :5].exp().split(1, dim=1)
        self._mean, relevance = theta[:, 5:6], (-theta[:, 7:]).exp()
        owners = columns["owner"].long()
        self._inverse_lengths = (relevance / theta[:, 6:7].exp())[:, owners]
        self._weights = (relevance / relevance.norm(dim=1, keepdim=True))[:, owners]

    @staticmethod
    def hyperprior(inputs: int) -> tuple[np.ndarray, np.ndarray]:
        """The centre and spread of independent normal priors on `theta`.

        Up to three inputs may be a map, which has finer structure than a table of recipes.
        """
        length = 0.1 * inputs if inputs <= 3 else math.sqrt(inputs / 8)
        centre = [-0.5, -1.5, -2, -2.5, -3, 0, math.log(length), *[0] * inputs]
        spread = [1, 1.5, 1.5, 1.5, 2, 1, 0.8, *[0.9 * min(1, math.sqrt(30 / inputs))] * inputs]
        return np.array(centre), np.array(spread)

    def embed(self, x: Tensor) -> Tensor:
        numeric, weights = self._columns["numeric"] > 0, self._weights
        z = ((x - self._columns["centre"]) / self._columns["spread"]).clamp(-6, 6)
        u = z[:, numeric]
        square = u * u
        hermite = [u, (square - 1) / 1.4, u * (square - 3) / 3.7, (square * (square - 6) + 3) / 10]
        shared = torch.stack([h.sum(1) for h in hermite], dim=1) / math.sqrt(max(u.shape[1], 1))
        line, parabola, curve = (variance.sqrt() for variance in self._parts)
        parts = [
            (torch.where(numeric, x, x / 2), self._inverse_lengths),
            (z, weights * line),
            (square - 1, weights[:, numeric] * parabola),
            (shared, curve),
        ]
        return torch.cat([features * scale[:, None] for features, scale in parts], dim=2)

    def covariance(self, a: Tensor, b: Tensor) -> Tensor:
        d = self._weights.shape[1]
        joint = self._joint[:, None] * self._correlation(distance(a[..., :d], b[..., :d]))
        return torch.baddbmm(joint, a[..., d:], b[..., d:].mT)

    def variance(self, a: Tensor) -> Tensor:
        return self._joint + a[..., self._weights.shape[1] :].square().sum(2)

    def mean(self, x: Tensor) -> Tensor:
        return self._mean.expand(-1, len(x))

    def noise(self, x: Tensor) -> Tensor:
        return self._nugget.expand(-1, len(x))


def describe_columns(problem: FitProblem, rng: np.random.Generator) -> Arrays:
    """Each model column's input, whether it is a number, and its mean and spread."""
    space = problem.space
    x = problem.model.fit.inputs(problem, space.spread(TYPICAL, rng))
    levels = [len(labels) for labels in space.categories.values()]
    numbers = len(space.names) - len(levels)
    widths = [1] * numbers + levels + [1] * (x.shape[1] - numbers - sum(levels))
    numeric = np.repeat(widths, widths) == 1
    return {
        "owner": np.repeat(np.arange(len(widths)), widths),
        "numeric": numeric,
        "centre": x.mean(axis=0),
        "spread": np.where(numeric & (x.std(axis=0) > 1e-9), x.std(axis=0), 1.0),
    }


class Auto(Fitter):
    """Finds how far the inputs act together, separately or all alike, and evens out the values."""

    warm: ClassVar[bool] = True

    kind: Literal["auto"] = "auto"
    """Selects this fitter. It brings its own trend."""

    def warp(self, values: np.ndarray) -> Warp:
        return Ranked(values)

    def prior(self, problem: FitProblem, state: Arrays) -> Prior:
        arrays = {name: problem.tensor(array) for name, array in state.items()}
        return Blend(arrays["theta"], problem.model.kernel, arrays)

    def fit(
        self, problem: FitProblem, data: Data, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        state = previous or describe_columns(problem, rng)
        columns = {name: problem.tensor(array) for name, array in state.items()}
        centre, spread = Blend.hyperprior(int(state["owner"][-1]) + 1)

        def build(theta: Tensor) -> Prior:
            return Blend(theta, problem.model.kernel, columns)

        return state | {"theta": maximise(build, centre, spread, data, state.get("theta"))}
