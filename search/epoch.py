"""The models of a search from one refit to the next."""

import dataclasses

import numpy as np

from .belief import Belief, Series, Tracker
from .fitters import Arrays, Fitter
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
        then = dataclasses.replace(then, exclusions=record.evidence().exclusions)
        self.candidates = working_set(problem.space, most, depth, then, best, self._rng("set"))
        self._trackers: dict[int | str, tuple[bytes, Tracker]] = {}

    def _samples(self, points: np.ndarray) -> int:
        if (state := self._states[0]) is None:
            return 1
        problem = self.problem
        point = points[:1] if len(points) else problem.space.low[None]
        return len(problem.model.fit.prior(problem, state).noise(problem.inputs(point)))

    def outcome(self, number: int, series: Series, pending: np.ndarray) -> Belief | None:
        """The belief about an outcome; None while it has too few values.

        If it had too few at the refit, it is fitted on its first two, until the next.
        """
        state = self._states[number]
        if len(series.rows) < (1 if state else 2):
            return None
        basis = series.first(0 if state else 2)
        return self._tracker(number, self.problem, basis, state).belief(series, pending)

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
        basis = series.first(max(2, int(np.searchsorted(rows, self._basis))))
        model = ModelSettings(fit=fitter, device=self.problem.model.device)
        problem = dataclasses.replace(self.problem, model=model)
        return self._tracker(name, problem, basis, None).belief(series, evidence.points[:0])

    def _tracker(
        self, name: int | str, problem: Problem, basis: Series, state: Arrays | None
    ) -> Tracker:
        """A quantity's tracker. Without a `state` it is fitted on `basis`, anew if that changes."""
        key = basis.rows.tobytes() + basis.values.tobytes()
        if name not in self._trackers or self._trackers[name][0] != key:
            state = state or basis.fit(problem, None, self._rng(str(name))) or {}
            tracker = Tracker(problem, state, self.candidates.points, self._basis, self._spare)
            self._trackers[name] = key, tracker
        return self._trackers[name][1]
