"""Keep up with a store for the live page, only while somebody asks, and at a bounded cost.

The facts and the model are kept apart, so that a new measurement never waits for a slow fit.
"""

import logging
import shlex
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..campaign.store import side_readings
from ..campaign.store.columns import SIDE
from ..campaign.store.paths import report_path
from ..campaign.store.reader import StoreReader
from ..campaign.store.stages import read_links
from ..campaign.store.state import State, read_state
from .beliefs import read_beliefs
from .facts import read_facts, read_rows, settled
from .packing import pack_spectra
from .pictures import pack_frames, pack_survey

if TYPE_CHECKING:
    from ..campaign.follow import Follower

logger = logging.getLogger(__name__)

MODEL_SHARE = 0.2
"""The most of one core that the model's maps may take; the campaign needs the machine."""
LONGEST_TRUSTED = 10
"""Seconds after which the store is read again though nothing seems to have changed."""
GROWING = ("status", f"{SIDE}/events", f"{SIDE}/inbox")
"""The folders of a store that change with each row and each event."""
VISITS = f"{SIDE}/{side_readings.FOLDER}"


def _describe_run(store: Path, state: State) -> dict[str, Any]:
    """What only the live page needs. A time left does not depend on the browser's clock."""
    until = state.votes_until if state.phase == "waiting" else None
    return {
        "since": state.since,
        "secondsToVote": None if until is None else max(0, until - time.time()),
        "report": str(report_path(store)),
        "watch": shlex.join(["labscout", "watch", str(store)]),
    }


class Feed:
    """The newest content of a store's page. Any thread may call it."""

    def __init__(self, store: Path) -> None:
        self._reader = StoreReader(store)
        self._facts_lock, self._model_lock = threading.Lock(), threading.Lock()
        self._facts: dict[str, Any] = {}
        self._rows: list[dict[str, Any]] = []
        self._edition = self._stamp = ""
        self._known = self._modelled = ""
        """The rows and events that the facts hold, and those that the beliefs were made from."""
        self._follower: Follower | None = None
        self._beliefs: dict[str, Any] = {"version": "none"}
        self._rest_until = 0.0

    def _changed(self, *names: str) -> str:
        """When each of these files or folders of the store last changed."""
        paths = (self._reader.path / name for name in names)
        return "-".join(str(path.exists() and path.stat().st_mtime_ns) for path in paths)

    def facts(self, edition: str, start: int) -> dict[str, Any]:
        """The facts, and the rows lacking from a page that has `start` of this edition.

        The edition changes when old rows may have: a campaign resumed with other features, say.
        """
        with self._facts_lock:
            current = self._changed("zarr.json", f"{SIDE}/plan.npz")
            activity = self._changed(SIDE, *GROWING)
            links = read_links(self._reader.path)
            folders = [f"{one.path}/{name}" for one in links for name in (*GROWING, VISITS)]
            beside = self._changed(VISITS, *folders)
            state = read_state(self._reader.path)
            spell = time.monotonic() // LONGEST_TRUSTED
            stamp = f"{current} {activity} {beside} {state.phase} {spell}"
            if stamp != self._stamp:
                self._reader = self._reader.reopened()
                kept = self._rows[: settled(self._rows)] if current == self._edition else []
                self._rows = kept + read_rows(self._reader, len(kept))
                self._facts = read_facts(self._reader)
                self._edition, self._stamp = current, stamp
                said = self._facts["events"]
                taken = sum(not event["waiting"] for event in said)
                self._known = f"{current} {settled(self._rows)} {taken} {len(said)} {beside}"
            start = start if edition == current else 0
            return {
                "edition": current,
                "facts": self._facts,
                "run": _describe_run(self._reader.path, state),
                "start": start,
                "rows": self._rows[start:],
                "settled": settled(self._rows),
            }

    def spectra(self, steps: list[int]) -> dict[str, Any]:
        """The spectra of those of the steps that have one."""
        return pack_spectra(*self._stored(steps))

    def frames(self, steps: list[int]) -> dict[int, dict[str, Any]]:
        """The frames of those of the steps that have any."""
        return pack_frames(*self._stored(steps))

    def survey(self) -> dict[str, Any] | None:
        """The survey image, if the campaign has one."""
        from ..campaign.plan import Plan

        return pack_survey(Plan.load(self._reader.path))

    def _stored(self, steps: list[int]) -> tuple[StoreReader, list[int]]:
        """A reader, and those of the steps that it has."""
        reader = self._reader
        if max(steps, default=0) >= reader.count:  # the beliefs can be newer than the facts
            reader = reader.reopened()
        return reader, [step for step in steps if 0 <= step < reader.count]

    @contextmanager
    def follower(self) -> Iterator["Follower"]:
        """The store's search, up to date, for the caller's use alone."""
        from ..campaign.follow import Follower  # loads the model, which an unopened page can spare

        with self._model_lock:
            # One that failed half-way through catching up is not used again.
            follower, self._follower = self._follower, None
            if follower:
                follower.refresh()
            self._follower = follower or Follower(self._reader.path)
            yield self._follower

    def beliefs(self) -> dict[str, Any]:
        """The model's maps and regions. If they fail, the last good ones with the `error`."""
        stamp = self._known
        if stamp == self._modelled or time.monotonic() < self._rest_until:
            return self._beliefs
        began, self._rest_until = time.thread_time(), float("inf")
        try:
            with self.follower() as follower:
                self._beliefs = read_beliefs(follower) | {
                    "version": stamp,
                    "requests": follower.search.requests,
                    "eventsTaken": len(follower.events),
                }
        except Exception as error:
            logger.debug("The live page's maps failed", exc_info=True)
            self._beliefs = self._beliefs | {"version": stamp, "error": str(error) or repr(error)}
        self._modelled = stamp
        self._rest_until = time.monotonic() + (time.thread_time() - began) * (1 / MODEL_SHARE - 1)
        return self._beliefs
