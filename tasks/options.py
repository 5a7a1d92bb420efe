"""What a run is told besides its campaign file, and what it answers."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ..campaign.budget import Budget, Spent
from ..campaign.store.state import Phase


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class RunOptions:
    """When a run is to end, and how it reaches people."""

    since: float = field(default_factory=time.time)
    """A `stop` given before this moment was meant for an earlier run."""
    deadline: float | None = None
    """No step starts after this moment."""
    unattended: bool = False
    """Wait for an instrument that does not answer at the start, rather than say so at once."""
    live_page: bool = True
    """Serve the live page for as long as the run lasts."""
    say: Callable[[str], None] = _ignore
    """Takes a line for the terminal or the log."""
    notify: Callable[[str, str], None] = _ignore
    """Takes the subject and body of a notice for a person who is not watching."""
    progress: Callable[[Path, Budget, Spent, float], None] = _ignore
    """Takes the store, its budget, what is spent and the dose: at the start and after each step."""


@dataclass(frozen=True)
class RunResult:
    """How a run of one sample ended."""

    store: Path | None
    phase: Phase
    detail: str
    report: Path | None = None

    @classmethod
    def of(cls, interruption: BaseException, detail: str) -> Self:
        """The ending of an interrupted run, led by any note that it could not be shut down."""
        return cls(None, "interrupted", "\n".join(getattr(interruption, "__notes__", [detail])))
