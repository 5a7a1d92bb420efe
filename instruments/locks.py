"""Who may move an axis: locks, holds and notes, as files that every account on a machine shares.

All are kept by lock name, such as a motor's PV, so they bind every campaign that names that motor.
"""

import fcntl
import getpass
import os
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from ..common.flock import has_flock
from .epics.names import PVA
from .errors import Held, Refusal

SHARED_FOLDER = "/var/tmp/labscout-locks"


class LockFiles:
    """The lock, hold and note files of some axes, by their lock names."""

    def __init__(self, names: Iterable[str]) -> None:
        self._own = sorted(names)
        self._folder = Path(os.environ.get("LABSCOUT_LOCKS") or SHARED_FOLDER)
        self._unsaved_hold: str | None = None
        self._holding: tuple[ExitStack, str] | None = None
        self._taken: set[Path] = set()
        self._records: dict[str, str] = {}

    @contextmanager
    def locked(self, holder: str, detectors: Iterable[str] = ()) -> Iterator[None]:
        """Keep other campaigns off these axes and detectors, for as long as the process lasts."""
        with ExitStack() as stack:
            stack.callback(self._taken.clear)
            stack.callback(setattr, self, "_holding", None)
            self._holding = stack, holder
            for name in [*self._own, *sorted(detectors)]:
                self._take(name)
            yield

    def include(self, name: str, record: str) -> None:
        """Also lock and hold the record that an axis turns out to move, or raise Refusal.

        It is noted beside the locks, for processes that know the axis only by its `name`.
        """
        if self._holding and self._records.get(name) != record:
            self._records[name] = record
            if (self.read(name, "record") or name) != record:
                self.write(name, "record", record)
            self._noted[name] = record
        self.confirm()

    def confirm(self) -> None:
        """Raise Refusal if another campaign has a record that one of these axes moves."""
        for record in self._records.values():
            self._take(record)

    def _take(self, name: str) -> None:
        if not self._holding or (path := self._path(name, "lock")) in self._taken:
            return
        stack, holder = self._holding
        self._make_folder()
        if not has_flock(self._folder):
            raise Refusal(
                f"{self._folder} is on a disk without `flock`: set LABSCOUT_LOCKS to a "
                "folder on a local disk"
            )
        try:
            stack.enter_context(FileLock(path, mode=0o666, thread_local=False).acquire(timeout=0))
        except Timeout:
            other = self.read(name, "holder") or "another campaign"
            raise Refusal(f"{name} is in use by {other}") from None
        self._taken.add(path)
        self.write(name, "holder", f"{holder} ({getpass.getuser()}, process {os.getpid()})")

    @cached_property
    def _noted(self) -> dict[str, str | None]:
        """The record behind each axis, as the last campaign found it."""
        return {name: self.read(name, "record") for name in self._own}

    @property
    def _names(self) -> list[str]:
        return list(dict.fromkeys([*self._own, *filter(None, self._noted.values())]))

    def try_process_lock(self, name: str) -> int | None:
        """A descriptor that holds a lock until every process that inherits it has closed it."""
        self._make_folder()
        descriptor = os.open(self._path(name, "process"), os.O_RDONLY | os.O_CREAT, 0o444)
        with suppress(PermissionError):  # Another account made it, and has seen to this.
            os.fchmod(descriptor, 0o444)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        return descriptor

    @property
    def hold(self) -> str | None:
        """Why these axes wait for a person, if they do."""
        reasons = (self.read(name, "hold") for name in self._names)
        return next((reason for reason in reasons if reason is not None), self._unsaved_hold)

    def place_hold(self, reason: str) -> Held:
        """Hold every axis, and give the error to raise. An earlier hold's reason stands."""
        if self.hold is None:
            reason += f" ({time.strftime('%Y-%m-%d %H:%M:%S')})"
            try:
                for name in self._names:
                    self.write(name, "hold", reason, sync=True)
            except OSError:  # A full disk must not let the stage move on.
                self._unsaved_hold = reason
        return Held(self.hold)

    def refuse_if_held(self) -> None:
        """Raise Held if there is a hold."""
        if (reason := self.hold) is not None:
            raise Held(reason)

    def lift_hold(self) -> str | None:
        """Accept the axes as they stand. Gives the reason of the hold, if there was one."""
        if (reason := self.hold) is not None:
            self._unsaved_hold = None
            for name in self._names:
                self.remove(name, "note")
                self.remove(name, "lost")
            for name in self._names:
                self.remove(name, "hold")
        return reason

    def read(self, name: str, kind: str) -> str | None:
        """The text of one of a name's files, if it exists."""
        try:
            return self._path(name, kind).read_text("utf-8")
        except FileNotFoundError:
            return None

    def write(self, name: str, kind: str, text: str, *, sync: bool = False) -> None:
        """Replace one of a name's files in a single step, whichever account made it."""
        self._make_folder()
        draft = self._folder / f".{uuid.uuid4().hex}"
        try:
            with draft.open("x", encoding="utf-8") as file:
                os.fchmod(file.fileno(), 0o644)
                file.write(text)
                file.flush()
                if sync:
                    os.fsync(file.fileno())
            draft.replace(self._path(name, kind))
        except OSError:
            draft.unlink(missing_ok=True)
            raise

    def remove(self, name: str, kind: str) -> None:
        """Delete one of a name's files."""
        self._path(name, kind).unlink(missing_ok=True)

    def _path(self, name: str, kind: str) -> Path:
        return self._folder / f"{quote(name.removeprefix(PVA), safe='')}.{kind}"

    def _make_folder(self) -> None:
        with suppress(FileExistsError):
            self._folder.mkdir(parents=True)
            self._folder.chmod(0o777)  # Not sticky: one account lifts another's hold.


class MemoryLockFiles(LockFiles):
    """Holds and notes kept in memory, for a stand-in that nobody else can reach."""

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__(names)
        self._texts: dict[tuple[str, str], str] = {}

    def read(self, name: str, kind: str) -> str | None:
        return self._texts.get((name, kind))

    def write(self, name: str, kind: str, text: str, *, sync: bool = False) -> None:
        self._texts[name, kind] = text

    def remove(self, name: str, kind: str) -> None:
        self._texts.pop((name, kind), None)


class OwnNotes(MemoryLockFiles):
    """Notes that last only as long as this process, beside holds that are shared as usual."""

    def __init__(self, shared: LockFiles) -> None:
        super().__init__([])
        self._shared = shared

    def place_hold(self, reason: str) -> Held:
        return self._shared.place_hold(reason)
