"""Simulated searches, and the examples they give for training what is said of regions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labscout.search import Pool, Search
from labscout.search.choice import Choice
from labscout.search.regions.peaks import Peaks

from .episodes import Episode, Examples, training_map
from .grains import Grains, any_grains
from .problems import HALVES, Problem, features, listed, recorded


@dataclass(frozen=True)
class Mapped:
    """A fully known map, which answers the same questions as `Grains`."""

    problem: Problem

    @cached_property
    def space(self) -> Pool:
        """Its points."""
        return Pool(self.problem.points)

    def exact(self, points: np.ndarray) -> np.ndarray:
        """What endless repeats would average to; on a recorded map, its values."""
        known = self.problem.values if self.problem.exact is None else self.problem.exact
        return known[self.space.candidates.nearest(points)]

    def measure(self, point: np.ndarray, rng: np.random.Generator) -> float:
        """The map's value."""
        return self.problem.values[self.space.index(point)]

    @cached_property
    def widths(self) -> np.ndarray:
        """For each region, twice the least distance from its summit to half its height."""
        truth, unit = self.problem.truth, self.problem.unit
        heights = truth.values - np.median(truth.values)
        lows = [unit[heights < heights[top] / 2] - unit[top] for top in truth.summits]
        return np.array([2 * np.linalg.norm(low, axis=1).min(initial=1) for low in lows])

    def found(self, points: np.ndarray) -> np.ndarray:
        """For each region, whether one of the points lies in its cap."""
        return self.problem.truth.caps[:, self.space.candidates.nearest(points)].any(axis=1)

    def claims(self, peaks: np.ndarray) -> np.ndarray:
        """For each peak, the region that it claims, or -1."""
        return self.problem.truth.claims(peaks)


def missing(sample: Mapped | Grains, measured: np.ndarray, grain: float) -> bool:
    """Whether a region is unfound, of those at least half as wide as `grain`."""
    return bool((~sample.found(measured) & (sample.widths >= grain / 2)).any())


def _verdicts(sample: Mapped | Grains, peaks: Peaks, seed: int) -> Examples:
    """A peak's labels are whether it is real, whether it is also unfound, and its value's error."""
    belief, measured = peaks.terrain.belief, peaks.view.evidence.points
    tops = peaks.tops
    points = peaks.terrain.candidates.points[tops]
    claims, found = sample.claims(points), np.append(sample.found(measured), True)
    error = belief.warp.forward(sample.exact(points)) - belief.mean[tops]
    labels = [claims >= 0, ~found[claims], error / peaks.error_scale]
    return {
        "inputs": peaks.inputs.table,
        "labels": np.column_stack(labels).astype(np.float32),
        "peaks": np.array([len(tops)]),
        "room": peaks.room.table,
        "missing": np.array([[missing(sample, measured, peaks.coverage.grain)]]),
        "seed": np.array([seed]),
        "names": np.array(peaks.inputs.names),
        "room_names": np.array(peaks.room.names),
    }


def _moments(
    sample: Mapped | Grains, search: Search, budget: int, haste: int, rng: np.random.Generator
) -> list[Examples]:
    episode, moments = Episode(search, lambda point: sample.measure(point, rng), haste), []
    for view in episode.moments(budget):
        chance = min(0.08 + search.steps / 150, 0.5) * min(1, 12 / haste)
        if rng.random() < chance and np.ptp(view.belief.values):
            moments.append(_verdicts(sample, Peaks(view), search.problem.seed))
        where = Choice(search.strategy, view).shortlist
        planned = search.strategy.planned
        episode.take(
            view, where, view.gaps(where) if planned else search.strategy.score(view, where)
        )
    return moments


def region_examples(seed: int) -> list[Examples]:
    """Moments of a search. Regions are reported under every strategy, so some use others."""
    rng, survey = np.random.default_rng(seed), None
    if rng.random() < 0.25:
        sample, budget = any_grains(seed), 260
    else:
        problem, survey, _ = training_map(seed)
        sample, budget = Mapped(problem), 190
    kind = rng.choice(["discover", "ei", "sobol"], p=[0.85, 0.1, 0.05])
    return _moments(sample, Search(sample.space, str(kind), seed, survey=survey), budget, 8, rng)


def whole_map_examples(seed: int) -> list[Examples]:
    """Moments of an unhurried search of a whole recorded map, of either half, with its `group`."""
    every = [one for half in HALVES for one in features(half).values() if listed()[one[0]]["train"]]
    name, feature = every[seed % len(every)]
    sample = Mapped(recorded(name, feature))
    search = Search(sample.space, "discover", seed)
    moments = _moments(sample, search, 150, 50, np.random.default_rng(seed))
    group = listed()[name]["group"]
    return [one | {"group": np.full(len(one["labels"]), group)} for one in moments]
