"""The driver around a detector that is written in the simple form, as one blocking call."""

from collections.abc import Callable

import numpy as np

from ...common.signals import Description, Signal
from ..errors import Refusal
from ..protocols import OWN, Detector, DetectorDriver, DetectorState
from .access import ChannelAccess


class SimpleDriver(DetectorDriver):
    """Makes the whole exposure in `wait`."""

    timed = adjustable = False

    def __init__(self, detector: Detector, access: ChannelAccess, dimensions: int) -> None:
        self._detector, self._access, self._dimensions = detector, access, dimensions
        self._pixels = np.empty((0, 0))
        access.essential += detector.pvs()

    def describe(self) -> dict[str, Description]:
        axis, exposure = self._detector.axis(), self._detector.exposure()
        return {OWN: Description(2, axis=axis, exposure=exposure)}

    def prepare(self, exposure: float | None) -> DetectorState:
        if exposure is not None:
            raise Refusal("this kind of detector cannot change its exposure")
        return DetectorState(self._detector.exposure())

    def wait(self, meanwhile: Callable[[], None]) -> None:
        kind = None if self._dimensions == 2 else float  # In floats, no pixel counts as a gap.
        self._pixels = np.array(self._detector.expose(meanwhile), kind)

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        signal = Signal(self._pixels, self._detector.axis())
        return {OWN: signal}, DetectorState(self._detector.exposure())

    def answers(self) -> bool:
        return self._access.answers(self._detector.pvs())

    def close(self) -> None:
        self._detector.close()
