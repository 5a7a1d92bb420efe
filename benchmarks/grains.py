"""Samples in any space whose regions are known exactly: a few grains on a tilt, or none at all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from labscout.search import Box, Grid, Space
from labscout.search.model.terrain import CAP

Rng = np.random.Generator
NOISES: dict[str, Callable[[Rng], float]] = {
    "Gaussian": lambda rng: rng.standard_normal(),
    "Poisson, mean 0.3": lambda rng: rng.poisson(0.3),
    "Poisson, mean 10": lambda rng: rng.poisson(10),
    "Student's t, 3 degrees": lambda rng: rng.standard_t(3),
    "log-normal": lambda rng: rng.lognormal(),
    "Cauchy": lambda rng: rng.standard_cauchy(),
}
SIDES = {1: 200, 2: 40, 3: 15, 4: 9}
"""The steps along each axis of a grid with this many inputs."""


def space_of(kind: str, inputs: int) -> Space:
    """The unit cube as a `box`, a `grid`, or a grid too `fine` to be weighed whole."""
    if kind == "box":
        return Box([(0, 1)] * inputs)
    side = SIDES[inputs] if kind == "grid" else round(90_000 ** (1 / inputs))
    return Grid([np.linspace(0, 1, side)] * inputs)


@dataclass(frozen=True)
class Grains:
    """Gaussian grains, well apart, on a tilt too gentle to be a region."""

    space: Space
    centres: np.ndarray
    sds: np.ndarray
    heights: np.ndarray
    tilt: np.ndarray
    noise: Callable[[Rng], float]

    @classmethod
    def draw(
        cls, space: Space, rng: Rng, count: int, sd: float, noise: float, tilt: float = 0.0
    ) -> "Grains":
        """Up to `count` grains of about this `sd`. `tilt` is the rise from middle to corner."""
        centres, places = [], space.spread(256, rng)
        for place in rng.permutation(places[np.abs(places - 0.5).max(axis=1) < 0.43]):
            if len(centres) < count and all(np.linalg.norm(place - c) > 4.2 * sd for c in centres):
                centres.append(place)
        slope, sds = (
            rng.standard_normal(places.shape[1]),
            sd * rng.uniform(0.85, 1.15, len(centres)),
        )
        heights = np.append(1, rng.uniform(0.6, 1, len(centres) - 1))
        slope *= 2 * tilt / np.abs(slope).sum()
        return cls(space, np.array(centres), sds, heights, slope, lambda r: r.normal(0, noise))

    @classmethod
    def blank(cls, space: Space, noise: str) -> "Grains":
        """Nothing but one of the `NOISES`."""
        none, inputs = np.empty(0), len(space.names)
        return cls(space, np.empty((0, inputs)), none, none, np.zeros(inputs), NOISES[noise])

    def exact(self, points: np.ndarray) -> np.ndarray:
        """The values without noise."""
        profiles = np.exp(-0.5 * np.square(cdist(points, self.centres) / self.sds))
        return profiles @ self.heights + (points - 0.5) @ self.tilt

    def measure(self, point: np.ndarray, rng: Rng) -> float:
        """One noisy value."""
        return float(self.exact(point[None])[0] + self.noise(rng))

    @property
    def widths(self) -> np.ndarray:
        """Each grain's full width at half height."""
        return 2.355 * self.sds

    def found(self, points: np.ndarray) -> np.ndarray:
        """For each grain, whether one of the points lies in its cap."""
        caps = self.sds * np.sqrt(-2 * np.log1p(-CAP / self.heights))
        return (cdist(points, self.centres) <= caps).any(axis=0)

    def claims(self, peaks: np.ndarray) -> np.ndarray:
        """For each peak, the grain that it is the first to lie above half height on, or -1."""
        claimed: list[int] = []
        for on in cdist(peaks, self.centres) <= np.maximum(self.widths / 2, 0.05):
            claimed.append(next((int(n) for n in np.flatnonzero(on) if n not in claimed), -1))
        return np.array(claimed, dtype=int)


def usual_sd(inputs: int) -> float:
    """The sd of a grain that a few hundred measurements can find in this many inputs."""
    return [0.015, 0.045, 0.085, 0.125, 0.16, 0.19][inputs - 1]


def any_grains(seed: int) -> Grains:
    """The sample with this number: 1 to 6 inputs, any space. One in five is blank."""
    rng = np.random.default_rng([seed, 4])
    inputs = int(rng.choice([1, 2, 3, 4, 5, 6], p=[0.1, 0.54, 0.12, 0.12, 0.05, 0.07]))
    kind = rng.choice(["grid", "box", "fine"], p=[0.55, 0.38, 0.07]) if inputs < 5 else "box"
    space = space_of(str(kind), inputs)
    if rng.random() < 0.2:
        return Grains.blank(space, str(rng.choice(list(NOISES))))
    sd = usual_sd(inputs) * rng.uniform(0.35, 2.5) ** (1 / inputs)
    noise, tilt = 10 ** rng.uniform(-2.7, -1), rng.choice([0, 1]) * rng.uniform(0.03, 0.22)
    return Grains.draw(space, rng, int(rng.integers(1, 7)), sd, noise, tilt)
