"""The gate's options, and the gate by position."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat
from scipy.spatial.distance import cdist

from ...common.options import Options


class GateSettings(Options):
    """How good and bad votes steer a search. It does nothing until there are votes."""

    by: Literal["spectrum", "position"] = "spectrum"
    """`spectrum` learns which spectra are bad, leaves their values out of the model and avoids
    where they occur. `position` is SANE's published gate: it stays on the good votes' side."""
    penalty: PositiveFloat = 1000.0
    """For the gate by position: 1000 is a hard gate, and a small value such as 0.1 relaxes it."""

    @property
    def hard(self) -> bool:
        """Whether the penalty is so large that the bad side is simply closed."""
        return self.penalty >= 1000

    def sides(self, votes: np.ndarray, unit: np.ndarray) -> np.ndarray | None:
        """The gate by position: mean distance to the bad votes, less that to the good ones.

        Votes all of one kind are compared with the other points measured up to the last of them.
        """
        if self.by != "position" or not votes.any():
            return None
        votes = votes[: np.flatnonzero(votes)[-1] + 1]
        distances = cdist(unit, unit[: len(votes)], "cityblock")
        bad, good = (votes == mark if mark in votes else votes == 0 for mark in (-1, 1))
        if not bad.any() or not good.any():
            return None
        return distances[:, bad].mean(axis=1) - distances[:, good].mean(axis=1)

    def penalised(self, gain: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """The published penalty on points predicted to lie on the bad side."""
        return gain + self.penalty * max(np.ceil(gain.max()), 1) * np.minimum(sides, 0)
