"""The finite spaces: a pool of candidates, and a grid."""

import copy
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from ..constraints import Sums
from ..limits import check_size
from .space import Candidates, Space, named, sobol

if TYPE_CHECKING:
    import pandas as pd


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
    def candidates(self) -> Candidates:
        """The distinct candidates that meet the constraints on inputs."""
        return Candidates(self, self.points[self._allowed], self._allowed).distinct()

    def restricted(self, sums: Sums) -> Self:
        if not sums:
            return self
        part = copy.copy(self)
        vars(part).pop("candidates", None)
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
