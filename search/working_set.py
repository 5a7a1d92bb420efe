"""The candidates that a search weighs between two refits, in a space too large to weigh whole."""

import numpy as np

from .history import Evidence
from .spaces import Candidates, Pool, Space

SUBSET, CONTINUOUS = 12_000, 4_096
ANCHORS = 16
CHANGED = 0.25
"""The share of the points around a good result that try another category."""


def working_set(
    space: Space, most: int, evidence: Evidence, best: np.ndarray, rng: np.random.Generator
) -> Candidates:
    """At most `most` candidates: three quarters spread out, and the rest near the best results.

    `best` holds the measured points, best first.
    """
    count = min(most, SUBSET if isinstance(space, Pool) else CONTINUOUS)
    anchors = _apart(space, best)
    if isinstance(space, Pool):
        return _subset(space.candidates, count, evidence, anchors, rng)
    spread = space.spread(count * (8 if evidence.exclusions else 1), rng)
    spread = spread[~evidence.excluded(spread)][: 3 * count // 4]
    points = np.vstack([spread, space.snap(_around(space, anchors, count // 4, rng))])
    return Candidates(space, points).distinct()


def _apart(space: Space, best: np.ndarray) -> np.ndarray:
    """The best points, leaving out any that lie close to a better one."""
    unit, left, chosen = space.scale(best), np.ones(len(best), dtype=bool), []
    while left.any() and len(chosen) < ANCHORS:
        chosen.append(int(left.argmax()))
        left &= np.linalg.norm(unit - unit[chosen[-1]], axis=1) > 0.05
    return best[chosen]


def _around(space: Space, anchors: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The anchors, and points at distances of all sizes from them; most around the first."""
    if not len(anchors):
        return anchors
    centres = anchors[(len(anchors) * rng.random(count) ** 2).astype(int)]
    steps = 10 ** rng.uniform(-2.7, -0.7, (count, 1)) * rng.standard_normal(centres.shape)
    points = space.moved(centres, steps)
    for name, labels in space.categories.items():  # Categories have no order to step along.
        axis, changed = space.names.index(name), rng.random(count) < CHANGED
        points[:, axis] = np.where(changed, rng.integers(len(labels), size=count), centres[:, axis])
    return np.vstack([anchors, points])


def _subset(
    pool: Candidates, count: int, evidence: Evidence, anchors: np.ndarray, rng: np.random.Generator
) -> Candidates:
    free = evidence.open(pool, evidence.points[:0])
    chosen = rng.choice(np.flatnonzero(free), min(int(free.sum()), 3 * count // 4), replace=False)
    if len(anchors):
        near = pool.closest(pool.space.scale(anchors), count // 4 // len(anchors))
        chosen = np.concatenate([chosen, near.ravel()])
    return Candidates(pool.space, pool.points[np.unique(chosen)])
