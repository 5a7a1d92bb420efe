"""Who may move an axis: locks, holds and notes, as files that every account on a machine shares.

All are kept per PV name, so they bind every campaign that names the same motor.
"""

import getpass
import os
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from .errors import Held, Refusal

SHARED_FOLDER = "/var/tmp/labscout-locks"


class Claims:
    """The files of some axis PVs."""

    def __init__(self, pvs: Iterable[str]) -> None:
        self._pvs = sorted(pvs)
        self._folder = Path(os.environ.get("LABSCOUT_LOCKS") or SHARED_FOLDER)
        self._unsaved_hold: str | None = None

    @contextmanager
    def locked(self, holder: str) -> Iterator[None]:
        """Keep other campaigns off these PVs. The locks end with the process, however it ends."""
        with ExitStack() as stack:
            for pv in self._pvs:
                self._make_folder()
                lock = FileLock(self._path(pv, "lock"), mode=0o666, thread_local=False)
                try:
                    stack.enter_context(lock.acquire(timeout=0))
                except Timeout:
                    other = self.read(pv, "holder") or "another campaign"
                    raise Refusal(f"{pv} is in use by {other}") from None
                self.write(pv, "holder", f"{holder} ({getpass.getuser()}, process {os.getpid()})")
            yield

    @property
    def hold(self) -> str | None:
        """Why these axes wait for a person, if they do."""
        reasons = (self.read(pv, "hold") for pv in self._pvs)
        return next((reason for reason in reasons if reason is not None), self._unsaved_hold)

    def place_hold(self, reason: str) -> Held:
        """Hold every axis, and give the error to raise. An earlier hold's reason stands."""
        if self.hold is None:
            reason += f" ({time.strftime('%Y-%m-%d %H:%M:%S')})"
            try:
                for pv in self._pvs:
                    self.write(pv, "hold", reason, sync=True)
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
            for pv in self._pvs:
                self.remove(pv, "note")
                self.remove(pv, "lost")
            for pv in self._pvs:
                self.remove(pv, "hold")
        return reason

    def read(self, pv: str, kind: str) -> str | None:
        """The text of one of a PV's files, if it exists."""
        try:
            return self._path(pv, kind).read_text("utf-8")
        except FileNotFoundError:
            return None

    def write(self, pv: str, kind: str, text: str, *, sync: bool = False) -> None:
        """Replace one of a PV's files in a single step, whichever account made it."""
        self._make_folder()
        draft = self._folder / f".{uuid.uuid4().hex}"
        try:
            with draft.open("x", encoding="utf-8") as file:
                os.fchmod(file.fileno(), 0o644)
                file.write(text)
                file.flush()
                if sync:
                    os.fsync(file.fileno())
            draft.replace(self._path(pv, kind))
        except OSError:
            draft.unlink(missing_ok=True)
            raise

    def remove(self, pv: str, kind: str) -> None:
        """Delete one of a PV's files."""
        self._path(pv, kind).unlink(missing_ok=True)

    def _path(self, pv: str, kind: str) -> Path:
        return self._folder / f"{quote(pv, safe='')}.{kind}"

    def _make_folder(self) -> None:
        with suppress(FileExistsError):
            self._folder.mkdir(parents=True)
            self._folder.chmod(0o777)  # Not sticky: one account lifts another's hold.


class PrivateClaims(Claims):
    """The same for a stand-in, which nobody else can reach: kept in memory."""

    def __init__(self, pvs: Iterable[str]) -> None:
        super().__init__(pvs)
        self._texts: dict[tuple[str, str], str] = {}

    def read(self, pv: str, kind: str) -> str | None:
        return self._texts.get((pv, kind))

    def write(self, pv: str, kind: str, text: str, *, sync: bool = False) -> None:
        self._texts[pv, kind] = text

    def remove(self, pv: str, kind: str) -> None:
        self._texts.pop((pv, kind), None)
