"""What an instrument needs from the drivers of its axes, detectors, guards and beamline.

A driver only talks to its device. What to believe, and when to hold, is decided above it.
Positions are in the stage's own coordinates.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Protocol

import numpy as np

from ..common.signals import Description, Signal, SpectralAxis
from .connections import Connections
from .writes import Write

OWN = ""
"""The key of the signal that takes its detector's name. Any other key is joined to that name."""


class Detail(IntEnum):
    """How much of an axis must be read afresh. A driver may give the rest as it last read it."""

    PLACE = 1
    """Where it is, whether it stands still, and its calibration."""
    DEMAND = 2
    """Also where it was sent, and whether a person has interfered."""
    READINESS = 3
    """Also whether it can move now."""
    ALL = 4
    """Also what seldom changes: limits, speeds and units."""


@dataclass(frozen=True)
class AxisState:
    """An axis, as its driver reads it."""

    position: float
    """NaN if the controller does not stand by it."""
    demand: float
    """Where it was last sent, by anyone."""
    tolerance: float
    busy: bool = False
    zeroed: bool = False
    """Whether it reads what a controller that forgot its position would."""
    overshoot: float = 0
    """How far a move may pass its ends, as for backlash."""
    speed: float | None = None
    at_limit: bool = False
    calibration: Mapping[str, float] = field(default_factory=dict)
    """The numbers that give a position its meaning."""
    set_mode: bool = False
    """Whether a new target would redefine the position, and move nothing."""
    paused: str | None = None
    """How a person has switched it off, if one has."""
    trouble: str | None = None
    """Why the position may be untrue, if the controller gives a reason."""

    def near(self, one: float, other: float) -> bool:
        """Whether two positions are the same, as far as this axis can tell."""
        return abs(one - other) <= self.tolerance * (1 + 1e-6)


class AxisListener(Protocol):
    """Is told, from any thread, what would go unseen between two reads of an axis."""

    def heard_position(self, position: float | None) -> None:
        """Take a new read-back: NaN if it is invalid, and None if the connection is lost."""

    def heard_motion(self) -> None:
        """Note that the axis may be moving."""

    def heard_set_mode(self) -> None:
        """Note that the position may be redefined."""

    def heard_stop(self) -> None:
        """Note that someone else has stopped the axis."""


class AxisDriver(ABC):
    """Reads, starts and stops one axis. Its other methods go by the latest `read`."""

    lock_name: str
    """The name under which its locks, holds and notes are kept."""
    reports_end = True
    """Whether `finished` and `busy` show the end of a move. If not, the read-back must dwell."""

    @abstractmethod
    def read(self, detail: Detail) -> AxisState:
        """The axis as it is now."""

    @abstractmethod
    def start(self, target: float) -> None:
        """Send the axis on its way, without waiting."""

    @abstractmethod
    def stop(self, start: float, target: float) -> bool:
        """Stop a move between these ends, without waiting. False if that could not be sent."""

    @staticmethod
    def read_together(drivers: Sequence[Any], detail: Detail) -> list[AxisState]:
        """Read the axes whose drivers share this function, which may do so in one round trip."""
        return [driver.read(detail) for driver in drivers]

    def finished(self) -> bool:
        """Whether the device is done with the last `start`. Raises if it was rejected."""
        return True

    def wait(self, timeout: float, meanwhile: Callable[[], None]) -> bool:
        """Wait up to `timeout` for `finished`. False if there was nothing to wait for."""
        return False

    def record(self) -> str | None:
        """The PV that it moves, by the IOC's own name for it, once that is known."""
        return None

    def units(self) -> str:
        """The device's units, if it names any."""
        return ""

    def problems(self, target: float | None) -> list[Exception]:
        """What the device has against a move to `target`, or against any move if that is None."""
        return []

    def failure(self, target: float) -> Exception | None:
        """The device's own reason why a finished move has failed, if it gives one."""
        return None

    def time_allowed(self, target: float) -> float | None:
        """Seconds after which a move has failed, if the device can tell better than the file."""
        return None

    def answers(self) -> bool:
        """Whether it is connected at this moment."""
        return True

    def watch(self, listener: AxisListener) -> None:
        """Start telling `listener` what happens, if the device reports that."""
        return

    def await_braking(self) -> None:
        """Wait until a paused axis can take a stop."""
        return

    def flush(self) -> None:
        """Wait briefly until what was sent has arrived. Never raises."""
        return


