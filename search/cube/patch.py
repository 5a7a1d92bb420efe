"""A Gaussian process of a few hundred measurements that follows the sample's edges.

A first, plain process shows where the sample is rough and which way its edges run. The second has
more variance where it is rough, and reaches further along an edge than across it. Each quantity
then averages over a few kernels and noise levels, by their likelihood.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax


class Kernel(NamedTuple):
    """Lengths are in typical distances between measurements."""

    length: float
    smooth: float
    """The share of Matérn 3/2. The rest is the rougher Matérn 1/2."""
    image: float = 0.0
    """The distance that one standard deviation of the survey image's brightness adds."""


PLAIN, BROAD = Kernel(1.7, 0.5), Kernel(4.2, 1.0)
KERNELS = (Kernel(1.1, 0.1), Kernel(2.8, 0.1), Kernel(4.0, 1.0))
IMAGE_KERNELS = (Kernel(2.8, 0.1, 2.0), Kernel(2.8, 0.1, 8.0))
NUGGETS = np.array([0.001, 0.01, 0.03, 0.1, 0.3, 1, 3, 30])[:, None]
"""The noise variances that are weighed, against the kernel's."""
TEMPER = 3.0
"""Log likelihoods are divided by this, since no sample is quite a Gaussian process."""
REACH = 0.9
"""Roughness and edges are averaged over this distance."""
CALM, SWELL = 0.2, 0.5
"""The standard deviation is (CALM + the roughness over its mean) to the power SWELL."""
ROUND, STRETCH = 0.5, 1.1
"""An edge stretches the kernel by its sharpness, which ROUND damps, to the power STRETCH."""
TREND, LINE = 0.2, 1.0
"""The variances of a broad process under all else, and of a line in the survey image."""


def _correlation(distances: np.ndarray, kernel: Kernel) -> np.ndarray:
    scaled = distances * (-1 / kernel.length)
    smooth = scaled * 3**0.5
    smooth = (1 - smooth) * np.exp(smooth)
    return (
        smooth
        if kernel.smooth == 1
        else kernel.smooth * smooth + (1 - kernel.smooth) * np.exp(scaled)
    )


@dataclass(frozen=True)
class _Sites:
    """Places, with what the kernel needs to know of each."""

    places: np.ndarray
    image: np.ndarray
    squares: np.ndarray
    """(m, n): the squared distance to each measurement."""
    size: np.ndarray
    metric: np.ndarray | None
    """(3, m): the xx, xy and yy of a matrix with determinant 1; None unless in a plane."""


