"""Everything that a search works out from its history and keeps. None of it changes a pick.

A refit takes effect at a fixed step, and reads the history as it was at a fixed step, its basis.
So it gives the same result whether it is computed ahead of time, on time or on resuming.
"""

import copy
import dataclasses
import hashlib
from bisect import bisect_right
from functools import cached_property

import numpy as np

from .choice import Choice, design
from .gate.classifier import REJECTED, Classifier, examples
from .history import Evidence, History
from .limits import MAX_MEASUREMENTS
from .model.belief import Models, Series
from .model.fitter import Arrays
from .scouting.noise import Noise
from .spaces import Candidates
from .strategies import Strategy
from .view import View
from .working_set import working_set

AHEAD = 32
"""From this many results on, a refit leaves out the newest, so it can run during that exposure."""
CELLS, FEWEST = 20_000_000, 2_048
"""The most cross-covariances kept per quantity (160 MB), unless that leaves fewer candidates."""

States = list[Arrays | None]


class Cache:
    """Owns the design, the refits, their models, the gate's classifiers and the current choice."""

    def __init__(self, history: History, strategy: Strategy) -> None:
        self._history, self._problem, self._strategy = history, history.problem, strategy
        earlier = history.evidence(0)
        complete = int(np.isfinite(earlier.values).all(axis=1).sum())
        self.initial, self._warm = max(0, self._problem.initial - complete), earlier.warm
        self._refits = list(range(self.initial + 1))
        while (last := self._refits[-1]) <= MAX_MEASUREMENTS:
            self._refits.append(last + self._problem.model.fit.gap(self._warm + last))
        self._states: dict[int, States] = {}
        self._saved: tuple[int, Arrays] | None = None
        self._models: dict[tuple[int, int], Models] = {}
        """By the step of their refit, and the number of changes to the excluded areas."""
        self._noises: dict[int, Noise] = {}
        self._classifiers: dict[bytes, Classifier] = {}
        self._choice: tuple[tuple[int, tuple[int, int], bytes], Choice] | None = None

    @cached_property
    def design(self) -> Candidates:
        """The points planned before anything is measured."""
        return design(self._problem, self._strategy, self.initial)

    def doubt(self, evidence: Evidence) -> np.ndarray:
        """The chance that each result is bad: by its vote, or else by its spectrum."""
        if self._problem.gate.by != "spectrum" or not (evidence.votes < 0).any():
            return np.zeros(len(evidence))
        key = (votes := examples(evidence.votes)).tobytes()
        classifier = self._classifiers.pop(key, None) or Classifier(evidence.spectra, votes)
        # The last two are kept, since a refit reads older votes.
        self._classifiers = dict([*list(self._classifiers.items())[-1:], (key, classifier)])
        alike = classifier.chances(evidence.spectra)
        return np.where(evidence.votes == 0, alike, evidence.votes < 0)

    def choice(self, pending: np.ndarray) -> Choice:
        """The view of the search with these points under way, and the strategy's choice in it."""
        moment = self._history.steps, self._history.acts, pending.tobytes()
        if self._choice is None or self._choice[0] != moment:
            self._choice = None  # Frees the old posteriors before the new are made.
            self._choice = moment, Choice(self._strategy, self._view(self._current, pending))
        return self._choice[1]

    def tiled(self) -> "Cache":
        """A cache with the same fit and candidates, whose posteriors are `Tiled`."""
        self._fit(self._current)
        other = copy.copy(self)
        other._problem = dataclasses.replace(self._problem, tiled=True)
        other._models, other._choice = {}, None
        return other

    @property
    def fitted(self) -> bool:
        """Whether the refit now in effect has been computed."""
        return any(refit == self._current for refit, _ in self._models)

    def filtered(self, pending: np.ndarray) -> bool:
        """Whether the shortlist for the next pick has been computed."""
        moment = self._history.steps, self._history.acts, pending.tobytes()
        return bool(self._choice and self._choice[0] == moment and self._choice[1].shortlisted)

    def prepare(self) -> None:
        """Compute the refit of the next step, if it has one that reads only what is known."""
        step = self._history.steps
        if self._following(step) == step + 1 and self._basis(step + 1) == step:
            ahead = self._view(step + 1, self._problem.space.low[None][:0])
            if ahead.ready:
                ahead.sound()
                ahead.side()

    def checkpoint(self) -> tuple[int, Arrays] | None:
        """The last refit that was computed and has taken effect, as plain arrays."""
        done = [s for s in self._states if self.initial <= s <= self._history.steps]
        if done and (self._saved is None or self._saved[0] != max(done)):
            states = enumerate(self._states[max(done)])
            arrays = {f"{i}.{key}": v for i, state in states for key, v in (state or {}).items()}
            self._saved = max(done), {"digest": self._digest(max(done)), **arrays}
        return self._saved

    def restore(self, step: int, arrays: Arrays) -> None:
        """Adopt a checkpoint. One made from other settings or data is ignored, and refitted."""
        if step > self._history.steps:
            raise ValueError(f"Tell the first {step} results before restoring their checkpoint.")
        if step in self._refits and np.array_equal(arrays.get("digest", ()), self._digest(step)):
            keys = [key.partition(".") for key in arrays]
            self._states[step] = [
                {name: np.array(arrays[f"{i}.{name}"]) for n, _, name in keys if n == str(i)}
                or None
                for i in range(len(self._problem.outcomes))
            ]

    @property
    def _current(self) -> int:
        """The step of the refit now in effect."""
        return self._refits[bisect_right(self._refits, self._history.steps) - 1]

    def _following(self, step: int) -> int:
        """The step of the first refit after `step`."""
        return self._refits[bisect_right(self._refits, step)]

    def _basis(self, refit: int) -> int:
        """The number of tells that a refit reads."""
        return refit - (refit > self.initial and self._warm + refit >= AHEAD)

    def _view(self, refit: int, pending: np.ndarray) -> View:
        evidence, areas = self._history.evidence(), self._history.acts[1]
        self._models = {
            key: models
            for key, models in self._models.items()
            if key[0] >= self._current and key[1] == areas
        }
        if (refit, areas) not in self._models:
            self._models[refit, areas] = self._new_models(refit, evidence)
        models, doubt = self._models[refit, areas], self.doubt(evidence)
        noise = self._noise(refit)
        return View(self._problem, models, evidence, doubt, pending, self.initial, noise)

    def _noise(self, refit: int) -> Noise | None:
        """The noise at each exposure, as learned at a refit; None unless the search scouts."""
        if self._problem.scout and refit not in self._noises:
            evidence = self._history.evidence(self._basis(refit))
            self._noises[refit] = Noise.learned(evidence, self.doubt(evidence) > REJECTED)
        return self._noises.get(refit)

    def _new_models(self, refit: int, now: Evidence) -> Models:
        """A refit's models, on every candidate if their cross-covariances are affordable."""
        problem, states, basis = self._problem, self._fit(refit), self._basis(refit)
        rows, spare, samples = self._warm + basis, self._following(refit) - basis, 1
        if states and states[0] is not None:
            point = problem.inputs(problem.space.low[None])
            samples = len(problem.model.fit.prior(problem, states[0]).noise(point))
        most = min(self._strategy.candidates, max(FEWEST, CELLS // ((rows + spare) * samples)))
        if (candidates := problem.space.candidates) is None or len(candidates) > most:
            then = dataclasses.replace(self._history.evidence(basis), exclusions=now.exclusions)
            best, rng = then.points[:0], problem.rng(refit, "set")
            if problem.objectives:
                series = self._series(refit)[0]
                best = series.points[np.argsort(-series.values, kind="stable")]
            candidates = working_set(problem.space, most, then, best, rng)
        return Models(problem, refit, states, candidates, rows, spare)

    def _fit(self, refit: int) -> States:
        """Each outcome's state at a refit; None for one with too few values."""
        if refit not in self._states:
            chain = [refit]
            states: States = [None] * len(self._problem.outcomes)
            if self._problem.model.fit.warm and refit > self.initial:
                done = max((s for s in self._states if self.initial <= s < refit), default=-1)
                chain = [s for s in self._refits[self.initial :] if done < s <= refit]
                states = self._states.get(done, states)
            for step in chain:
                rng = self._problem.rng(step, "fit")
                pairs = zip(self._series(step), states, strict=True)
                states = [series.fit(self._problem, state, rng) for series, state in pairs]
            self._states = {s: v for s, v in self._states.items() if s == self._current}
            self._states[refit] = states
        return self._states[refit]

    def _series(self, refit: int) -> list[Series]:
        """The values of each outcome that a refit reads."""
        evidence = self._history.evidence(self._basis(refit))
        rejected = self.doubt(evidence) > REJECTED
        usable = noise.usable if (noise := self._noise(refit)) else Evidence.usable
        return [usable(evidence, i, rejected) for i in range(len(self._problem.outcomes))]

    def _digest(self, refit: int) -> np.ndarray:
        """A fingerprint of the settings and data behind a refit."""
        problem = self._problem
        model = problem.model.model_dump_json(exclude={"device"}) + type(problem.model.fit).__name__
        digest = hashlib.sha256(f"{model} {problem.seed} {self.initial}".encode())
        if problem.survey:
            digest.update(problem.layers.levels.tobytes())
        for series in self._series(refit):
            inputs = problem.model.fit.inputs(problem, series.points)
            for array in (inputs, series.values, np.nan_to_num(series.noise, nan=-1)):
                digest.update(array.tobytes())
            if series.extra is not None:
                digest.update(series.extra.tobytes())
        return np.frombuffer(digest.digest(), dtype=np.uint8).copy()
