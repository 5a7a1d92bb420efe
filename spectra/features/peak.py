"""The height, position and width of a peak."""

from typing import Literal

import numpy as np

from .base import CurveFeature


class Peak(CurveFeature):
    """The strongest peak in a range."""

    kind: Literal["peak"] = "peak"

    measure: Literal["height", "position", "width"] = "height"
    """`height` is the largest value. `position` and `width` (in full, at half its prominence) are
    those of the most prominent peak, in the axis's units and finer than a channel."""

    def of_curve(self, x: np.ndarray, y: np.ndarray) -> float:
        if self.measure == "height":
            return float(y.max())
        if self.measure == "width":
            return float(np.ptp(_crossings(x, y, depth=0.5)))
        # The flanks just under the summit locate it far better than its one noisy channel does.
        return float(_crossings(x, y, depth=0.25).mean())

    def is_lower_bound(self, saturated: bool, lower_bounds: set[str]) -> bool:
        return saturated and self.measure == "height"


def _crossings(x: np.ndarray, y: np.ndarray, depth: float) -> np.ndarray:
    """Where the two flanks of the most prominent peak have fallen by `depth` of its prominence."""
    from scipy.signal import find_peaks

    peaks, shape = find_peaks(y, prominence=0, width=0, rel_height=depth)
    if not peaks.size:
        raise ValueError("there is no peak in its range")
    best = shape["prominences"].argmax()
    return np.interp([shape["left_ips"][best], shape["right_ips"][best]], np.arange(x.size), x)
