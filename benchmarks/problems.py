"""The maps that discovery is scored on: recorded ones, and synthetic ones drawn from a seed."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from labscout.search.scoring import Truth

DATA = Path(__file__).parents[2] / "shared" / "data"
MOST_REGIONS = 10
"""With more regions than this, 200 measurements cannot tell methods apart."""
HALVES = ("real", "development")
"""The recorded maps that figures are reported on, and those that choices may be made on."""
DEVELOPMENT = {
    *("raman_cartilage", "pl_labram", "sts_grid", "cafm_iv_bfo"),
    *("hsi_gulfport", "raman_emulsion", "stxm_plume"),
    *("hsi_indian_pines", "hsi_santa_barbara"),
}
"""The samples of the development half.

The first four shaped `discover`, and samples that may not be trained on are reported on. The rest
went in alphabetical order to the half that had fewer features so far, and in a tie to reporting.
The last two have too many regions for any feature of theirs to be scored, and are only trained on.
"""


@dataclass(frozen=True)
class Problem:
    """What a search sees at each point, and the truth it is scored against."""

    points: np.ndarray
    values: np.ndarray
    truth: Truth
    spectra: np.ndarray | None = None
    exact: np.ndarray | None = None
    """What endless repeats would average to at each point, where that is known."""

    @property
    def unit(self) -> np.ndarray:
        """The points, scaled to the unit cube."""
        return (self.points - self.points.min(axis=0)) / np.ptp(self.points, axis=0)


@cache
def listed() -> dict[str, dict]:
    """Each recorded map's sample (`group`) and features; none if the data are absent."""
    path = DATA / "maps.json"
    return json.loads(path.read_text()) if path.exists() else {}


@cache
def arrays(name: str) -> dict[str, np.ndarray]:
    """The contents of a recorded map's file."""
    with np.load(DATA / "maps" / f"{name}.npz") as file:
        return dict(file)


def _band(spectra: np.ndarray, axis: np.ndarray, feature: dict) -> np.ndarray:
    """The mean over a feature's range, less the chord between its ends if it has a baseline."""
    low, high = feature["range"]
    inside = spectra[:, (axis >= low) & (axis <= high)].astype(float)
    chord = (inside[:, 0] + inside[:, -1]) / 2 if feature["baseline"] else 0
    return np.nanmean(inside, axis=1) - chord


@cache
def recorded(name: str, feature: int = 0) -> Problem:
    """A recorded map with one of its listed features."""
    points, spectra, axis = (arrays(name)[key] for key in ("positions", "spectra", "axis"))
    points, values = points.astype(float), _band(spectra, axis, listed()[name]["features"][feature])
    return Problem(points, values, Truth.of(points, values), spectra)


def features(half: str) -> dict[str, tuple[str, int]]:
    """The map and number of each feature in one of the `HALVES`."""
    return {
        f"{name}.{number}": (name, number)
        for name, entry in listed().items()
        if (entry["group"] in DEVELOPMENT) == (half == "development")
        for number in range(len(entry["features"]))
        if len(recorded(name, number).truth.caps) <= MOST_REGIONS
    }


Surface = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def synthetic(surface: Surface, noise: float, shape: tuple[int, ...], seed: int) -> Problem:
    """`surface` on a grid over the unit cube, seen through Gaussian noise."""
    rng = np.random.default_rng([seed, 1])
    axes = np.meshgrid(*(np.linspace(0, 1, size) for size in shape), indexing="ij")
    points = np.column_stack([axis.ravel() for axis in reversed(axes)])
    exact = surface(points, rng)
    values = exact + noise * rng.standard_normal(len(points))
    return Problem(points, values, Truth.of(points, exact, smooth=False))


def _centres(rng: np.random.Generator, count: int, inputs: int, apart: float) -> np.ndarray:
    centres: list[np.ndarray] = []
    while len(centres) < count:
        centre = rng.uniform(0.05, 0.95, inputs)
        if all(np.linalg.norm(centre - other) >= apart for other in centres):
            centres.append(centre)
    return np.array(centres)


