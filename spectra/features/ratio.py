"""One feature divided by another."""

from typing import Literal

import numpy as np

from .base import Feature, Measure, Spectrum

CLEAR = 5.0
"""A value stands out from its noise beyond this many standard deviations."""


class Ratio(Feature):
    """The ratio of two other features. It is 0 where neither stands out from its noise."""

    kind: Literal["ratio"] = "ratio"

    numerator: str
    """The name of the feature above the line."""

    denominator: str
    """The name of the feature below the line."""

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.numerator, self.denominator)

    def prepare(self, axis: np.ndarray) -> Measure:
        return self._measure

    def _measure(self, spectrum: Spectrum) -> float:
        above, below = (spectrum.features[name] for name in self.needs)
        least_above, least_below = (CLEAR * spectrum.noise.get(name, 0) for name in self.needs)
        if abs(below) < least_below:  # Dividing by noise would give any value at all.
            return above / least_below if abs(above) >= least_above else 0.0
        if below == 0:
            raise ValueError(f"its denominator, {self.denominator}, is zero")
        return above / below

    def is_lower_bound(self, saturated: bool, lower_bounds: set[str]) -> bool:
        return self.numerator in lower_bounds and self.denominator not in lower_bounds
