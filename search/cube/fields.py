"""Maps of several quantities that were measured at the same places, however many."""

import copy
from typing import Self

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from .patch import Patch

WHOLE = 420
"""More measurements than this are split into tiles."""
TILE, AROUND = 64, 56
"""The most measurements in a tile, and how many of those around it are modelled with it."""
CROWDED, AROUND_IF_CROWDED = 2000, 24
"""Past this many measurements, fewer around a tile are modelled, which halves the time."""
BLOCK = 40_000
"""Covariances are computed in blocks of about this many numbers, which stay in the cache."""


def _tiles(places: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    if len(rows) <= TILE:
        return [rows]
    order = rows[places[rows, np.ptp(places[rows], axis=0).argmax()].argsort(kind="stable")]
    return [tile for half in np.array_split(order, 2) for tile in _tiles(places, half)]


class Fields:
    """As a `Patch`, but a place is predicted by the tile of the measurement nearest to it."""

    def __init__(
        self, places: np.ndarray, values: np.ndarray, image: np.ndarray, noise: np.ndarray
    ) -> None:
        self._size = float(np.abs(values).max(initial=0)) or 1.0
        self._data, self._tree = (places, values / self._size, image, noise), KDTree(places)
        everything = np.arange(len(places))
        self._tiles = _tiles(places, everything) if len(places) > WHOLE else [everything]
        self._tile_of = np.zeros(len(places), dtype=int)
        for number, rows in enumerate(self._tiles):
            self._tile_of[rows] = number
        self._around = AROUND_IF_CROWDED if len(places) > CROWDED else AROUND
        self._patches: dict[int, Patch] = {}
        self._columns = slice(None)

    def only(self, columns: slice) -> Self:
        """The maps of some of the quantities, which share their fits with these."""
        other = copy.copy(self)
        other._columns = columns
        return other

    def _patch(self, tile: int) -> Patch:
        if tile not in self._patches:
            places, own = self._data[0], self._tiles[tile]
            distances = cdist(places[own], places, "sqeuclidean").min(axis=0)
            count = min(len(own) + self._around, len(places))
            near = np.flatnonzero(distances <= np.partition(distances, count - 1)[count - 1])
            rows = np.sort(near[distances[near].argsort(kind="stable")[:count]])
            self._patches[tile] = Patch(*(array[rows] for array in self._data))
        return self._patches[tile]

    def __call__(
        self, places: np.ndarray, image: np.ndarray, *, with_sd: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of each quantity, (m, k) each."""
        mean, sd = np.zeros((2, len(places), self._data[1].shape[1]))
        tile_of = np.zeros(len(places), dtype=int)
        if len(self._tiles) > 1:
            tile_of = self._tile_of[self._tree.query(places)[1]]
        for tile in np.unique(tile_of).tolist():
            patch, wanted = self._patch(tile), np.flatnonzero(tile_of == tile)
            blocks = 1 + len(wanted) * (len(self._tiles[tile]) + self._around) // BLOCK
            for block in np.array_split(wanted, blocks):
                mean[block], sd[block] = patch(places[block], image[block], with_sd=with_sd)
        return mean[:, self._columns] * self._size, sd[:, self._columns] * self._size
