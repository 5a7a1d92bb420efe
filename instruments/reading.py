"""One measurement, as an instrument gives it."""

from dataclasses import dataclass, field

import numpy as np

from ..common.signals import SPECTRUM, Signal


@dataclass(frozen=True)
class Reading:
    """Raw signals by name, with where (read back) and when (Unix seconds) they were taken."""

    position: np.ndarray
    signals: dict[str, Signal]
    exposure: float | None
    """Seconds that each exposure really had: that of the first detector that has one."""
    started: float
    ended: float
    monitor: float | None = None
    logged: dict[str, float] = field(default_factory=dict)
    share: float = 1.0
    """How much of a full measurement this is, by its exposure and its repeats."""

    @property
    def spectrum(self) -> np.ndarray:
        """The values of the signal `spectrum`, which a lone `detector` gives."""
        return self.signals[SPECTRUM].values
