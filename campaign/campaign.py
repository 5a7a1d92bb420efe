"""An open campaign: its store and its search, kept in step with each other."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..common.signals import Description
from ..instruments import Reading
from ..search import Pick, Search
from ..spectra import Extracted, SpectralMap
from . import events, follow
from .config.schema import CampaignSettings
from .derived import DerivedColumns, status_of
from .identity import exposure_fact, refuse_changes, refuse_other_signals
from .measurements import make_features
from .plan import Plan, save_checkpoint
from .rows import Rows, not_blank
from .second_look import next_look, reason_for
from .store.columns import NOTE, SUGGESTION
from .store.log import logging_errors
from .store.reader import OK, StoreReader
from .store.writer import StoreWriter
from .suggestions import planned_point


class Campaign:
    """A step is `begin_step`, then `record` and `finish_step`, or `fail`. Each can be repeated."""

    def __init__(
        self,
        settings: CampaignSettings,
        plan: Plan,
        reader: StoreReader,
        store: StoreWriter,
        derived: DerivedColumns,
        identity: dict[str, Any],
        recorded: SpectralMap | None,
    ) -> None:
        self.settings, self.plan, self.identity, self.recorded = settings, plan, identity, recorded
        self.rows, self._derived = Rows(store, reader), derived
        self._store, self._saved = store, -1
        self._target = np.empty(0)
        self._suggestion: int | None = None
        self.calibration: dict[str, Any] | None = reader.attrs.get("calibration")
        """What the motors' positions meant when the rows were taken, such as their offsets."""
        self.damage = reader.damage_report()
        """Any spectra that the disk has lost, in words."""
        self.log = events.read_log(self.path)

    @property
    def count(self) -> int:
        """How many steps are finished."""
        return self.rows.count

    @property
    def path(self) -> Path:
        """Where the store is now."""
        return self._store.path

    @cached_property
    def search(self) -> Search:
        """The search, as the store's rows and events have made it."""
        follower = follow.Follower(self.path)
        self.log = follower.events
        return follower.search

    @property
    def commands(self) -> list[events.Logged]:
        """The log that holds people's `pause`, `resume` and `stop`."""
        return self.log

    def ask(self) -> Pick:
        """The next point. Raises Exhausted if there is none."""
        return self.search.ask()

    def publish(self, **attributes: Any) -> None:
        """Set attributes of the store."""
        self._store.publish(**attributes)

    def expected_signals(self) -> dict[str, Description]:
        """What earlier rows were taken with, and so every later one must be."""
        return {
            name: replace(
                self.rows.signals.get(name) or Description(detector.dimensions),
                exposure=self.identity.get(exposure_fact(name)),
            )
            for name, detector in self.settings.signals.items()
        }

    def check_instrument(
        self, signals: Mapping[str, Description], travel: dict[str, Any] | None
    ) -> None:
        """Take in what only the instrument knows. Refuses one that does not fit the store."""
        exposures = {exposure_fact(name): one.exposure for name, one in signals.items()}
        refuse_changes(self.path, self.identity, exposures)
        refuse_other_signals(self.path, self.rows.signals, signals)
        make_features(self.settings, signals)
        self.identity |= exposures
        self._store.publish(identity=self.identity)
        if travel != self.plan.travel:
            self.plan = replace(self.plan, travel=travel)
            self.plan.save(self.path)
            vars(self).pop("search", None)

    def keep_calibration(self, calibration: dict[str, Any] | None) -> None:
        """Store what the motors' positions mean from now on, or None to accept the next."""
        self._store.publish(calibration=calibration)
        self.calibration = calibration

    def take_inbox(self) -> list[events.Logged]:
        """Apply what people have said since the last step, and plan any second look."""
        taken = self.take_events()
        if not self.settings.is_manual:  # A person may yet tell more; `suggest` asks for them.
            self.ask_for_second_look()
        return taken

    def take_events(self) -> list[events.Logged]:
        """Apply what people have said since the last step."""
        search, taken = self.search, []
        with suppress(OSError):  # on a full disk, what is left stays in the inbox
            taken.extend(events.take_inbox(self.path, self.count))
        self.log.extend(taken)
        follow.apply(search, taken)
        return taken

    def ask_for_second_look(self) -> None:
        """Request a measurement that tells whether a spike that matters is a line, if one does."""
        features, replayed = self._derived.features, self.recorded is not None
        for spectra in features.by_signal.values() if features else ():
            if look := next_look(self.settings, spectra, self.search, self.log, replayed):
                with suppress(OSError):  # on a full disk, it is asked for at a later step
                    events.deliver(self.path, look)
                self.take_events()

    def reason_for(self, point: np.ndarray, reason: str) -> str:
        """The search's reason for a pick, unless the campaign itself requested the point."""
        if reason != "requested":
            return reason
        return reason_for(point, self.search, self.log, self.stored()) or reason

    def begin_step(
        self,
        point: np.ndarray,
        reason: str,
        interest: int | None = None,
        *,
        suggestion: int | None = None,
        note: str = "",
    ) -> None:
        """Note where the next measurement is to be, and why."""
        self._target, reason = np.array(point, dtype=float), self.reason_for(point, reason)
        self._suggestion = suggestion
        size = np.nan if interest is None else interest
        told = not_blank({SUGGESTION: suggestion, NOTE: note})
        self.rows.begin({"target": point, "reason": reason, "interest": size, **told})

    def record(self, reading: Reading) -> None:
        """Commit a reading's raw signals. When this returns, no kill can lose them."""
        self.rows.record(reading)

    def extract(self, reading: Reading) -> Extracted:
        """The features of a recorded reading."""
        return self._derived.extract(self.count, self._target, reading, self.rows.signals)

    def finish_step(
        self, point: np.ndarray, found: Extracted, reading: Reading | None = None
    ) -> bool:
        """Store the step's features and tell the search. Says whether the step succeeded."""
        if self._derived.revise(self.count):
            self.plan.save(self.path)  # Whatever follows the store starts over at this.
            vars(self).pop("search", None)
            self._saved = -1
            self._derived.revised()
        search, is_recorded = self.search, reading is not None
        status = str(status_of(self.settings, found.values, found.corrected is not None))
        self._derived.declare(self.rows.signals)
        columns = self._derived.columns(found, is_recorded=is_recorded)
        self.rows.finish(columns, status, is_recorded=is_recorded)
        bounded = not found.lower_bounds.isdisjoint(self.settings.objectives)
        planned = planned_point(self.log, self._suggestion)
        self.plan.tell(search, point, found.values, found.corrected, bounded, planned)
        return status == OK

    def fail(self, point: np.ndarray, why: str) -> None:
        """Store the step as failed, with its reason."""
        self.finish_step(point, Extracted({}, problems={"measurement": why}))

    def replace_note(self, step: int, note: str) -> None:
        """Store other words with a finished step."""
        self._store.write(step, {NOTE: note})

    def stored(self) -> StoreReader:
        """The store, once every write has reached it."""
        self._store.catch_up()
        return StoreReader(self.path)

    @property
    def has_unsaved_fit(self) -> bool:
        """Whether a refit has taken effect since the last checkpoint."""
        checkpoint = self.search.checkpoint()
        return checkpoint is not None and checkpoint[0] != self._saved

    def save_checkpoint(self) -> None:
        """Keep the last refit. Failing to costs only time, at the next resume."""
        if self.has_unsaved_fit and (checkpoint := self.search.checkpoint()):
            self._saved = checkpoint[0]
            with logging_errors(self.path, "saving a checkpoint"):
                save_checkpoint(self.path, *checkpoint)
