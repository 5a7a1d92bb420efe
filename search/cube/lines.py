"""The lines of a component's spectrum, and the components that differ only in where they lie."""

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.sparse.csgraph import connected_components

from .cleaning import FEWEST_CHANNELS

WEAKEST, CLEAR = 0.1, 7.0
"""A line stands out by this share of the strongest, and by this many times the noise."""
TRACE = 0.05
"""Below this share of the sample's tallest line, a peak is only a trace of another component."""
NARROW = 0.05
"""Lines can be seen to shift if the strongest is at most this share of the spectrum wide."""
UNEXPLAINED = 0.05
"""Two spectra are shifted copies if a shift leaves this share of their squared difference."""
SERIES = 3
"""Two such copies may be two species, but a series of this many is one whose lines move."""


def strongest_lines(spectrum: np.ndarray, tallest: float = 0) -> np.ndarray:
    """The channels of the peaks that stand clear of the noise, the most prominent first.

    `tallest` is the largest range of any spectrum on the sample.
    """
    from scipy.signal import find_peaks

    if len(spectrum) < FEWEST_CHANNELS:
        return np.zeros(0, dtype=int)
    noise = np.median(np.abs(np.diff(spectrum, 2))) / 1.65
    peaks, found = find_peaks(spectrum, prominence=max(CLEAR * noise, TRACE * tallest))
    sizes = found["prominences"]
    order = np.argsort(-sizes, kind="stable")
    return peaks[order[sizes[order] >= WEAKEST * sizes.max(initial=0)]]


def _reach(spectrum: np.ndarray) -> np.ndarray:
    """The most that each channel could hold if narrow lines moved by up to their own width."""
    from scipy.signal import peak_widths

    width = peak_widths(spectrum, strongest_lines(spectrum)[:1])[0].sum()
    pixels = round(width) if width <= NARROW * len(spectrum) else 0
    return maximum_filter1d(spectrum, 2 * pixels + 1)


def series(spectra: np.ndarray) -> np.ndarray:
    """A number for each spectrum, from 0 up, which a series of shifted copies shares."""
    shapes = spectra - np.median(spectra, axis=1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-300
    reach = np.array([_reach(one) for one in shapes])
    beyond = np.square(np.maximum(shapes[:, None] - reach, 0)).sum(axis=2)
    apart = np.square(shapes[:, None] - shapes).sum(axis=2)
    family = connected_components(beyond + beyond.T < UNEXPLAINED * apart, directed=False)[1]
    alone = np.bincount(family)[family] < SERIES
    family[alone] = len(family) + np.flatnonzero(alone)
    return np.unique(family, return_inverse=True)[1]
