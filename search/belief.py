"""One measured quantity as the model sees it, kept up to date a row at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr
from torch import Tensor

from .fitters import Arrays
from .posterior import Data, Posterior, mix
from .problem import Problem
from .warp import Warp, tame


@dataclass(frozen=True)
class Series:
    """The usable values of one quantity: their rows in the evidence, points and noise (sd)."""

    rows: np.ndarray
    points: np.ndarray
    values: np.ndarray
    noise: np.ndarray

    def first(self, count: int) -> "Series":
        """The earliest `count` values."""
        return Series(*(a[:count] for a in (self.rows, self.points, self.values, self.noise)))

    def warped(self, problem: Problem, x: Tensor, settled: int) -> tuple[Data, Warp]:
        """Training data. Given noise is scaled by the first `settled` values, so it stays put."""
        values, variance = tame(self.values), self.noise
        warp = problem.model.fit.warp(values)
        if np.isfinite(self.noise).any():
            forward = problem.model.fit.warp(tame(self.values[:settled])).forward
            sd = (forward(self.values + self.noise) - forward(self.values - self.noise)) / 2
            variance = np.minimum(sd, 1e3) ** 2
        return Data(x, problem.tensor(warp.forward(values)), problem.tensor(variance)), warp

    def fit(
        self, problem: Problem, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays | None:
        """The fitter's state for these values; the previous one if there are too few."""
        if len(self.rows) < 2:
            return previous
        data, _ = self.warped(problem, problem.inputs(self.points), len(self.rows))
        return problem.model.fit.fit(problem, data, previous, rng)


@dataclass(frozen=True, eq=False)
class Belief:
    """A quantity's posterior on the working set. Numbers are on the model's (warped) scale."""

    problem: Problem
    posterior: Posterior
    warp: Warp
    state: Arrays
    """What the fitter saved at the last refit."""
    rows: np.ndarray
    """The rows of the evidence behind `posterior.data`; pending points follow them."""
    inputs: Tensor
    """The model's inputs for each candidate."""

    @cached_property
    def samples(self) -> tuple[Tensor, Tensor]:
        """Each hyperparameter sample's mean and variance at each candidate, (S, m)."""
        return self.posterior.tracked_moments()

    @cached_property
    def _mixed(self) -> tuple[np.ndarray, np.ndarray]:
        return _arrays(*self.samples)

    @property
    def mean(self) -> np.ndarray:
        """The mean at each candidate."""
        return self._mixed[0]

    @property
    def sd(self) -> np.ndarray:
        """The standard deviation at each candidate, without measurement noise."""
        return self._mixed[1]

    @cached_property
    def values(self) -> np.ndarray:
        """The measured values of `rows`, then those expected of the pending points."""
        return self.posterior.data.y.cpu().numpy()

    def at(self, points: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation at any points; None means the candidates."""
        if points is None:
            return self._mixed
        return _arrays(*self.posterior.moments(self.problem.inputs(points)))

    def between(self, low: float, high: float, points: np.ndarray | None = None) -> np.ndarray:
        """The chance that the quantity lies between two levels, given in measured units."""
        mean, sd = self.at(points)
        low, high = (
            self.warp.forward(np.array([v]))[0] if np.isfinite(v) else v for v in (low, high)
        )
        return ndtr((high - mean) / sd) - ndtr((low - mean) / sd)


def _arrays(means: Tensor, variances: Tensor) -> tuple[np.ndarray, np.ndarray]:
    mean, variance = mix(means, variances)
    return mean.cpu().numpy(), variance.sqrt().cpu().numpy()


class Tracker:
    """Follows one quantity from one refit to the next.

    Rows before `basis` are factorised at once and later ones added singly, whenever and however
    often it is asked. So a resumed search rounds exactly as an uninterrupted one.
    """

    def __init__(
        self, problem: Problem, state: Arrays, points: np.ndarray, basis: int, spare: int
    ) -> None:
        self._problem, self._state, self._basis, self._spare = problem, state, basis, spare
        self._prior = problem.model.fit.prior(problem, state)
        self._inputs = problem.inputs(points)
        self._rows = np.empty(0, dtype=int)
        self._posterior: Posterior | None = None

    def belief(self, series: Series, pending: np.ndarray) -> Belief:
        """The belief given these values, with each pending point taken to give its mean."""
        problem, rows = self._problem, series.rows
        settled = max(1, int(np.searchsorted(rows, self._basis)))
        data, warp = series.warped(problem, problem.inputs(series.points), settled)
        known = len(self._rows)
        if (
            self._posterior is None
            or known < settled
            or not np.array_equal(rows[:known], self._rows)
        ):
            self._posterior = None  # Frees the old cross-covariances before the new are made.
            self._posterior = Posterior(self._prior, data[:settled], self._inputs, self._spare)
        self._posterior = posterior = self._posterior.given(data)
        self._rows = rows
        if len(pending):
            posterior = posterior.believing(problem.inputs(pending))
        return Belief(problem, posterior, warp, self._state, rows, self._inputs)
