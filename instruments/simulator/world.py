"""What is physically so in the simulation: where the stage is, and whether there is beam."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ...common.axis import Axis
from ...common.signals import SpectralAxis
from . import journal
from .faults import FAULTS
from .records import UNPOSTED, Field, Record, Switches

TICK = 0.02
TRUE, ZERO, OFFSET = range(3)
ENOUGH_BEAM = 50.0
DEPTH_OF_FOCUS = 1.0
"""How far from focus the signal has halved."""


class Sample(Protocol):
    """Gives a spectrum at any position."""

    @property
    def axis(self) -> SpectralAxis: ...

    def spectrum(self, position: np.ndarray, share: float = 1) -> np.ndarray: ...


@dataclass
class Carriage:
    """One axis's mechanics.

    `state` outlives the process: the true position, the true position at which the controller
    counts zero, and the user offset.
    """

    axis: Axis
    speed: float
    state: np.ndarray
    listeners: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    last_moved: float = 0

    @property
    def span(self) -> float:
        """The sample's extent."""
        return self.axis.high - self.axis.low or 1.0

    @property
    def resolution(self) -> float:
        """One count of its encoder."""
        return self.span * 1e-6

    @property
    def dial(self) -> float:
        """What the controller counts."""
        return float(self.state[TRUE] - self.state[ZERO])

    @property
    def reading(self) -> float:
        """The position as the IOC believes it."""
        return float(self.state[TRUE] + (self.state[OFFSET] - self.state[ZERO]))

    def home(self) -> None:
        """Make the reading true, with the controller's zero well away from the sample."""
        self.state[ZERO] = self.state[OFFSET] = self.axis.low - 2 * self.span

    async def jump(self, reading: float) -> None:
        """Be at the place that reads so."""
        self.state[TRUE] = reading - (self.state[OFFSET] - self.state[ZERO])
        self.last_moved = time.time()
        await self.announce()

    async def announce(self) -> None:
        """Have the records show the position."""
        for listener in self.listeners:
            await listener()

    async def glide(self, goal: float, speed: float) -> None:
        """Travel at a steady speed. Cancel the task to stop."""
        start, began = self.reading, time.monotonic()
        duration = abs(goal - start) / speed
        while (left := began + duration - time.monotonic()) > 0:
            await self.jump(goal + (start - goal) * left / duration)
            await asyncio.sleep(min(TICK, left))
        await self.jump(goal)


