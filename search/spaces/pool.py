"""The finite spaces: a pool of candidates, and a grid."""

import copy
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from ...common.area import Area
from ...common.scales import Scale, series_scale
from ..constraints import Sums
from ..limits import check_size
from .space import ACHIEVED, ARITHMETIC, Candidates, Space, named, sobol

if TYPE_CHECKING:
    import pandas as pd

PLAINLY = 4
"""Achieved settings may stand for a candidate if the next is this many times as far from it."""


class Pool(Space):
    """A table of candidates, (candidates, inputs). Repeated rows are one candidate.

    A column named in `categories` holds positions in its list of labels. `scale` overrules the
    choice of linear or log for a column.
    """

    def __init__(
        self,
        points: ArrayLike,
        names: Sequence[str] | None = None,
        categories: Mapping[str, Sequence[str]] | None = None,
        scale: Mapping[str, Scale] | None = None,
    ) -> None:
        table = np.asarray(points, dtype=float)
        table = table[:, None] if table.ndim == 1 else table
        if table.ndim != 2 or not table.size:
            raise ValueError("A pool needs a table of shape (candidates, inputs), not empty.")
        self.names = tuple(named(range(table.shape[1])) if names is None else names)
        self.categories = {name: tuple(labels) for name, labels in (categories or {}).items()}
        if not len(set(self.names)) == len(self.names) == table.shape[1]:
            raise ValueError(f"The pool's {table.shape[1]} columns each need their own name.")
        self._check_names(scale or {}, len(table))
        for row, column in np.argwhere(~np.isfinite(table))[:1]:
            raise ValueError(f"Candidate {row} has no finite value for {self.names[column]!r}.")
        self.points = self.check(table)
        self.low, self.high = self.points.min(axis=0), self.points.max(axis=0)
        self._allowed = np.arange(len(table))
        wishes: dict[str, Scale] = {**(scale or {}), **dict.fromkeys(self.categories, "linear")}
        columns = zip(self.names, self.points.T, strict=True)
        self._set_scales([series_scale(name, cells, wishes.get(name)) for name, cells in columns])

    @staticmethod
    def from_frame(frame: "pd.DataFrame", scale: Mapping[str, Scale] | None = None) -> "Pool":
        """A pool with the frame's rows and columns. Columns of text become categories."""
        numeric = set(frame.select_dtypes("number").columns)
        columns, categories = [], {}
        for name, column in frame.items():
            if name in numeric:
                columns.append(column.to_numpy(dtype=float, na_value=np.nan))
            else:
                codes, labels = column.astype("string").factorize(sort=True)
                columns.append(np.where(codes < 0, np.nan, codes))
                categories[str(name)] = list(labels)
        return Pool(np.array(columns).T, [str(name) for name in frame.columns], categories, scale)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def candidates(self) -> Candidates:
        """The distinct candidates that lie in the area and meet the constraints on inputs."""
        return Candidates(self, self.points[self._allowed], self._allowed).distinct()

    @cached_property
    def _levels(self) -> list[np.ndarray]:
        """The distinct values of each column, on its scale and in order."""
        columns = map(np.unique, self.on_scale(self.points).T)
        return [c[np.diff(c, prepend=-np.inf) > ARITHMETIC * np.abs(c)] for c in columns]

    @cached_property
    def _finest(self) -> np.ndarray:
        return np.array([np.diff(levels).min(initial=np.inf) for levels in self._levels])

    def intended(self, point: np.ndarray) -> np.ndarray:
        candidates = self.candidates
        if candidates.locate(point[None])[0] >= 0:
            return point
        two = candidates.points[candidates.closest(self.scale(point[None]), 2)[0]]
        nearest, (own, other) = two[0], self.shares(two[[0, -1]])
        off = np.abs(self.shares(point) - own)
        numeric = np.array([name not in self.categories for name in self.names])
        near = (off <= ACHIEVED) & ((self.high > self.low) | (nearest == 0))
        near |= numeric & (np.abs(point - nearest) <= ACHIEVED * np.abs(nearest))
        clear = PLAINLY * np.linalg.norm(off) <= np.linalg.norm(own - other)
        return nearest if near.all() and (clear or self._rounds_to(point, nearest)) else point

    def _rounds_to(self, point: np.ndarray, candidate: np.ndarray) -> bool:
        """Whether each value lies far nearer to the candidate's than to any other of its column."""
        values = zip(self._levels, self.on_scale(point), self.on_scale(candidate), strict=True)
        for levels, value, own in values:
            beyond = (levels - own) * np.sign(value - own)
            gap = beyond[beyond > ARITHMETIC * abs(own)].min(initial=np.inf)
            if PLAINLY * abs(value - own) > gap:
                return False
        return True

    def restricted(self, sums: Sums) -> Self:
        self._check_sums(sums)
        if not sums:
            return self
        return self._only(sums.hold(self.points), "meets the constraints on inputs")

    def within(self, area: Area) -> Self:
        part = self._only(area.holds(self.points, self.names), "lies in the area")
        part.area = area
        return part

    def _only(self, wanted: np.ndarray, condition: str) -> Self:
        part = copy.copy(self)
        vars(part).pop("candidates", None)
        part._allowed = self._allowed[wanted[self._allowed]]
        if not len(part._allowed):
            raise ValueError(f"No candidate {condition}. Check range and step.")
        return part

    def snap(self, points: np.ndarray) -> np.ndarray:
        return self.candidates.points[self.candidates.nearest(points)]

    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        order = rng.permutation(len(self.candidates))[: 2 * count]
        if self.candidates.lattice is not None:  # Elsewhere, even targets would favour the rim.
            targets = self.from_unit(sobol(2 * count, len(self.names), rng))
            order = np.concatenate([self.candidates.nearest(targets), order])
        first = np.sort(np.unique(order, return_index=True)[1])
        return self.candidates.points[order[first[:count]]]

    def scan(self, count: int) -> np.ndarray:
        return self.candidates.points[np.lexsort(self.candidates.points.T)]


class Grid(Pool):
    """Every combination of the axes' values, the first axis varying fastest."""

    def __init__(
        self,
        axes: Mapping[str, ArrayLike] | Sequence[ArrayLike],
        categories: Mapping[str, Sequence[str]] | None = None,
        scale: Mapping[str, Scale] | None = None,
    ) -> None:
        self.axes = {name: np.asarray(values, dtype=float) for name, values in named(axes).items()}
        for name, values in self.axes.items():
            if values.ndim != 1 or not values.size or not np.isfinite(values).all():
                raise ValueError(f"Axis {name!r} needs a list of finite values.")
        check_size(math.prod(map(len, self.axes.values())), len(self.axes))
        mesh = np.meshgrid(*self.axes.values(), indexing="ij", copy=False)
        points = np.column_stack([m.ravel(order="F") for m in mesh])
        super().__init__(points, list(self.axes), categories, scale)
