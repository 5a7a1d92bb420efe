"""An image of the sample, where it lies on the stage, and what it shows around each position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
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


def _unit(points: np.ndarray) -> np.ndarray:
    span = np.ptp(points, axis=0)
    return (points - points.min(axis=0)) / np.where(span > 0, span, 1)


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

    @classmethod
    def from_points(cls, points: ArrayLike, values: ArrayLike, names: Sequence[str]) -> Self:
        """An image of earlier results or a quick map: `points` (n, 2) on the axes `names`.

        `values` are (n,) or (n, up to 4 channels). Rows that are not finite are left out, and
        repeats are averaged. The image covers the box around the points, and is linear between
        them.
        """
        from scipy.interpolate import griddata

        points, values = np.asarray(points, dtype=float), np.asarray(values, dtype=float)
        if len(set(names)) != 2 or len(names) != 2 or points.shape[1:] != (2,):
            raise ValueError("A survey needs points of shape (n, 2), and the names of both axes.")
        if values.ndim not in (1, 2) or len(values) != len(points):
            raise ValueError("A survey needs a value, or a row of channels, for each point.")
        values = np.column_stack([values])
        known = np.isfinite(np.hstack([points, values])).all(axis=1)
        points, which = np.unique(points[known], axis=0, return_inverse=True)
        means = np.zeros((len(points), values.shape[1]))
        np.add.at(means, which, values[known] / np.bincount(which)[which, None])
        if len(points) < 3 or np.linalg.matrix_rank(_unit(points) - _unit(points)[0], 1e-6) < 2:
            raise ValueError("A survey needs values at three points or more, not all on one line.")
        unit = _unit(points)
        sides = np.array([len(np.unique(column.round(6))) for column in unit.T])
        sides = sides if sides.prod() == len(unit) else np.full(2, SIDE)
        pixels = tuple(np.meshgrid(*(np.linspace(0, 1, side) for side in sides)))
        image = griddata(unit, means, pixels, "linear")
        image = np.where(np.isnan(image), griddata(unit, means, pixels, "nearest"), image)
        half = np.ptp(points, axis=0) / (sides - 1) / 2
        low, high = (points.min(axis=0) - half).tolist(), (points.max(axis=0) + half).tolist()
        extent = {name: (low[i], high[i]) for i, name in enumerate(names)}
        return cls(image[..., 0] if image.shape[2] == 1 else image, extent)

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
