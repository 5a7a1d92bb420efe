"""Fluorescence detectors of several elements: an Xspress3, and an XIA DXP's mca records."""

import asyncio
from typing import Any

import numpy as np

from .detectors import ABORTED, ACQUIRING, IDLE, McaRecord
from .records import Record
from .world import World

XSPRESS3_ELEMENTS, DXP_ELEMENTS = 8, 4
BLANK = -1
"""The number of the empty frame that an erase sends."""


class DxpElement(McaRecord):
    """An mca record that heeds only the preset which its PresetMode names: at first, none."""

    def __init__(self, world: World, exposure: float, number: int) -> None:
        super().__init__(world, exposure, f"xmap:mca{number}", 1 / DXP_ELEMENTS)
        modes = ("No preset", "Real time", "Live time")
        self._dxp = Record(world.database, f"{world.prefix}xmap:dxp{number}:", PresetMode=modes)

    def preset(self) -> float:
        return {"Real time": self["PRTM"], "Live time": self["PLTM"]}.get(
            self._dxp["PresetMode"], 0
        )


class Dxp(Record):
    """Elements that can be started one by one, or together."""

    def __init__(self, world: World, exposure: float) -> None:
        super().__init__(world.database, f"{world.prefix}xmap:")
        self._elements = [DxpElement(world, exposure, n + 1) for n in range(DXP_ELEMENTS)]
        self.add("EraseStart", 0, self._start_all)

    async def _start_all(self, _: Any) -> None:
        await asyncio.gather(*(element.erase_and_start(None) for element in self._elements))


class Xspress3Element:
    """The plugins of one channel. Its counts pass through a region of interest."""

    def __init__(self, world: World, number: int) -> None:
        prefix, counters = f"{world.prefix}xsp3:", {"UniqueId_RBV": 0, "ArrayCounter_RBV": 0}
        self._region = Record(world.database, f"{prefix}ROI{number}:")
        self._array = Record(
            world.database,
            f"{prefix}MCA{number}:",
            **counters,
            **{f"ArraySize{dimension}_RBV": 0 for dimension in range(3)},
            DataType_RBV=("Float64",),
            ArrayData=0 * world.axis,
        )
        self._scalers = Record(world.database, f"{prefix}C{number}SCA:", **counters)
        self._scalers.add("9:Value_RBV", 1.0)
        for plugin in (self._region, self._array, self._scalers):
            plugin.add_setting("EnableCallbacks", 1)
            plugin.add_setting("MinCallbackTime", 0.0)

    async def take(self, number: int, counts: np.ndarray, factor: float) -> None:
        """Show a frame's counts and its dead-time factor."""
        shown: list[tuple[Record, dict[str, Any]]] = []
        if self._region["EnableCallbacks"]:
            shown.append((self._array, {"ArrayData": counts, "ArraySize0_RBV": len(counts)}))
        for plugin, values in [*shown, (self._scalers, {"9:Value_RBV": factor})]:
            if plugin["EnableCallbacks"]:
                frames = plugin["ArrayCounter_RBV"] + 1
                await plugin.set(**values, ArrayCounter_RBV=frames, UniqueId_RBV=number)


class Xspress3(Record):
    """Counts frames from 0 at each start, ignores ImageMode, and has Internal as its second mode.

    The elements share the light equally. The last is dead for `xsp3:dead` percent of the time,
    and the others in proportion to their numbers.
    """

    def __init__(self, world: World, exposure: float) -> None:
        unused = ("ImageMode", "ImageMode_RBV", "NumExposures", "NumExposures_RBV")
        super().__init__(
            world.database,
            f"{world.prefix}xsp3:det1:",
            **dict.fromkeys(("AcquireBusy", "DetectorState_RBV", "ArrayCounter_RBV", *unused), 0),
            WaitForPlugins=0,
            EraseOnStart=1,
        )
        self._world, self._stopped = world, asyncio.Event()
        self._load = Record(world.database, f"{world.prefix}xsp3:", dead=0.0)
        self._elements = [Xspress3Element(world, n + 1) for n in range(XSPRESS3_ELEMENTS)]
        self._memory = np.zeros((XSPRESS3_ELEMENTS, len(world.axis)))
        self.add("Acquire", 0, self._acquire)
        self.add_setting("AcquireTime", exposure)
        self.add_setting("NumImages", 16000)
        self.add_setting("ArrayCallbacks", 1)
        self.add_setting("CTRL_DTC", 0)
        self.add_setting("TriggerMode", ("Software", "Internal", "IDC", "TTL Veto Only"))

    async def boot(self) -> None:
        """Set what the IOC's start-up script does."""
        await self.set(TriggerMode="Internal", TriggerMode_RBV="Internal")

    async def _acquire(self, start: int) -> None:
        if not start:
            return self._stopped.set()
        if self["AcquireBusy"]:
            return None
        self._stopped, cut = asyncio.Event(), False
        await self.set(AcquireBusy=1, DetectorState_RBV=ACQUIRING, ArrayCounter_RBV=0)
        if self["EraseOnStart"]:
            self._memory = np.zeros_like(self._memory)
            await self._deliver(BLANK, self._memory, np.ones(XSPRESS3_ELEMENTS))
        while not cut and self["ArrayCounter_RBV"] < self["NumImages"]:
            seconds = self["AcquireTime"] if self["TriggerMode"] == "Internal" else 0
            data, _, cut = await self._world.expose("xspress3", seconds, self._stopped)
            if not cut:
                await self.set(ArrayCounter_RBV=self["ArrayCounter_RBV"] + 1)
                if data is not None:
                    await self._count(data)
        state = ABORTED if cut else IDLE
        return await self.set(DetectorState_RBV=state, AcquireBusy=0, Acquire=0)

    async def _count(self, data: np.ndarray) -> None:
        lives = 1 - self._load["dead"] / 100 * np.linspace(0, 1, XSPRESS3_ELEMENTS + 1)[1:]
        counts, number = np.outer(lives, data) / XSPRESS3_ELEMENTS, self["ArrayCounter_RBV"]
        if number == 1 and counts.shape == self._memory.shape:
            counts = self._memory = self._memory + counts
        await self._deliver(
            number, counts / lives[:, None] if self["CTRL_DTC"] else counts, 1 / lives
        )

    async def _deliver(self, number: int, counts: np.ndarray, factors: np.ndarray) -> None:
        if self["ArrayCallbacks"]:
            for element, own, factor in zip(self._elements, counts, factors, strict=True):
                await element.take(number, own, float(factor))
