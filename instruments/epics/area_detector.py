"""An areaDetector camera, read through an NDStdArrays plugin."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import NonNegativeInt

from ...common.signals import Description, Signal, SpectralAxis
from ..errors import Refusal
from ..options import DetectorSettings
from ..protocols import OWN, DetectorState
from ..writes import PV
from .camera import Camera, as_prefix
from .detector import AxisArray, whole
from .pixels import INTEGER_BITS, true_pixels

if TYPE_CHECKING:
    from .client import Client

SINGLE = INTERNAL = 0
PIXELS = SpectralAxis(None, "pixel")


class AreaDetectorSettings(DetectorSettings):
    """An areaDetector camera. Its frame, summed over rows, is its spectrum."""

    needs = ("camera", "plugin")
    sources = ("camera",)
    dimensions = 2

    kind: Literal["area_detector"] = "area_detector"
    """The kind of detector."""
    camera: PV | None = None
    """The prefix of the camera's PVs, such as `BL1:cam1:`."""
    plugin: PV | None = None
    """The prefix of its NDStdArrays plugin, such as `BL1:image1:`."""
    axis: PV | None = None
    """An array with the spectral axis of the frame's columns, such as a Shamrock's calibration."""
    rows: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """The first and last row to sum, counted from 0. By default, all."""

    def lock_names(self) -> list[str]:
        return [f"{as_prefix(self.camera)}Acquire"]

    def rows_of(self, frame: np.ndarray) -> np.ndarray:
        first, last = self.rows or (0, len(frame) - 1)
        if not first <= last < len(frame):
            raise Refusal(f"`rows` is {[first, last]}, but a frame has rows 0 to {len(frame) - 1}")
        return frame[first : last + 1]

    def timing(self) -> dict[str, float]:
        return {f"{as_prefix(self.camera)}AcquireTime": self.exposure or 0}

    def open(self, client: "Client") -> "AreaDetector":
        return AreaDetector(self, client)


class AreaDetector(Camera[AreaDetectorSettings]):
    """Gives a camera's frame in its own pixel type."""

    def __init__(self, settings: AreaDetectorSettings, client: "Client") -> None:
        camera, plugin = as_prefix(settings.camera), as_prefix(settings.plugin)
        super().__init__(settings, client, camera, [plugin])
        self._data, self._array = f"{plugin}ArrayData", AxisArray(settings.axis, client)
        self._type, self._array_type = f"{plugin}DataType_RBV", f"{self._data}.FTVL"
        self._sizes = [f"{plugin}ArraySize{dimension}_RBV" for dimension in range(3)]
        self.for_scanning[f"{camera}ImageMode"] = SINGLE
        self.unless_chosen = {f"{camera}NumExposures": 1, f"{camera}TriggerMode": INTERNAL}
        self.arrays = [self._data]
        self.status_pvs += self._sizes

    def pvs(self) -> list[str]:
        return [*super().pvs(), self._type, *self._array.pvs]

    def describe(self) -> dict[str, Description]:
        """Its frame, of no shape or type yet: the plugin knows only those of its last."""
        axis = self._array.axis(self.client.get(self._array.pvs)) or PIXELS
        return {OWN: Description(2, axis=axis, exposure=self.exposure())}

    def leaves_alone(self, pv: str, found: float) -> bool:
        """Also a NumExposures that the driver does not use, and an internal mode that is not 0."""
        if super().leaves_alone(pv, found):
            return True
        if pv.endswith("NumExposures"):
            return found == 0
        mode = self.readback(pv)
        return self.client.get([mode], text=True)[mode].text == "Internal"

    def prepare(self, exposure: float | None) -> DetectorState:
        self.client.missing([self._array_type], 0)
        return super().prepare(exposure)

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        status = self.delivered()
        capacity, room, _ = self.client.describe(self._data)
        columns, rows, layers = (int(status[pv]) for pv in self._sizes)
        rows = max(rows, 1)
        types = self.client.get([self._type], optional=[self._array_type], text=True)
        if self._array_type in types:  # Channel Access alone shows an unsigned array as wider.
            room = INTEGER_BITS.get(types[self._array_type].text.removeprefix("U"))
        if layers > 1:
            raise Refusal(f"{self._data} holds colour frames: set the camera to Mono")
        if rows * columns > capacity:
            raise Refusal(f"{self._data} is too small for these frames: raise its NELM")
        values = self.get([self._data, *self._array.pvs])
        data = whole(self._data, values[self._data], rows * columns)
        frame = true_pixels(self._data, data, types[self._type].text, room).reshape(rows, columns)
        signal = Signal(frame, self._array.axis(values) or PIXELS)
        return {OWN: signal}, DetectorState(self.seconds(self.timing(values)))