@dataclass(frozen=True)
class DetectorState:
    """A detector just before or just after an exposure."""

    exposure: float | None = None
    """Seconds, by read-back."""
    mark: object = None
    """Something that differs for each new frame, such as a counter or a timestamp."""


class DetectorDriver(ABC):
    """Takes an exposure in steps, so that several detectors can take theirs together."""

    triggered = True
    """False for one that has no exposure, and is only read when the others have ended."""
    timed = True
    """Whether an exposure that ends sooner than it should have is false."""
    adjustable = True
    """Whether `prepare` can set an exposure other than the full one."""
    follows = False
    """Whether it is to take the exposure, and the repeats, of the other detectors."""

    @abstractmethod
    def describe(self) -> dict[str, Description]:
        """Its signals, read afresh, with the device's own axis and full exposure."""

    @abstractmethod
    def prepare(self, exposure: float | None) -> DetectorState:
        """Get ready for an exposure of so many seconds, or for a full one, or raise Refusal."""

    @abstractmethod
    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        """The signals of the exposure that has ended, whole, or else a Fault."""

    def attach(self, connections: Connections) -> None:
        """Say what it needs of the instrument's connections. Called once, before all else."""
        return

    def listen(self) -> None:
        """For one that is not `triggered`: from now on, a new value belongs to this point."""
        return

    def trigger(self) -> None:
        """Start the exposure, without waiting."""
        return

    def wait(self, meanwhile: Callable[[], None]) -> None:
        """Return once the exposure has ended. Beside other detectors, it runs in its own thread.

        One that can abort calls `meanwhile` as it waits, which raises once the exposure is spoilt.
        """
        return

    def abort(self) -> None:
        """End the exposure early, if the device can, without waiting."""
        return

    def answers(self) -> bool:
        """Whether it is connected at this moment."""
        return True

    def calibration(self) -> Mapping[str, float]:
        """Other settings that give its values their meaning, such as a gain, read afresh."""
        return {}

    def recover(self) -> None:
        """Put back the settings that a killed run left changed."""
        return

    def close(self) -> None:
        """Put back the settings that `prepare` changed. Raises if it cannot."""
        return


class Detector(Protocol):
    """The simple form of a detector: each exposure is one blocking call, which proves itself."""

    def pvs(self) -> list[str]:
        """The PVs it needs, so that all that are missing can be named at once."""
        ...

    def exposure(self) -> float | None:
        """The seconds that each exposure will take, if known, read afresh. Changes nothing."""
        ...

    def axis(self) -> SpectralAxis:
        """The detector's own idea of its spectral axis, read afresh. Changes nothing."""
        ...

    def expose(self, meanwhile: Callable[[], None]) -> np.ndarray:
        """A new frame of shape (rows, channels), or a Fault.

        A detector that can abort an exposure calls `meanwhile` as it waits, which raises when
        the exposure is already spoilt.
        """
        ...

    def close(self) -> None:
        """Put back the settings that `expose` changed. Raises if it cannot."""
        ...


class Guard(Protocol):
    """A condition, such as enough beam, that must hold throughout an exposure."""

    def refresh(self) -> None:
        """Catch up with everything that has happened until now."""
        ...

    def objection(self, since: float) -> str | None:
        """Why an exposure begun at `since` (by `time.monotonic`) would not count."""
        ...

    def answers(self) -> bool:
        """Whether it is connected at this moment."""
        ...


class Beamline(Protocol):
    """Whatever is neither axis, detector nor guard: the monitor, the log, writes and the lock."""

    def locked(self) -> AbstractContextManager[object]:
        """Keep campaigns on other machines off the motors."""
        ...

    def confirm_lock(self) -> None:
        """Raise Refusal if a campaign on another machine has taken the motors."""
        ...

    def answers(self) -> bool:
        """Whether the monitor, if there is one, is connected at this moment."""
        ...

    def read(self) -> tuple[float | None, dict[str, float]]:
        """The monitor, if there is one, and the logged values."""
        ...

    def write(self, pv: str, value: float | str | Write) -> None:
        """Write a value and see it take effect."""
        ...

    def confirm(self, pv: str, value: float | str | Write) -> None:
        """Raise Fault unless an earlier write is still in effect."""
        ...
