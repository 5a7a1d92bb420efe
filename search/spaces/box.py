"""A space with continuous axes, and perhaps stepped ones."""

import copy
import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..constraints import Sums
from ..limits import check_size
from .pool import Grid
from .space import Candidates, Space, named, sobol

PROJECTIONS = 200


class Box(Space):
    """A range per axis. An axis named in `steps` takes only low, low + step, ..."""

    def __init__(
        self,
        bounds: Mapping[str, Sequence[float]] | Sequence[Sequence[float]],
        steps: Mapping[str, float] | None = None,
    ) -> None:
        ranges, steps = named(bounds), steps or {}
        check_size(1, len(ranges))
        for name, ends in ranges.items():
            if np.shape(ends) != (2,) or not -math.inf < ends[0] < ends[1] < math.inf:
                raise ValueError(f"Axis {name!r} needs a range (low, high), not {ends}.")
        for name, step in steps.items():
            if name not in ranges or not 0 < step < math.inf:
                raise ValueError(f"Step {name!r} must be positive, and name one of {list(ranges)}.")
        self.names, self.categories = tuple(ranges), {}
        self.low, self.high = np.array(list(ranges.values()), dtype=float).T
        self._stepped = np.array([name in steps for name in self.names])
        self._steps = np.array([steps.get(name, 1.0) for name in self.names], dtype=float)
        self._last = np.floor(self.span / self._steps + 1e-9)
        self._sums = Sums([], self.names)
        if self._stepped.all():
            check_size(math.prod(int(last) + 1 for last in self._last), len(ranges))

    def restricted(self, sums: Sums) -> Space:
        if self._stepped.all():
            return self._grid(self._last + 1).restricted(sums)
        part = copy.copy(self)
        part._sums = sums
        if not len(part.spread(64, np.random.default_rng(0))):
            raise ValueError("No point in the ranges meets the constraints on inputs.")
        return part

    def snap(self, points: np.ndarray) -> np.ndarray:
        """The nearest points of the box, less any that cannot be brought to meet the sums."""
        points = self._project(points, np.ones(len(self.names)))
        counts = np.clip(np.round((points - self.low) / self._steps), 0, self._last)
        points = np.where(self._stepped, self.low + counts * self._steps, points)
        points = self._project(points, 1.0 - self._stepped)
        return points[self._sums.hold(points)]

    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        unit = sobol(count * (4 if self._sums else 1), len(self.names), rng)
        return self._distinct(self.snap(self.low + self.span * unit))[:count]

    def scan(self, count: int) -> np.ndarray:
        side = max(2, math.ceil(count ** (1 / len(self.names)) - 1e-9))
        return self._distinct(self.snap(self._grid(np.full(len(self.names), side)).points))

    def _grid(self, counts: np.ndarray) -> Grid:
        top = np.minimum(
            np.where(self._stepped, self.low + self._last * self._steps, np.inf), self.high
        )
        axes = zip(self.names, self.low, top, counts, strict=True)
        return Grid({name: np.linspace(low, high, int(n)) for name, low, high, n in axes})

    def _distinct(self, points: np.ndarray) -> np.ndarray:
        return Candidates(self, points).distinct().points

    def _project(self, points: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Meet each sum in turn by moving the free axes in proportion to the room they have."""
        sums, points = self._sums, np.clip(points, self.low, self.high)
        for _ in range(PROJECTIONS):
            before = points
            for weights, low, high in zip(sums.weights, sums.low, sums.high, strict=True):
                total = points @ weights
                gap = (np.clip(total, low, high) - total)[:, None]
                room = np.where(gap > 0, self.high - points, points - self.low)
                room *= free * (weights > 0)
                share = room / np.maximum(room @ weights, 1e-300)[:, None]
                points = np.clip(points + gap * share, self.low, self.high)
            if sums.hold(points).all() or self.same(points, before).all():
                break
        return points
