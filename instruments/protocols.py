"""What an instrument needs from its parts. Positions are in the stage's own coordinates."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ..common.signals import SpectralAxis
from .changes import Calibration

if TYPE_CHECKING:
    from .options import Write


@dataclass(frozen=True)
class Frame:
    """An exposure's pixels, (rows, channels), and what the detector said of them as it ended."""

    pixels: np.ndarray
    axis: np.ndarray | None = None
    """The detector's own spectral axis, read together with the pixels, if it has one."""
    live: float | None = None
    """The share of the exposure for which the detector could count."""


class Stage(Protocol):
    """Named axes that can be sent somewhere and can prove that they are there."""

    def speeds(self) -> tuple[float, ...] | None:
        """Each axis's speed in its units per second, if all are known."""
        ...

    def position(self) -> dict[str, float]:
        """A fresh read-back of every axis."""
        ...

    def calibration(self) -> Calibration:
        """What gives each axis's position its meaning, read afresh."""
        ...

    def expect(self, calibration: Calibration) -> None:
        """Raise Recalibrated at any other from now on. An axis left out keeps the next it shows."""
        ...

    def move(self, target: Mapping[str, float]) -> None:
        """Return once these axes have arrived. Whatever is raised, they have been stopped."""
        ...

    def standing_at(self, target: Mapping[str, float]) -> AbstractContextManager[dict[str, float]]:
        """Give the read-back; raise Fault unless the stage is at `target` from entry to exit."""
        ...

    def stop(self) -> None:
        """Stop each move that labscout, in any process, left under way. Raises if it cannot."""
        ...


class Detector(Protocol):
    """Takes one exposure at a time, and proves that it is new and complete."""

    def pvs(self) -> list[str]:
        """The PVs it needs, so that all that are missing can be named at once."""
        ...

    def exposure(self) -> float | None:
        """The seconds that each exposure will take, if known, read afresh. Changes nothing."""
        ...

    def axis(self) -> SpectralAxis:
        """The detector's own idea of its spectral axis, read afresh. Changes nothing."""
        ...

    def expose(self, meanwhile: Callable[[], None]) -> Frame | np.ndarray:
        """A new frame, or just its pixels, or a Fault.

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


class Beamline(Protocol):
    """The PVs that are neither stage, detector nor guard."""

    def reach(self) -> None:
        """Raise Unreachable, naming every PV that a measurement needs and that does not answer."""
        ...

    def restore(self) -> None:
        """Put back the detector settings that a run, even a killed one, has left changed."""
        ...

    def confirm_lock(self) -> None:
        """Raise Refusal if a campaign on another machine has taken the motors."""
        ...

    def read(self) -> tuple[float | None, dict[str, float]]:
        """The monitor, if there is one, and the logged values."""
        ...

    def write(self, pv: str, value: "float | str | Write") -> None:
        """Write a value and see it take effect."""
        ...
