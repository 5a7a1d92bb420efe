"""One measurement, as an instrument gives it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..common.signals import SPECTRUM, Signal, SpectralAxis


@dataclass(frozen=True)
class _Reading:
    position: np.ndarray
    signals: dict[str, Signal]
    exposure: float | None
    """Seconds that each exposure really had: that of the first detector that has one."""
    started: float
    ended: float
    monitor: float | None = None
    logged: dict[str, float] = field(default_factory=dict)


class Reading(_Reading):
    """Raw signals by name, with where (read back) and when (Unix seconds) they were taken."""

    def __init__(self, *given: Any, **named: Any) -> None:
        if len(given) > 1 and isinstance(given[1], np.ndarray):
            position, values, axis, saturated, *rest = given
            repeats = named.pop("repeats", None)
            signal = Signal(values, SpectralAxis(axis), saturated=saturated, repeats=repeats)
            given = (position, {SPECTRUM: signal}, None, *rest)
        super().__init__(*given, **named)

    @property
    def spectrum(self) -> np.ndarray:
        """The values of the signal `spectrum`, which a lone `detector` gives."""
        return self.signals[SPECTRUM].values

    @property
    def axis(self) -> Any:
        return (self.signals[SPECTRUM].axis or SpectralAxis(None)).values

    @property
    def saturated(self) -> Any:
        return self.signals[SPECTRUM].saturated

    @property
    def repeats(self) -> np.ndarray | None:
        return self.signals[SPECTRUM].repeats

    @property
    def live(self) -> float | None:
        return self.signals[SPECTRUM].live
