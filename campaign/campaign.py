"""An open campaign: its store and its search, kept in step with each other."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np

from ..instruments import Reading, SpectralAxis, spectral_axis
from ..search import Search
from ..spectra import Extracted, SpectralMap
from . import events, follow
from .derived import derived_columns, outdated_columns, status_of
from .identity import identity, refuse_changes, refuse_other_axis
from .maps import recorded_map
from .plan import Plan, save_checkpoint
from .planning import make_extractor, make_plan
from .record import MEASURED, OK, Record, bound_column
from .schema import Settings
from .state import Phase, State, write_state
from .store import Store, create, locked

PACKAGES = ("labscout", "botorch", "numpy", "prefect", "pyepics", "scipy", "torch", "zarr")
UNIX_TIME = {"units": "seconds since 1970-01-01"}


@contextmanager
def open_campaign(settings: Settings) -> Iterator["Campaign"]:
    """Create or resume the campaign's store, as its only writer.

    A mistake in the settings, or a change that the store cannot take, is refused with no write.
    """
    recorded = recorded_map(settings)
    plan = make_plan(settings, recorded)
    plan.search()
    axis = None
    if settings.instrument and settings.instrument.stand_in:
        axis = spectral_axis(settings.instrument, recorded)
    if axis is not None:
        make_extractor(settings, axis)
    create(settings.store)
    with locked(settings.store), closing(Store(settings.store)) as store:
        record = Record(settings.store)
        refuse_other_axis(record.path, record.spectral_axis(), axis)
        if record.count and any(axis.categories for axis in plan.inputs):
            plan = make_plan(settings, recorded, record.inputs)
        yield Campaign(settings, plan, record, store, recorded)


class Campaign:
    """A step is `aim`, then `record` and `conclude`, or `fail`. One that raised can be repeated."""

    def __init__(
        self,
        settings: Settings,
        plan: Plan,
        record: Record,
        store: Store,
        recorded: SpectralMap | None,
    ) -> None:
        self.settings, self.plan, self.path, self.count = settings, plan, record.path, record.count
        self.recorded, facts = recorded, identity(settings, plan.inputs, recorded)
        self.identity = record.attrs["identity"] if record.count else {}
        refuse_changes(self.path, self.identity, facts)
        self.identity |= facts
        self.axis = record.spectral_axis()
        self.extractor = None if self.axis is None else make_extractor(settings, self.axis)
        self.abandoned = record.abandoned_target()
        """Where a killed run may have left the stage heading."""
        _refuse_damage(record)
        self._store = store
        self._store.recover(record)
        self._declare()
        self._recompute()
        self._saved = -1
        self.log = events.read_log(self.path)

    def _declare(self) -> None:
        store, inputs, instrument = self._store, self.plan.inputs, self.settings.instrument
        store.grow(self.settings.budget)
        if "axis" not in store.arrays:
            store.constant("axis", "axis", [axis.name for axis in inputs], str)
        for name in ("target", "position"):
            store.declare(name, float, ("axis", len(inputs)), axis_units=self.identity["units"])
        for name in ("started", "ended"):
            store.declare(name, float, **UNIX_TIME)
        for name in ("reason", "problem"):
            store.declare(name, str)
        for name in ("interest", "monitor", *(instrument.log if instrument else ())):
            store.declare(name, float)
        for name in self.settings.results:
            store.declare(name, float)
            store.declare(bound_column(name), bool)
        store.publish()

    def _recompute(self) -> None:
        """Bring the derived columns, the plan and the attributes up to date with the settings."""
        settings, record = self.settings, Record(self.path)
        outdated = outdated_columns(record, settings, self.extractor) if self.count else {}
        self.damage = record.damage_report()
        status = outdated.pop("status", None)
        self._store.write(slice(0, self.count), outdated, status)
        with suppress(ValueError):
            self.plan = replace(self.plan, travel=Plan.load(self.path).travel)
        self.plan.save(self.path)
        files = record.attrs.get("campaign_file_history", [])
        if not files or files[-1]["text"] != settings.text:
            files.append({"from_step": self.count, "text": settings.text})
        self._store.publish(
            name=settings.name,
            sample=settings.sample,
            campaign_file=settings.text,
            campaign_file_history=files,
            versions={package: version(package) for package in PACKAGES},
            identity=self.identity,
            inputs=[asdict(axis) for axis in self.plan.inputs],
            features=settings.results,
            feature_settings={n: f.model_dump(mode="json") for n, f in settings.features.items()},
            spans={name: one.span for name, one in settings.features.items() if one.span},
            logged=list(settings.instrument.log if settings.instrument else ()),
            objectives=settings.objectives,
            limits=[
                [one.feature, one.above, one.below] for one in settings.constraints if one.feature
            ],
            strategy=self.plan.options["strategy"]["kind"],
            budget=settings.budget,
        )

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


def _refuse_damage(record: Record) -> None:
    """A lost spectrum costs one measurement; without the other columns no replay is possible."""
    for name, array in record.arrays.items():
        if array.chunks[0] > 1 and name not in ("axis", "spectral_axis"):
            record.column(name)
    if record.damage:
        raise ValueError(
            f"{record.damage_report()}, so the campaign cannot be resumed. The rest is still "
            f"readable: restore the file from a backup, or run with --new and "
            f"`warm_start: {record.path.name}`."
        )