class Patch:
    """Predicts each column of `values`, (n, k), from its values at `places`, (n, d).

    `image` holds the survey's layers there, and `noise` the rows' relative noise variances.
    """

    def __init__(
        self, places: np.ndarray, values: np.ndarray, image: np.ndarray, noise: np.ndarray
    ) -> None:
        count, distances = len(places), cdist(places, places)
        near = np.where(distances > 0, distances, np.inf).argsort(axis=1, kind="stable")[:, :4]
        gaps = np.take_along_axis(distances, near, axis=1)
        self._origin, self._spacing = places.mean(axis=0), float(gaps.mean()) or 1.0
        self._mean = values.mean(axis=0)
        values = values - self._mean
        self._places = (places - self._origin) / self._spacing
        changes = np.square(values[near] - values[:, None]).sum(axis=2)
        rough = (changes / np.maximum(gaps / self._spacing, 0.2)).mean(axis=1)
        slopes = self._slopes(distances / self._spacing, values)
        self._local = np.column_stack([rough / (rough.mean() or 1), *slopes])
        self._own, self._weight = self._sites(places, image), noise**-0.5
        self._kernels = KERNELS + (IMAGE_KERNELS if image.any() else ())
        fits, logs = [], []
        for gram in self._covariances(self._own, self._kernels):
            power, vectors = np.linalg.eigh(gram * np.outer(self._weight, self._weight))
            vectors, inverse = vectors * self._weight[:, None], 1 / (np.maximum(power, 0) + NUGGETS)
            along = vectors.T @ values
            scale = inverse @ np.square(along) / count + 1e-300
            logs.append((np.log(inverse).sum(axis=1)[:, None] - count * np.log(scale)) / 2)
            fits.append((vectors, inverse, along, scale))
        chances = softmax(np.array(logs) / TEMPER, axis=(0, 1))
        self._parts = [
            (
                vectors @ (along * (inverse.T @ chance)),
                vectors,
                inverse.T @ (chance * scale),
                (chance * scale).sum(axis=0),
            )
            for (vectors, inverse, along, scale), chance in zip(fits, chances, strict=True)
        ]
        self._nugget = (chances * NUGGETS * [fit[3] for fit in fits]).sum(axis=(0, 1))

    def _slopes(self, distances: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
        """The products xx, xy and yy of the plain process's slopes at each measurement."""
        if self._places.shape[1] != 2:
            return []
        gram = 1 + _correlation(distances, PLAIN) + 0.05 * np.eye(len(values))
        weights, decay = np.linalg.solve(gram, values), np.exp(-(3**0.5) * distances / PLAIN.length)
        x, y = ((decay * (axis[:, None] - axis)) @ weights for axis in self._places.T)
        products = [(a * b).sum(axis=1) for a, b in ((x, x), (x, y), (y, y))]
        return [one / ((products[0] + products[2]).mean() or 1) for one in products]

    def _sites(self, places: np.ndarray, image: np.ndarray) -> _Sites:
        places = (places - self._origin) / self._spacing
        squares = cdist(places, self._places, "sqeuclidean").astype(np.float32)
        weights = np.exp(np.maximum(squares * (-0.5 / REACH**2), -20)).astype(float)
        rough, *slopes = (weights @ self._local).T / weights.sum(axis=1)
        metric = None
        if slopes:
            xx, xy, yy = slopes + self._local[:, 1:].mean(axis=0)[:, None] / 10
            middle, lean = (xx + yy) / 2 + ROUND, (xx - yy) / 2
            sharp = np.hypot(lean, xy) + 1e-12
            log = STRETCH * np.arctanh(sharp / middle)
            even, odd = np.cosh(log), np.sinh(log) / sharp
            metric = np.array([even + odd * lean, odd * xy, even - odd * lean], np.float32)
        size = ((CALM + rough) ** SWELL).astype(np.float32)
        return _Sites(places.astype(np.float32), image.astype(np.float32), squares, size, metric)

    def _covariances(self, sites: _Sites, kernels: tuple[Kernel, ...]) -> list[np.ndarray]:
        """Between the sites and the measurements, by Paciorek's rule for local metrics."""
        own, squares = self._own, sites.squares
        shared = 1 + TREND * _correlation(np.sqrt(squares), BROAD)
        sizes = np.outer(sites.size, own.size)
        if sites.metric is not None and own.metric is not None:
            xx, xy, yy = (sites.metric[:, :, None] + own.metric[:, None]) / 2
            x, y = sites.places.T[:, :, None] - own.places.T[:, None]
            determinant = xx * yy - xy * xy
            squares = np.maximum((xx * x + 2 * xy * y) * x + yy * y * y, 0) / determinant
            sizes /= np.sqrt(determinant)
        distances = np.sqrt(squares)
        if sites.image.size:
            shared = shared + LINE * (sites.image.astype(float) @ own.image.T)

        def apart(kernel: Kernel) -> np.ndarray:
            if not kernel.image:
                return distances
            return np.hypot(distances, kernel.image * (sites.image[:, :1] - own.image[:, 0]))

        return [(shared + sizes * _correlation(apart(k), k)).astype(float) for k in kernels]

    def __call__(
        self, places: np.ndarray, image: np.ndarray, *, with_sd: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and the standard deviation of a measurement (or zeros), (m, k) each."""
        sites = self._sites(places, image)
        mean, variance = np.zeros((2, len(places), len(self._mean)))
        prior = 1 + TREND + np.square(sites.size, dtype=float) + LINE * np.square(image).sum(axis=1)
        crosses = self._covariances(sites, self._kernels)
        for cross, (weights, vectors, known, scale) in zip(crosses, self._parts, strict=True):
            mean += cross @ weights
            if with_sd:
                variance += np.outer(prior, scale) - np.square(cross @ vectors) @ known
        return mean + self._mean, np.sqrt(np.maximum(variance, 0) + with_sd * self._nugget)
