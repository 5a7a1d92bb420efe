"""An open campaign: its store and its search, kept in step with each other."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..instruments import Reading, SpectralAxis
from ..search import Search
from ..spectra import Extracted, SpectralMap
from ..spectra.joint import JointExtractor, Raw
from . import events, follow
from .build import make_extractor
from .config.schema import CampaignSettings
from .derived import derived_columns, outdated_columns, status_of
from .identity import refuse_changes, refuse_other_axis
from .plan import Plan, save_checkpoint
from .second_look import next_look, second_looks
from .store.log import logging_errors
from .store.reader import MEASURED, OK, StoreReader
from .store.writer import StoreWriter


class Campaign:
    """A step is `begin_step`, then `record` and `finish_step`, or `fail`. Each can be repeated."""

    def __init__(
        self,
        settings: CampaignSettings,
        plan: Plan,
        reader: StoreReader,
        store: StoreWriter,
        identity: dict[str, Any],
        recorded: SpectralMap | None,
    ) -> None:
        self.settings, self.plan, self.identity, self.recorded = settings, plan, identity, recorded
        self._store, self._saved = store, -1
        self.count, self.axis = reader.count, reader.spectral_axis()
        self._spectra = None if self.axis is None else self._new_spectra(self.axis)
        self._target = np.empty(0)
        self._keeps_repeats = False
        self._is_search_outdated = False
        """Whether a revision has begun, and may have changed rows that the search was told."""
        self.seconds = _measuring_time(reader)
        """The time spent on all steps so far, waits left out."""
        self.timed_from = time.time()
        """The moment from which the next step's time counts."""
        self.calibration: dict[str, Any] | None = reader.attrs.get("calibration")
        """What the motors' positions meant when the rows were taken, such as their offsets."""
        self.damage = ""
        """Any spectra that the disk has lost, in words."""
        self.log = events.read_log(self.path)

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

    def _new_spectra(self, axis: np.ndarray) -> JointExtractor:
        return JointExtractor(make_extractor(self.settings, axis))

    def extract_stored(self, reader: StoreReader) -> None:
        """On opening, go over every stored spectrum and correct the columns that derive from it.

        A dark spectrum or a user's function can change without the campaign file changing.
        """
        found = self._spectra.extract_all(reader.raw_spectra()) if self._spectra else {}
        self._rewrite(reader, found)

    def check_instrument(
        self, exposure: float | None, axis: SpectralAxis, travel: dict[str, Any] | None
    ) -> None:
        """Take in what only the instrument knows. Refuses one that does not fit the store."""
        refuse_changes(self.path, self.identity, {"exposure": exposure})
        refuse_other_axis(self.path, self.axis, axis.values)
        if axis.values is not None:
            make_extractor(self.settings, axis.values)
        self.identity["exposure"] = exposure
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
        taken = self._take_inbox()
        if not self.settings.is_manual:  # A person may yet tell more; `suggest` asks for them.
            self.ask_for_second_look()
        return taken

    def _take_inbox(self) -> list[events.Logged]:
        search, taken = self.search, []
        with suppress(OSError):  # on a full disk, what is left stays in the inbox
            taken.extend(events.take_inbox(self.path, self.count))
        self.log.extend(taken)
        follow.apply(search, taken)
        return taken

    def ask_for_second_look(self) -> None:
        """Request a measurement that tells whether a spike that matters is a line, if one does."""
        spectra, replayed = self._spectra, self.recorded is not None
        if spectra and (look := next_look(self.settings, spectra, self.search, self.log, replayed)):
            with suppress(OSError):  # on a full disk, it is asked for at a later step
                events.deliver(self.path, look)
            self._take_inbox()

    def reason_for(self, point: np.ndarray, reason: str) -> str:
        """The search's reason for a pick, unless the campaign itself requested the point."""
        looks = second_looks(self.log) if reason == "requested" else []
        for since, look in reversed(looks):
            if self.search.space.same(np.array(look.point), point):
                told = self.stored().column("target", since) if since < self.count else []
                return reason if any(np.array_equal(point, one) for one in told) else look.note
        return reason

    def begin_step(self, point: np.ndarray, reason: str, interest: int | None = None) -> None:
        """Note where the next measurement is to be, and why."""
        if self.count >= self._store.capacity:
            self._store.grow(self.count + 1)
            self._store.publish()
        self._target, reason = np.array(point, dtype=float), self.reason_for(point, reason)
        size = np.nan if interest is None else interest
        self._store.write_behind(self.count, {"target": point, "reason": reason, "interest": size})

    def record(self, reading: Reading, axis: SpectralAxis) -> None:
        """Commit a raw spectrum. When this returns, no kill can lose it."""
        if self.axis is None:
            labels = {"long_name": axis.name, "units": axis.units}
            self._store.constant("spectral_axis", "channel", reading.axis, float, **labels)
            channels = ("channel", len(reading.axis))
            self._store.declare("spectrum", float, channels, coordinates="spectral_axis")
            self._store.declare("saturated", bool, channels)
            self._store.publish()
            self.axis = reading.axis
        own = ("spectrum", "saturated", "position", "started", "ended", "monitor")
        columns = {name: getattr(reading, name) for name in own}
        columns |= {"live_share": reading.live, **reading.logged}
        if (lowest := _lowest_repeat(reading)) is not None:
            columns["lowest_repeat"] = lowest
            if not self._keeps_repeats:
                self._store.catch_up()
                self._store.declare("lowest_repeat", float, ("channel", len(lowest)))
                self._store.publish()
                self._keeps_repeats = True
        self._commit(_not_blank(columns), MEASURED)

    def extract(self, reading: Reading) -> Extracted:
        """The features of a recorded spectrum."""
        assert self.axis is not None
        spectra = self._spectra = self._spectra or self._new_spectra(self.axis)
        lowest = _lowest_repeat(reading)
        raw = Raw(self._target, reading.spectrum, reading.saturated, divisor(reading), lowest)
        spectra.add(self.count, raw)
        return spectra.extract(self.count, raw)

    def finish_step(
        self, point: np.ndarray, found: Extracted, reading: Reading | None = None
    ) -> bool:
        """Store the step's features and tell the search. Says whether the step succeeded."""
        self._revise()
        search = self.search
        status = str(status_of(self.settings, found.values))
        columns = _not_blank(derived_columns(found))
        if reading:
            self._store.write_behind(self.count, columns, status)
        else:
            self._commit(columns | {"ended": time.time()}, status)
        self.count += 1
        bounded = not found.lower_bounds.isdisjoint(self.settings.objectives)
        self.plan.tell(search, point, found.values, reading and reading.spectrum, bounded)
        return status == OK

    def _commit(self, columns: dict[str, Any], status: str) -> None:
        now = time.time()
        seconds = max(0.0, now - self.timed_from)
        self._store.write(self.count, columns | {"measuring_time": seconds}, status)
        self.seconds, self.timed_from = self.seconds + seconds, now

    def _revise(self) -> None:
        """Correct the earlier rows whose spikes the newest spectrum has shown to be lines or rays.

        A resume does the same, so a kill part of the way through changes nothing.
        """
        if not (spectra := self._spectra) or not spectra.outdated:
            return
        reader = self.stored().first(self.count)
        found = {
            step: spectra.extract(step, next(reader.raw_spectra(step, step + 1)))
            for step in sorted(spectra.outdated)
        }
        self._is_search_outdated |= bool(outdated_columns(reader, self.settings, found))
        if self._is_search_outdated:
            self._rewrite(reader, found)
            self.plan.save(self.path)  # Whatever follows the store starts over at this.
            vars(self).pop("search", None)
            self._saved, self._is_search_outdated = -1, False
        spectra.outdated.clear()

    def _rewrite(self, reader: StoreReader, found: Mapping[int, Extracted]) -> None:
        outdated = outdated_columns(reader, self.settings, found)
        status = outdated.pop("status", None)
        self._store.write(slice(0, reader.count), outdated, status)

    def fail(self, point: np.ndarray, why: str) -> None:
        """Store the step as failed, with its reason."""
        self.finish_step(point, Extracted({}, problems={"measurement": why}))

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


def _measuring_time(reader: StoreReader) -> float:
    """The seconds spent on a store's rows. Of rows that do not say, only the exposures count."""
    if not reader.count:
        return 0.0
    seconds = reader.column("ended") - reader.column("started")
    if "measuring_time" in reader.arrays:
        seconds = np.fmax(seconds, reader.column("measuring_time"))
    return float(np.nansum(seconds))


def divisor(reading: Reading) -> float:
    """What a spectrum is divided by: the monitor, and the detector's share of live time."""
    return (reading.monitor or 1.0) * (reading.live or 1.0)


def _lowest_repeat(reading: Reading) -> np.ndarray | None:
    """Each channel's least value over the repeats: a line is in it, and a cosmic ray is not.

    One exposure says nothing of that, nor do the identical repeats of a recording.
    """
    repeats = reading.repeats
    if repeats is None or all(np.array_equal(one, repeats[0], True) for one in repeats[1:]):
        return None
    return repeats.min(axis=0)


def _not_blank(columns: Mapping[str, Any]) -> dict[str, Any]:
    """A row starts blank, and most of its marks and messages stay so."""
    return {
        name: value
        for name, value in columns.items()
        if np.asarray(value).dtype.kind in "fi" or np.any(value)
    }
