"""Simulated searches, and the examples they give for training: inputs beside the truth."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from labscout.search import Pool, Search, Strategy, View
from labscout.search.cache import Cache
from labscout.search.regions.networks import Inputs, Network, place_inputs
from labscout.search.regions.peaks import Peaks
from labscout.search.strategies.discover import WORTH, Discover, promising
from labscout.search.strategies.ei import Ei
from labscout.search.strategies.sobol import Sobol

from .problems import Problem
from .samples import sample

ROWS = 32
"""Candidates kept from each moment of a search."""


class Episode:
    """A hasty search: with n results it takes n // haste further points at once, well apart."""

    def __init__(self, problem: Problem, strategy: Strategy, seed: int, haste: int) -> None:
        self._problem, self._unit, self._haste = problem, problem.unit, haste
        self._search = Search(Pool(problem.points), strategy, seed)
        self._cache = Cache(self._search, strategy)
        for _ in range(self._search.initial):
            self._measure(self._search.ask().index or 0)

    def _measure(self, index: int) -> None:
        self._search.tell(self._problem.points[index], self._problem.values[index])

    def moments(self, budget: int) -> Iterator[tuple[View, np.ndarray]]:
        """The view and the shortlist, each of which must be answered by `take`."""
        none = self._problem.points[:0]
        while self._search.steps < min(budget, 0.7 * len(self._unit)):
            choice = self._cache.choice(none)
            yield choice.view, choice.shortlist

    def take(self, where: np.ndarray, gains: np.ndarray) -> None:
        """Measure the best of the candidates `where`."""
        left = gains + 1e-30
        for _ in range(1 + self._search.steps // self._haste):
            if left.any():
                self._measure(index := where[left.argmax()])
                left[np.linalg.norm(self._unit[where] - self._unit[index], axis=1) < 0.1] = 0


def closeness(problem: Problem) -> np.ndarray:
    """(3, regions, points): whether a point is in a cap, close to it, and near it, from 0 to 1."""
    unit, truth = problem.unit, problem.truth
    pixel = len(unit) ** (-1 / unit.shape[1])
    squares = cdist(unit[truth.summits], unit, "sqeuclidean")
    radius = np.sqrt(2 * squares.mean(axis=1, where=truth.caps) + pixel**2 / 3)
    radius = radius.clip(max=0.03 * unit.shape[1] + pixel / 2)[:, None]
    gap = np.array(
        [cdist(unit[cap][:: 1 + cap.sum() // 50], unit).min(axis=0) for cap in truth.caps]
    )
    gap = np.where(truth.caps, 0, gap / radius)
    return np.array([truth.caps, *(np.exp(-0.5 * (gap / reach) ** 2) for reach in (1.2, 3))])


def progress_examples(seed: int, policy: Network | None) -> Iterator[tuple[Inputs, np.ndarray]]:
    """For each moment, ROWS of inputs; and for each row the progress it makes, and a weight.

    With no policy yet, the search follows an upper confidence bound on each hill.
    """
    problem, rng = sample(seed), np.random.default_rng(seed)
    close, episode = closeness(problem), Episode(problem, Discover(), seed, haste=16)
    for view, where in episode.moments(160):
        terrain, where = view.terrain, where[promising(view, where)]
        reached = close[:, :, terrain.measured].max(axis=2, keepdims=True)
        if reached[0].all() and rng.random() < 0.3:
            return
        inputs = place_inputs(terrain, where)
        if policy is None:
            best = np.maximum(terrain.reached, 0.5)[terrain.hills.hill]
            gains = np.exp(5 * (terrain.height + 2 * terrain.sd - best)[where])
        else:
            gains = np.exp(policy(inputs.table)) @ WORTH
        odds = np.mean([gains**power / np.sum(gains**power) for power in (0, 1, 2, 4)], axis=0)
        rows = rng.choice(len(where), ROWS, p=odds)
        progress = np.maximum(close[:, :, where[rows]] - reached, 0).sum(axis=1)
        weight = np.full(ROWS, 1 / (2 + close.shape[1]))
        kept = Inputs(inputs.names, inputs.table[rows].astype(np.float16))
        yield kept, np.column_stack([progress.T, weight]).astype(np.float16)
        episode.take(where, gains)


def region_examples(seed: int) -> Iterator[tuple[Inputs, Inputs, np.ndarray, bool]]:
    """Moments of a search: two sets of inputs, each peak's labels, and if any region is unfound.

    A peak's labels are whether it is real, whether it is also unfound, and its value's error.
    Regions are reported under every strategy, so some searches use other scores and models.
    """
    problem, rng = sample(seed), np.random.default_rng(seed)
    exact = problem.truth.values if problem.exact is None else problem.exact
    strategy = [Discover(), Discover(), Discover(), Ei(), Sobol()][seed % 5]
    episode = Episode(problem, strategy, seed, haste=3 if strategy.planned else 10)
    for view, where in episode.moments(260):
        if rng.random() < 0.1 + len(view.evidence) / 120:
            peaks = Peaks(view)
            found = problem.truth.caps[:, peaks.terrain.measured].any(axis=1)
            claims = problem.truth.claims(view.candidates.points[peaks.tops])
            real = claims >= 0
            error = view.belief.warp.forward(exact[peaks.tops]) - view.belief.mean[peaks.tops]
            labels = np.column_stack([real, real & ~found[claims], error / peaks.error_scale])
            yield peaks.inputs, peaks.room, labels, not found.all()
        episode.take(
            where, rng.random(len(where)) if strategy.planned else strategy.score(view, where)
        )
