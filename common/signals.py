"""What a detector gives: a number, a spectrum or a frame."""

from dataclasses import dataclass

import numpy as np

SPECTRUM = "spectrum"
"""The name of the one signal of a lone `detector`."""


@dataclass(frozen=True)
class SpectralAxis:
    """What a spectrum's channels stand for. `values` is None until their number is known."""

    values: np.ndarray | None
    name: str = "channel"
    units: str = ""


@dataclass(frozen=True)
class Description:
    """What is known of a signal before an exposure, and must stay so for a whole campaign."""

    dimensions: int
    """0 for a number, 1 for a spectrum, 2 for a frame."""
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    axis: SpectralAxis | None = None
    """Along the last dimension, for a spectrum or a frame."""
    units: str = ""
    exposure: float | None = None
    """Seconds of its detector's full exposure."""


@dataclass(frozen=True)
class Signal:
    """One signal of one measurement, raw and in its detector's own type.

    The mean of several repeats is in floats.
    """

    values: np.ndarray
    axis: SpectralAxis | None = None
    units: str = ""
    saturated: np.ndarray | None = None
    """Along the last dimension, the channels in which any pixel reached the saturation level."""
    live: float | None = None
    """The share of the exposure for which the detector could count."""
    repeats: np.ndarray | None = None
    """For a spectrum, those of which it is the mean, (repeats, channels)."""
    share: float = 1.0
    """Its exposure by read-back, over the full one. It is 1 if the values do not grow with it."""