def bumps(
    x: np.ndarray, rng: np.random.Generator, count: int = 7, scale: float = 1.0
) -> np.ndarray:
    """Gaussians at least 0.2 apart, 0.5-1 high, with sd 0.04-0.08 (lengths times `scale`)."""
    squared = np.square(x[:, None] - _centres(rng, count, x.shape[1], 0.2 * scale)).sum(axis=2)
    sd = scale * rng.uniform(0.04, 0.08, count)
    return np.exp(-0.5 * squared / sd**2) @ rng.uniform(0.5, 1, count)


def himmelblau(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Himmelblau's function h on [-5, 5]², as -log(1 + h / 10)."""
    a, b = (10 * x - 5).T
    return -np.log1p(((a**2 + b - 11) ** 2 + (a + b**2 - 7) ** 2) / 10)


def terraces(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Five pyramids on twelve flat grains of different heights: kinks and steps."""
    grain = np.linalg.norm(x[:, None] - rng.random((12, 2)), axis=2).argmin(axis=1)
    distance = np.abs(x[:, None] - _centres(rng, 5, 2, 0.25)).sum(axis=2)
    pyramids = np.maximum(0, 1 - distance / rng.uniform(0.15, 0.3, 5)) * rng.uniform(0.6, 1, 5)
    return rng.uniform(0, 0.3, 12)[grain] + pyramids.max(axis=1)


def needles(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Five thin ridges at random angles, six times as long as they are wide."""
    offset = x[:, None] - _centres(rng, 5, 2, 0.25)
    turned = (offset[..., 0] + 1j * offset[..., 1]) * np.exp(1j * rng.uniform(0, np.pi, 5))
    ridges = np.exp(-0.5 * ((turned.real / 0.12) ** 2 + (turned.imag / 0.02) ** 2))
    return (ridges * rng.uniform(0.5, 1, 5)).max(axis=1)


def rings(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two thin rings, like dried drops, each with three bright arcs."""
    offset = (x[:, None] - rng.uniform(0.3, 0.7, (2, 2))) @ [1, 1j]
    rim = np.exp(-0.5 * ((np.abs(offset) - rng.uniform(0.15, 0.3, 2)) / 0.03) ** 2)
    return (rim * (0.7 + 0.3 * np.cos(3 * np.angle(offset) + rng.uniform(0, 6, 2)))).max(axis=1)


def lattice(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A turned square lattice of peaks that fades away from a random place."""
    turned = x @ [1, 1j] * np.exp(1j * rng.uniform(0, np.pi)) * rng.uniform(18, 26)
    envelope = np.exp(-2 * np.square(x - rng.random(2)).sum(axis=1))
    return envelope * (np.cos(turned.real) + np.cos(turned.imag)) / 2


Maker = Callable[[int], Problem]


def _fixed(name: str, feature: int) -> Maker:
    return lambda seed: recorded(name, feature)


GROUPS: dict[str, dict[str, Maker]] = {
    **{half: {key: _fixed(*which) for key, which in features(half).items()} for half in HALVES},
    "synthetic": {
        "bumps": partial(synthetic, bumps, 0.02, (50, 50)),
        "noisy_bumps": partial(synthetic, bumps, 0.1, (50, 50)),
        "himmelblau": partial(synthetic, himmelblau, 0.02, (50, 50)),
    },
    "other synthetic": {
        "terraces": partial(synthetic, terraces, 0.03, (50, 50)),
        "needles": partial(synthetic, needles, 0.03, (50, 50)),
        "rings": partial(synthetic, rings, 0.03, (50, 50)),
        "lattice": partial(synthetic, lattice, 0.03, (50, 50)),
        "bumps_3d": partial(synthetic, partial(bumps, count=4, scale=2), 0.03, (15, 15, 15)),
    },
}
PROBLEMS = {name: maker for group in GROUPS.values() for name, maker in group.items()}
