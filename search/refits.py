"""When hyperparameters are refitted, and the state saved each time.

A refit takes effect at a fixed step, and reads the record as it was at a fixed step, its basis.
So it gives the same result whether it is computed ahead of time, on time or on resuming.
"""

import hashlib
from bisect import bisect_right

import numpy as np

from .belief import Series
from .fitters import Arrays
from .limits import MAX_MEASUREMENTS
from .problem import Problem
from .record import Evidence, Record
from .sequences import generator

AHEAD = 32
"""From this many results on, a refit leaves out the newest, so it can run during that exposure."""

States = list[Arrays | None]


def usable(evidence: Evidence, rejected: np.ndarray, outcome: int) -> Series:
    """An outcome's values, without those that failed, were struck out or were rejected."""
    values = evidence.values[:, outcome]
    rows = np.flatnonzero(np.isfinite(values) & ~evidence.struck & ~rejected)
    return Series(rows, evidence.points[rows], values[rows], evidence.noise[rows, outcome])


class Refits:
    """The schedule of refits, and each outcome's fitted state at the latest of them."""

    def __init__(self, problem: Problem, record: Record, initial: int) -> None:
        self._problem, self._record, self._initial = problem, record, initial
        self._steps = list(range(initial + 1))
        while (last := self._steps[-1]) <= MAX_MEASUREMENTS:
            self._steps.append(last + problem.model.fit.gap(record.warm + last))
        self._states: dict[int, States] = {}
        self._saved: tuple[int, Arrays] | None = None

    def latest(self, step: int) -> int:
        """The step of the refit in effect at `step`."""
        return self._steps[bisect_right(self._steps, step) - 1]

    def following(self, step: int) -> int:
        """The step of the first refit after `step`."""
        return self._steps[bisect_right(self._steps, step)]

    def basis(self, refit: int) -> int:
        """The number of tells that a refit reads."""
        return refit - (refit > self._initial and self._record.warm + refit >= AHEAD)

    def states(self, refit: int) -> States:
        """Each outcome's state at a refit; None for one with too few values."""
        if refit not in self._states:
            chain = [refit]
            states: States = [None] * len(self._problem.outcomes)
            if self._problem.model.fit.warm and refit > self._initial:
                done = max((s for s in self._states if self._initial <= s < refit), default=-1)
                chain = [s for s in self._steps[self._initial :] if done < s <= refit]
                states = self._states.get(done, states)
            for step in chain:
                states = self._fit(step, states)
            current = self.latest(self._record.steps)
            self._states = {s: v for s, v in self._states.items() if s == current}
            self._states[refit] = states
        return self._states[refit]

    def _series(self, refit: int) -> list[Series]:
        evidence = self._record.evidence(self.basis(refit))
        rejected = self._problem.gate.rejected(evidence)
        return [usable(evidence, rejected, i) for i in range(len(self._problem.outcomes))]

    def _fit(self, refit: int, previous: States) -> States:
        rng = generator(self._problem.seed, refit, "fit")
        pairs = zip(self._series(refit), previous, strict=True)
        return [series.fit(self._problem, state, rng) for series, state in pairs]

    def _digest(self, refit: int) -> np.ndarray:
        """A fingerprint of the settings and data behind a refit."""
        problem = self._problem
        model = problem.model.model_dump_json(exclude={"device"}) + type(problem.model.fit).__name__
        digest = hashlib.sha256(f"{model} {problem.seed} {self._initial}".encode())
        for series in self._series(refit):
            inputs = problem.model.fit.inputs(problem, series.points)
            for array in (inputs, series.values, np.nan_to_num(series.noise, nan=-1)):
                digest.update(array.tobytes())
        return np.frombuffer(digest.digest(), dtype=np.uint8).copy()

    def checkpoint(self) -> tuple[int, Arrays] | None:
        """The last refit that was computed and has taken effect, as plain arrays."""
        done = [s for s in self._states if self._initial <= s <= self._record.steps]
        if done and (self._saved is None or self._saved[0] != max(done)):
            states = enumerate(self._states[max(done)])
            arrays = {f"{i}.{key}": v for i, state in states for key, v in (state or {}).items()}
            self._saved = max(done), {"digest": self._digest(max(done)), **arrays}
        return self._saved

    def restore(self, step: int, arrays: Arrays) -> None:
        """Adopt a checkpoint. One made from other settings or data is ignored, and refitted."""
        if step > self._record.steps:
            raise ValueError(f"Tell the first {step} results before restoring their checkpoint.")
        if step == self.latest(step) and np.array_equal(
            arrays.get("digest", ()), self._digest(step)
        ):
            keys = [key.partition(".") for key in arrays]
            self._states[step] = [
                {name: np.array(arrays[f"{i}.{name}"]) for n, _, name in keys if n == str(i)}
                or None
                for i in range(len(self._problem.outcomes))
            ]
