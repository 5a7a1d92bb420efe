"""What is believed about each measured quantity, kept up to date a row at a time."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr
from torch import Tensor

from ..spaces import Candidates
from .fitter import Arrays, FitProblem, Fitter, ModelOptions, Warp
from .posterior import Data, Posterior, mix
from .tiled import Tiled

ENORMOUS = 1000.0


def clip_wild(values: np.ndarray) -> np.ndarray:
    """Pull in the odd value that lies a thousand times further out than all the rest."""
    centre = np.sort(values)[len(values) // 2]
    distances = np.sort(np.abs(values - centre))
    rest = distances[-2 - len(values) // 50] if len(values) >= 5 else 0.0
    if rest == 0 or distances[-1] < ENORMOUS * rest:
        return values
    wild = np.abs(values - centre) >= ENORMOUS * rest
    return np.where(wild, centre + 2 * rest * np.sign(values - centre), values)


@dataclass(frozen=True)
class Series:
    """The usable values of one quantity: their rows in the evidence, points and noise (sd)."""

    rows: np.ndarray
    points: np.ndarray
    values: np.ndarray
    noise: np.ndarray
    extra: np.ndarray | None = None
    """The further noise (sd) of short exposures; None unless the search scouts."""

    def first(self, count: int) -> "Series":
        """The earliest `count` values."""
        columns = (a[:count] for a in (self.rows, self.points, self.values, self.noise))
        return Series(*columns, extra=None if self.extra is None else self.extra[:count])

    def _warp(self, problem: FitProblem) -> Warp:
        """The warp of the values, with the spread that short exposures add taken out of them."""
        values = clip_wild(self.values)
        if self.extra is not None and self.extra.any() and (size := np.ptp(values)):
            extra = np.square(self.extra / size)
            weights = 1 / (extra + np.var(values / size) / 2)
            centre = np.average(values, weights=weights)
            spread = np.average(np.square((values - centre) / size), weights=weights)
            signal = max(spread - np.average(extra, weights=weights), spread / 4)
            values = centre + (values - centre) * np.sqrt(signal / (signal + extra))
        return problem.model.fit.warp(values)

    def warped(self, problem: FitProblem, x: Tensor, settled: int) -> tuple[Data, Warp]:
        """Training data. Given noise is scaled by the first `settled` values, so it stays put."""

        def variance(noise: np.ndarray) -> Tensor:
            if np.isfinite(noise).any():
                forward = self.first(settled)._warp(problem).forward
                sd = (forward(self.values + noise) - forward(self.values - noise)) / 2
                noise = np.minimum(sd, 1e3) ** 2
            return problem.tensor(noise)

        warp, extra = self._warp(problem), None if self.extra is None else variance(self.extra)
        y = problem.tensor(warp.forward(clip_wild(self.values)))
        return Data(x, y, variance(self.noise), extra), warp

    def fit(
        self, problem: FitProblem, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays | None:
        """The fitter's state for these values; the previous one if there are too few."""
        if len(self.rows) < 2:
            return previous
        data, _ = self.warped(problem, problem.inputs(self.points), len(self.rows))
        return problem.model.fit.fit(problem, data, previous, rng)


@dataclass(frozen=True, eq=False)
class Belief:
    """A quantity's posterior on the working set. Numbers are on the model's (warped) scale."""

    problem: FitProblem
    posterior: Posterior
    warp: Warp
    state: Arrays
    """What the fitter saved at the last refit."""
    rows: np.ndarray
    """The rows of the evidence behind `posterior.data`; pending points follow them."""
    inputs: Tensor
    """The model's inputs for each candidate."""

    @cached_property
    def _mixed(self) -> tuple[np.ndarray, np.ndarray]:
        return _arrays(*self.posterior.tracked_moments())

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
        """The measured values of `rows`, then those expected of the pending points.

        For a short exposure it is the value that a full one is expected to have given.
        """
        return self.posterior.without_extra().cpu().numpy()

    @cached_property
    def noise(self) -> float:
        """The learned variance of a measurement's noise."""
        return float(self.posterior.prior.noise(self.inputs[:1]).mean())

    @property
    def scatter(self) -> float:
        """The sd of a further measurement's noise: as learned, unless every result told its own."""
        told = self.posterior.data.noise
        return (self.noise if told.isnan().any() else float(told.median())) ** 0.5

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
        self, problem: FitProblem, state: Arrays, points: np.ndarray, basis: int, spare: int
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
        if problem.tiled:
            self._posterior = Tiled(self._prior, data, self._inputs)
        elif (
            self._posterior is None
            or known < settled
            or not np.array_equal(rows[:known], self._rows)
        ):
            self._posterior = None  # Frees the old cross-covariances before the new are made.
            self._posterior = Posterior(self._prior, data[:settled], self._inputs, self._spare)
        self._posterior = posterior = self._posterior.given(data)
        self._rows = rows
        if len(pending):
            posterior = posterior.expecting(problem.inputs(pending))
        return Belief(problem, posterior, warp, self._state, rows, self._inputs)


@dataclass(frozen=True, eq=False)
class Models:
    """The models of every quantity, from the refit at step `refit` to the next."""

    problem: FitProblem
    refit: int
    states: list[Arrays | None]
    """What the fitter saved for each outcome; None for one with too few values."""
    candidates: Candidates
    basis: int
    """The number of rows that the refit read."""
    spare: int
    """The number of rows that may follow them before the next refit."""
    _trackers: dict[int | str, tuple[bytes, Tracker]] = field(default_factory=dict)

    def outcome(self, number: int, series: Series, pending: np.ndarray) -> Belief | None:
        """The belief about an outcome; None while it has too few values.

        If it had too few at the refit, it is fitted on its first two, until the next.
        """
        state = self.states[number]
        if len(series.rows) < (1 if state else 2):
            return None
        basis = series.first(0 if state else 2)
        return self._tracker(number, self.problem, basis, state).belief(series, pending)

    def label(self, name: str, fitter: Fitter, series: Series) -> Belief | None:
        """The belief about a label of each result, such as failure, under a model of its own.

        Votes can change old labels, so it is refitted whenever those before the basis change.
        """
        if len(series.rows) < 2:
            return None
        basis = series.first(max(2, int(np.searchsorted(series.rows, self.basis))))
        model = ModelOptions(fit=fitter, device=self.problem.model.device)
        problem = replace(self.problem, model=model)
        return self._tracker(name, problem, basis, None).belief(series, series.points[:0])

    def _tracker(
        self, name: int | str, problem: FitProblem, basis: Series, state: Arrays | None
    ) -> Tracker:
        """A quantity's tracker. Without a `state` it is fitted on `basis`, anew if that changes."""
        key = basis.rows.tobytes() + basis.values.tobytes()
        if name not in self._trackers or self._trackers[name][0] != key:
            state = state or basis.fit(problem, None, problem.rng(self.refit, str(name))) or {}
            tracker = Tracker(problem, state, self.candidates.points, self.basis, self.spare)
            self._trackers[name] = key, tracker
        return self._trackers[name][1]
