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
APART, UNEXPLAINED = 0.1, 0.05
"""Shifted copies of length 1 have at least the first as their squared difference, and shifts leave
at most the second share of it."""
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


def _main_line(spectrum: np.ndarray) -> tuple[int, int]:
    """The channel and width of the strongest line; zeros unless it is a narrow one."""
    from scipy.signal import peak_widths

    top = strongest_lines(spectrum)[:1]
    width = round(peak_widths(spectrum, top)[0].sum())
    return (int(top[0]), width) if 0 < width <= NARROW * len(spectrum) else (0, 0)


def series(spectra: np.ndarray) -> np.ndarray:
    """A number for each spectrum, from 0 up, which a series of shifted copies shares.

    In such copies the strongest line has moved, by at most its width, and hardly any of their
    difference is left if every line may move that far.
    """
    shapes = spectra - np.median(spectra, axis=1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-300
    tops, widths = np.array([_main_line(one) for one in shapes]).T
    reach = [maximum_filter1d(*pair) for pair in zip(shapes, 2 * widths + 1, strict=True)]
    beyond = np.square(np.maximum(shapes[:, None] - np.array(reach), 0)).sum(axis=2)
    apart = np.square(shapes[:, None] - shapes).sum(axis=2)
    moved, width = np.abs(tops[:, None] - tops), np.minimum.outer(widths, widths)
    copies = (moved > width / 10) & (moved <= width) & (beyond + beyond.T < UNEXPLAINED * apart)
    family = connected_components(copies & (apart > APART), directed=False)[1]
    alone = np.bincount(family)[family] < SERIES
    family[alone] = len(family) + np.flatnonzero(alone)
    return np.unique(family, return_inverse=True)[1]
