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

from ..constraints import Sums

SAME = 1e-7
"""Points closer than this share of every axis are the same point."""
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
        unit = (points - self.low) / self.span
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
        return np.all(np.abs(points - point) <= SAME * self.span, axis=-1)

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
        self._direction = weights / weights.sum() / space.span

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def unit(self) -> np.ndarray:
        """The points on the unit cube, categories one-hot."""
        return self.space.scale(self.points)

    def _keys(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.space.low) * self._direction).sum(axis=1)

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
        return np.column_stack(ranks) if cells <= 2.5 * len(self) else None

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
