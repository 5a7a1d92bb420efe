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
from . import events, follow
from .derived import derived_columns, status_of
from .identity import refuse_changes, refuse_other_axis
from .plan import Plan, save_checkpoint
from .planning import make_extractor
from .record import MEASURED, OK, Record
from .schema import Settings
from .state import Phase, State, write_state
from .store import Store


class Campaign:
    """A step is `aim`, then `record` and `conclude`, or `fail`. One that raised can be repeated."""

    def __init__(
        self,
        settings: Settings,
        plan: Plan,
        record: Record,
        store: Store,
        identity: dict[str, Any],
        recorded: SpectralMap | None,
    ) -> None:
        self.settings, self.plan, self.identity, self.recorded = settings, plan, identity, recorded
        self._store, self._saved = store, -1
        self.count, self.axis = record.count, record.spectral_axis()
        self.extractor = None if self.axis is None else make_extractor(settings, self.axis)
        self.abandoned = record.abandoned_target()
        """Where a killed run may have left the stage heading."""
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

    def meet(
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

    def take_inbox(self) -> list[events.Logged]:
        """Apply what people have said since the last step."""
        search, taken = self.search, []
        with suppress(OSError):  # on a full disk, what is left stays in the inbox
            taken.extend(events.take_inbox(self.path, self.count))
        self.log.extend(taken)
        follow.apply(search, taken)
        return taken

    def aim(self, point: np.ndarray, reason: str, interest: int | None = None) -> None:
        """Note where the next measurement is to be, and why."""
        if self.count >= self._store.capacity:
            self._store.grow(self.count + 1)
            self._store.publish()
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
        columns = {name: getattr(reading, name) for name in own} | reading.logged
        self._store.write(self.count, _not_blank(columns), MEASURED)

    def extract(self, reading: Reading) -> Extracted:
        """The features of a recorded spectrum."""
        assert self.axis is not None
        self.extractor = self.extractor or make_extractor(self.settings, self.axis)
        return self.extractor(
            reading.spectrum, saturated=reading.saturated, monitor=reading.monitor
        )

    def conclude(self, point: np.ndarray, found: Extracted, reading: Reading | None = None) -> bool:
        """Store the step's features and tell the search. Says whether the step succeeded."""
        search = self.search
        status = str(status_of(self.settings, found.values))
        columns = _not_blank(derived_columns(found))
        if reading:
            self._store.write_behind(self.count, columns, status)
        else:
            self._store.write(self.count, columns | {"ended": time.time()}, status)
        self.count += 1
        bounded = not found.lower_bounds.isdisjoint(self.settings.objectives)
        self.plan.tell(search, point, found.values, reading and reading.spectrum, bounded)
        return status == OK

    def fail(self, point: np.ndarray, why: str) -> None:
        """Store the step as failed, with its reason."""
        self.conclude(point, Extracted({}, problems={"measurement": why}))

    def stored(self) -> Record:
        """The store, once every write has reached it."""
        self._store.catch_up()
        return Record(self.path)

    def save_checkpoint(self) -> None:
        """Keep the last refit. Failing to costs only time, at the next resume."""
        checkpoint = self.search.checkpoint()
        if checkpoint and checkpoint[0] != self._saved:
            with suppress(OSError):
                save_checkpoint(self.path, *checkpoint)
                self._saved = checkpoint[0]

    def set_state(self, phase: Phase, detail: str = "", *, regions: bool = False) -> None:
        found = [_plain(region) for region in self.search.regions()] if regions else []
        write_state(self.path, State(phase=phase, detail=detail, regions=found))


def _not_blank(columns: Mapping[str, Any]) -> dict[str, Any]:
    """A row starts blank, and most of its marks and messages stay so."""
    return {
        name: value
        for name, value in columns.items()
        if np.asarray(value).dtype.kind in "fi" or np.any(value)
    }


def _plain(region: Any) -> dict[str, Any]:
    names = ("peak", "value", "interval", "probability")
    return {name: np.asarray(getattr(region, name)).tolist() for name in names}
