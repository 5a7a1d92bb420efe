"""The points at which a campaign is predicted: a grid where they fill one, and else a list."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from ...common.axis import Axis
from ...search import Pool, Space
from ...search.limits import MAX_CANDIDATES, MAX_TABLE_CELLS
from ...search.spaces import SAME, Candidates
from ..plan import Plan
from .builder import Builder

POINTS, POINTS_ALONG = 256**2, 1000
"""About how many points stand for continuous ranges: in all, and at most along one."""
SCATTERED = 4096
"""How many do so where no grid can."""
MOST_DIMENSIONS = 8
SPARSEST = 2.5
"""Candidates are laid out as a grid if it has at most this many cells for each."""


class Layout(ABC):
    """Points, each with a flat number that counts through `shape` with the last axis fastest."""

    shape: tuple[int, ...]
    inside: np.ndarray
    """By flat number, whether a point belongs to the sample, and so is predicted."""

    @abstractmethod
    def points(self, numbers: np.ndarray) -> np.ndarray:
        """The points with these numbers, (m, inputs)."""

    @abstractmethod
    def locate(self, points: np.ndarray) -> np.ndarray:
        """The number of the point or pixel at which each of these lies, or -1."""

    @abstractmethod
    def describe(self, built: Builder) -> tuple[str, ...]:
        """Add the coordinates to a dataset, and give the dimensions."""


class Raster(Layout):
    """Every combination of the inputs' `levels`. The first input is the last dimension."""

    def __init__(self, inputs: list[Axis], levels: list[np.ndarray], allowed: np.ndarray) -> None:
        self._inputs, self._levels = inputs, levels
        self.shape = tuple(map(len, reversed(levels)))
        self.inside = np.zeros(math.prod(self.shape), bool)
        self.inside[self.locate(allowed)] = True

    def points(self, numbers: np.ndarray) -> np.ndarray:
        cells = np.unravel_index(numbers, self.shape)[::-1]
        return np.column_stack([one[at] for one, at in zip(self._levels, cells, strict=True)])

    def locate(self, points: np.ndarray) -> np.ndarray:
        numbers, within = np.zeros(len(points), int), np.ones(len(points), bool)
        for column in reversed(range(len(self._inputs))):
            axis, count = self._inputs[column], len(self._levels[column])
            levels, values = axis.on_scale(self._levels[column]), axis.on_scale(points[:, column])
            cell = np.searchsorted((levels[1:] + levels[:-1]) / 2, values)
            if count == 1 or axis.categories:
                within &= np.isclose(values, levels[cell], atol=0)
            else:
                within &= np.abs(values - levels[cell]) <= 0.75 * np.gradient(levels)[cell]
            numbers = numbers * count + cell
        return np.where(within, numbers, -1)

    def describe(self, built: Builder) -> tuple[str, ...]:
        dims = [
            built.input(axis.name, list(map(axis.show, levels)) if axis.categories else levels)
            for axis, levels in zip(self._inputs, self._levels, strict=True)
        ]
        return tuple(reversed(dims))


class Listed(Layout):
    """Points in a list, such as the members of a library or the rows of a table of recipes."""

    def __init__(self, candidates: Candidates, remarks: dict[str, list[str]]) -> None:
        self._candidates, self._remarks = candidates, remarks
        self.shape, self.inside = (len(candidates),), np.ones(len(candidates), bool)

    def points(self, numbers: np.ndarray) -> np.ndarray:
        return self._candidates.points[numbers]

    def locate(self, points: np.ndarray) -> np.ndarray:
        return self._candidates.locate(points)

    def describe(self, built: Builder) -> tuple[str, ...]:
        dim = built.name("point")
        built.points(dim, self._candidates.points)
        for name, cells in self._remarks.items():
            built.label(name, dim, np.array(cells, dtype=object)[self._candidates.rows])
        return (dim,)


def lay_out(
    plan: Plan, space: Space, measured: np.ndarray, *, recipes: bool, count: int | None
) -> Layout:
    """The layout of a search's space. About `count` points stand for continuous ranges."""
    if not isinstance(space, Pool):
        return _of_ranges(plan, space, measured, count)
    if count:
        raise ValueError("`points` is for continuous ranges, and this campaign has none.")
    allowed = space.candidates.points
    is_table = (recipes and "candidates" in plan.arrays) or any(a.sequence for a in plan.inputs)
    if not is_table and len(plan.inputs) <= MOST_DIMENSIONS:
        levels = _levels(space, space.points)
        if math.prod(map(len, levels)) <= SPARSEST * len(space.points if space.area else allowed):
            return Raster(plan.inputs, levels, allowed)
    return Listed(space.candidates, plan.remarks)


def _of_ranges(plan: Plan, space: Space, measured: np.ndarray, count: int | None) -> Layout:
    inputs = plan.inputs
    most = min(MAX_CANDIDATES, MAX_TABLE_CELLS // len(inputs)) // 2
    if count is not None and not 1 <= count <= most:
        raise ValueError(f"`points` must be from 1 to {most:,}.")
    cells = count or min(POINTS, POINTS_ALONG ** len(inputs))
    coarsest = math.prod(len(axis.levels) if axis.levels else 4 for axis in inputs)
    summed = any(limit.get("sum") for limit in plan.options.get("constraints", []))
    if summed or coarsest > cells or len(inputs) > MOST_DIMENSIONS:
        spread = space.spread(count or SCATTERED, np.random.default_rng(0))
        return Listed(Candidates(space, np.vstack([measured, spread])).distinct(), {})
    points = replace(plan, arrays={}).space().scan(cells)
    return Raster(inputs, _levels(space, points), points[space.inside(points)])


def _levels(space: Space, points: np.ndarray) -> list[np.ndarray]:
    """The distinct values of each input, in order."""
    levels = []
    for values, shares in zip(points.T, space.unit(points).T, strict=True):
        distinct, first = np.unique(shares, return_index=True)
        levels.append(values[first[np.diff(distinct, prepend=-1) > 10 * SAME]])
    return levels
