"""A space with continuous axes, and perhaps stepped, listed or categorical ones."""

import copy
import math
from collections.abc import Collection, Mapping, Sequence, Set
from numbers import Real
from typing import Any

import numpy as np

from ...common.area import Area
from ...common.scales import Scale, range_scale, series_scale
from ..constraints import Sums
from ..limits import check_size
from .pool import Grid
from .space import Candidates, Space, named, sobol

PROJECTIONS = 200
LEAST_FILLED = 0.01
"""The least share of a continuous box that an area must fill, since points are drawn at random."""


class Box(Space):
    """For each axis a range `(low, high)`, a set of numbers, or a list of categories' labels.

    A range named in `steps` takes only low, low + step, ... An axis named in `categories` is a set
    of positions in its list of labels. `scale` overrules the choice of linear or log for an axis.
    """

    def __init__(
        self,
        bounds: Mapping[str, Collection[Any]] | Sequence[Collection[Any]],
        steps: Mapping[str, float] | None = None,
        categories: Mapping[str, Sequence[str]] | None = None,
        scale: Mapping[str, Scale] | None = None,
    ) -> None:
        axes, steps = named(bounds), steps or {}
        self.names = tuple(axes)
        self.categories = {name: tuple(labels) for name, labels in (categories or {}).items()}
        self._levels: dict[int, np.ndarray] = {}
        """The values of each axis that lists them, by its position."""
        ends = [self._add_axis(name, given) for name, given in axes.items()]
        self._check_names(scale or {}, 1)
        for name, step in steps.items():
            if name not in axes or self.names.index(name) in self._levels or not 0 < step < np.inf:
                raise ValueError(f"Step {name!r} must be positive, and name a range: {list(axes)}.")
        self.low, self.high = np.array(ends, dtype=float).T
        self._stepped = np.array([name in steps for name in self.names])
        self._steps = np.array([steps.get(name, 1.0) for name in self.names], dtype=float)
        self._last = np.floor(self.span / self._steps + 1e-9)
        self._continuous = ~self._stepped
        for axis, levels in self._levels.items():
            self._continuous[axis], self._last[axis] = False, len(levels) - 1
        self._sums = Sums([], self.names)
        self._filled = 1.0
        """The share of the box that lies in its area."""
        self._wishes: dict[str, Scale] = dict(scale or {})
        self._choose_scales()
        if not self._continuous.any():
            check_size(math.prod(int(last) + 1 for last in self._last), len(axes))

    def _add_axis(self, name: str, given: Any) -> tuple[float, float]:
        """Check an axis, note any values that it lists, and give its ends."""
        listed: list[Any] = [*given] if np.iterable(given) and not isinstance(given, str) else []
        is_set = isinstance(given, Set)
        if listed and all(isinstance(one, str) for one in listed):
            labels = self.categories[name] = tuple(
                sorted(listed) if is_set else dict.fromkeys(listed)
            )
            listed, is_set = list(range(len(labels))), True
        if listed and all(isinstance(one, Real) and math.isfinite(one) for one in listed):
            if is_set:
                self._levels[self.names.index(name)] = np.array(sorted(listed), dtype=float)
                return min(listed), max(listed)
            if len(listed) == 2 and listed[0] < listed[1]:
                return listed[0], listed[1]
        raise ValueError(
            f"Axis {name!r} needs a range (low, high), a set of numbers or a list of labels, "
            f"not {given}."
        )

    def _choose_scales(self) -> None:
        """Even steps and shares of a sum are linear, unless the user says otherwise."""
        linear = self._stepped | self._sums.weights.any(axis=0)

        def chosen(axis: int, name: str) -> tuple[Scale, float]:
            wish = self._wishes.get(name)
            if axis in self._levels:
                wish = "linear" if name in self.categories else wish
                return series_scale(name, self._levels[axis], wish)
            wish = wish or ("linear" if linear[axis] else None)
            return range_scale(name, self.low[axis], self.high[axis], wish), 0.0

        self._set_scales([chosen(axis, name) for axis, name in enumerate(self.names)])

    def restricted(self, sums: Sums) -> Space:
        self._check_sums(sums)
        if not self._continuous.any():
            return self._grid(self._last + 1).restricted(sums)
        part = copy.copy(self)
        part._sums = sums
        part._choose_scales()
        if not len(part.spread(64, np.random.default_rng(0))):
            raise ValueError("No point in the ranges meets the constraints on inputs.")
        return part

    def within(self, area: Area) -> Space:
        if not self._continuous.any():
            return self._grid(self._last + 1).within(area)
        part = copy.copy(self)
        trial = self.spread(8192, np.random.default_rng(0))
        part.area, part._filled = area, float(area.holds(trial, self.names).mean())
        if part._filled < LEAST_FILLED:
            raise ValueError(
                f"The area fills {part._filled:.1%} of the ranges, and must fill "
                f"{LEAST_FILLED:.0%}. Narrow the ranges around it, or give every axis a step."
            )
        return part

    def snap(self, points: np.ndarray) -> np.ndarray:
        """The nearest points of the box, less any outside its area or unable to meet the sums."""
        points = self._project(points, np.ones(len(self.names)))
        counts = np.clip(np.round((points - self.low) / self._steps), 0, self._last)
        points = np.where(self._stepped, self.low + counts * self._steps, points)
        for axis, levels in self._levels.items():
            places = self.on_scale(np.outer(levels, np.ones(len(self.names))))[:, axis]
            borders = (places[1:] + places[:-1]) / 2
            points[:, axis] = levels[borders.searchsorted(self.on_scale(points)[:, axis])]
        points = self._project(points, 1.0 * self._continuous)
        return points[self._sums.hold(points) & self.inside(points)]

    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        drawn = math.ceil((1.5 * count + 16) / self._filled) if self.area else count
        unit = sobol(drawn * (4 if self._sums else 1), len(self.names), rng)
        points = self.from_unit(unit)
        for axis, levels in self._levels.items():
            points[:, axis] = levels[(unit[:, axis] * len(levels)).astype(int)]
        return self._distinct(self.snap(points))[:count]

    def scan(self, count: int) -> np.ndarray:
        ranges = len(self.names) - len(self._levels)
        each = count / self._filled / math.prod(map(len, self._levels.values()))
        side = max(2, math.ceil(each ** (1 / max(ranges, 1)) - 1e-9))
        return self._distinct(self.snap(self._grid(np.full(len(self.names), side)).points))

    def _grid(self, counts: np.ndarray) -> Grid:
        """Every listed value, with this many values of each range."""
        top = np.minimum(
            np.where(self._stepped, self.low + self._last * self._steps, np.inf), self.high
        )

        def values(axis: int) -> np.ndarray:
            if axis in self._levels:
                return self._levels[axis]
            every_step = self._stepped[axis] and counts[axis] > self._last[axis]
            spaced = np.geomspace if self._log[axis] and not every_step else np.linspace
            return spaced(self.low[axis], top[axis], int(counts[axis]))

        axes = {name: values(axis) for axis, name in enumerate(self.names)}
        return Grid(axes, self.categories, self.scales)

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
