"""Everything a search was told, in order. All its other state derives from this."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .candidates import Candidates
from .judge import Judge, examples
from .limits import MAX_MEASUREMENTS, check_measurements


@dataclass(frozen=True)
class Evidence:
    """The record at one moment: a row per result, the `warm` earlier results first."""

    points: np.ndarray
    """(n, inputs), in the user's units."""
    values: np.ndarray
    """(n, outcomes), in the user's units, minimised outcomes negated; NaN where failed."""
    noise: np.ndarray
    """(n, outcomes) standard deviations; NaN where none was given."""
    lower_bound: np.ndarray
    spectra: list[np.ndarray | None]
    votes: np.ndarray
    """1 for good, -1 for bad, 0 for no vote."""
    struck: np.ndarray
    exclusions: list[np.ndarray]
    """Areas not to measure, each (2, inputs): the low and high corners."""
    warm: int
    judge: Callable[[np.ndarray], Judge]

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def doubt(self) -> np.ndarray:
        """The chance that each result is bad: by its vote, or else by its spectrum."""
        if not (self.votes < 0).any():
            return np.zeros(len(self))
        alike = self.judge(examples(self.votes)).chances(self.spectra)
        return np.where(self.votes == 0, alike, self.votes < 0)

    def excluded(self, points: np.ndarray) -> np.ndarray:
        """Which of `points` lie in an area not to measure."""
        inside = np.zeros(len(points), dtype=bool)
        for low, high in self.exclusions:
            inside |= ((points >= low) & (points <= high)).all(axis=1)
        return inside

    def open(self, candidates: Candidates, pending: np.ndarray) -> np.ndarray:
        """Which candidates are not measured, pending or excluded."""
        taken = candidates.among(np.vstack([self.points, pending]))
        return ~(taken | self.excluded(candidates.points))


class Record:
    """Append-only results and acts. Each act carries the number of tells before it."""

    def __init__(self, inputs: int, outcomes: int) -> None:
        self._points = np.empty((MAX_MEASUREMENTS, inputs))
        self._values, self._noise = np.empty((2, MAX_MEASUREMENTS, outcomes))
        self._lower_bound = np.zeros(MAX_MEASUREMENTS, dtype=bool)
        self._spectra: list[np.ndarray | None] = []
        self.votes: list[tuple[int, int, int]] = []
        self.strikes: list[tuple[int, int, int]] = []
        self.exclusions: list[tuple[int, list[np.ndarray]]] = []
        """After each exclusion or reopening, the areas that stood excluded."""
        self.warm = 0
        self._judges: dict[bytes, Judge] = {}

    @property
    def steps(self) -> int:
        """The number of results, earlier ones left out."""
        return len(self._spectra) - self.warm

    def add(
        self,
        point: np.ndarray,
        values: np.ndarray,
        noise: np.ndarray | float = np.nan,
        spectrum: np.ndarray | None = None,
        lower_bound: bool = False,
    ) -> None:
        """Append one result."""
        row = len(self._spectra)
        check_measurements(row + 1)
        self._points[row], self._values[row], self._noise[row] = point, values, noise
        self._lower_bound[row] = lower_bound
        self._spectra.append(spectrum)

    def evidence(self, step: int | None = None) -> Evidence:
        """The record now, or just after `step` tells, before any act that followed them."""
        rows = self.warm + (self.steps if step is None else step)
        until = self.steps + 1 if step is None else step

        def latest(acts: list[tuple[int, int, int]]) -> np.ndarray:
            marks = np.zeros(rows, dtype=int)
            for when, target, mark in acts:
                if when < until:
                    marks[self.warm + target] = mark
            return marks

        return Evidence(
            self._points[:rows],
            self._values[:rows],
            self._noise[:rows],
            self._lower_bound[:rows],
            self._spectra[:rows],
            latest(self.votes),
            latest(self.strikes).astype(bool),
            next((areas for when, areas in reversed(self.exclusions) if when < until), []),
            self.warm,
            self._judge,
        )

    def _judge(self, votes: np.ndarray) -> Judge:
        """The judge for these votes. The last two are kept: a refit reads older votes."""
        key = votes.tobytes()
        judge = self._judges.pop(key, None) or Judge(self._spectra, votes)
        self._judges = dict([*list(self._judges.items())[-1:], (key, judge)])
        return judge
