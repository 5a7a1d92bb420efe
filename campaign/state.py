"""What the process that runs a campaign is doing, for others to read."""

import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import psutil
from pydantic import BaseModel, Field

from . import durable
from .record import SIDE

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
    left_open: list[str] = []
    """What may still be open or moving at the instrument, in words. Empty once it is safe."""
    regions: list[dict[str, Any]] = []
    """The regions found, as of the end of the last run."""


def write_state(store: Path, state: State) -> None:
    """Record the state, if the disk allows: a campaign never ends for want of it."""
    with suppress(OSError):
        durable.write_bytes(store / SIDE / "state.json", state.model_dump_json().encode())


def read_state(store: Path) -> State:
    """The last recorded state; `interrupted` if its process died without a word."""
    try:
        state = State.model_validate_json((store / SIDE / "state.json").read_bytes())
    except (FileNotFoundError, ValueError):
        return State()
    if state.phase in ACTIVE and not state.process.is_alive():
        state.phase, state.detail = "interrupted", f"{state.process} died; run it again to resume"
    return state
