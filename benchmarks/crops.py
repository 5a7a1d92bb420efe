"""Maps to train on, cut from the recorded maps of the development half.

A crop is a random feature of a map, seen through a window of any size and turn, and perhaps as
few counts. It comes with a survey image, which shows the feature well, partly or not at all.
"""

from functools import cache

import numpy as np
from scipy import ndimage

from labscout.search import Grid
from labscout.search.scoring import Truth

from .problems import DEVELOPMENT, Problem, arrays, listed, recorded

Rng = np.random.Generator
MOST_REGIONS = 13


def trainable() -> list[str]:
    """The maps of the development half whose licence allows training."""
    return [name for name, one in listed().items() if one["train"] and one["group"] in DEVELOPMENT]


@cache
def _cube(name: str) -> tuple[np.ndarray, np.ndarray]:
    """A map's spectra without gaps, and their six leading principal components."""
    spectra = arrays(name)["spectra"].astype(float)
    spectra = np.where(np.isfinite(spectra), spectra, np.nanmedian(spectra, axis=0))
    centred = (spectra - spectra.mean(axis=0))[:, :: 1 + spectra.shape[1] // 300]
    return spectra, centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-7:-1]


def _feature(name: str, rng: Rng) -> np.ndarray:
    """A listed feature, a principal component, or a band of any width, with or without baseline."""
    (spectra, components), kind = _cube(name), rng.random()
    if kind < 0.35:
        return recorded(name, int(rng.integers(len(listed()[name]["features"])))).values
    if kind < 0.55:
        return components[:, rng.integers(components.shape[1])] * rng.choice([-1, 1])
    width = max(1, round(spectra.shape[1] * 10 ** rng.uniform(-2, -0.7)))
    band = spectra[:, (start := rng.integers(spectra.shape[1] - width + 1)) : start + width]
    baseline = (band[:, 0] + band[:, -1]) / 2 if width > 2 and rng.random() < 0.4 else 0
    return band.mean(axis=1) - baseline


def _window(shape: np.ndarray, rng: Rng) -> np.ndarray:
    """The row and column in the map of each pixel of a crop, (2, rows, columns)."""
    sides = np.maximum(shape * rng.uniform(0.4, 1.15, 2).clip(max=1) ** 0.8, 16)
    if rng.random() < 0.6:
        step = rng.integers(1, 2 + (sides.min() > 50))
        first = rng.integers(shape - sides.astype(int) + 1)
        at = first[:, None, None] + step * np.indices(tuple(sides.astype(int) // step))
    else:
        zoom = min(rng.uniform(0.8, 2.2), 90 / sides.max())
        pixels = np.maximum(zoom * sides, 16).astype(int)
        offsets = (np.indices(tuple(pixels)) - pixels[:, None, None] / 2) / zoom
        turned = (offsets[0] + 1j * offsets[1]) * np.exp(1j * rng.uniform(-0.8, 0.8))
        centre = rng.uniform(sides / 2, shape - sides / 2 + 1e-9)
        at = centre[:, None, None] + np.array([turned.real, turned.imag])
    return np.rot90(at[:, :: rng.choice([-1, 1])], int(rng.integers(4)), axes=(1, 2))


def _cut(name: str, values: np.ndarray, window: np.ndarray) -> np.ndarray:
    whole = values.reshape(arrays(name)["grid_shape"])
    part = ndimage.map_coordinates(whole, window, order=1, mode="mirror")
    return (part - np.median(part)) / (part.std() or 1)


def _peakier(image: np.ndarray, rng: Rng) -> np.ndarray:
    """One map in five is raised to a power, so that its brightest speck dwarfs all else."""
    if rng.random() > 0.2:
        return image
    raised = ((image - image.min()) / (np.ptp(image) or 1)) ** rng.uniform(2, 5)
    return (raised - np.median(raised)) / (raised.std() or 1)


def _noisier(image: np.ndarray, rng: Rng) -> np.ndarray:
    """The map as it is, as a few counts a pixel, or with more white noise."""
    low, high = np.quantile(image, [0.02, 0.998])
    level, kind = (image - low).clip(min=0) / (high - low or 1), rng.random()
    if kind < 0.2:
        return rng.poisson(10 ** rng.uniform(0.7, 2.5) * (level + rng.uniform(0, 0.2))) * 1.0
    sd = 10 ** rng.uniform(-2.3, -1.1) if kind < 0.5 else 0.002
    return image + sd * (high - low) * rng.standard_normal(image.shape)


def _any_map(rng: Rng) -> tuple[str, np.ndarray]:
    """A map, a larger one more often, and a window on it."""
    odds = np.array([len(arrays(name)["positions"]) ** 0.35 for name in trainable()])
    name = str(rng.choice(trainable(), p=odds / odds.sum()))
    return name, _window(arrays(name)["grid_shape"], rng)


def _picture(name: str, window: np.ndarray, feature: np.ndarray, rng: Rng) -> np.ndarray:
    """An image of the same window, out of line by up to two pixels. One in seven has colours."""
    other, elsewhere = _any_map(rng)
    unrelated = _cut(other, _feature(other, rng), elsewhere)
    unrelated = ndimage.zoom(unrelated, np.divide(feature.shape, unrelated.shape), order=1)
    total = _cut(name, _cube(name)[0].mean(axis=1), window)

    def channel() -> np.ndarray:
        band = _cut(name, _feature(name, rng), window)
        mixed = feature + rng.uniform(-1, 1) * band + rng.uniform(0, 1) * unrelated
        shown = [total, band, mixed, unrelated][rng.choice(4, p=[0.3, 0.25, 0.25, 0.2])]
        shown = np.tanh(shown / 1.5) if rng.random() < 0.15 else shown
        return shown * rng.choice([1, -1], p=[0.8, 0.2])

    image = np.dstack([channel() for _ in range(3 if rng.random() < 1 / 7 else 1)])
    image = ndimage.gaussian_filter(image, rng.choice([0, 1]), mode="nearest", axes=(0, 1))
    shift = rng.choice([0.3, 1, 2]) * rng.uniform(0.5, 1) * np.exp(2j * np.pi * rng.random())
    return ndimage.shift(image, [shift.real, shift.imag, 0], order=1, mode="nearest")


def crop(seed: int) -> tuple[Problem, np.ndarray, str]:
    """The crop with this number, its image, and the name of the map that it was cut from."""
    rng = np.random.default_rng([seed, 3])
    while True:
        name, window = _any_map(rng)
        feature = _cut(name, _feature(name, rng), window) * rng.choice([1, -1], p=[0.85, 0.15])
        values = _noisier(_peakier(feature, rng), rng)
        points = Grid([np.arange(side) for side in values.shape[::-1]]).points
        truth = Truth.of(points, values.ravel())
        structured = np.corrcoef(values[1:].ravel(), values[:-1].ravel())[0, 1] > 0.25
        if structured and 0 < len(truth.caps) <= MOST_REGIONS:
            problem = Problem(points, values.ravel(), truth, exact=values.ravel())
            return problem, _picture(name, window, feature, rng), name
