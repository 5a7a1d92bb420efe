"""What every space is, and a finite set of its points."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ...common.area import Area
from ...common.scales import Scale, decades
from ..constraints import Sums
from ..limits import check_size

ARITHMETIC = 1e-12
"""Values that differ by less than this share of themselves differ only by rounding."""
SAME = 1e-7
"""Points closer than this share of every axis are the same point, unless a pool lists both."""
TWINS = 0.01
"""Points closer than this share of every axis are too alike for one batch."""
ACHIEVED = 0.05
"""How far a setting may be from a planned one that it is taken for, as a share of the axis."""
MOST_CHANGES = 200
TREE_INPUTS = 10
"""With more inputs than this, comparing all pairs beats a tree."""


def named(axes: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    """Axes by name; unnamed ones are called x0, x1, ..."""
    return dict(axes) if isinstance(axes, Mapping) else {f"x{i}": a for i, a in enumerate(axes)}


def sobol(count: int, inputs: int, rng: np.random.Generator) -> np.ndarray:
    """The first `count` points of a scrambled Sobol sequence on the unit cube."""
    engine = torch.quasirandom.SobolEngine(inputs, scramble=True, seed=int(rng.integers(2**31)))
    return engine.draw(max(count, 1), dtype=torch.float64).numpy()[:count]


class Space(ABC):
    """Where a search may measure. Points are float vectors in the user's units."""

    names: tuple[str, ...]
    low: np.ndarray
    high: np.ndarray
    categories: dict[str, tuple[str, ...]]
    scales: dict[str, Scale]
    area: Area | None = None

    def _check_names(self, scale: Mapping[str, Scale], candidates: int) -> None:
        for name in self.categories.keys() - set(self.names):
            raise ValueError(f"Categories are given for {name!r}, which is not a column.")
        for name in scale.keys() - set(self.names):
            raise ValueError(f"A scale is given for {name!r}; the inputs are {list(self.names)}.")
        for name in self.categories:
            if scale.get(name) == "log":
                raise ValueError(f"{name!r} holds categories, so it cannot have a log scale.")
        check_size(candidates, len(self.names) + sum(len(c) - 1 for c in self.categories.values()))
        self.categories = {n: self.categories[n] for n in self.names if n in self.categories}

    def _check_sums(self, sums: Sums) -> None:
        for name in np.array(self.names)[sums.weights.any(axis=0)].tolist():
            if name in self.categories:
                raise ValueError(f"A constraint sums {name!r}, which holds categories.")

    def _set_scales(self, chosen: Sequence[tuple[Scale, float]]) -> None:
        """Adopt each axis's scale and offset."""
        self.scales = {name: one[0] for name, one in zip(self.names, chosen, strict=True)}
        self._log = np.array([scale == "log" for scale, _ in chosen])
        self._offset = np.array([offset for _, offset in chosen])[self._log]
        self._start, end = self.on_scale(self.low), self.on_scale(self.high)
        self._width = np.where(end > self._start, end - self._start, 1.0)

    def on_scale(self, points: np.ndarray) -> np.ndarray:
        """The points, with decades in place of the values of log axes."""
        if not self._log.any():
            return points
        placed, log = np.array(points, dtype=float), self._log
        placed[..., log] = decades(placed[..., log], self._offset, self.low[log])
        return placed

    def _off_scale(self, placed: np.ndarray) -> np.ndarray:
        points = placed.copy()
        points[..., self._log] = 10 ** placed[..., self._log] - self._offset
        return points

    def unit(self, points: np.ndarray) -> np.ndarray:
        """How far along each axis the points lie, from 0 to 1, on that axis's scale."""
        return (self.on_scale(points) - self._start) / self._width

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        """The inverse of `unit`."""
        return self._off_scale(self._start + self._width * unit)

    def moved(self, points: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The points, moved along each axis by these shares of it."""
        return self._off_scale(self.on_scale(points) + self._width * shares)

    def shares(self, points: np.ndarray) -> np.ndarray:
        """As `unit`, but with any two categories at least 1 apart."""
        return np.where([name in self.categories for name in self.names], points, self.unit(points))

    @cached_property
    def span(self) -> np.ndarray:
        """The width of each axis; 1 where it has a single value."""
        return np.where(self.high > self.low, self.high - self.low, 1.0)

    @cached_property
    def candidates(self) -> "Candidates | None":
        """Every point that may be picked; None if the space is continuous."""
        return None

    def check(self, points: ArrayLike) -> np.ndarray:
        """One point or several as a finite (m, inputs) array."""
        array, width = np.array(points, dtype=float), len(self.names)
        array = array.reshape(-1, 1) if width == 1 and array.ndim < 2 else np.atleast_2d(array)
        if array.ndim != 2 or array.shape[1] != width or not np.isfinite(array).all():
            raise ValueError(f"A point needs one finite number for each of {list(self.names)}.")
        for name, labels in self.categories.items():
            if not np.isin(array[:, self.names.index(name)], np.arange(len(labels))).all():
                raise ValueError(f"{name!r} takes a position in {list(labels)}, counted from 0.")
        return array

    def scale(self, points: np.ndarray) -> np.ndarray:
        """Model inputs: numbers on the unit cube, followed by one 0/1 column per category."""
        unit = self.unit(points)
        if not self.categories:
            return unit
        numeric = [name not in self.categories for name in self.names]
        flags = [
            points[:, [self.names.index(name)]] == np.arange(len(labels))
            for name, labels in self.categories.items()
        ]
        return np.hstack([unit[:, numeric], *flags])

    def same(self, points: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Which of `points` are `point`, to rounding."""
        placed = self.on_scale(point)
        return np.all(np.abs(self.on_scale(points) - placed) <= self._rounding(placed), axis=-1)

    @cached_property
    def _finest(self) -> np.ndarray:
        """The least gap between two of each input's listed values, on its scale."""
        return np.full(len(self.names), np.inf)

    def _rounding(self, placed: np.ndarray) -> np.ndarray:
        """How far apart two values may be and count as one. No two listed values ever do."""
        apart = np.maximum(self._finest / 3, ARITHMETIC * np.abs(placed))
        return np.minimum(SAME * self._width, apart)

    def slack(self, point: np.ndarray) -> np.ndarray:
        """How far each value of a point may be off by rounding, in the user's units."""
        placed = self.on_scale(point)
        rounding = self._rounding(placed)
        return np.where(self._log, math.log(10) * rounding * np.abs(point), rounding)

    def twins(self, points: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Which of `points` are too like one of `others` to be in the same batch."""
        if not len(others):
            return np.zeros(len(points), dtype=bool)
        tree, limit = KDTree(self.shares(others)), TWINS - SAME
        return np.isfinite(tree.query(self.shares(points), p=np.inf, distance_upper_bound=limit)[0])

    def intended(self, point: np.ndarray) -> np.ndarray:
        """The candidate that achieved settings plainly stand for, as 59.8 for 60; else `point`."""
        return point

    def answered(self, point: np.ndarray, pending: np.ndarray, told: np.ndarray) -> int | None:
        """Which of the `pending` points a result at `point` plainly belongs to, if any.

        A result that lies nearer to one of the points `told` before is a replicate of that.
        """
        if len(found := np.flatnonzero(self.same(pending, self.intended(point)))):
            return int(found[0])
        if self.candidates is not None or not len(pending):
            return None
        gaps = np.abs(self.shares(np.vstack([pending, told])) - self.shares(point)).max(axis=1)
        nearest = int(gaps.argmin())
        return nearest if nearest < len(pending) and gaps[nearest] <= ACHIEVED / 2 else None

    def inside(self, points: np.ndarray) -> np.ndarray:
        """Which points lie in its area; all of them, if it has none."""
        return self.area.holds(points, self.names) if self.area else np.ones(len(points), bool)

    @abstractmethod
    def within(self, area: Area) -> "Space":
        """The part of this space that lies in an area."""

    @abstractmethod
    def restricted(self, sums: Sums) -> "Space":
        """The part of this space that meets the constraints on inputs."""

    @abstractmethod
    def snap(self, points: np.ndarray) -> np.ndarray:
        """The nearest points that belong to the space."""

    @abstractmethod
    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `count` distinct points, evenly spread. A larger count extends a smaller one."""

    @abstractmethod
    def scan(self, count: int) -> np.ndarray:
        """Points in raster order: all of a finite space, else about `count`."""

    def index(self, point: np.ndarray) -> int | None:
        """The row of `point` in the table of a finite space, if it has one."""
        if self.candidates is None or (position := self.candidates.locate(point[None])[0]) < 0:
            return None
        return int(self.candidates.rows[position])


class Candidates:
    """Points of a space, (m, inputs), in the user's units, with look-ups and neighbours."""

    def __init__(self, space: Space, points: np.ndarray, rows: np.ndarray | None = None) -> None:
        self.space, self.points = space, points
        self.rows = np.arange(len(points)) if rows is None else rows
        """Each point's row in the table that it came from."""
        weights = np.random.default_rng(0).uniform(1, 2, len(space.names))
        self._direction = weights / weights.sum()
        self._located: dict[bytes, np.ndarray] = {}
        """The last two look-ups, since a step makes each of its own twice."""

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def unit(self) -> np.ndarray:
        """The points on the unit cube, categories one-hot."""
        return self.space.scale(self.points)

    def _keys(self, points: np.ndarray) -> np.ndarray:
        return (self.space.unit(points) * self._direction).sum(axis=1)

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        keys = self._keys(self.points)
        order = np.argsort(keys, kind="stable")
        return keys[order], order

    def distinct(self) -> "Candidates":
        """The points that repeat no earlier one, in order."""
        order = self._sorted[1]
        repeats = np.flatnonzero(self.space.same(self.points[order[1:]], self.points[order[:-1]]))
        kept = np.sort(np.delete(order, repeats + 1))
        return Candidates(self.space, self.points[kept], self.rows[kept])

    def locate(self, points: np.ndarray) -> np.ndarray:
        """The position of each point in this set, or -1."""
        known, key = self._located, np.asarray(points, dtype=float).tobytes()
        if (found := known.get(key)) is None:
            self._located = dict([*list(known.items())[-1:], (key, found := self._locate(points))])
        return found.copy()

    def _locate(self, points: np.ndarray) -> np.ndarray:
        (keys, order), wanted = self._sorted, self._keys(points)
        at, end = np.searchsorted(keys, wanted - SAME), np.searchsorted(keys, wanted + SAME)
        found = np.full(len(points), -1)
        while len(left := np.flatnonzero((at < end) & (found < 0))):
            tried = order[at[left]]
            found[left] = np.where(self.space.same(self.points[tried], points[left]), tried, -1)
            at += 1
        return found

    def among(self, points: np.ndarray) -> np.ndarray:
        """Which candidates are among `points`, as a mask."""
        found, mask = self.locate(points), np.zeros(len(self), dtype=bool)
        mask[found[found >= 0]] = True
        return mask

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The position of the candidate nearest to each point."""
        found = self.locate(points)
        if (found < 0).any():
            found[found < 0] = self.closest(self.space.scale(points[found < 0]), 1)[:, 0]
        return found

    def closest(self, unit: np.ndarray, count: int) -> np.ndarray:
        """Positions of the `count` candidates nearest to each scaled point, (points, count)."""
        count = min(count, len(self))
        if unit.shape[1] <= TREE_INPUTS:
            return np.reshape(self._tree.query(unit, count)[1], (len(unit), count))
        own, block = torch.tensor(self.unit, dtype=torch.float32), 1 + 4_000_000 // len(self)
        blocks = torch.tensor(unit, dtype=torch.float32).split(block)
        found = [torch.cdist(b, own).topk(count, largest=False).indices for b in blocks]
        return torch.cat(found).numpy()

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.unit, balanced_tree=False)

    @cached_property
    def lattice(self) -> np.ndarray | None:
        """Each point's whole-number coordinates, if the points fill most of a grid."""
        if self.space.categories or (np.ptp(self.points, axis=0) > 0).sum() > 3:
            return None
        ranks = [np.unique(column.round(6), return_inverse=True)[1] for column in self.unit.T]
        cells = math.prod(int(rank.max()) + 1 for rank in ranks)
        return np.column_stack(ranks) if len(self) <= cells <= 2.5 * len(self) else None

    @cached_property
    def neighbours(self) -> np.ndarray:
        """Positions of each point's neighbours, (m, k); a missing one is the point itself.

        On a grid these are the adjacent cells, diagonals included; elsewhere the nearest points,
        with room for every change of one category, since those are all equally near.
        """
        if self.lattice is None or len(self) == 1:
            changes = sum(len(labels) - 1 for labels in self.space.categories.values())
            numeric = len(self.space.names) - len(self.space.categories)
            count = min(4 + 4 * numeric, 20) * bool(numeric) + min(changes, MOST_CHANGES)
            return self.closest(self.unit, 1 + count)
        cells = self.lattice[:, self.lattice.any(axis=0)] + 1
        table, own = np.full(cells.max(axis=0) + 2, -1), np.arange(len(self))
        table[tuple(cells.T)] = own
        shifts = [s for s in itertools.product((-1, 0, 1), repeat=cells.shape[1]) if any(s)]
        found = np.column_stack([table[tuple((cells + shift).T)] for shift in shifts])
        return np.where(found < 0, own[:, None], found)
