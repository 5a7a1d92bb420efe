"""Bring a spectrum from a file onto the detector's axis."""

from pathlib import Path

import numpy as np


def read_onto(path: Path, axis: np.ndarray) -> np.ndarray:
    """The file's spectrum at each value of `axis`, and NaN where the file does not reach.

    A file with one value per channel and no axis but the channels' numbers is taken as it stands.
    """
    from .files import read_spectrum

    own_axis, values = read_spectrum(path)
    if own_axis.size == axis.size:
        numbered = own_axis[0] in (0, 1) and (np.diff(own_axis) == 1).all()
        rounding = 0.05 * np.ptp(axis) / axis.size
        if np.allclose(own_axis, axis, rtol=0, atol=rounding):
            return values
        if np.allclose(own_axis[::-1], axis, rtol=0, atol=rounding):
            return values[::-1]
        if numbered:
            return values
    order = np.argsort(own_axis)
    resampled = np.interp(axis, own_axis[order], values[order], left=np.nan, right=np.nan)
    if np.isnan(resampled).all():
        raise ValueError(
            f"{path} runs from {own_axis.min():g} to {own_axis.max():g}, but the spectral axis "
            f"from {axis.min():g} to {axis.max():g}; save it in the same units"
        )
    return resampled