class World:
    """The sample, the stage, the beam and the fault switches."""

    def __init__(
        self, prefix: str, sample: Sample, carriages: list[Carriage], journal_path: str | None
    ) -> None:
        """`carriages` are those of the sample's axes, and then that of the focus."""
        self.prefix, self.sample, self.carriages = prefix, sample, carriages
        self.database: dict[str, Field] = {}
        self.images: dict[str, list[Callable[[np.ndarray, int], None]]] = {}
        """By the name of each NTNDArray, what is to be shown its frames and their numbers."""
        self._journal_path = journal_path
        self._last_dark = self._last_lit = 0.0
        self.full_exposure: float | None = None
        """The seconds that give the sample's own spectrum. If None, any exposure does."""
        self.faults = Switches(self.database, f"{prefix}fault:", **dict.fromkeys(FAULTS, 0))
        self.ring = Record(self.database, prefix)
        self.ring.add("beam", 200.0, self._light_changed, units="mA")
        self.hutch = Record(
            self.database, prefix, I0=1.0, temperature=21.5, lock="", offset=0.0, dark_current=0.0
        )
        self.hutch.add("shutter", ("Open", "Closed"), self._light_changed)
        self.hutch.add("I0.SCAN", "Passive")
        self.hutch.add("home", 0, self._home)
        self.hutch.add("grating", 0, self._turn_grating)
        self.hutch.add("flap", 0.0, self._start_flapping)
        self.hutch.add("tilt1", 0.0)
        self.hutch.add("tilt2", 0.0)
        self.grating_listeners: list[Callable[[], Awaitable[None]]] = []
        self._flapping: asyncio.Task[None] | None = None
        self.lit = True

    @property
    def position(self) -> np.ndarray:
        """Where the stage truly is, on the sample's axes."""
        return np.array([carriage.state[TRUE] for carriage in self.carriages[:-1]])

    @property
    def sharpness(self) -> float:
        """The share of the signal that is left, given how far the tilted sample is from focus."""
        tilts = (self.hutch["tilt1"], self.hutch["tilt2"])
        height = sum(tilt * place for tilt, place in zip(tilts, self.position, strict=False))
        return 1 / (1 + float((self.carriages[-1].state[TRUE] - height) / DEPTH_OF_FOCUS) ** 2)

    @property
    def axis(self) -> np.ndarray:
        """The spectral axis, moved along by as many channels as `grating` says."""
        axis = np.asarray(self.sample.axis.values, dtype=float)
        return axis + self.hutch["grating"] * (axis[-1] - axis[0]) / max(len(axis) - 1, 1)

    def log(self, event: str, **facts: object) -> None:
        """Write to the journal, if one is kept. Each line says where the light falls."""
        journal.record(self._journal_path, event, lit=self.lit, at=self.position.tolist(), **facts)

    async def expose(
        self, detector: str, seconds: float, stopped: asyncio.Event
    ) -> tuple[np.ndarray | None, float, bool]:
        """The data (None if the old stay), the seconds taken, and whether they were cut short."""
        fault = await self.faults.strikes(*FRAME_FAULTS, *UPSETS)
        started, began = time.time(), time.monotonic()
        if fault in UPSETS:
            await UPSETS[fault](self)
        wait = {"early_stop": seconds / 4, "no_frame": None}.get(fault or "", seconds or None)
        try:
            await asyncio.wait_for(stopped.wait(), wait)
        except TimeoutError:
            cut = fault == "early_stop"
        else:
            cut = True
        taken = min(time.monotonic() - began, wait or np.inf) if cut else seconds
        position = self.position
        lit = self.lit and self._last_dark < started
        light = (1 if lit and not cut else 0.5) * (self.lit or self._last_lit >= started)
        share = seconds / self.full_exposure if self.full_exposure and seconds else 1
        data = self.sample.spectrum(position, share) * self.hutch["I0"] * light
        data = np.roll(data * self.sharpness, -self.hutch["grating"])
        data = data + self.hutch["offset"] + self.hutch["dark_current"] * seconds
        data = FRAME_FAULTS[fault](data) if fault in FRAME_FAULTS else data
        self.log(
            "exposure",
            detector=detector,
            position=position.tolist(),
            started=started,
            ended=time.time(),
            still=all(carriage.last_moved < started for carriage in self.carriages),
            beam=lit,
            complete=not cut,
            fault=fault,
            grating=int(self.hutch["grating"]),
            checksum=None if data is None else journal.checksum(data),
        )
        return data, taken, cut

    async def bump(self) -> None:
        """Knock the first axis away and back."""
        carriage = self.carriages[0]
        here = carriage.reading
        await carriage.jump(here + carriage.span / 10)
        await carriage.jump(here)

    async def dither(self) -> None:
        """Have the first axis read two counts high, and then two low."""
        carriage = self.carriages[0]
        here, last_moved = carriage.reading, carriage.last_moved
        for counts in (2, -2):
            await carriage.jump(here + counts * carriage.resolution)
        carriage.last_moved = last_moved

    async def drift(self) -> None:
        """Move the first axis with no update posted."""
        token = UNPOSTED.set(True)
        await self.carriages[0].jump(self.carriages[0].reading + self.carriages[0].span / 100)
        UNPOSTED.reset(token)

    async def dip(self) -> None:
        """Lose the beam for an instant."""
        current = self.ring["beam"]
        await self.ring.set(beam=0.0)
        self._last_dark = time.time()
        await self.ring.set(beam=current)

    async def doubt(self) -> None:
        """Lose track of the beam for an instant."""
        await self.ring.alarm(3, 9)
        self._last_dark = time.time()
        await self.ring.alarm()

    async def _light_changed(self, _: object) -> None:
        was_lit = self.lit
        self.lit = bool(self.ring["beam"] > ENOUGH_BEAM and self.hutch["shutter"] == "Open")
        if was_lit:
            self._last_lit = time.time()
        if not (was_lit and self.lit):
            self._last_dark = time.time()
        self.log("beam", current=float(self.ring["beam"]), shutter=self.hutch["shutter"])

    async def _turn_grating(self, channels: int) -> None:
        self.log("grating", channels=int(channels))
        for listener in self.grating_listeners:
            await listener()

    async def _start_flapping(self, period: float) -> None:
        async def flap() -> None:
            while True:
                await asyncio.sleep(period)
                await asyncio.shield(self.dip())

        if self._flapping:
            self._flapping.cancel()
        self._flapping = self.hutch.spawn(flap()) if period > 0 else None

    async def _home(self, _: object) -> None:
        for carriage in self.carriages:
            carriage.home()
            await carriage.announce()
        self.log("home")


FRAME_FAULTS: dict[str, Callable[[np.ndarray], np.ndarray | None]] = {
    "stale_frame": lambda data: None,
    "short_frame": lambda data: data[: len(data) // 2],
    "empty_frame": lambda data: np.zeros(1),
    "nan_frame": lambda data: np.full_like(data, np.nan),
    "early_stop": lambda data: data,
    "no_frame": lambda data: None,
}
UPSETS = {
    "bump": World.bump,
    "dither": World.dither,
    "drift": World.drift,
    "beam_dip": World.dip,
    "beam_invalid": World.doubt,
}
