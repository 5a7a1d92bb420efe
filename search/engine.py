"""The state derived from a search's record. All of it is a cache: none of it changes a pick."""

from functools import cached_property

import numpy as np

from .choice import choose, hopeful, shortlist
from .design import Design
from .epoch import Epoch
from .problem import Problem
from .record import Record
from .refits import Refits
from .strategies import Strategy
from .view import View

LOOKAHEAD = 512
"""How many planned points are weighed against failures, the gate and the constraints."""


class Engine:
    """Keeps the design, the refits and the current view of one record."""

    def __init__(self, problem: Problem, strategy: Strategy, record: Record) -> None:
        self.problem, self.strategy, self.record = problem, strategy, record
        earlier = np.isfinite(record.evidence(0).values).all(axis=1).sum()
        self.initial = max(0, problem.initial - int(earlier))
        self.refits = Refits(problem, record, self.initial)
        self._epochs: dict[int, Epoch] = {}
        self._view: tuple[tuple[object, ...], View] | None = None

    @cached_property
    def _design(self) -> Design:
        return Design(self.problem, self.strategy, self.initial)

    def modelling(self, pending: np.ndarray) -> bool:
        """Whether the next pick needs the model."""
        return not self.strategy.planned and self.record.steps + len(pending) >= self.initial

    @property
    def fitted(self) -> bool:
        """Whether the refit now in effect has been computed."""
        return self.refits.latest(self.record.steps) in self._epochs

    def _epoch(self, refit: int) -> Epoch:
        record, current = self.record, self.refits.latest(self.record.steps)
        self._epochs = {
            step: epoch
            for step, epoch in self._epochs.items()
            if step >= current and epoch.exclusions == len(record.exclusions)
        }
        if refit not in self._epochs:
            most = self.strategy.candidates
            self._epochs[refit] = Epoch(self.problem, record, self.refits, refit, most)
        return self._epochs[refit]

    def _moment(self, pending: np.ndarray) -> tuple[object, ...]:
        record = self.record
        acts = len(record.votes) + len(record.strikes) + len(record.exclusions)
        return record.steps, acts, pending.tobytes()

    def view(self, pending: np.ndarray) -> View:
        """The search as it stands, with these points under way."""
        if self._view is None or self._view[0] != self._moment(pending):
            if self._view is not None:
                self._view[1].memo.clear()  # Its entries may point back at it, and keep it alive.
            self._view = None
            epoch = self._epoch(self.refits.latest(self.record.steps))
            self._view = (
                self._moment(pending),
                View(epoch, self.record.evidence(), pending, self.initial),
            )
        return self._view[1]

    def filtered(self, pending: np.ndarray) -> bool:
        """Whether the shortlist for the next pick has been computed."""
        view = self._view
        return view is not None and view[0] == self._moment(pending) and "shortlist" in view[1].memo

    def shortlist(self, pending: np.ndarray) -> np.ndarray:
        """Positions of the candidates that the next pick is chosen from."""
        view = self.view(pending)
        if "shortlist" not in view.memo:
            view.memo["shortlist"] = shortlist(self.strategy, view)
        return view.memo["shortlist"]

    def prepare(self) -> None:
        """Compute the refit of the next step, if it has one that reads only what is known."""
        step = self.record.steps
        if self.refits.following(step) == step + 1 and self.refits.basis(step + 1) == step:
            evidence = self.record.evidence()
            ahead = View(self._epoch(step + 1), evidence, evidence.points[:0], self.initial)
            if ahead.ready:
                ahead.sound()
                ahead.side()

    def pick(self, pending: np.ndarray) -> tuple[np.ndarray, str]:
        """The next point, and the reason for it."""
        if not self.modelling(pending):
            step, evidence = self.record.steps + len(pending), self.record.evidence()
            planned = self._design.remaining(evidence, pending, LOOKAHEAD)
            if len(planned) and step < self.initial:
                return planned[0], f"initial design, {step + 1} of {self.initial}"
            if len(planned):
                steered = (
                    self.problem.limits or evidence.votes.any() or np.isnan(evidence.values).any()
                )
                left = np.ones(len(planned), dtype=bool)
                left = hopeful(self.view(pending), left, planned) if steered else left
                return planned[left.argmax()], "next in the planned scan"
        return choose(self.strategy, self.view(pending), self.shortlist(pending))
