"""A simulated scaler record."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from .records import Record
from .world import World

RATES = {"S1": 1e7, "S2": 1e5, "S3": 4e4, "S4": 0.0}
"""Counts per second of the clock and, when I0 is 1, of the other channels."""
AUTO_COUNT = 0.001
"""Seconds of each count that AutoCount makes."""


class ScalerRecord(Record):
    """Starts in AutoCount, which overwrites a count. One that is ended early completes as well."""

    def __init__(self, world: World) -> None:
        super().__init__(
            world.database,
            f"{world.prefix}scaler1.",
            **dict.fromkeys((*RATES, "T", "DLY"), 0.0),
            **{"NCH": len(RATES), "TP": 1.0, "G1": 1, "G2": 0, "PR2": 1000.0, "CONT": 1},
        )
        self._world, self._stopped = world, asyncio.Event()
        self._counting = False
        self.add("CNT", 0, self._count)

    async def _count(self, start: Any) -> None:
        if not start:
            return self._stopped.set()
        if self._counting:
            return None
        self._counting, self._stopped = True, asyncio.Event()
        await asyncio.sleep(self["DLY"])
        presets = [self["TP"]] * self["G1"] + [self["PR2"] / RATES["S2"]] * self["G2"]
        began, seconds = time.monotonic(), min(presets, default=float("inf"))
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds if presets else None)
            seconds = min(seconds, time.monotonic() - began)
        await self._show(AUTO_COUNT if self["CONT"] else seconds)
        self._counting = False
        return await self.set(CNT=0)

    async def _show(self, seconds: float) -> None:
        light = self._world.hutch["I0"] * self._world.lit
        counts = {name: rate * (1 if name == "S1" else light) for name, rate in RATES.items()}
        await self.set(**{name: float(round(rate * seconds)) for name, rate in counts.items()})
        await self.fields["T"].write(float(seconds))  # Its timestamp is new even if it is not.
