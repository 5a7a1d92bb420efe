"""What all spaces share, and the finite ones: a pool of candidates, and a grid."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .candidates import SAME, Candidates
from .constraints import Sums
from .limits import check_size
from .sequences import sobol

if TYPE_CHECKING:
    import pandas as pd


def named(axes: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    """Axes by name; unnamed ones are called x0, x1, ..."""
    return dict(axes) if isinstance(axes, Mapping) else {f"x{i}": a for i, a in enumerate(axes)}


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
        """The row of `point` in the pool, if it has one."""
        return None


class Pool(Space):
    """A table of candidates, (candidates, inputs). Repeated rows are one candidate.

    A column named in `categories` holds positions in its list of labels.
    """

    def __init__(
        self,
        points: ArrayLike,
        names: Sequence[str] | None = None,
        categories: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        table = np.asarray(points, dtype=float)
        table = table[:, None] if table.ndim == 1 else table
        if table.ndim != 2 or not table.size:
            raise ValueError("A pool needs a table of shape (candidates, inputs), not empty.")
        self.names = tuple(named(range(table.shape[1])) if names is None else names)
        self.categories = {name: tuple(labels) for name, labels in (categories or {}).items()}
        if not len(set(self.names)) == len(self.names) == table.shape[1]:
            raise ValueError(f"The pool's {table.shape[1]} columns each need their own name.")
        for name in self.categories.keys() - set(self.names):
            raise ValueError(f"Categories are given for {name!r}, which is not a column.")
        check_size(len(table), table.shape[1] + sum(len(c) - 1 for c in self.categories.values()))
        for row, column in np.argwhere(~np.isfinite(table))[:1]:
            raise ValueError(f"Candidate {row} has no finite value for {self.names[column]!r}.")
        self.points = self.check(table)
        self.low, self.high = self.points.min(axis=0), self.points.max(axis=0)
        self._allowed = np.arange(len(table))

    @staticmethod
    def from_frame(frame: "pd.DataFrame") -> "Pool":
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
        return Pool(np.array(columns).T, [str(name) for name in frame.columns], categories)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def _rows(self) -> np.ndarray:
        return self._allowed[Candidates(self, self.points[self._allowed]).distinct()]

    @cached_property
    def candidates(self) -> Candidates:
        """The distinct candidates that meet the constraints on inputs."""
        return Candidates(self, self.points[self._rows])

    def restricted(self, sums: Sums) -> Self:
        if not sums:
            return self
        part = copy.copy(self)
        for cached in ("_rows", "candidates"):
            vars(part).pop(cached, None)
        part._allowed = np.flatnonzero(sums.hold(self.points))
        if not len(part._allowed):
            raise ValueError("No candidate meets the constraints on inputs. Check range and step.")
        return part

    def snap(self, points: np.ndarray) -> np.ndarray:
        return self.candidates.points[self.candidates.nearest(points)]

    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        order = rng.permutation(len(self.candidates))[: 2 * count]
        if self.candidates.lattice is not None:  # Elsewhere, even targets would favour the rim.
            targets = self.low + self.span * sobol(2 * count, len(self.names), rng)
            order = np.concatenate([self.candidates.nearest(targets), order])
        first = np.sort(np.unique(order, return_index=True)[1])
        return self.candidates.points[order[first[:count]]]

    def scan(self, count: int) -> np.ndarray:
        return self.candidates.points[np.lexsort(self.candidates.points.T)]

    def index(self, point: np.ndarray) -> int | None:
        position = self.candidates.locate(point[None])[0]
        return None if position < 0 else int(self._rows[position])


class Grid(Pool):
    """Every combination of the axes' values, the first axis varying fastest."""

    def __init__(self, axes: Mapping[str, ArrayLike] | Sequence[ArrayLike]) -> None:
        self.axes = {name: np.asarray(values, dtype=float) for name, values in named(axes).items()}
        for name, values in self.axes.items():
            if values.ndim != 1 or not values.size or not np.isfinite(values).all():
                raise ValueError(f"Axis {name!r} needs a list of finite values.")
        check_size(math.prod(map(len, self.axes.values())), len(self.axes))
        mesh = np.meshgrid(*self.axes.values(), indexing="ij", copy=False)
        super().__init__(np.column_stack([m.ravel(order="F") for m in mesh]), list(self.axes))
