"""The strength of a band."""

from typing import Literal

import numpy as np

from .base import CurveFeature, Spectrum


class Band(CurveFeature):
    """The mean or the integral of the spectrum over a range."""

    kind: Literal["band"] = "band"

    measure: Literal["mean", "integral"] = "mean"
    """`mean` of the channels, or their `integral` along the axis by trapezoids."""

    def noise(self, spectrum: Spectrum) -> float:
        x = spectrum.axis[self.channels(spectrum.axis)]
        return self.level_noise(spectrum, x.size) * (1 if self.measure == "mean" else np.ptp(x))

    def of_curve(self, x: np.ndarray, y: np.ndarray) -> float:
        if self.measure == "mean":
            return float(y.mean())
        if x.size < 2:
            raise ValueError("an integral needs two good channels; widen the range")
        return float(np.trapezoid(y, x))
