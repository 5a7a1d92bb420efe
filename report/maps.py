"""Flatten what the model believes, in any space, onto one or two axes.

A map is a raster in which each cell shows one point of the space. With one or two inputs that is
the point at the cell; with more, the best predicted of those that fall into it.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from ..campaign.results.findings import in_spans
from ..common.axis import Axis
from ..search import Grid, Pool, Space

CELLS_ALONG = {1: 400, 2: 100}
"""The most cells along an axis, for a space of one input and of two."""
CELLS_ALONG_PROJECTION = 20
MOST_CATEGORIES = 100
PROJECTED_POINTS = 4096
PROJECTED_INPUTS = 6
"""Of more inputs than this, only those that matter most get maps."""
EMPTY = -1


@dataclass(frozen=True)
class Map:
    """`cells`, of shape (x,) or (y, x), indexes the canvas's points; `ticks` are its centres."""

    axes: tuple[int, ...]
    ticks: list[np.ndarray]
    cells: np.ndarray

    def layer(self, values: np.ndarray) -> np.ndarray:
        """A value for each of the canvas's points, laid out as this map; NaN in empty cells."""
        return np.where(self.cells == EMPTY, np.nan, values[self.cells])


class Canvas:
    """The points at which to ask the model, (points, inputs), and the maps that they make.

    `landmarks` are points that a projection must not miss, such as the regions' peaks.
    """

    def __init__(self, inputs: list[Axis], space: Space, landmarks: np.ndarray) -> None:
        self.inputs, self._flat = inputs, None
        if len(inputs) > 2:
            sample = space.spread(PROJECTED_POINTS, np.random.default_rng(0))
            self.points = np.concatenate([sample, landmarks])
        elif isinstance(space, Pool) and not isinstance(space, Grid):
            self.points, self._flat = _pool_map(inputs, space.candidates.points)
        else:
            self.points, self._flat = _box_map(inputs)
        if self._flat:
            cells = self._flat.cells
            cells[~space.inside(self.points)[cells]] = EMPTY

    def maps(self, merit: np.ndarray) -> list[Map]:
        """The maps, the most telling first. `merit` is higher at better points."""
        if self._flat:
            return [self._flat]
        columns = self.points.T
        ticks = [
            _ticks(axis, CELLS_ALONG_PROJECTION, column)
            for axis, column in zip(self.inputs, columns, strict=True)
        ]
        bins = [
            np.searchsorted(np.convolve(axis.on_scale(at), [0.5, 0.5])[1:-1], axis.on_scale(column))
            for axis, at, column in zip(self.inputs, ticks, columns, strict=True)
        ]
        by_influence = np.argsort([-_explained(merit, groups) for groups in bins], kind="stable")
        best_first = np.argsort(-merit, kind="stable")
        maps = []
        for pair in combinations(by_influence[:PROJECTED_INPUTS].tolist(), 2):
            x, y = sorted(pair)
            cells = np.full((len(ticks[y]), len(ticks[x])), EMPTY)
            places = np.ravel_multi_index((bins[y][best_first], bins[x][best_first]), cells.shape)
            filled, first = np.unique(places, return_index=True)
            cells.flat[filled] = best_first[first]
            maps.append(Map((x, y), [ticks[x], ticks[y]], cells))
        return maps


def _explained(values: np.ndarray, groups: np.ndarray) -> float:
    """The sum of squares between groups."""
    sums = np.bincount(groups, values - values.mean())
    return float(np.sum(sums**2 / np.maximum(np.bincount(groups), 1)))


def _ticks(axis: Axis, most: int, values: np.ndarray | None = None) -> np.ndarray:
    """Cell centres: the values that an input takes if few, or else even steps on its scale."""
    if axis.categories:
        return np.arange(0.0, len(axis.categories), -(-len(axis.categories) // MOST_CATEGORIES))
    if values is not None and len(taken := np.unique(values)) <= most:
        return taken
    if axis.scale == "log":
        shifted = np.geomspace(axis.low + axis.offset, axis.high + axis.offset, most)
        return np.unique(shifted - axis.offset)
    if axis.step and values is None:
        count = int((axis.high - axis.low) / axis.step + 1e-6) + 1
        return axis.low + axis.step * np.arange(0, count, -(-count // most))
    return np.unique(np.linspace(axis.low, axis.high, most))


def _mesh(ticks: list[np.ndarray]) -> np.ndarray:
    """Every cell's centre, (x, 1) or (y, x, 2)."""
    return np.stack(np.meshgrid(*ticks), axis=-1)


def _box_map(inputs: list[Axis]) -> tuple[np.ndarray, Map]:
    ticks = [_ticks(axis, CELLS_ALONG[len(inputs)]) for axis in inputs]
    mesh = _mesh(ticks)
    points = mesh.reshape(-1, len(inputs))
    cells = np.arange(len(points)).reshape(mesh.shape[:-1])
    return points, Map(tuple(range(len(inputs))), ticks, cells)


def _pool_map(inputs: list[Axis], pool: np.ndarray) -> tuple[np.ndarray, Map]:
    """Each cell shows the nearest candidate, if there is one nearby."""
    most = CELLS_ALONG[len(inputs)]
    ticks = [_ticks(axis, most, column) for axis, column in zip(inputs, pool.T, strict=True)]
    tree, reach = KDTree(in_spans(inputs, pool)), 0.0
    if np.prod([len(centres) for centres in ticks]) > 2 * len(pool):  # scattered, not a lattice
        ticks = [_ticks(axis, most) for axis in inputs]
        gaps, _ = tree.query(tree.data[:: len(pool) // 1000 + 1], k=2)
        reach = max(np.quantile(np.minimum(gaps[:, 1], 0.2), 0.95), 1 / most)
    distances, nearest = tree.query(in_spans(inputs, _mesh(ticks)))
    shown, cells = np.unique(nearest, return_inverse=True)
    cells = np.where(distances <= reach, cells, EMPTY)
    return pool[shown], Map(tuple(range(len(inputs))), ticks, cells)
