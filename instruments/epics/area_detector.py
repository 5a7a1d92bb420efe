"""An areaDetector camera, read through an NDStdArrays plugin or an NDPluginPva."""

from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import AfterValidator, NonNegativeInt

from ...common.signals import Description, Signal, SpectralAxis
from ..errors import Fault, Refusal
from ..frame_settings import FrameSettings
from ..frames import refuse_large, with_dectris_marks
from ..protocols import OWN, DetectorState
from ..writes import PV
from .camera import Camera, Status, as_prefix
from .detector import AxisArray, Values, whole
from .names import PVA, is_pva
from .pixels import INTEGER_BITS, true_pixels
from .requests import SEARCH
from .values import Value

if TYPE_CHECKING:
    from .client import Client

SINGLE = INTERNAL = 0
CALIBRATION = ("Gain", "MinX", "MinY", "BinX", "BinY", "ReverseX", "ReverseY")
"""Settings of every camera that change what a pixel means."""
GAPS_AS_ZERO, GAPS_MARKED = 1, 2
"""States of a Pilatus's GapFill."""
PIXELS = SpectralAxis(None, "pixel")


def _over_pva(name: str) -> str:
    if not is_pva(name):
        raise ValueError(f"only PVAccess carries an NTNDArray: write {PVA}{name}")
    return name


class AreaDetectorSettings(FrameSettings):
    """An areaDetector camera. Its spectrum is its frame summed over rows, or else its rings."""

    needs = ("camera", "plugin")
    sources = ("camera",)

    kind: Literal["area_detector"] = "area_detector"
    """The kind of detector."""
    camera: PV | None = None
    """The prefix of the camera's PVs, such as `BL1:cam1:`."""
    plugin: PV | None = None
    """The prefix of its NDStdArrays plugin, such as `BL1:image1:`, or of the one behind `image`."""
    image: Annotated[PV, AfterValidator(_over_pva)] | None = None
    """The NTNDArray of an NDPluginPva, such as `pva://BL1:Pva1:Image`, to take frames from."""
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

    _sought = False

    def __init__(self, settings: AreaDetectorSettings, client: "Client") -> None:
        camera, plugin = as_prefix(settings.camera), as_prefix(settings.plugin)
        super().__init__(settings, client, camera, [plugin])
        self._data = settings.image or f"{plugin}ArrayData"
        self._array, self._maker = AxisArray(settings.axis, client), f"{camera}Manufacturer_RBV"
        self._number, self._gap_fill = f"{plugin}UniqueId_RBV", f"{camera}GapFill"
        self._calibration = {f"{camera}{name}_RBV": name for name in CALIBRATION}
        self._type, self._array_type = f"{plugin}DataType_RBV", f"{self._data}.FTVL"
        self._optional = [self._maker] if settings.image else [self._maker, self._array_type]
        self._sizes = [f"{plugin}ArraySize{dimension}_RBV" for dimension in range(3)]
        self.for_scanning[f"{camera}ImageMode"] = SINGLE
        self.unless_chosen = {f"{camera}NumExposures": 1, f"{camera}TriggerMode": INTERNAL}
        self.arrays = [self._data]
        self.status_pvs += self._sizes

    def pvs(self) -> list[str]:
        return [*super().pvs(), self._type, *self._array.pvs]

    def restorable(self) -> list[str]:
        return [*super().restorable(), self._gap_fill]

    def calibration(self) -> dict[str, float]:
        self._seek()
        values = self.client.get([self._type], optional=self._calibration)
        return {name: values[pv].number for pv, name in self._calibration.items() if pv in values}

    def describe(self) -> dict[str, Description]:
        """Its frame, of no shape or type yet: the plugin knows only those of its last."""
        axis = self._array.axis(self.client.get(self._array.pvs)) or PIXELS
        return {OWN: Description(2, axis=axis, exposure=self.exposure())}

    def leaves_alone(self, pv: str, found: float) -> bool:
        """Also an unused NumExposures or GapFill, and an internal mode that is not 0."""
        if super().leaves_alone(pv, found):
            return True
        if pv.endswith("NumExposures"):
            return found == 0
        if pv == self._gap_fill:
            return found != GAPS_AS_ZERO
        mode = self.readback(pv)
        return self.client.get([mode], text=True)[mode].text == "Internal"

    def prepare(self, exposure: float | None) -> DetectorState:
        self._seek()
        self.client.missing(self._optional, 0)
        return super().prepare(exposure)

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        status = self.delivered()
        columns, rows, layers = (int(status[pv]) for pv in self._sizes)
        shape = (max(rows, 1), columns)
        if layers > 1:
            raise Refusal(f"{self._data} holds colour frames: set the camera to Mono")
        refuse_large(self._data, shape)
        words = self.client.get([self._type], optional=self._optional, text=True)
        values = self.get([self._data, *self._array.pvs])
        if self.settings.image:
            frame = self._of_image(values[self._data], shape, status)
        else:
            frame = self._of_array(values[self._data], shape, words)
        if self._is_dectris(words):
            frame = with_dectris_marks(frame)
        signal = Signal(frame, self._array.axis(values) or PIXELS)
        return {OWN: signal}, DetectorState(self.seconds(self.timing(values)))

    def _seek(self) -> None:
        """Look, once, for the PVs that not every camera has."""
        if self._sought:
            return
        client = self.client
        client.reach([self.trigger_pv])
        client.missing([self._maker, *self._calibration], SEARCH)
        if self._is_dectris(client.peek([self._maker], client.timeout, text=True)):
            threshold, fill = f"{self.camera}ThresholdEnergy_RBV", self._gap_fill
            self._calibration[threshold] = "ThresholdEnergy"
            if fill not in client.missing([threshold, fill], SEARCH):  # An Eiger has none.
                self.unless_chosen[fill] = GAPS_MARKED
        self._sought = True

    def _is_dectris(self, words: Values) -> bool:
        return self._maker in words and words[self._maker].text.casefold() == "dectris"

    def _of_array(self, value: Value, shape: tuple[int, int], words: Values) -> np.ndarray:
        capacity, room, _ = self.client.describe(self._data)
        if self._array_type in words:  # Channel Access alone shows an unsigned array as wider.
            room = INTEGER_BITS.get(words[self._array_type].text.removeprefix("U"))
        if shape[0] * shape[1] > capacity:
            raise Refusal(f"{self._data} is too small for these frames: raise its NELM")
        data = whole(self._data, value, shape[0] * shape[1])
        return true_pixels(self._data, data, words[self._type].text, room).reshape(shape)

    def _of_image(self, value: Value, shape: tuple[int, int], status: Status) -> np.ndarray:
        if not value.shape:
            raise Refusal(f"{self._data} is no NTNDArray: name the image of an NDPluginPva")
        if value.frame not in (None, status[self._number]) or (1, *value.shape)[-2:] != shape:
            raise Fault(
                f"{self._data} holds frame {value.frame}, of {value.shape}, but {self._number} "
                f"is {status[self._number]:.0f}, of {shape}: is `plugin` the one behind `image`?"
            )
        return whole(self._data, value, shape[0] * shape[1]).reshape(shape).copy()
