"""How well a search did on a map whose every value is known: for rehearsals and benchmarks.

With R the map's maximum minus its median, a *region* is a local maximum at least 0.30 R above
the median, from which any path to higher ground descends at least 0.15 R. Its *cap* is the
connected area within 0.10 R of the summit, and it is *found* when a measurement lands there.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import KDTree

from .model.terrain import CAP, HEIGHT, PROMINENCE, Hills
from .spaces import Candidates, Pool

REACH = 2.0
"""How many pixels from a cap a reported peak may lie and still count as real."""


@dataclass(frozen=True)
class Truth:
    """The regions of a fully known map, best first. Build it with `Truth.of`."""

    pixels: np.ndarray
    """The map's positions in pixels, (points, inputs)."""
    points: np.ndarray
    """The same positions in the user's units."""
    values: np.ndarray
    summits: np.ndarray
    """The index of each region's highest point."""
    caps: np.ndarray
    """Which points lie in each region's cap, (regions, points)."""

    @classmethod
    def of(cls, points: ArrayLike, values: ArrayLike, *, smooth: bool = True) -> "Truth":
        """Find the regions of `values`, to be maximised; NaN marks a failed measurement.

        A recorded map is noisy, so by default it is first smoothed by a Gaussian of one pixel.
        Off a grid, a pixel is the usual distance between nearest neighbours.
        """
        points, values = np.asarray(points, float), np.asarray(values, float)
        if points.ndim != 2 or values.shape != points.shape[:1]:
            raise ValueError(
                f"A map needs one value for each row of points; got points of shape "
                f"{points.shape} and values of shape {values.shape}."
            )
        if not np.isfinite(values).any():
            raise ValueError("No point of the map has a value, so it has no regions to find.")
        pixels, neighbours = _layout(points)
        if smooth:
            values = smoothed(pixels, values)
        median = np.nanmedian(values)
        values = np.where(np.isfinite(values), values, np.nanmin(values))
        span, hills = values.max() - median, Hills(values, neighbours)
        high = (values[hills.peaks] >= median + HEIGHT * span) & (span > 0)
        summits = hills.peaks[high & (hills.prominence >= PROMINENCE * span)]
        caps = np.zeros((len(summits), len(values)), bool)
        for row, summit in zip(caps, summits, strict=True):
            row[cap(values >= values[summit] - CAP * span, neighbours, summit)] = True
        return cls(pixels, points, values, summits, caps)

    def nearest(self, points: ArrayLike) -> np.ndarray:
        """The index of the map's point nearest to each of `points`."""
        points = np.asarray(points, float).reshape(-1, self.points.shape[1])
        width = np.ptp(self.points, axis=0)
        width[width == 0] = 1
        return np.asarray(KDTree(self.points / width).query(points / width)[1])

    def waits(self, picks: ArrayLike, budget: int) -> np.ndarray:
        """For each region, the number of the measurement that found it, or `budget + 1`.

        `picks` are indices into the map, in the order measured.
        """
        hits = self.caps[:, np.asarray(picks, int)[:budget]]
        return np.where(hits, np.arange(1, hits.shape[1] + 1), budget + 1).min(
            1, initial=budget + 1
        )

    def claims(self, peaks: ArrayLike) -> np.ndarray:
        """For each reported peak, best first, the region that it claims, or -1 if it is not real.

        A peak claims the nearest cap within two pixels that no earlier peak has claimed.
        """
        claimed: list[int] = []
        for index in self.nearest(peaks):
            distance = np.linalg.norm(self.pixels - self.pixels[index], axis=1)
            gaps = np.where(self.caps, distance, np.inf).min(axis=1)
            free = (int(r) for r in np.argsort(gaps) if gaps[r] <= REACH and r not in claimed)
            claimed.append(next(free, -1))
        return np.array(claimed, int)


def cap(high: np.ndarray, neighbours: np.ndarray, summit: int) -> np.ndarray:
    """The positions that can be reached from `summit` without leaving the mask `high`."""
    left, rings = high.copy(), [np.array([summit])]
    while len(rings[-1]):
        left[rings[-1]] = False
        around = neighbours[rings[-1]]
        rings.append(np.unique(around[left[around]]))
    return np.concatenate(rings)


def _layout(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions in pixels (whole numbers on a grid), and each point's neighbours."""
    distinct = Pool(points).candidates
    every = Candidates(distinct.space, points)
    if len(distinct) == len(every) and every.lattice is not None:
        return every.lattice, every.neighbours
    pixel = np.median(np.asarray(KDTree(distinct.unit).query(distinct.unit, 2)[0])[:, 1])
    return every.unit / pixel, every.closest(every.unit, 5 + 4 * points.shape[1])


def smoothed(pixels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The Gaussian-weighted mean of the values that did not fail."""
    known = np.isfinite(values)
    both = np.column_stack([np.where(known, values, 0), known])
    if np.issubdtype(pixels.dtype, np.integer):
        image = np.zeros((*(pixels.max(axis=0) + 1), 2))
        image[tuple(pixels.T)] = both
        sigma = [1] * pixels.shape[1] + [0]
        total, weight = ndimage.gaussian_filter(image, sigma, mode="nearest")[tuple(pixels.T)].T
    else:
        found = KDTree(pixels).query(pixels, min(len(pixels), 48))
        distance, index = (np.reshape(part, (len(pixels), -1)) for part in found)
        total, weight = np.einsum("pk,pkc->cp", np.exp(-0.5 * np.square(distance)), both[index])
    return np.divide(total, weight, out=np.full(len(values), np.nan), where=weight > 1e-3)
