"""A simulated axis of two plain PVs."""

import asyncio

from .records import Record
from .world import Carriage, World


class PlainAxis:
    """A setpoint whose put completes at once, and a readback that follows in its own time."""

    def __init__(self, world: World, name: str, carriage: Carriage) -> None:
        self._world, self._carriage = world, carriage
        self._motion: asyncio.Task[None] | None = None
        axis, prefix = carriage.axis, f"{world.prefix}{name}:"
        self._readback = Record(world.database, prefix, RBV=carriage.reading)
        self._setpoint = Record(
            world.database, prefix, **{"SP.SDIS": "", "SP.DISA": 0, "SP.DISV": 1}
        )
        self._setpoint.add("SP.NAME", f"{prefix}SP")
        self._setpoint.add(
            "SP",
            carriage.reading,
            self._demanded,
            units=axis.units,
            lower_ctrl_limit=axis.low - carriage.span,
            upper_ctrl_limit=axis.high + carriage.span,
        )
        carriage.listeners.append(lambda: self._readback.set(RBV=carriage.reading))

    async def _demanded(self, target: float) -> None:
        start = self._carriage.reading
        fault = await self._world.faults.strikes(
            "overshoot", "no_readback", "clamp", "invalid_readback"
        )
        if fault == "clamp":
            target = (start + target) / 2
            await self._setpoint.set(SP=target)
        self._world.log(
            "move", axis=self._carriage.axis.name, start=start, target=target, fault=fault
        )
        if self._motion:
            self._motion.cancel()
        if fault != "no_readback":
            self._motion = self._setpoint.spawn(self._move(start, float(target), fault))

    async def _move(self, start: float, target: float, fault: str | None) -> None:
        carriage = self._carriage
        await self._readback.alarm(*((3, 9) if fault == "invalid_readback" else ()))
        await carriage.glide(target, carriage.speed)
        if fault == "overshoot":
            await asyncio.sleep(0.05)
            await carriage.glide(target + (target - start) / 4, carriage.speed)
            await asyncio.sleep(0.3)
            await carriage.glide(target, carriage.speed)
        self._world.log("rest", axis=carriage.axis.name, position=carriage.reading)
        await asyncio.sleep(0.3)
        await self._readback.alarm()
