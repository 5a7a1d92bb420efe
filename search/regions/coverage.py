"""How much of the sample could still hide a grain, and of what size."""

import math
from dataclasses import dataclass

import numpy as np

from ..model.terrain import Terrain
from ..spaces import Candidates
from ..view import View

PROBES = 2048
"""How many evenly spread points stand for the whole space."""
FARTHEST = 1.9
"""Without noise, a grain shows up to this many of its half widths from its centre."""
SMALL, LARGE = 0.007, 0.04
"""The share of the space on which a grain shows: while none is known, and at most."""
BROAD = 0.2
"""A hill with a greater half width, on the unit cube, tells nothing of how small grains may be."""


@dataclass(frozen=True)
class Coverage:
    """How well the measurements cover the sample."""

    grain: float
    """The full width at half height of the grains that are sought, as a share of each range."""
    unseen: float
    """The share of the sample where such a grain would have shown in no measurement."""
    known: int
    """How many grains have been seen."""

    @property
    def hidden(self) -> float:
        """The chance that the unseen share holds a grain, if they lie at random."""
        return 1 - (1 - self.unseen) ** (self.known + 1)


def probes(view: View) -> np.ndarray:
    """Points that sample the space evenly: in a small pool, all of them."""
    space = view.problem.space
    if space.candidates is not None and len(space.candidates) <= 5 * PROBES:
        return space.candidates.points
    return space.spread(PROBES, np.random.default_rng(0))


def _half_width(terrain: Terrain, level: np.ndarray, summit: int) -> float:
    """The least distance from a summit to half its height."""
    unit = terrain.candidates.unit
    distances = np.linalg.norm(unit - unit[summit], axis=1)
    outside = distances.min(where=level < level[summit] / 2, initial=1)
    return float(outside + distances.max(where=distances < outside, initial=0)) / 2


def _radius(share: float, axes: int) -> float:
    """The half width of a grain that shows on this share of the space."""
    ball = math.pi ** (axes / 2) / math.gamma(1 + axes / 2)
    return (share / ball) ** (1 / axes) / FARTHEST


def coverage(view: View, terrain: Terrain, summits: np.ndarray) -> Coverage:
    """The coverage for grains as narrow as the narrowest of the `summits`."""
    level, axes = terrain.linear(terrain.height), int(np.clip(terrain.axes.sum(), 1, 100))
    widths = [width for top in summits if (width := _half_width(terrain, level, top)) <= BROAD]
    radius = min(*widths, _radius(LARGE, axes)) if widths else _radius(SMALL, axes)
    noise = float(np.diff(terrain.linear(np.array([-terrain.noise, terrain.noise]))).item()) / 2
    reach = radius * min(math.sqrt(-math.log2(np.clip(3 * noise, 1e-3, 0.5))), FARTHEST)
    space, points = view.problem.space, probes(view)
    wanted = view.viable[view.candidates.nearest(points)] & ~view.evidence.excluded(points)
    unit, measured = space.scale(points[wanted]), Candidates(space, view.evidence.points)
    gaps = np.linalg.norm(unit - measured.unit[measured.closest(unit, 1)[:, 0]], axis=1)
    return Coverage(2 * radius, float((gaps > reach).sum() / max(len(gaps), 1)), len(widths))
