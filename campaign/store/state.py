"""What the process that runs a campaign is doing, for others to read."""

import socket
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import psutil
from pydantic import BaseModel, Field

from . import durable
from .columns import SIDE
from .log import logging_errors
from .paths import top_store

if TYPE_CHECKING:
    from ...instruments import InstrumentSettings

Phase = Literal[
    "idle", "running", "waiting", "paused", "held", "stopped", "interrupted", "failed", "complete"
]
ACTIVE = ("running", "waiting", "paused", "held")


class Process(BaseModel, frozen=True):
    """One process, told apart from a later one with the same id by its time of birth."""

    host: str
    user: str
    pid: int
    born: float

    @classmethod
    def of(cls, pid: int | None = None) -> Self:
        """The process with this id, by default the calling one."""
        process = psutil.Process(pid)
        return cls(
            host=socket.gethostname(),
            user=process.username(),
            pid=process.pid,
            born=process.create_time() - psutil.boot_time(),  # unmoved by changes to the clock
        )

    def is_alive(self) -> bool:
        """False only if it is known to have ended; one on another machine counts as alive."""
        if self.host != socket.gethostname():
            return True
        try:
            same = abs(self.of(self.pid).born - self.born) < 2
            return same and psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def __str__(self) -> str:
        return f"process {self.pid} of {self.user} on {self.host}"


class State(BaseModel):
    """The phase of a campaign, with its cause. The rows, not this, say what was measured."""

    phase: Phase = "idle"
    detail: str = ""
    since: float = Field(default_factory=time.time)
    process: Process = Field(default_factory=Process.of)
    votes_until: float | None = None
    """While it waits for votes, the moment at which it goes on without."""
    stage: int | None = None
    """The follow-up stage under way, from 1."""
    left_open: list[str] = []
    """What may still be open or moving at the instrument, in words. Empty once it is safe."""
    instrument: dict[str, Any] | None = None
    """The settings with which to make it safe, for as long as anything is left open."""


def _file(store: Path) -> Path:
    return top_store(store) / SIDE / "state.json"


def write_state(store: Path, state: State) -> None:
    """Replace the state."""
    durable.write_bytes(_file(store), state.model_dump_json().encode())


def update_state(store: Path, **changes: Any) -> None:
    """Change part of the state, if the disk allows: a campaign never ends for want of it."""
    with logging_errors(store, "recording the state"):
        write_state(store, read_state(store).model_copy(update=changes))


def set_state(
    store: Path, phase: Phase, detail: str = "", votes_until: float | None = None
) -> None:
    """Record what this process is doing. What was left open stays on record."""
    now = {"since": time.time(), "process": Process.of()}
    update_state(store, phase=phase, detail=detail, votes_until=votes_until, **now)


def note_open(store: Path, instrument: "InstrumentSettings") -> None:
    """Record how to make an instrument safe, before anything at it is opened, moved or set."""
    if not instrument.stand_in:
        parts = [*instrument.closing, "a move of the stage", "the detector's settings"]
        changes = {"left_open": parts, "instrument": instrument.model_dump(mode="json")}
        write_state(store, read_state(store).model_copy(update=changes))


def read_state(store: Path) -> State:
    """The last recorded state; `interrupted` if its process died without a word."""
    try:
        state = State.model_validate_json(_file(store).read_bytes())
    except (FileNotFoundError, ValueError):
        return State()
    if state.phase in ACTIVE and not state.process.is_alive():
        state.phase, state.detail = "interrupted", f"{state.process} died; run it again to resume"
        state.votes_until = None
    return state
