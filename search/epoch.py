"""The models of a search from one refit to the next."""

import dataclasses

import numpy as np

from .belief import Belief, Series, Tracker
from .fitters import Fitter
from .model import ModelSettings
from .problem import Problem
from .record import Evidence, Record
from .refits import Refits, usable
from .sequences import generator
from .working_set import working_set


class Epoch:
    """A refit's states, its working set of candidates, and a tracker for each quantity."""

    def __init__(
        self, problem: Problem, record: Record, refits: Refits, refit: int, most: int
    ) -> None:
        self.problem, self.refit, self.exclusions = problem, refit, len(record.exclusions)
        self._states = refits.states(refit)
        then = record.evidence(refits.basis(refit))
        self._basis, self._spare = len(then), refits.following(refit) - refits.basis(refit)
        self._rng = lambda purpose: generator(problem.seed, refit, purpose)
        series = usable(then, problem.gate.rejected(then), 0)
        best = series.points[np.argsort(-series.values, kind="stable")]
        depth = (self._basis + self._spare) * self._samples(best)
        then = dataclasses.replace(then, exclusions=[area for _, area in record.exclusions])
        self.candidates = working_set(problem.space, most, depth, then, best, self._rng("set"))
        self._outcomes: dict[int, Tracker] = {}
        self._labels: dict[str, tuple[np.ndarray, Tracker]] = {}

    def _samples(self, points: np.ndarray) -> int:
        if (state := self._states[0]) is None:
            return 1
        problem = self.problem
        point = points[:1] if len(points) else problem.space.low[None]
        return len(problem.model.fit.prior(problem, state).noise(problem.inputs(point)))

    def outcome(self, number: int, series: Series, pending: np.ndarray) -> Belief | None:
        """The belief about an outcome; None while it has too few values."""
        state = self._states[number]
        if state is None or not len(series.rows):
            return None
        if number not in self._outcomes:
            points = self.candidates.points
            self._outcomes[number] = Tracker(self.problem, state, points, self._basis, self._spare)
        return self._outcomes[number].belief(series, pending)

    def label(
        self, name: str, fitter: Fitter, evidence: Evidence, values: np.ndarray
    ) -> Belief | None:
        """The belief about a label of each result, such as failure, under a model of its own.

        Votes can change old labels, so it is refitted whenever those before the basis change.
        """
        rows = np.flatnonzero(~evidence.struck)
        if len(rows) < 2:
            return None
        series = Series(rows, evidence.points[rows], values[rows], np.full(len(rows), np.nan))
        count = max(2, int(np.searchsorted(rows, self._basis)))
        key = np.concatenate([rows[:count], series.values[:count]])
        if name not in self._labels or not np.array_equal(self._labels[name][0], key):
            plain = ModelSettings(fit=fitter, device=self.problem.model.device)
            problem = dataclasses.replace(self.problem, model=plain)
            old = Series(
                rows[:count], series.points[:count], series.values[:count], series.noise[:count]
            )
            state = old.fit(problem, None, self._rng(name)) or {}
            points = self.candidates.points
            self._labels[name] = key, Tracker(problem, state, points, self._basis, self._spare)
        return self._labels[name][1].belief(series, evidence.points[:0])
