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
from ..search import Pick, Search, Travel
from ..spectra import Extracted, SpectralMap
from . import events, follow
from .config.schema import CampaignSettings
from .derived import DerivedColumns, status_of
from .dial import Dial
from .doses import Doses
from .identity import exposure_fact, refuse_changes, refuse_other_signals
from .measurements import MAX_STORED_VALUES, from_reading, make_features
from .plan import Plan, save_checkpoint
from .rows import Rows, not_blank
from .second_look import next_look, reason_for
from .store.columns import NOTE, SUGGESTION
from .store.log import logging_errors
from .store.reader import OK, StoreReader
from .store.writer import StoreWriter
from .suggestions import planned_point
from .upkeep import Upkeep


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
        self.dial = Dial.of(settings, identity)
        self.budget = self.dial.budget(settings.budget)
        self.doses = Doses(settings.dose, self.dial.dose(), plan.inputs, reader)
        self.upkeep = Upkeep(settings, reader)
        self._target = np.empty(0)
        self._last_point = reader.column("target", reader.count - 1)[0] if reader.count else None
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
    def is_spent(self) -> bool:
        """Whether the budget is."""
        return self.budget.used(self.rows.spent) >= 1

    @property
    def most_steps(self) -> int:
        """How many steps the search and the memory can hold, however short they are."""
        signals = (self.rows.signals.get(name) for name in self.settings.used_spectra)
        channels = max((one.shape[-1] for one in signals if one and one.shape), default=1)
        return min(self.plan.most_steps, MAX_STORED_VALUES // channels)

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
        self.dial = Dial.of(self.settings, self.identity)
        self.budget = self.dial.budget(self.settings.budget)
        self._store.publish(identity=self.identity, **self.budget.attributes())
        plan = replace(self.plan.within(self.budget), travel=travel)
        if (plan.travel, plan.options) != (self.plan.travel, self.plan.options):
            self.plan = plan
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
        for spectra in features.by_signal.values() if features and not self.is_spent else ():
            if look := next_look(self.settings, spectra, self.search, self.log, replayed):
                with suppress(OSError):  # on a full disk, it is asked for at a later step
                    events.deliver(self.path, look)
                self.take_events()

    def dose_of(self, seconds: float | None) -> float:
        """The dose of a measurement of this length, with any that must be taken before it."""
        first = self.upkeep.offset_exposures(self.dial, seconds)
        return sum(self.dial.dose(one, 1) for one in first) + self.dial.dose(
            *self.dial.setting(seconds)
        )

    def spare(self, point: np.ndarray) -> None:
        """Keep the search off a spot whose dose has reached the limit."""
        events.deliver(self.path, self.doses.exclusion(point))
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
        seconds: float | None = None,
        suggestion: int | None = None,
        note: str = "",
    ) -> None:
        """Note where the next measurement is to be, why, and how long unless it is a full one."""
        self._target, reason = np.array(point, dtype=float), self.reason_for(point, reason)
        self._suggestion = suggestion
        size = np.nan if interest is None else interest
        told = not_blank({SUGGESTION: suggestion, NOTE: note})
        columns = {"target": point, "reason": reason, "interest": size, **told}
        share = self.dial.share(seconds)
        self.rows.begin(columns, share, self._simulated_time(share))

    def _simulated_time(self, share: float) -> float | None:
        """The seconds that a replayed step stands for, if the campaign goes by the clock."""
        instrument, travel = self.settings.instrument, self.plan.travel
        if not (instrument and instrument.replay) or self.budget.counts_steps:
            return None
        seconds = share * self.dial.full + self.dial.overhead
        if travel and self._last_point is not None:
            seconds += float(Travel(**travel).moving(self._last_point, self._target))
        return seconds

    def record(self, reading: Reading) -> None:
        """Commit a reading's raw signals. When this returns, no kill can lose them."""
        self.rows.record(reading)

    def extract(self, reading: Reading) -> Extracted:
        """The features of a recorded reading."""
        measurement = from_reading(self.settings, self._target, reading, self.upkeep.background)
        return self._derived.extract(self.count, measurement, self.rows.signals)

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
        timing, self._last_point = (self.rows.share, self.rows.seconds), self._target
        self.plan.tell(search, point, found.values, found.corrected, bounded, planned, *timing)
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
