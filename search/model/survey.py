"""An image of the sample, where it lies on the stage, and what it shows around each position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

SIDE = 128
"""Larger images are averaged down to between one and two times this many pixels a side."""
TAPS = 7
"""A patch is read at this many points a side."""


def _shrunk(image: np.ndarray) -> np.ndarray:
    for axis in (0, 1):
        size = image.shape[axis]
        starts = np.linspace(0, size, size // max(1, size // SIDE), endpoint=False).astype(int)
        counts = np.expand_dims(np.diff(starts, append=size), (1 - axis, 2))
        image = np.add.reduceat(image, starts, axis) / counts
    return image


def _levelled(image: np.ndarray) -> np.ndarray:
    """Each channel less its best plane, so that tilt or uneven light is not taken for structure."""
    flat = image.reshape(-1, image.shape[2])
    plane = np.column_stack([np.ones(len(flat)), *np.indices(image.shape[:2]).reshape(2, -1)])
    return (flat - plane @ np.linalg.lstsq(plane, flat)[0]).reshape(image.shape)


@dataclass(frozen=True, eq=False)
class Survey:
    """An image, (rows, columns) or (rows, columns, channels). Pixels that are NaN are unknown.

    `extent` names two axes: first the one along the columns, with the positions of the left and
    right edges, then the one along the rows, with those of the top and bottom edges. `patch` is
    the share of the image's width and height that the model sees around each position.
    """

    image: np.ndarray
    extent: Mapping[str, tuple[float, float]]
    patch: float = 0.1

    def __post_init__(self) -> None:
        shape = np.shape(self.image)
        if len(shape) not in (2, 3) or not np.size(self.image) or np.prod(shape[2:]) > 4:
            raise ValueError("A survey image needs the shape (rows, columns[, up to 4 channels]).")
        if not np.isfinite(self.image).any():
            raise ValueError("The survey image holds no finite value.")
        edges = list(self.extent.values())
        if len(edges) != 2 or not np.isfinite(edges).all() or any(a == b for a, b in edges):
            raise ValueError("A survey's extent needs two axes, each with two different edges.")
        if not 0 < self.patch <= 1:
            raise ValueError("A survey's patch is a share of the image: above 0, and at most 1.")

    @cached_property
    def _components(self) -> np.ndarray:
        """The principal components of each pixel's patch, (components, rows, columns).

        The first has the spread of a position on the unit cube, and the others are in proportion.
        """
        image = np.ma.masked_invalid(np.atleast_3d(self.image).astype(float))
        image = image.filled(image.mean()) / (np.abs(image).max() or 1)
        image = _levelled(_shrunk(image))
        pitch = self.patch * np.array([*image.shape[:2], 0]) / TAPS
        image = ndimage.gaussian_filter(image, pitch / 2, mode="nearest")
        offsets = np.arange(TAPS) - TAPS // 2
        shifted = [
            ndimage.shift(image, pitch * np.array([down, across, 0]), order=1, mode="nearest")
            for down in offsets
            for across in offsets
        ]
        patches = np.concatenate(shifted, axis=2)
        flat = patches.reshape(-1, patches.shape[2])
        variances, axes = np.linalg.eigh(flat.T @ flat / len(flat))
        leading = axes[:, :-17:-1] / np.sqrt(12 * max(variances[-1], 1e-18))
        return np.moveaxis(patches @ leading, 2, 0)

    def describe(self, names: Sequence[str], points: np.ndarray, count: int) -> np.ndarray:
        """The first `count` components of the patch at each point, around 0.5, (m, count).

        Beyond the image's edges, they are those of an average patch.
        """
        across, down = (
            (points[:, names.index(name)] - first) / (last - first)
            for name, (first, last) in self.extent.items()
        )
        shares, layers = np.array([down, across]), self._components[:count]
        pixels = shares * np.array(layers.shape[1:])[:, None] - 0.5
        values = [ndimage.map_coordinates(a, pixels, order=1, mode="nearest") for a in layers]
        inside = (np.abs(shares - 0.5) <= 0.5 + 1e-9).all(axis=0)
        return 0.5 + np.where(inside, values, 0).T
