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

if TYPE_CHECKING:
    from .client import Client

SINGLE = 0
IDLE, ERROR, ABORTED = 0, 6, 10
PIXELS = [*((bits, unsigned) for bits in (8, 16, 32, 64) for unsigned in (0, 1)), (64, 0), (64, 0)]
"""For each NDDataType, the bits that an array of integers needs for it, and if it is unsigned."""


class AreaDetectorSettings(DetectorSettings):
    """An areaDetector camera whose frame, summed over rows, is the spectrum."""

    needs = ("camera", "plugin")

    kind: Literal["area_detector"] = "area_detector"
    """The kind of detector."""
    camera: PV | None = None
    """The prefix of the camera's PVs, such as `BL1:cam1:`."""
    plugin: PV | None = None
    """The prefix of its NDStdArrays plugin, such as `BL1:image1:`."""
    rows: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """The first and last row to sum, counted from 0. By default, all."""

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
            f"{camera}ArrayCallbacks": 1,
            f"{plugin}EnableCallbacks": 1,
            f"{plugin}MinCallbackTime": 0,
        }
        self._wait_for_plugins = f"{camera}WaitForPlugins"
        self._status = {
            "busy": f"{camera}AcquireBusy",
            "state": f"{camera}DetectorState_RBV",
            "counter": f"{camera}ArrayCounter_RBV",
            "frame": f"{plugin}UniqueId_RBV",
            "columns": f"{plugin}ArraySize0_RBV",
            "rows": f"{plugin}ArraySize1_RBV",
            "layers": f"{plugin}ArraySize2_RBV",
            "type": f"{plugin}DataType_RBV",
        }

    def pvs(self) -> list[str]:
        settings = [pv + end for pv in (self._time, *self._for_scanning) for end in ("", "_RBV")]
        return [
            self._acquire,
            self._data,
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
        self.client.reach(self.pvs())
        if _working(self._read()):
            self.client.send(self._acquire, 0)
            if not wait_until(lambda: not _working(self._read()), self.time_allowed(None)):
                raise Fault(f"{self._acquire} is busy, and does not stop")
        self.impose({**self._for_scanning, self._wait_for_plugins: 1})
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
        bits, unsigned = PIXELS[status["type"]]
        if status["layers"] > 1:
            raise Refusal(f"{self._data} holds colour frames: set the camera to Mono")
        if not first <= last < rows:
            raise Refusal(f"`rows` is {[first, last]}, but a frame has rows 0 to {rows - 1}")
        if rows * columns > capacity or (room and room < bits):
            raise Refusal(f"{self._data} is too small for these frames: raise its NELM or FTVL")
        value = self.read_out([self._data], timing)[self._data]
        data = self.whole(self._data, value, rows * columns)
        if unsigned:  # Channel Access has no unsigned types, so bright pixels come as negative.
            data = np.where(data < 0, data + 2.0**bits, data)
        return data.reshape(rows, columns)[first : last + 1]


def _prefix(name: str | None) -> str:
    return f"{name}".removesuffix(":") + ":"


def _working(status: dict[str, int]) -> bool:
    """On some cameras AcquireBusy clears before the state does."""
    return bool(status["busy"]) or status["state"] not in (IDLE, ERROR, ABORTED)
