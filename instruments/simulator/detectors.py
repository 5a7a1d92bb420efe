"""A spectrometer, an mca record and a camera, all looking at the same sample."""

import asyncio
from typing import Any

import numpy as np

from .records import Record
from .world import World

ROWS = np.array([0, 0.25, 0.5, 0.25])
"""How a camera frame spreads the light over its rows: powers of two, so that they sum exactly."""
TYPES = ("Float64", "Int32", "UInt32")
IDLE, ACQUIRING, READOUT, ABORTED = 0, 1, 2, 10


class Spectrometer(Record):
    """Plain PVs: the trigger completes at once, and the spectrum comes when it comes."""

    def __init__(self, world: World, exposure: float) -> None:
        axis, units = world.axis, world.sample.axis.units
        super().__init__(
            world.database, f"{world.prefix}spec:", Counts=0 * axis, Frames=0, Tick=0.0
        )
        self._world = world
        self._stopped = asyncio.Event()
        self.add("Axis", axis, units=units)
        self.add("Counts.SCAN", "Passive")
        self.add("Exposure", exposure, self._round)
        self.add("Go", 0, self._triggered)
        world.grating_listeners.append(lambda: self.set(Axis=world.axis))

    async def _round(self, seconds: float) -> None:
        """Make the exposure a whole number of ticks, if the clock has any."""
        if tick := self["Tick"]:
            await self.set(Exposure=max(1, round(seconds / tick)) * tick)

    async def _triggered(self, _: Any) -> None:
        self._stopped.set()
        self._stopped = asyncio.Event()
        self.spawn(self._expose(self._stopped))

    async def _expose(self, superseded: asyncio.Event) -> None:
        data, _, _ = await self._world.expose("waveform", self["Exposure"], superseded)
        if data is not None and not superseded.is_set():
            await self.set(Counts=data, Frames=self["Frames"] + 1)


class McaRecord(Record):
    """An mca record. An early STOP completes the put just as a full run does."""

    def __init__(self, world: World, exposure: float, name: str = "mca1", share: float = 1) -> None:
        axis, self._share = world.axis, share
        super().__init__(
            world.database,
            f"{world.prefix}{name}.",
            **dict.fromkeys(("PLTM", "ERTM", "ELTM", "CALQ"), 0.0),
            VAL=0 * axis,
            NUSE=len(axis),
            NORD=0,
            ACQG=0,
            PRTM=exposure,
            CALO=float(axis[0]),
            CALS=float(axis[-1] - axis[0]) / max(len(axis) - 1, 1),
            EGU=world.sample.axis.units,
        )
        self._world = world
        self._stopped, self._polled = asyncio.Event(), asyncio.Event()
        self.database[f"{world.prefix}{name}"] = self.fields["VAL"]
        self.add("DTIM", 0.0)
        self.add("ERST", 0, self.erase_and_start)
        self.add("STRT", 0, self._start)
        self.add("STOP", 0, self._stop)
        self.add("READ", 0, self._poll)
        world.grating_listeners.append(lambda: self.set(CALO=float(world.axis[0])))

    def preset(self) -> float:
        """The seconds after which a run ends, or 0 if it never does."""
        return min((self[name] for name in ("PRTM", "PLTM") if self[name] > 0), default=0)

    async def erase_and_start(self, _: Any) -> None:
        """Make a run from nothing."""
        await self._start(None, erase=True)

    async def _start(self, _: Any, *, erase: bool = False) -> None:
        self._stopped = asyncio.Event()
        await self.set(ACQG=1, ERST=0, STRT=0)
        preset = self.preset()
        data, taken, _ = await self._world.expose("mca", preset, self._stopped)
        live = 1 - self["DTIM"] / 100
        real, live = (taken, live) if preset == self["PRTM"] else (taken / live, 1)
        if await self._world.faults.strikes("unpolled"):
            self._polled.clear()
            await self._polled.wait()
        if data is not None:
            data = data * live * self._share
            adds = not erase and len(data) == self["NORD"]
            counts = data + self["VAL"] if adds else data
            await self.set(VAL=counts, NORD=len(data) if len(data) > 1 else 0)
        await self.set(ERTM=float(real), ELTM=float(taken * live), ACQG=0)

    async def _stop(self, _: Any) -> None:
        self._stopped.set()
        await self.set(STOP=0)

    async def _poll(self, _: Any) -> None:
        self._polled.set()


