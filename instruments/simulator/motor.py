"""A simulated motor record."""

import asyncio
from typing import Any

import numpy as np

from .records import Field, Record
from .world import OFFSET, ZERO, Carriage, World

DONE, STALL, MOVING, COMM_ERROR = 1 << 1, 1 << 6, 1 << 10, 1 << 12
MISHAPS = ("operator_stop", "retarget", "limit_switch", "stall", "comm_error", "miss", "hang")
SOFT_MOVE = 2.0


class MotorRecord(Record):
    """Fails as quietly as the real one: every put completes, whatever became of the move."""

    def __init__(self, world: World, name: str, carriage: Carriage) -> None:
        here, span = carriage.reading, carriage.span
        self._resolution = carriage.resolution
        super().__init__(
            world.database,
            f"{world.prefix}{name}.",
            **dict.fromkeys(("MOVN", "LVIO", "MISS", "HLS", "LLS", "DISP", "RTRY", "RRBV"), 0),
            NAME=world.prefix + name,
            TDIR=0,
            **dict.fromkeys(("BDST", "BACC", "DLY", "SPDB", "OFF", "HLM", "LLM"), 0.0),
            RBV=here,
            DMOV=1,
            MSTA=DONE,
            DISV=1,
            VELO=carriage.speed,
            BVEL=carriage.speed,
            ACCL=0.01,
            MRES=self._resolution,
            ERES=self._resolution,
            UEIP=("No", "Yes"),
            FOFF=("Variable", "Frozen"),
            RDBD=self._resolution,
            EGU=carriage.axis.units,
            SET=("Use", "Set"),
            DIR=("Pos", "Neg"),
        )
        self._world, self._name, self._carriage = world, name, carriage
        self._motion: asyncio.Task[None] | None = None
        self._rested = asyncio.Event()
        self._accepted = here
        self._waiting = False
        self.database[f"{world.prefix}{name}"] = self.add("VAL", here, self._demanded)
        self.add("STOP", 0, self._stop)
        self.add("SPMG", ("Stop", "Pause", "Move", "Go"), self._switched)
        for way in ("HOMF", "HOMR"):
            self.add(way, 0, self._home)
        self.add("DISA", 0)
        self.add("SDIS", f"{world.prefix}{name}_able.VAL NPP NMS")
        self._able = Record(world.database, f"{world.prefix}{name}_able.", VAL=0)
        self.add("DHLM", 4 * span, self._limits_changed)
        self.add("DLLM", span, self._limits_changed)
        for end in "HL":
            self.fields[f"{end}LM"].action = self._user_limits_changed
        carriage.listeners.append(self._show)

    async def boot(self) -> None:
        """Show the position, with the soft limits a sample's width beyond it on each side."""
        await self.set(SPMG="Go")
        await self._show()

    async def rejects(self, field: Field) -> bool:
        if field is self.fields["VAL"] and await self._world.faults.strikes("interlock"):
            return True
        return bool(self["DISP"]) and field is not self.fields["DISP"]

    async def _show(self) -> None:
        carriage = self._carriage
        await self.set(RBV=carriage.reading, RRBV=round(carriage.dial / self._resolution))
        await self._limits_changed(None)

    async def _limits_changed(self, _: Any) -> None:
        offset = float(self._carriage.state[OFFSET])
        await self.set(OFF=offset, HLM=self["DHLM"] + offset, LLM=self["DLLM"] + offset)

    async def _user_limits_changed(self, _: Any) -> None:
        await self.set(DHLM=self["HLM"] - self["OFF"], DLLM=self["LLM"] - self["OFF"])

    async def _demanded(self, target: float) -> None:
        faults = self._world.faults
        await self.set(DISA=self._able["VAL"])
        if self["DISA"] == self["DISV"] or await faults.strikes("disabled"):
            self._waiting = True
            return await self.alarm(0, 18)
        await self.alarm()
        if await faults.strikes("set_mode"):
            await self.set(SET="Set")
        if np.isnan(target):
            return None
        if self["SET"] == "Set":
            shift, state = target - self._carriage.reading, self._carriage.state
            if self["FOFF"] == "Frozen":
                state[ZERO] -= shift
            else:
                state[OFFSET] += shift
            self._world.log("set", axis=self._carriage.axis.name, shift=float(shift))
            return await self._carriage.announce()
        path = (target - self["BDST"], target)
        if (self["DHLM"] or self["DLLM"]) and not all(
            self["LLM"] <= p <= self["HLM"] for p in path
        ):
            return await self.set(LVIO=1, VAL=self._accepted)
        self._accepted, self._waiting = target, True
        self._rested.clear()
        await self.set(DMOV=0)
        if self["SPMG"] in ("Go", "Move"):
            self._set_off()
        await self._rested.wait()
        return None

    async def _home(self, pressed: int) -> None:
        """Travel to the home switch, at the sample's low end, which makes the reading true."""
        if pressed:
            self._carriage.home()
            await self.set(VAL=self._carriage.axis.low)
            await self._demanded(self["VAL"])
            await self.set(HOMF=0, HOMR=0)

    def _set_off(self) -> None:
        self._brake()
        self._waiting = False
        self._motion = self.spawn(self._move(float(self["VAL"])))

    def _brake(self) -> None:
        if self._motion and self._motion is not asyncio.current_task():
            self._motion.cancel()
        self._motion = None

    async def _move(self, target: float) -> None:
        carriage, start = self._carriage, self._carriage.reading
        mishap = await self._world.faults.strikes(*MISHAPS, "movn_drop", "soft_motor")
        self._world.log("move", axis=carriage.axis.name, start=start, target=target, fault=mishap)
        if abs(target - start) >= self._resolution:
            await self.set(LVIO=0)
        await self.set(DMOV=0, MOVN=1, MSTA=MOVING, HLS=0, LLS=0, MISS=0)
        await self.set(TDIR=int(target > start))
        await asyncio.sleep(self["ACCL"])
        if mishap == "soft_motor":
            await carriage.glide(target, abs(target - start) / SOFT_MOVE)
        elif mishap:
            await carriage.glide((start + target) / 2, self["VELO"])
            await self.set(MOVN=0)
        if mishap in MISHAPS:
            return await self._go_wrong(mishap, start, target)
        if self["BDST"]:
            await carriage.glide(target - self["BDST"], self["VELO"])
        await carriage.glide(target, self["BVEL" if self["BDST"] else "VELO"])
        await asyncio.sleep(self["DLY"])
        return await self._rest()

    async def _go_wrong(self, mishap: str, start: float, target: float) -> None:
        async def nothing() -> None: ...

        async def press_stop() -> None:
            await self.set(STOP=1)
            await self._stop(1)

        async def send_back() -> None:
            await self.set(VAL=start)
            self._set_off()

        async def fall_silent() -> None:
            await self.alarm(3, 9)
            await self._rest(MSTA=DONE | COMM_ERROR)
            await asyncio.sleep(0.3)
            await self.alarm()

        here, switch = self._carriage.reading, "HLS" if target > start else "LLS"
        await {
            "operator_stop": press_stop,
            "retarget": send_back,
            "limit_switch": lambda: self._rest(VAL=here, **{switch: 1}),
            "stall": lambda: self._rest(MSTA=DONE | STALL),
            "comm_error": fall_silent,
            "miss": lambda: self._rest(MISS=1),
            "hang": nothing,
        }[mishap]()

    async def _rest(self, **evidence: Any) -> None:
        self._motion, self._waiting = None, False
        await self.set(**{"MSTA": DONE, "MOVN": 0, **evidence})
        self._accepted = self["VAL"]
        await self.set(DMOV=1)
        self._world.log("rest", axis=self._carriage.axis.name, position=self._carriage.reading)
        self._rested.set()

    async def _stop(self, pressed: int) -> None:
        await self.set(STOP=0)
        if pressed and (self._motion or self._waiting):
            self._brake()
            await self._rest(VAL=self._carriage.reading)

    async def _switched(self, mode: str) -> None:
        if mode == "Stop":
            await self._stop(1)
        elif mode == "Pause" and self._motion:
            self._brake()
            self._waiting = True
        elif mode != "Pause" and self._waiting:
            self._set_off()
