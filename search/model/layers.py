"""A survey image redrawn at the pixels of a search's space: a few smooth layers."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from ..spaces import Space
from .survey import Survey

FEWEST, MOST = 8, 128
"""The limits on the number of pixels along an axis."""
UNGRIDDED = 50
"""The number of pixels along an axis of a box."""
NEAR, AROUND = 1.0, 2.5
"""In pixels, the smoothing of the image's level, and of its surroundings."""
BEND = 3.0
"""Levels are compressed beyond about this many standard deviations."""
DARK_FIRST = 1.5
"""The darkest place is the likelier region if it lies this many times as far from the median."""


def _pixels(space: Space, columns: list[int]) -> np.ndarray:
    """How many pixels the space has along each of two axes."""
    counts = [UNGRIDDED] * 2
    if space.candidates is not None:
        unit = (space.candidates.points[:, columns] - space.low[columns]) / space.span[columns]
        counts = [len(np.unique(column.round(6))) for column in unit.T]
        if counts[0] * counts[1] > 4 * len(unit):
            counts = [round(len(unit) ** 0.5)] * 2
    return np.clip(counts, FEWEST, MOST)


def _redrawn(survey: Survey, low: np.ndarray, span: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """The mean of the known image in each pixel, (rows, columns, channels); NaN if it has none."""
    image = np.atleast_3d(survey.image)
    known = np.asarray(np.isfinite(image).all(axis=2))
    first, last = np.array(list(survey.extent.values()), dtype=float)[::-1].T
    scale = np.array(known.shape) / (last - first)
    start, step = (low - first) * scale - 0.5, span / (shape - 1) * scale
    at = start[:, None, None] + step[:, None, None] * np.indices(tuple(shape))
    inside = ((at >= -0.501) & (at <= np.array(known.shape)[:, None, None] - 0.499)).all(axis=0)
    width = (np.abs(step).clip(max=known.shape) + 1e-6).astype(int) // 2 * 2 + 1

    def read(plane: np.ndarray) -> np.ndarray:
        mean = ndimage.uniform_filter(np.where(known, plane, 0.0), width, float, mode="nearest")
        return ndimage.map_coordinates(mean, at, order=1, mode="nearest")

    size = max(-float(image[known].min(initial=0)), float(image[known].max(initial=0))) or 1
    weight = read(known)
    weight = np.where(inside & (weight > 0.01), weight, np.nan)
    return np.dstack([read(image[..., i] / size) / weight for i in range(image.shape[2])])


def _components(image: np.ndarray) -> np.ndarray:
    """The principal components of the channels, brightness first, (channels, rows, columns).

    A tilt that outweighs all else is taken out. Unknown pixels follow their known neighbours, and
    fade to the median further off.
    """
    known = np.isfinite(image).all(axis=2)
    if not known.any():
        return np.zeros((1, *known.shape))
    flat = image[known] - image[known].mean(axis=0)
    plane = np.column_stack([np.ones(len(flat)), *np.nonzero(known)])
    levelled = flat - plane @ np.linalg.lstsq(plane, flat)[0]
    flat = levelled if levelled.var() < flat.var() / 2 else flat
    axes = np.linalg.eigh(flat.T @ flat)[1][:, ::-1]
    flat = flat @ (axes * np.where(axes.sum(axis=0) < 0, -1, 1))
    spread = flat.std(axis=0)
    if spread[0] < 1e-9:
        return np.zeros((1, *known.shape))
    flat = (flat - np.median(flat, axis=0)) / np.maximum(spread, spread[0] / 4)
    layers = np.zeros((int((spread > spread[0] / 100).sum()), *known.shape))
    layers[:, known] = flat.T[: len(layers)]
    near = _smoothed(known.astype(float), 1.5)
    around = _smoothed(layers, 1.5) / np.maximum(near, 0.1)
    return np.where(known, layers, around)


def _smoothed(layers: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(layers, sigma, mode="nearest", axes=(-2, -1))


class Layers:
    """The part of a survey that a space covers, in standard deviations from its median."""

    def __init__(self, survey: Survey, space: Space) -> None:
        self._space = space
        self._columns = [space.names.index(name) for name in reversed(list(survey.extent))]
        self._low, self._span = space.low[self._columns], space.span[self._columns]
        self._shape = _pixels(space, self._columns)
        image = _components(_redrawn(survey, self._low, self._span, self._shape))
        sharp, near, around = (
            BEND * np.arcsinh(_smoothed(image, sigma) / BEND) for sigma in (0, NEAR, AROUND)
        )
        self.levels = np.array([*near, sharp[0] - near[0], around[0] - near[0]])
        """(channels + 2, rows, columns): the level of each channel, brightness first, then how
        much brighter than that level the pixel itself is, and its surroundings are."""

    @cached_property
    def spots(self) -> np.ndarray:
        """(2, 4, rows, columns), for the brightness and then the darkness, as shares of its most:
        each pixel's level, how far below the highest within one and four pixels it is, and how far
        above the lowest within four."""

        def described(level: np.ndarray) -> np.ndarray:
            below = [ndimage.maximum_filter(level, size) - level for size in (3, 9)]
            above = level - ndimage.minimum_filter(level, 9)
            return np.array([level, *below, above]) / max(level.max(), 0.1)

        return np.array([described(self.levels[0]), described(-self.levels[0])])

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """The row and column of each point, (m, 2)."""
        return (points[:, self._columns] - self._low) / self._span * (self._shape - 1)

    def extremes(self, points: np.ndarray) -> np.ndarray:
        """Up to two of `points`, moved to the brightest and darkest places; none if all is flat.

        The darkest comes first if it stands out much more.
        """
        level = self.levels[0]
        level = -level if -level.min() > DARK_FIRST * level.max() else level
        places = [level.argmax(), level.argmin()][: len(points) if np.ptp(level) else 0]
        if not places:
            return points[:0]
        shares = np.column_stack(np.unravel_index(places, level.shape)) / (self._shape - 1)
        moved = points[: len(places)].copy()
        moved[:, self._columns] = self._low + self._span * shares
        return self._space.snap(moved)
