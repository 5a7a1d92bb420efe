"""An areaDetector camera, read through an NDStdArrays plugin."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import NonNegativeInt

from ...common.signals import Description, Signal, SpectralAxis
from ..errors import Fault, Refusal
from ..options import DetectorSettings
from ..protocols import OWN, DetectorState
from ..waiting import wait_until
from ..writes import PV
from .detector import EpicsDetector, Values, whole
from .pixels import INTEGER_BITS, true_pixels

if TYPE_CHECKING:
    from .client import Client

SINGLE = INTERNAL = 0
IDLE, ERROR, ABORTED = 0, 6, 10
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
    rows: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """The first and last row to sum, counted from 0. By default, all."""

    def lock_names(self) -> list[str]:
        return [f"{_prefix(self.camera)}Acquire"]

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
        self.trigger_pv, self._time = f"{camera}Acquire", f"{camera}AcquireTime"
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
            self.trigger_pv,
            self._data,
            self._type,
            self._wait_for_plugins,
            *settings,
            *self._status.values(),
        ]

    def readback(self, pv: str) -> str:
        return pv if pv == self._wait_for_plugins else f"{pv}_RBV"

    def describe(self) -> dict[str, Description]:
        """Its frame, of no shape or type yet: the plugin knows only those of its last."""
        exposure = self.seconds(self.full_timing({} if self.settings.exposure else self.get([])))
        return {OWN: Description(2, axis=PIXELS, exposure=exposure)}

    def prepare(self, exposure: float | None) -> DetectorState:
        self.client.missing([self._array_type], 0)
        self.client.reach(self.pvs())
        usual = {pv: v for pv, v in self._unless_chosen.items() if pv not in self.chosen}
        wanted = {**self._for_scanning, **usual, self._wait_for_plugins: 1}
        values = self.get([*self._status.values(), *map(self.readback, wanted)])
        self._before = self._status_in(values)
        if _working(self._before):
            self.abort()
            if not wait_until(lambda: not _working(self._read()), self.settings.timeout):
                raise Fault(f"{self.trigger_pv} is busy, and does not stop")
            self._before = self._read()
        self.impose(wanted, {pv: values[self.readback(pv)].number for pv in wanted})
        seconds = self.set_timing(values, exposure)
        self._stamp = self.client.stamp(self._data)
        return DetectorState(seconds)

    def abort(self) -> None:
        self.client.send(self.trigger_pv, 0)

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        status = self._delivered()
        capacity, room, _ = self.client.describe(self._data)
        rows, columns = max(status["rows"], 1), status["columns"]
        types = self.client.get([self._type], optional=[self._array_type], text=True)
        if self._array_type in types:  # Channel Access alone shows an unsigned array as wider.
            room = INTEGER_BITS.get(types[self._array_type].text.removeprefix("U"))
        if status["layers"] > 1:
            raise Refusal(f"{self._data} holds colour frames: set the camera to Mono")
        if rows * columns > capacity:
            raise Refusal(f"{self._data} is too small for these frames: raise its NELM")
        values = self.get([self._data])
        data = whole(self._data, values[self._data], rows * columns)
        frame = true_pixels(self._data, data, types[self._type].text, room).reshape(rows, columns)
        return {OWN: Signal(frame, PIXELS)}, DetectorState(self.seconds(self.timing(values)))

    def rows_of(self, frame: np.ndarray) -> np.ndarray:
        return self.settings.rows_of(frame)

    def _delivered(self) -> dict[str, int]:
        """Wait until the camera has counted a frame and the plugin holds it. Gives their status."""
        now, before = self._before, self._before

        def idle() -> bool:
            nonlocal now
            return not _working(now := self._read())

        def new() -> bool:
            counted = now["counter"] != before["counter"] and now["frame"] != before["frame"]
            return counted and now["state"] == IDLE and self.client.stamp(self._data) != self._stamp

        wait_until(idle, self.settings.timeout)
        if not (new() or wait_until(lambda: idle() and new(), self.client.timeout)):
            raise Fault(f"no new frame reached {self._data}: it was aborted, or the plugin lost it")
        return self._read()  # Its sizes may have been posted after its number.

    def _read(self) -> dict[str, int]:
        return self._status_in(self.client.get(self._status.values()))

    def _status_in(self, values: Values) -> dict[str, int]:
        return {name: int(values[pv].number) for name, pv in self._status.items()}


def _prefix(name: str | None) -> str:
    return f"{name}".removesuffix(":") + ":"


def _working(status: dict[str, int]) -> bool:
    """On some cameras AcquireBusy clears before the state does."""
    return bool(status["busy"]) or status["state"] not in (IDLE, ERROR, ABORTED)
