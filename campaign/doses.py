"""Keep count of the dose at each spot, and say whether another exposure is within the limit."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from ..common.axis import Axis
from .config.measuring import DoseSettings
from .events import Exclude
from .store.doses import note_dose, read_doses
from .store.reader import StoreReader
from .store.side_readings import related_stores

NOTE = "its dose has reached the limit"


class Doses:
    """The exposures of one sample, in the overview and in all its follow-up stages."""

    def __init__(
        self, settings: DoseSettings | None, full: float, inputs: list[Axis], reader: StoreReader
    ) -> None:
        """`full` is the dose of a full measurement."""
        self._settings, self._full, self._inputs = settings, full, inputs
        self.total = float(read_doses(reader, len(inputs))[1].sum())
        """The seconds of this store's own exposures."""
        stores = related_stores(reader) if settings else []
        earlier = [read_doses(one, len(inputs)) for one in stores]
        self._points = np.vstack([np.empty((0, len(self._inputs))), *(one[0] for one in earlier)])
        self._seconds = np.concatenate([[], *(one[1] for one in earlier)])

    def allows(self, point: np.ndarray, seconds: float | None = None) -> bool:
        """Whether a point can take so many seconds more, by default a full measurement's."""
        if not self._settings:
            return True
        spot = self._settings.spot
        widths = [
            spot.get(axis.name, np.inf) * (1 - 1e-9) if spot else 1e-9 * (axis.high - axis.low)
            for axis in self._inputs
        ]
        had = self._seconds[(np.abs(self._points - point) <= widths).all(axis=1)].sum()
        wanted = self._full if seconds is None else seconds
        return bool(had + wanted <= self._settings.limit * (1 + 1e-6))

    def note(self, store: Path, step: int, point: np.ndarray, seconds: float) -> None:
        """Record an exposure that is about to start. Only under a limit must that succeed."""
        if self._settings:
            note_dose(store, step, point, seconds, sync=True)
            self._count(point, seconds)
        else:
            self.correct(store, step, point, seconds)

    def correct(self, store: Path, step: int, point: np.ndarray, seconds: float) -> None:
        """Add to a point's dose, or take from it, if the disk allows."""
        if abs(seconds) > 1e-9:
            self._count(point, seconds)
            with suppress(OSError):
                note_dose(store, step, point, seconds, sync=False)

    def exclusion(self, point: np.ndarray) -> Exclude:
        """The event that keeps the search off a spot that has had enough."""
        place = dict(zip((axis.name for axis in self._inputs), point.tolist(), strict=True))
        spot = (self._settings and self._settings.spot) or dict.fromkeys(place, 0.0)
        area = {name: (place[name] - w / 2, place[name] + w / 2) for name, w in spot.items()}
        return Exclude(area=area, note=NOTE)

    def _count(self, point: np.ndarray, seconds: float) -> None:
        self.total += seconds
        if self._settings:
            self._points = np.vstack([self._points, point])
            self._seconds = np.append(self._seconds, seconds)
