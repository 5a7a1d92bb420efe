"""A posterior for thousands of measurements on a map, whose cost grows only as their number does.

Among dense measurements, those far from a point say next to nothing about it that the near ones
have not said. So the map is cut into tiles, each with an exact posterior of its own surroundings.
"""

from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from .posterior import Data, Posterior, noise_of
from .priors import Prior

MANY = 2000
"""Up to this many measurements, one exact posterior is quick enough."""
TILE, AROUND = 160, 600
"""The most measurements in a tile, and how many of the nearest its posterior is given."""


class Tiled(Posterior):
    """Means and variances come from the tile of the nearest measurement. Draws are exact."""

    def __init__(
        self, prior: Prior, data: Data, tracked: Tensor | None = None, spare: int = 0
    ) -> None:
        self.prior, self.data, self.samples = prior, data, len(prior.noise(data.x[:1]))
        self._inputs = data.x[:0] if tracked is None else tracked

    def _places(self, x: Tensor) -> np.ndarray:
        return self.prior.place(x)[0].cpu().numpy()

    @cached_property
    def _tiles(self) -> tuple[KDTree, np.ndarray, list[Posterior]]:
        """A tree of the measurements, the number of each one's tile, and the tiles' posteriors."""
        places = self._places(self.data.x)
        tree, numbers, posteriors = KDTree(places), np.empty(len(places), dtype=int), []
        # In its own spacings, so that a dense cluster cannot crowd out the lone ones beyond it.
        spacing = np.asarray(tree.query(places, k=8)[0])[:, -1] + 1e-9
        for number, rows in enumerate(_halved(places, np.arange(len(places)))):
            numbers[rows] = number
            inside = places.clip(places[rows].min(axis=0), places[rows].max(axis=0))
            gaps = np.linalg.norm(places - inside, axis=1) / spacing
            gaps[rows] = -1
            near = np.argsort(gaps, kind="stable")[:AROUND]
            posteriors.append(Posterior(self.prior, self.data[near]))
        return tree, numbers, posteriors

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        tree, numbers, posteriors = self._tiles
        tiles = numbers[tree.query(self._places(x))[1]]
        means, variances = x.new_empty(2, self.samples, len(x), *self.data.y.shape[1:])
        for tile in np.unique(tiles):
            own = torch.from_numpy(np.flatnonzero(tiles == tile))
            means[:, own], variances[:, own] = posteriors[tile].moments(x[own])
        return means, variances

    def tracked_moments(self) -> tuple[Tensor, Tensor]:
        return self.moments(self._inputs)

    def without_extra(self) -> Tensor:
        if self.data.extra is None:
            return self.data.y
        share = (self.data.extra / noise_of(self.prior, self.data)).mean(0)
        error = self.data.y - self.moments(self.data.x)[0].mean(0)
        return self.data.y - (error.movedim(0, -1) * share).movedim(-1, 0)

    def given(self, data: Data) -> Self:
        return type(self)(self.prior, data, self._inputs)

    def joint(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return Posterior(self.prior, self.data).joint(x)


def _halved(places: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Halve some rows across their widest direction until each part is a tile."""
    if len(rows) <= TILE:
        return [rows]
    order = rows[np.argsort(places[rows, places[rows].std(axis=0).argmax()], kind="stable")]
    return [tile for half in np.array_split(order, 2) for tile in _halved(places, half)]
