"""The height, position and width of a peak."""

from typing import Literal

import numpy as np
from pydantic import Field

from .base import CurveFeature, Spectrum


class Peak(CurveFeature):
    """The strongest peak in a range, or the deepest dip."""

    kind: Literal["peak"] = "peak"

    measure: Literal["height", "position", "width"] = "height"
    """`height` is the largest value. `position` and `width` (in full, at half its prominence) are
    those of the most prominent peak, in the axis's units and finer than a channel."""

    dip: bool = Field(default=False, exclude_if=lambda dip: not dip)
    """Seek a dip, as in a transmittance. Its `height` is the smallest value."""

    @property
    def direction(self) -> int:
        return -1 if self.dip else 1

    def noise(self, spectrum: Spectrum) -> float:
        return self.level_noise(spectrum, 1) if self.measure == "height" else 0.0

    def of_curve(self, x: np.ndarray, y: np.ndarray) -> float:
        if self.measure == "height":
            return float(y.min() if self.dip else y.max())
        # The flanks just under the summit locate it far better than its one noisy channel does.
        depth = 0.5 if self.measure == "width" else 0.25
        prominence, crossings = _strongest(x, self.direction * y, depth)
        sought, other = ("dip", "peak") if self.dip else ("peak", "dip")
        ripple = prominence <= 8 * np.median(np.abs(np.diff(y))) if y.size > 1 else True
        if ripple and _strongest(x, -self.direction * y, depth)[0] > 10 * prominence:
            raise ValueError(
                f"there is no {sought} in its range, only a {other}; for that, set "
                f"`dip: {str(not self.dip).lower()}`"
            )
        if not prominence:
            raise ValueError(f"there is no {sought} in its range")
        return float(np.ptp(crossings) if self.measure == "width" else crossings.mean())

    def is_lower_bound(self, saturated: bool, lower_bounds: set[str]) -> bool:
        return saturated and self.measure == "height" and not self.dip


def _strongest(x: np.ndarray, y: np.ndarray, depth: float) -> tuple[float, np.ndarray]:
    """The largest prominence of a peak, and where its two flanks have fallen by `depth` of that."""
    from scipy.signal import find_peaks

    peaks, shape = find_peaks(y, prominence=0, width=0, rel_height=depth)
    if not peaks.size:
        return 0.0, np.array([])
    best = shape["prominences"].argmax()
    flanks = [shape["left_ips"][best], shape["right_ips"][best]]
    return shape["prominences"][best], np.interp(flanks, np.arange(x.size), x)
