"""An areaDetector camera, read through an NDStdArrays plugin."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import NonNegativeInt

from ..errors import Fault, Refusal
from ..options import PV, DetectorSettings
from ..protocols import Frame, SpectralAxis
from ..waiting import wait_until
from .detector import EpicsDetector
from .pixels import INTEGER_BITS, true_pixels, without_gaps

if TYPE_CHECKING:
    from .client import Client

SINGLE = INTERNAL = 0
IDLE, ERROR, ABORTED = 0, 6, 10


class AreaDetectorSettings(DetectorSettings):
    """An areaDetector camera whose frame, summed over rows, is the spectrum."""

    needs = ("camera", "plugin")
    sources = ("camera",)
    dimensions = 2

    kind: Literal["area_detector"] = "area_detector"
    """The kind of detector."""
    camera: PV | None = None
    """The prefix of the camera's PVs, such as `BL1:cam1:`."""
    plugin: PV | None = None
    """The prefix of its NDStdArrays plugin, such as `BL1:image1:`."""
    rows: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """The first and last row to sum, counted from 0. By default, all."""

    def rows_of(self, frame: np.ndarray) -> np.ndarray:
        first, last = self.rows or (0, len(frame) - 1)
        if not first <= last < len(frame):
            raise Refusal(f"`rows` is {[first, last]}, but a frame has rows 0 to {len(frame) - 1}")
        return frame[first : last + 1]

    def timing(self) -> dict[str, float]:
        return {f"{_prefix(self.camera)}AcquireTime": self.exposure or 0}

    def open(self, client: "Client") -> "AreaDetector":
        return AreaDetector(self, client)


class AreaDetector(EpicsDetector[AreaDetectorSettings]):
    """Believes a frame only if the camera counted it and the plugin passed it on."""

    def __init__(self, settings: AreaDetectorSettings, client: "Client") -> None:
        super().__init__(settings, client)
        camera, plugin = _prefix(settings.camera), _prefix(settings.plugin)
        self._acquire, self._time = f"{camera}Acquire", f"{camera}AcquireTime"
        self._data = f"{plugin}ArrayData"
        self._for_scanning = {
            f"{camera}ImageMode": SINGLE,
            f"{camera}NumImages": 1,
            f"{camera}ArrayCallbacks": 1,
            f"{plugin}EnableCallbacks": 1,
            f"{plugin}MinCallbackTime": 0,
        }
        self._unless_chosen = {f"{camera}NumExposures": 1, f"{camera}TriggerMode": INTERNAL}
        self._type, self._array_type = f"{plugin}DataType_RBV", f"{self._data}.FTVL"
        self._wait_for_plugins = f"{camera}WaitForPlugins"
        self._status = {
            "busy": f"{camera}AcquireBusy",
            "state": f"{camera}DetectorState_RBV",
            "counter": f"{camera}ArrayCounter_RBV",
            "frame": f"{plugin}UniqueId_RBV",
            "columns": f"{plugin}ArraySize0_RBV",
            "rows": f"{plugin}ArraySize1_RBV",
            "layers": f"{plugin}ArraySize2_RBV",
        }

    def pvs(self) -> list[str]:
        names = (self._time, *self._for_scanning, *self._unless_chosen)
        settings = [pv + end for pv in names for end in ("", "_RBV")]
        return [
            self._acquire,
            self._data,
            self._type,
            self._wait_for_plugins,
            *settings,
            *self._status.values(),
        ]

    def exposure(self) -> float:
        return self.timing()[self._time]

    def axis(self) -> SpectralAxis:
        return SpectralAxis(None, "pixel")

    def readback(self, pv: str) -> str:
        return pv if pv == self._wait_for_plugins else f"{pv}_RBV"

    def expose(self, meanwhile: Callable[[], None]) -> Frame:
        self.client.missing([self._array_type], 0)
        self.client.reach(self.pvs())
        if _working(self._read()):
            self.client.send(self._acquire, 0)
            if not wait_until(lambda: not _working(self._read()), self.time_allowed(None)):
                raise Fault(f"{self._acquire} is busy, and does not stop")
        usual = {pv: v for pv, v in self._unless_chosen.items() if pv not in self.originals.chosen}
        self.impose({**self._for_scanning, **usual, self._wait_for_plugins: 1})
        timing = self.set_timing()
        before, stamp = self._read(), self.client.stamp(self._data)
        try:
            began = self.trigger(self._acquire, timing[self._time], meanwhile)
        except BaseException:
            self.client.send(self._acquire, 0)
            raise
        self.refuse_early(self._acquire, began, timing[self._time])
        wait_until(lambda: not _working(self._read()), self.time_allowed(None))

        def delivered() -> bool:
            now = self._read()
            counted = now["counter"] != before["counter"] and now["frame"] != before["frame"]
            return counted and now["state"] == IDLE and self.client.stamp(self._data) != stamp

        if not wait_until(delivered, self.client.timeout):
            raise Fault(f"no new frame reached {self._data}: it was aborted, or the plugin lost it")
        return Frame(self._pixels(timing))

    def _read(self) -> dict[str, int]:
        values = self.client.get(self._status.values())
        return {name: int(values[pv].number) for name, pv in self._status.items()}

    def _pixels(self, timing: dict[str, float]) -> np.ndarray:
        status, (capacity, room, _) = self._read(), self.client.describe(self._data)
        rows, columns = max(status["rows"], 1), status["columns"]
        first, last = self.settings.rows or (0, rows - 1)
        types = self.client.get([self._type], optional=[self._array_type], text=True)
        if self._array_type in types:  # Channel Access alone shows an unsigned array as wider.
            room = INTEGER_BITS.get(types[self._array_type].text.removeprefix("U"))
        if status["layers"] > 1:
            raise Refusal(f"{self._data} holds colour frames: set the camera to Mono")
        if not first <= last < rows:
            raise Refusal(f"`rows` is {[first, last]}, but a frame has rows 0 to {rows - 1}")
        if rows * columns > capacity:
            raise Refusal(f"{self._data} is too small for these frames: raise its NELM")
        value = self.read_out([self._data], timing)[self._data]
        data = self.whole(self._data, value, rows * columns)
        kind = types[self._type].text
        frame = true_pixels(self._data, data, kind, room).reshape(rows, columns)
        return without_gaps(frame[first : last + 1], kind)


def _prefix(name: str | None) -> str:
    return f"{name}".removesuffix(":") + ":"


def _working(status: dict[str, int]) -> bool:
    """On some cameras AcquireBusy clears before the state does."""
    return bool(status["busy"]) or status["state"] not in (IDLE, ERROR, ABORTED)
