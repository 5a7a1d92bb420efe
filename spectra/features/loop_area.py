"""The area of a hysteresis loop."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from .base import Feature, Measure, Spectrum


class LoopArea(Feature):
    """The absolute area inside a loop whose axis goes up and down, closed by a straight line."""

    kind: Literal["loop_area"] = "loop_area"

    zero_above: PositiveFloat | None = None
    """Set values of a larger magnitude than this to zero first. By default nothing is removed."""

    def prepare(self, axis: np.ndarray) -> Measure:
        steps = np.diff(axis)
        if not ((steps > 0).any() and (steps < 0).any()):
            raise ValueError(
                "a loop needs an axis that goes up and down, and this one runs one way; for the "
                "area under a curve use {kind: band, measure: integral}"
            )
        return self._measure

    def _measure(self, spectrum: Spectrum) -> float:
        good = np.isfinite(spectrum.values)
        if good.sum() < 3:
            raise ValueError("a loop needs three good channels")
        x, y = spectrum.axis[good], spectrum.values[good]
        if self.zero_above is not None:
            y = np.where(np.abs(y) > self.zero_above, 0.0, y)
        return abs(float(np.trapezoid(np.append(y, y[0]), np.append(x, x[0]))))
