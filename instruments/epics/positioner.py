"""What motor records and plain setpoints have in common as axes of a stage."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..changes import calibration_change
from ..errors import Fault, Held, Recalibrated, Refusal
from ..layout import same_units, within
from ..locks import Claims
from ..options import AxisSettings
from .notes import Note, Notebook, Sighting, suspicion
from .values import Value

if TYPE_CHECKING:
    from .channel import Request
    from .client import Client

Values = Mapping[str, Value]


@dataclass
class Move:
    """A move under way. Times are by `time.monotonic`."""

    target: float
    put: "Request"
    began: float
    allowed: float
    completed: bool = False
    """Whether the put had completed before the latest values were read."""
    accepted: bool = False
    """Whether the setpoint has been seen to hold the target."""
    close_since: float | None = None


class Positioner(ABC):
    """One axis. The stage reads the PVs of all its axes together, and hands over the values."""

    readback: str
    place_pvs: list[str]
    """Show whether the axis stands still, where, and under which calibration."""
    state_pvs: list[str]
    """Also show whether it can move now."""
    setup_pvs: list[str]
    """Seldom change: limits, speeds, units."""
    optional_pvs: list[str]
    stop_pv: str
    """Must be connected before a move, since a stop cannot wait for a search."""

    def __init__(self, name: str, settings: AxisSettings, client: "Client", claims: Claims) -> None:
        self.name, self.settings, self.client, self.claims = name, settings, client, claims
        self.pv = str(settings.pv)
        self.notebook = Notebook(claims, self.pv)
        self.strayed = -np.inf
        """When the axis was last heard to be away from its aim, or out of touch."""
        self.expected: Mapping[str, float] = {}
        """The calibration that it must have. If empty, the next that it shows."""
        self._aim = (np.nan, 0.0)
        self._inherited = True

    def __str__(self) -> str:
        return f"{self.name} ({self.pv})"

    @abstractmethod
    def sighting(self, values: Values) -> Sighting:
        """The axis as these values show it."""

    @abstractmethod
    def speed(self, values: Values) -> float | None:
        """Units per second."""

    @abstractmethod
    def problems(self, values: Values, target: float | None) -> list[Exception]:
        """Everything that stands in the way of a move, or of any move if `target` is None."""

    @abstractmethod
    def time_allowed(self, values: Values, target: float) -> float:
        """Seconds after which a move to `target` has failed."""

    @abstractmethod
    def arrived(self, values: Values, move: Move) -> bool:
        """Whether a move has ended at its target. Raises if it has gone wrong."""

    @abstractmethod
    def send_stop(self) -> bool:
        """Tell the axis to stop, without waiting. False if that could not be sent."""

    def paused(self, values: Values) -> str | None:
        """How a person has switched the axis off, if one has."""
        return None

    def trouble(self, values: Values) -> str | None:
        """Why the read-back may be untrue, if the controller gives a reason."""
        return None

    def calibration(self, values: Values) -> dict[str, float]:
        """The numbers that give a position its meaning."""
        return {}

    def recalibration(self, values: Values) -> str | None:
        """How positions have come to mean something else, if they have."""
        return calibration_change(self.expected, self.calibration(values))

    def accept(self, values: Values) -> None:
        """Take the axis as it stands, unless a calibration is expected of it."""
        self.expected = self.expected or self.calibration(values)

    def is_at(self, values: Values, target: float) -> bool:
        """Whether it was sent to this very target and is there, so that it need not move."""
        now = self.sighting(values)
        return now.demand == target and now.near(now.position, target) and not self.trouble(values)

    def watch(self) -> None:
        """Start listening for what would go unseen between gets."""
        self.client.watch(self.readback, self._readback_changed)

    def aim(self, target: float, tolerance: float) -> None:
        """Say where the axis should be, so that `strayed` notices when it is not."""
        self._aim = (target, tolerance * (1 + 1e-6))

    def position(self, values: Values) -> float:
        """The read-back, if it can be believed."""
        value = values[self.readback]
        if not value.valid or not np.isfinite(value.number):
            raise Fault(f"the position of {self} is INVALID: is its controller connected?")
        return value.number

    def review(self, values: Values) -> Note | None:
        """Hold the stage if the axis is not as we left it. Gives the note of an unfinished move."""
        now, note, lost = self.sighting(values), self.notebook.read(), self.notebook.lost
        if note and (reason := suspicion(note, now, lost=lost, inherited=self._inherited)):
            raise self.hold(reason)
        if reason := self.paused(values):
            raise self.hold(reason)
        self._inherited = False
        if note and note.phase != "over" and (now.busy or not now.near(now.position, now.demand)):
            return note
        if lost or not note or note.phase != "over" or not now.near(note.target, now.position):
            self.notebook.rest_at(now.position)
        return None

    def begin(self, values: Values, target: float) -> Move:
        """Send the axis on its way, having first noted that it is."""
        now = self.sighting(values)
        self.aim(target, now.tolerance)
        self.notebook.start_afresh(Note(now.position, target, "moving"))
        put = self.client.begin(self.pv, target)
        return Move(target, put, time.monotonic(), self.time_allowed(values, target))

    def halt(self) -> bool:
        """Stop the move that labscout began, if there is one. False if the stop was not sent."""
        if (note := self.notebook.read()) and note.phase == "moving":
            if not self.send_stop():
                return False
            self.notebook.write(replace(note, phase="stopped"))
        return True

    def recalibrated(self, change: str) -> Recalibrated:
        """Hold the stage, and give the error. Once it is resumed, the axis is taken as it is."""
        self.expected = {}
        advice = "Put it back unless the sample's coordinates are right as they now stand"
        return Recalibrated(*self.hold(f"was recalibrated: {change}. {advice}").args)

    def hold(self, reason: str) -> Held:
        """Hold the whole stage because of this axis."""
        return self.claims.place_hold(f"{self} {reason}")

    def taken_over(self, reason: str) -> Exception:
        """The error for a move that something else ended or redirected."""
        note = self.notebook.read()
        if note and note.phase == "stopped":
            return Fault(f"labscout stopped {self} on its way to {note.target:g}")
        held = self.hold(reason)
        if note:
            self.notebook.write(replace(note, phase="stopped"))  # Their move is not ours to halt.
        return held

    def misfits(self, target: float | None, units: str) -> list[Exception]:
        """Where the campaign file's units or limits rule a move out."""
        problems: list[Exception] = []
        wanted, limits = self.settings.units, self.settings.limits
        if wanted and units and not same_units(wanted, units):
            problems.append(Refusal(f"{self} is in {units}, but the campaign file says {wanted}"))
        if target is not None and not np.isfinite(target):
            problems.append(Refusal(f"{self} cannot be sent to {target}"))
        elif target is not None and limits and not within(target, *limits):
            problems.append(
                Refusal(f"{target:g} is outside the `limits` of {self}, {list(limits)}")
            )
        return problems

    def _readback_changed(self, value: Value | None) -> None:
        target, tolerance = self._aim
        if value is None:
            self.notebook.mark_lost()
        if value is None or not value.valid or not abs(value.number - target) <= tolerance:
            self.strayed = time.monotonic()
