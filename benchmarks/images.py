"""Survey images for the recorded maps: their own, and ones made from their spectra."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from labscout.search import Survey

from .problems import DEVELOPMENT, arrays, listed, recorded

AXES = ["x", "y"]


def _grid(name: str, values: np.ndarray) -> np.ndarray:
    return values.reshape(arrays(name)["grid_shape"])


def _misaligned(image: np.ndarray, rng: np.random.Generator, blur: float = 1) -> np.ndarray:
    """The image, blurred by `blur` pixels and shifted by one to two in any direction."""
    shift = rng.uniform(1, 2) * np.exp(2j * np.pi * rng.random())
    blurred = ndimage.gaussian_filter(image.astype(float), blur, mode="nearest")
    return ndimage.shift(blurred, [shift.real, shift.imag], order=1, mode="nearest")


def own(name: str, feature: int, rng: np.random.Generator) -> np.ndarray:
    """The image that was recorded with the map."""
    return arrays(name)["image"]


def own_shifted(name: str, feature: int, rng: np.random.Generator) -> np.ndarray:
    """The image that was recorded with the map, out of line."""
    return _misaligned(own(name, feature, rng), rng, blur=0)


def total(name: str, feature: int, rng: np.random.Generator) -> np.ndarray:
    """The mean of each spectrum."""
    return _misaligned(_grid(name, np.nanmean(arrays(name)["spectra"], axis=1)), rng)


def band(name: str, feature: int, rng: np.random.Generator) -> np.ndarray:
    """The map's next listed feature."""
    following = (feature + 1) % len(listed()[name]["features"])
    return _misaligned(_grid(name, recorded(name, following).values), rng)


def useless(name: str, feature: int, rng: np.random.Generator) -> np.ndarray:
    """The total signal of another sample of the same half."""
    groups = {other: entry["group"] for other, entry in listed().items()}
    others = [
        other
        for other, group in groups.items()
        if group != groups[name] and (group in DEVELOPMENT) == (groups[name] in DEVELOPMENT)
    ]
    return np.rot90(total(others[rng.integers(len(others))], 0, rng), int(rng.integers(4)))


KINDS: dict[str, Callable[[str, int, np.random.Generator], np.ndarray]] = {
    make.__name__: make for make in (own, own_shifted, total, band, useless)
}


def has(kind: str, name: str) -> bool:
    """Whether this kind of image can be had for a map."""
    return not kind.startswith("own") or "image" in arrays(name)


def survey(kind: str, name: str, feature: int, seed: int) -> Survey:
    """An image of this kind, laid over the whole map."""
    image = KINDS[kind](name, feature, np.random.default_rng([seed, feature, *name.encode()]))
    first, last = recorded(name, feature).points[[0, -1]]
    half = (last - first) / (np.array(image.shape[::-1]) - 1) / 2
    return Survey(image, dict(zip(AXES, zip(first - half, last + half, strict=True), strict=True)))
