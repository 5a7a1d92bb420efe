"""One feature divided by another."""

from typing import Literal

import numpy as np

from .base import Feature, Measure, Spectrum


class Ratio(Feature):
    """The ratio of two other features."""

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
        if spectrum.features[self.denominator] == 0:
            raise ValueError(f"its denominator, {self.denominator}, is zero")
        return spectrum.features[self.numerator] / spectrum.features[self.denominator]

    def is_lower_bound(self, saturated: bool, lower_bounds: set[str]) -> bool:
        return self.numerator in lower_bounds and self.denominator not in lower_bounds
