"""One axis, whatever its driver: the proof that it has arrived, and the reasons to hold it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from .axis_settings import AxisSettings
from .changes import calibration_change
from .errors import Fault, Held, Recalibrated, Refusal
from .layout import same_units, within
from .locks import LockFiles
from .notes import MoveNote, NoteFiles, reason_to_hold
from .protocols import AxisDriver, AxisState


@dataclass
class Move:
    """A move under way. Times are by `time.monotonic`."""

    target: float
    began: float
    allowed: float
    completed: bool = False
    """Whether the driver had finished before the latest state was read."""
    accepted: bool = False
    """Whether the demand has been seen to be the target."""
    close_since: float | None = None


class TrackedAxis:
    """Compares what an axis shows with what labscout last did to it. The stage sets `state`."""

    def __init__(
        self, name: str, settings: AxisSettings, driver: AxisDriver, files: LockFiles
    ) -> None:
        self.name, self.settings, self.driver, self._files = name, settings, driver, files
        self.notes = NoteFiles(files, driver.lock_name)
        self.state = AxisState(np.nan, np.nan, 0)
        self.strayed = -np.inf
        """When the axis was last heard to be away from its target, or out of touch."""
        self.excursion = 0.0
        """The furthest that it has been heard to be from where it belongs."""
        self.expected: Mapping[str, float] = {}
        """The calibration that it must have. If empty, the next that it shows."""
        self._target = (np.nan, 0.0)
        self._inherited = True
        self._was_in_set_mode = False
        self._last_position = np.nan

    def __str__(self) -> str:
        return f"{self.name} ({self.driver.lock_name})"

    @property
    def now(self) -> AxisState:
        """The latest state. Raises Fault if its position cannot be believed."""
        if not np.isfinite(self.state.position):
            raise Fault(f"the position of {self} is INVALID: is its controller connected?")
        return self.state

    def problems(self, target: float | None) -> list[Exception]:
        """Everything that stands in the way of a move, or of any move if `target` is None."""
        problems: list[Exception] = []
        wanted, limits, units = self.settings.units, self.settings.limits, self.driver.units()
        if wanted and units and not same_units(wanted, units):
            problems.append(Refusal(f"{self} is in {units}, but the campaign file says {wanted}"))
        if target is not None and not np.isfinite(target):
            return [*problems, Refusal(f"{self} cannot be sent to {target}")]
        if target is not None and limits and not within(target, *limits):
            problems.append(
                Refusal(f"{target:g} is outside the `limits` of {self}, {list(limits)}")
            )
        return problems + self.driver.problems(target)

    def time_allowed(self, target: float) -> float:
        """Seconds after which a move to `target` has failed."""
        return self.driver.time_allowed(target) or self.settings.timeout + self.settings.dwell

    def is_at(self, target: float) -> bool:
        """Whether it was sent to this very target and is there, so that it need not move."""
        now = self.now
        return now.demand == target and now.near(now.position, target) and not now.trouble

    def belongs_at(self, target: float) -> None:
        """Say where the axis should be, so that `strayed` notices when it is not."""
        self._target, self.excursion = (target, self.now.tolerance * (1 + 1e-6)), 0.0

    def beyond_tolerance(self, distance: float) -> str:
        """Words for a read-back that is this far from its target."""
        return (
            f"that is {distance:.3g} from its target, and its `tolerance` is "
            f"{self.now.tolerance:.3g}. Raise that if this is only the read-back's noise"
        )

    def review(self) -> MoveNote | None:
        """Hold the stage if the axis is not as we left it. Gives the note of an unfinished move."""
        now, note, lost = self.now, self.notes.read(), self.notes.lost
        if note and (reason := reason_to_hold(note, now, lost=lost, inherited=self._inherited)):
            raise self._hold(reason)
        if now.paused:
            raise self._hold(now.paused)
        self._inherited = False
        if note and note.phase != "over" and (now.busy or not now.near(now.position, now.demand)):
            return note
        if lost or not note or note.phase != "over" or not now.near(note.target, now.position):
            self.notes.rest_at(now.position)
        return None

    def begin(self, target: float) -> Move:
        """Send the axis on its way, having first noted that it is."""
        self.belongs_at(target)
        self.notes.start_afresh(MoveNote(self.now.position, target, "moving"))
        self.driver.start(target)
        return Move(target, time.monotonic(), self.time_allowed(target))

    def arrived(self, move: Move) -> bool:
        """Whether a move has ended at its target. Raises if it has gone wrong."""
        state = self.state
        if state.paused:
            held = self._hold(state.paused)
            self.driver.await_braking()
            raise held
        if change := self.recalibration() or (state.set_mode and "it was put in Set mode"):
            raise self.recalibrated(f"in mid-move, {change}")
        if state.trouble:
            if not move.completed:  # It may be left from before, until the controller moves.
                return False
            raise Fault(state.trouble)
        if arrived := self._ended_there(move) if self.driver.reports_end else self._dwelt(move):
            self.accept()
            self.notes.rest_at(self.now.position)
        return arrived

    def halt(self) -> bool:
        """Stop the move that labscout began, if there is one. False if the stop was not sent."""
        if (note := self.notes.read()) and note.phase == "moving":
            if not self.driver.stop(note.start, note.target):
                return False
            self.notes.write(replace(note, phase="stopped"))
        return True

    def recalibration(self) -> str | None:
        """How positions have come to mean something else, if they have."""
        if change := calibration_change(self.expected, self.state.calibration):
            return change
        # A position can be redefined and leave no trace in the calibration.
        if self.expected and self._was_in_set_mode:
            now, was = self.now, self._last_position
            if abs(now.position - was) > now.tolerance:
                return f"it read {was:g} and, after Set mode, reads {now.position:g}"
        return None

    def accept(self) -> None:
        """Take the axis as it stands, unless a calibration is expected of it."""
        self.expected = self.expected or self.state.calibration
        self._was_in_set_mode, self._last_position = self.state.set_mode, self.now.position

    def recalibrated(self, change: str) -> Recalibrated:
        """Hold the stage, and give the error. Once it is resumed, the axis is taken as it is."""
        self.expected, self._last_position = {}, np.nan
        advice = "Put it back unless the sample's coordinates are right as they now stand"
        return Recalibrated(*self._hold(f"was recalibrated: {change}. {advice}").args)

    def heard_position(self, position: float | None) -> None:
        target, tolerance = self._target
        if position is None:
            self.notes.mark_lost()
        else:
            self.excursion = float(np.fmax(self.excursion, abs(position - target)))
        if position is None or not abs(position - target) <= tolerance:
            self.heard_motion()

    def heard_motion(self) -> None:
        self.strayed = time.monotonic()

    def heard_set_mode(self) -> None:
        self._was_in_set_mode = True

    def heard_stop(self) -> None:
        self._hold("was stopped by someone")

    def _ended_there(self, move: Move) -> bool:
        """Whether an axis that reports the end of its move has ended at the target."""
        now, target = self.now, move.target
        redirected = not now.near(now.demand, target)
        if not move.completed or now.busy:
            if redirected and not now.at_limit and not now.near(now.demand, now.position):
                raise self._taken_over(f"was sent to {now.demand:g} by someone else")
            return False
        if now.near(now.position, target) and not redirected:
            return True
        if failure := self.driver.failure(target):
            raise failure
        if redirected and not now.near(now.position, target):
            raise self._taken_over(f"was stopped or sent elsewhere by someone, at {now.position:g}")
        how_far = self.beyond_tolerance(abs(now.position - target))
        raise Fault(f"{self} ended at {now.position:g}, not {target:g}: {how_far}")

    def _dwelt(self, move: Move) -> bool:
        """Whether an axis that reports nothing has stayed at the target for its `dwell`."""
        now = self.now
        if now.near(now.demand, move.target):
            move.accepted = True
        elif move.accepted:
            raise self._taken_over(f"was sent to {now.demand:g} by someone else")
        elif move.completed:
            raise Refusal(f"{self} took {now.demand:g} when sent {move.target:g}: is it clamped?")
        if move.completed and (failure := self.driver.failure(move.target)):
            raise failure
        if not (move.completed and now.near(now.position, move.target)):
            move.close_since = None
            return False
        move.close_since = move.close_since or time.monotonic()
        return time.monotonic() - max(move.close_since, self.strayed) >= self.settings.dwell

    def _hold(self, reason: str) -> Held:
        return self._files.place_hold(f"{self} {reason}")

    def _taken_over(self, reason: str) -> Exception:
        """The error for a move that something else ended or redirected."""
        note = self.notes.read()
        if note and note.phase == "stopped":
            return Fault(f"labscout stopped {self} on its way to {note.target:g}")
        held = self._hold(reason)
        if note:
            self.notes.write(replace(note, phase="stopped"))  # Their move is not ours to halt.
        return held
