"""What labscout last did with an axis, on disk, to judge what it finds after looking away."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Literal

from .locks import LockFiles
from .protocols import AxisState


@dataclass(frozen=True)
class MoveNote:
    """The last move: still under way as far as we saw, stopped by us, or over."""

    start: float
    target: float
    phase: Literal["moving", "stopped", "over"]


def reason_to_hold(note: MoveNote, now: AxisState, *, lost: bool, inherited: bool) -> str | None:
    """Why a person must look before the axis moves again, if one must.

    `lost`: the connection failed since the note, so the IOC may have restarted.
    `inherited`: the note is from a run that did not end in order.
    """
    margin = now.overshoot + 2 * now.tolerance
    low, high = sorted((note.start, note.target))
    on_the_way = low - margin <= now.position <= high + margin
    if lost:
        jumped = not on_the_way or (now.zeroed and note.phase != "over")
    else:
        jumped = inherited and now.zeroed and not on_the_way
    if jumped:
        was = f"at {low:g}" if low == high else f"between {low:g} and {high:g}"
        return (
            f"reads {now.position:g} after its IOC was away, but was {was}: "
            "home it or set its position"
        )
    # A restart also ends a move short of its target, and then nobody has asked for a stop.
    if note.phase == "moving" and not lost and not now.near(now.demand, note.target):
        never_sent = now.near(now.demand, note.start) and now.near(now.position, note.start)
        if not never_sent:
            return f"was stopped or sent elsewhere by someone on its way to {note.target:g}"
    return None


class NoteFiles:
    """One axis's note, and its mark of a lost connection."""

    def __init__(self, files: LockFiles, name: str) -> None:
        self._files, self._name = files, name

    def read(self) -> MoveNote | None:
        """The note. One left empty by a power cut counts as none."""
        text = self._files.read(self._name, "note")
        return MoveNote(**json.loads(text)) if text else None

    def write(self, note: MoveNote) -> None:
        """Replace the note."""
        self._files.write(self._name, "note", json.dumps(asdict(note)))

    @property
    def lost(self) -> bool:
        """Whether the connection failed since the axis was last seen at rest."""
        return self._files.read(self._name, "lost") is not None

    def mark_lost(self) -> None:
        """Record a failed connection, if the disk allows."""
        with suppress(OSError):
            self._files.write(self._name, "lost", "")

    def start_afresh(self, note: MoveNote) -> None:
        """Replace the note, now that the axis has been found where it should be."""
        self.write(note)
        self._files.remove(self._name, "lost")

    def rest_at(self, position: float) -> None:
        """Record that the axis stands where it should."""
        self.start_afresh(MoveNote(position, position, "over"))

    def close(self) -> None:
        """Leave nothing behind unless the next run has something to look into."""
        note = self.read()
        if note is None or (note.phase != "moving" and not self.lost):
            self._files.remove(self._name, "note")
            self._files.remove(self._name, "lost")
