"""The exposures that a scouting search may choose from, and what else a measurement costs."""

import math
from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, model_validator

from ...common.options import Options

FULL = 0.75
"""An exposure of at least this share of the full one counts as full: a detector may round it."""
LONGEST = 0.5
"""The longest short exposure, as a share of the full one."""


class Scout(Options):
    """Lets the search choose each exposure. All times are in seconds."""

    full: PositiveFloat
    """The exposure of a proper measurement."""
    shortest: PositiveFloat
    """The shortest exposure that the detector takes."""
    overhead: NonNegativeFloat = 0.0
    """What each measurement costs besides its exposure and the travel."""
    travel_counts: bool = True
    """Whether travel uses up the budget. It weighs in each choice either way."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.shortest > self.full:
            raise ValueError(
                f"The shortest exposure, {self.shortest:g} s, is longer than the full one, "
                f"{self.full:g} s. Lower `shortest`."
            )
        return self

    @property
    def exposures(self) -> np.ndarray:
        """The choices, ascending: `shortest`, steps of a factor of two or less, and `full`."""
        if self.shortest >= FULL * self.full:
            return np.array([self.full])
        longest = max(LONGEST * self.full, self.shortest)
        count = 1 + math.ceil(math.log2(longest / self.shortest) - 1e-9)
        short = [float(f"{t:.3g}") for t in np.geomspace(self.shortest, longest, count)[1:]]
        return np.array([self.shortest, *short, self.full])

    def measurements(self, seconds: float) -> int:
        """How many full measurements fit into this time, travel aside."""
        if (count := math.floor(seconds / (self.full + self.overhead) + 1e-9)) < 1:
            raise ValueError(
                f"A budget of {seconds:g} s is too short for one full measurement, which takes "
                f"{self.full + self.overhead:g} s. With `scout`, give the budget in seconds."
            )
        return count