class Camera:
    """An areaDetector camera, with the defaults that defeat a scan.

    It feeds an NDStdArrays plugin, `image1:`, and an NDPluginPva, `Pva1:`.
    """

    manufacturer, types = "Simulated detector", TYPES

    def __init__(
        self, world: World, exposure: float, name: str = "", blank: np.ndarray | None = None
    ) -> None:
        self._world, prefix = world, world.prefix + name
        self._stopped = asyncio.Event()
        self._camera = Record(
            world.database,
            f"{prefix}cam1:",
            **dict.fromkeys(("AcquireBusy", "DetectorState_RBV", "ArrayCounter_RBV"), 0),
            WaitForPlugins=0,
            Manufacturer_RBV=self.manufacturer,
        )
        self._plugins = [
            Record(
                world.database,
                prefix + plugin,
                **{f"ArraySize{dimension}_RBV": 0 for dimension in range(3)},
                UniqueId_RBV=0,
                ArrayCounter_RBV=0,
                DataType_RBV=self.types,
            )
            for plugin in ("image1:", "Pva1:")
        ]
        self._last_passed = dict.fromkeys(self._plugins, -np.inf)
        self._blank = np.zeros(len(ROWS) * len(world.axis)) if blank is None else blank
        self._plugins[0].add("ArrayData", self._blank)
        self._viewers = world.images.setdefault(f"{prefix}Pva1:Image", [])
        self._camera.add("Acquire", 0, self._acquire)
        for record, name, value in (
            (self._camera, "AcquireTime", exposure),
            (self._camera, "ImageMode", 2),
            (self._camera, "NumImages", 1),
            (self._camera, "NumExposures", 1),
            (self._camera, "TriggerMode", 0),
            (self._camera, "ArrayCallbacks", 0),
            (self._camera, "Gain", 1.0),
            *((self._camera, name, 1) for name in ("BinX", "BinY")),
            *((self._camera, name, 0) for name in ("MinX", "MinY", "ReverseX", "ReverseY")),
            *((plugin, "EnableCallbacks", 0) for plugin in self._plugins),
            *((plugin, "MinCallbackTime", 0.0) for plugin in self._plugins),
        ):
            record.add_setting(name, value)

    async def _acquire(self, start: int) -> None:
        camera = self._camera
        if not start:
            return self._stopped.set()
        if camera["AcquireBusy"]:
            return None
        self._stopped = asyncio.Event()
        await camera.set(AcquireBusy=1, DetectorState_RBV=ACQUIRING)
        while True:
            data, _, cut = await self._world.expose("camera", camera["AcquireTime"], self._stopped)
            data = None if data is None or camera["TriggerMode"] else data * camera["NumExposures"]
            if not cut:
                await camera.set(ArrayCounter_RBV=camera["ArrayCounter_RBV"] + 1)
                delivery = camera.spawn(self._deliver(data))
                if camera["WaitForPlugins"]:
                    await delivery
            if cut or camera["ImageMode"] != 2:
                break
        lag = 0.2 if await self._world.faults.strikes("slow_idle") else 0
        await camera.set(AcquireBusy=0, Acquire=0, DetectorState_RBV=READOUT)
        camera.spawn(self._come_to(ABORTED if cut else IDLE, lag))
        return None

    async def _come_to(self, state: int, lag: float) -> None:
        await asyncio.sleep(lag)
        await self._camera.set(DetectorState_RBV=state)

    def frame_of(self, data: np.ndarray) -> np.ndarray:
        """The frame that a spectrum makes, in the type that `image1:` names."""
        frame, kind = np.outer(ROWS, data), self._plugins[0]["DataType_RBV"]
        if kind != "Float64":  # As a Pilatus or an Eiger marks a gap.
            frame = np.nan_to_num(frame).round().clip(0)
            frame[0] = -1 if kind == "Int32" else 2**32 - 1
        return frame.astype(kind.lower())

    async def _deliver(self, data: np.ndarray | None) -> None:
        camera, now = self._camera, asyncio.get_running_loop().time()
        due = [
            plugin
            for plugin, last in self._last_passed.items()
            if plugin["EnableCallbacks"] and now - last >= plugin["MinCallbackTime"]
        ]
        if data is None or not (due and camera["ArrayCallbacks"]):
            return
        self._last_passed |= dict.fromkeys(due, now)
        await asyncio.sleep(0.002)
        frame, number = self.frame_of(data), camera["ArrayCounter_RBV"]
        self._world.log("frame", camera=camera.prefix)
        for plugin in due:
            if plugin is self._plugins[0]:
                await plugin.set(ArrayData=frame.ravel().astype(self._blank.dtype))
            else:
                for show in self._viewers:
                    show(frame, number)
            await plugin.set(
                ArraySize0_RBV=len(self._blank) // len(frame),
                ArraySize1_RBV=len(frame),
                ArrayCounter_RBV=plugin["ArrayCounter_RBV"] + 1,
                UniqueId_RBV=number,
            )
