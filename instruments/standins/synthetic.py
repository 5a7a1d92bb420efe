"""A made-up Raman sample: mineral grains in a fluorescent polymer."""

from dataclasses import dataclass

import numpy as np

from ...common.axis import Axis
from ...common.signals import SpectralAxis

SIDE = 40.0
SYNTHETIC_AXES = [Axis("x", 0.0, SIDE, 1.0, "um"), Axis("y", 0.0, SIDE, 1.0, "um")]
SHIFT = np.linspace(200, 1800, 801)
GRAINS = 4
COSMIC_RAYS = 0.1
"""The mean number of cosmic rays in an exposure."""


def _bands(*bands: tuple[float, float, float]) -> np.ndarray:
    """Lorentzians, each a centre, a half width and a height."""
    return np.sum([h / (1 + ((SHIFT - centre) / w) ** 2) for centre, w, h in bands], axis=0)


CALCITE = _bands((282, 9, 300), (712, 6, 120), (1086, 7, 1000))
POLYMER = _bands((620, 7, 70), (1001, 6, 300), (1450, 16, 110), (1602, 9, 130))
FLUORESCENCE = 200 + 500 * np.exp(-(((SHIFT - 1400) / 700) ** 2))


@dataclass(frozen=True)
class SyntheticSample:
    """Grains of calcite, whose strongest band is at 1086 cm-1: (grains, 2), (grains,) twice."""

    centres: np.ndarray
    radii: np.ndarray
    strengths: np.ndarray
    noise: np.random.Generator

    axis = SpectralAxis(SHIFT, "Raman shift", "cm-1")

    def expected(self, position: np.ndarray) -> np.ndarray:
        """The mean counts of an exposure."""
        distances = np.linalg.norm(self.centres - position, axis=1)
        calcite = np.max(self.strengths * np.exp(-0.5 * (distances / self.radii) ** 2))
        x, y = position / SIDE
        glow = 1 + 0.4 * np.sin(3 * x + 1) * np.cos(2 * y)
        return calcite * CALCITE + (1 - 0.7 * calcite) * POLYMER + glow * FLUORESCENCE

    def spectrum(self, position: np.ndarray, share: float = 1) -> np.ndarray:
        """An exposure, or a share of one, with shot noise and now and then a cosmic ray."""
        counts = self.noise.poisson(share * self.expected(position)).astype(float)
        rays = self.noise.poisson(share * COSMIC_RAYS)
        for channel in self.noise.integers(len(counts), size=rays):
            counts[channel] += self.noise.integers(2_000, 20_000)
        return counts


def synthetic_sample(seed: int = 0, *, noise_seed: int = 0) -> SyntheticSample:
    """A sample whose grains, well apart and of unequal strength, are placed by `seed`."""
    rng = np.random.default_rng(seed)
    while True:
        centres = rng.uniform(0.12 * SIDE, 0.88 * SIDE, (GRAINS, 2))
        gaps = np.linalg.norm(centres[:, None] - centres, axis=-1)[np.triu_indices(GRAINS, 1)]
        if gaps.min() > 0.38 * SIDE:
            radii = rng.uniform(0.07 * SIDE, 0.1 * SIDE, GRAINS)
            noise = np.random.default_rng([seed, noise_seed, 1])
            return SyntheticSample(centres, radii, np.linspace(1, 0.65, GRAINS), noise)
