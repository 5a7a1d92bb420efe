"""Simulated searches, and the examples they give for training the score: inputs and the truth."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from labscout.search import Pool, Search, Survey, View
from labscout.search.cache import Cache
from labscout.search.regions.networks import brief_inputs, evaluate, place_inputs
from labscout.search.scoring import Truth
from labscout.search.strategies.discover import WORTH, Discover, cap_odds, promising

from .crops import crop
from .grains import Grains, space_of
from .problems import Problem
from .samples import image_of, sample

ROWS = 40
"""Candidates kept from each moment of a search, for the score."""
IN_CAPS, ANYWHERE = 8, 40
"""The same for the region of interest: points of unfound caps, and then open points."""

Examples = dict[str, np.ndarray]


class Episode:
    """A hasty search: with n results it takes n // haste further points at once, well apart."""

    def __init__(self, search: Search, measure: Callable[[np.ndarray], float], haste: int) -> None:
        self._search, self._measure, self._haste = search, measure, haste
        self._cache = Cache(search, search.strategy)
        for _ in range(search.initial):
            self._tell(search.ask().point)

    def _tell(self, point: np.ndarray) -> None:
        self._search.tell(point, self._measure(point))

    def moments(self, budget: int) -> Iterator[View]:
        """Views of the search, each of which must be answered by `take`."""
        space = self._search.space
        most = budget if space.candidates is None else min(budget, 0.7 * len(space.candidates))
        while self._search.steps < most:
            yield self._cache.choice(space.low[None][:0]).view

    def take(self, view: View, where: np.ndarray, gains: np.ndarray) -> None:
        """Measure the best of the candidates `where`."""
        left, unit = gains + 1e-30, view.candidates.unit[where]
        for _ in range(1 + self._search.steps // self._haste):
            if left.any():
                self._tell(view.candidates.points[where[best := left.argmax()]])
                left[np.linalg.norm(unit - unit[best], axis=1) < 0.1] = 0


def training_map(seed: int) -> tuple[Problem, Survey | None, str]:
    """The map with this number, its survey image if it has one, and where it comes from."""
    rng, survey = np.random.default_rng([seed, 5]), None
    if (kind := rng.random()) < 0.6:
        problem, image, source = crop(seed)
        edges = [(-0.5, side - 0.5) for side in image.shape[1::-1]]
        if rng.random() < 0.4:
            survey = Survey(image, dict(zip(("x0", "x1"), edges, strict=True)))
        if rng.random() < 0.2:  # As from short exposures: the truth stays that of full ones.
            sd = rng.uniform(0.03, 0.12) * (problem.truth.values.max() - np.median(problem.values))
            noise = rng.normal(0, sd, len(problem.values))
            problem = replace(problem, values=problem.values + noise)
        return problem, survey, source
    if kind < 0.93:
        problem, source = sample(seed), "simulated"
    else:
        space, sd = space_of("grid", 2), rng.uniform(0.02, 0.07)
        grains = Grains.draw(space, rng, rng.integers(1, 8), sd, 0, rng.uniform(0, 0.2))
        exact, source = grains.exact(space.points), "grains"
        values = exact + rng.normal(0, 10 ** rng.uniform(-2.7, -1.3), len(exact))
        problem = Problem(space.points, values, Truth.of(space.points, exact, smooth=False))
    if problem.points.shape[1] == 2 and rng.random() < 0.25:
        survey = image_of(problem, rng)
    return problem, survey, source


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


def _weighed(view: View, learned: bool) -> np.ndarray:
    if not learned:
        odds = view.terrain.sd * np.exp(3 * view.terrain.height.clip(-1, 1))
        return (where := np.flatnonzero(view.open))[promising(view, where, odds)]
    where = np.flatnonzero(Discover().interest(view) & view.open)
    return where[promising(view, where, view.once(cap_odds))]


def progress_examples(seed: int, learned: bool) -> Examples:
    """By moment: rows of inputs with the progress that each makes and a weight, and brief inputs.

    Until the networks are `learned`, the search follows an upper confidence bound on each hill.
    """
    (problem, survey, source), rng = training_map(seed), np.random.default_rng(seed)
    close, space, moments = closeness(problem), Pool(problem.points), []
    search = Search(space, "discover", seed, survey=survey)
    episode = Episode(search, lambda point: problem.values[space.index(point)], haste=14)
    for view in episode.moments(400 if rng.random() < 0.05 else 170):
        terrain, where = view.terrain, _weighed(view, learned)
        reached = close[:, :, terrain.measured].max(axis=2, keepdims=True)
        if not len(unfound := np.flatnonzero(reached[0] == 0)):
            break
        inputs, brief = place_inputs(terrain, where), brief_inputs(terrain)
        if learned:
            gains = np.exp(evaluate("progress", inputs)) @ WORTH
        else:
            best = np.maximum(terrain.reached, 0.5)[terrain.hills.hill]
            gains = np.exp(5 * (terrain.height + 2 * terrain.sd - best)[where])
        odds = np.mean([gains**power / np.sum(gains**power) for power in (0, 1, 2, 4)], axis=0)
        rows = rng.choice(len(where), ROWS, p=odds)
        progress = np.maximum(close[:, :, where[rows]] - reached, 0).sum(axis=1)
        caps = problem.truth.caps[rng.choice(unfound, IN_CAPS)]
        places = [rng.choice(np.flatnonzero(cap)) for cap in caps]
        places += rng.choice(np.flatnonzero(view.open), ANYWHERE).tolist()
        moments.append((inputs.table[rows], progress.T, brief.table[places]))
        episode.take(view, where, gains)
    if not moments:
        return {}
    # Waits are compared by their ratio, so a step counts for more where they are short.
    wait = problem.truth.waits(problem.truth.nearest(search.evidence().points), 200).mean()
    tables, progress, briefs = (np.array(one, np.float16) for one in zip(*moments, strict=True))
    weights = np.full((len(tables), ROWS, 1), (60 / (wait + 10)) ** 0.5 / (2 + close.shape[1]))
    return {
        "inputs": tables,
        "targets": np.concatenate([progress, weights], axis=2, dtype=np.float16),
        "brief": briefs,
        "source": np.full(len(tables), source),
        "names": np.array(inputs.names),
        "brief_names": np.array(brief.names),
    }
