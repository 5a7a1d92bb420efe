"""Likeness to a known spectrum."""

from pathlib import Path
from typing import Literal

import numpy as np

from ..resample import read_onto
from .base import Measure, RangeFeature, Spectrum


class Similarity(RangeFeature):
    """The correlation with a reference spectrum: 1 for the same shape, at any scale and offset."""

    kind: Literal["similarity"] = "similarity"

    reference: Path
    """A file with the spectrum to look for. It is interpolated onto the detector's axis."""

    def prepare(self, axis: np.ndarray) -> Measure:
        reference = read_onto(self.reference, axis)
        known = reference[self.channels(axis) & np.isfinite(reference)]
        if known.size < 3 or np.ptp(known) == 0:
            raise ValueError(f"{self.reference} is flat or has no values in the feature's range")

        def measure(spectrum: Spectrum) -> float:
            values = self.values_of(spectrum)
            shared = self.readable(spectrum.axis, values + reference)
            if np.ptp(values[shared]) == 0:
                return 0.0
            return float(np.corrcoef(values[shared], reference[shared])[0, 1])

        return measure

    def is_lower_bound(self, saturated: bool, lower_bounds: set[str]) -> bool:
        return False
