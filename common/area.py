"""The part of two axes' plane that a sample fills: a circle, a polygon or a mask image."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

RIM = 1e-9
"""A point this near to the edge, as a share of the area's size, is inside."""
OUTLINE_PIXELS = 200
"""A mask's outline is traced on at most this many pixels a side."""


@dataclass(frozen=True, eq=False)
class Area(ABC):
    """Where on two axes, `names`, the sample is. Its edge belongs to it."""

    names: tuple[str, str]

    def holds(self, points: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """Which of the (m, inputs) points lie inside. `names` are those of their columns."""
        if not set(self.names) <= set(names):
            raise ValueError(
                f"The area lies on {' and '.join(self.names)}, but the inputs are "
                f"{', '.join(names)}."
            )
        return self._holds(*(points[:, list(names).index(name)] for name in self.names))

    @abstractmethod
    def _holds(self, first: np.ndarray, second: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def outlines(self) -> list[np.ndarray]:
        """Its edges, as closed rings of shape (n, 2)."""

    def as_arrays(self) -> dict[str, np.ndarray]:
        """Plain arrays, each named `area...`, from which `area_from` makes it again."""
        parts = {f"area_{name}": np.asarray(value) for name, value in vars(self).items()}
        return {"area": np.array(type(self).__name__), **parts}


@dataclass(frozen=True, eq=False)
class Circle(Area):
    """A disc, such as a wafer."""

    centre: ArrayLike
    radius: float

    def _holds(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        x, y = np.asarray(self.centre)
        return np.hypot(first - x, second - y) <= self.radius * (1 + RIM)

    def outlines(self) -> list[np.ndarray]:
        angles = np.radians(np.arange(0, 361, 2) % 360)
        rim = np.column_stack([np.cos(angles), np.sin(angles)])
        return [np.asarray(self.centre) + self.radius * rim]


@dataclass(frozen=True, eq=False)
class Polygon(Area):
    """What its `corners`, (n, 2), enclose."""

    corners: ArrayLike

    def _holds(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        (ring,) = self.outlines()
        inside, on_edge = np.zeros((2, len(first)), bool)
        slack, order = RIM * np.ptp(ring, axis=0), np.argsort(second)
        heights = second[order]
        for (x0, y0), (x1, y1) in pairwise(ring):
            level = np.searchsorted(heights, [min(y0, y1) - slack[1], max(y0, y1) + slack[1]])
            near = order[slice(*level)]  # Only the points level with an edge can cross it.
            x, y = first[near], second[near]
            side = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
            inside[near] ^= ((y0 > y) != (y1 > y)) & ((side > 0) == (y1 > y0))
            beside = np.abs(x - (x0 + x1) / 2) <= abs(x1 - x0) / 2 + slack[0]
            on_edge[near] |= beside & (np.abs(side) <= np.abs([y1 - y0, x1 - x0]) @ slack)
        return inside | on_edge

    def outlines(self) -> list[np.ndarray]:
        corners = np.asarray(self.corners, dtype=float)
        return [np.vstack([corners, corners[:1]])]


@dataclass(frozen=True, eq=False)
class Mask(Area):
    """The true `pixels` of an image whose `extent` is `[[left, right], [top, bottom]]`."""

    pixels: np.ndarray
    extent: ArrayLike

    def _holds(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        start, end = np.asarray(self.extent, dtype=float).T
        shares = (np.column_stack([first, second]) - start) / (end - start)
        sizes = np.array(self.pixels.shape[::-1])
        columns, rows = np.clip(np.nan_to_num(shares) * sizes, 0, sizes - 1).astype(int).T
        return (np.abs(shares - 0.5) <= 0.5 + RIM).all(axis=1) & (self.pixels[rows, columns] != 0)

    def outlines(self) -> list[np.ndarray]:
        from contourpy import contour_generator

        pixels, centres = self.pixels != 0, []
        for axis, (start, end) in zip((1, 0), np.asarray(self.extent, dtype=float), strict=True):
            size = pixels.shape[axis]
            firsts = np.arange(0, size, -(-size // OUTLINE_PIXELS))
            pixels = np.logical_or.reduceat(pixels, firsts, axis)
            edges = np.r_[-firsts[1:2].sum() or -size, firsts, size, 2 * size - firsts[-1]]
            centres.append(start + (end - start) * (edges[1:] + edges[:-1]) / 2 / size)
        x, y = centres
        traced = contour_generator(x, y, np.pad(pixels, 1).astype(float), line_type="Separate")
        return [np.asarray(ring) for ring in traced.lines(0.5)]


def area_from(arrays: Mapping[str, np.ndarray]) -> Area | None:
    """The area that is among these arrays, if one is."""
    if "area" not in arrays:
        return None
    kind = {one.__name__: one for one in (Circle, Polygon, Mask)}[str(arrays["area"])]
    parts: dict[str, Any] = {
        key[5:]: value for key, value in arrays.items() if key.startswith("area_")
    }
    return kind(tuple(parts.pop("names").tolist()), **parts)
