"""The columns that derive from a row's signals, and can always be computed again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..common.signals import Description
from ..spectra import Extracted
from ..spectra.by_signal import Measurement, SignalFeatures
from .config.schema import CampaignSettings
from .measurements import from_store, make_features
from .store.columns import COMMITTED, CORRECTED, REDUCED, Key, bound_column
from .store.reader import FAILED, OK, StoreReader
from .store.writer import StoreWriter


def problem_of(found: Extracted) -> str:
    """Why a row's features failed, in words."""
    names_by_problem: dict[str, list[str]] = {}
    for name, problem in found.problems.items():
        names_by_problem.setdefault(problem, []).append(name)
    return "; ".join(f"{', '.join(names)}: {why}" for why, names in names_by_problem.items())


def status_of(
    settings: CampaignSettings, values: Mapping[Any, Any], has_spectrum: Any
) -> np.ndarray:
    """A row, or each of several, is ok if it has every objective or, with none, a spectrum."""
    if not settings.objectives:
        return np.where(has_spectrum, OK, FAILED)
    known = np.isfinite([values.get(name, np.nan) for name in settings.objectives])
    return np.where(known.all(axis=0), OK, FAILED)


class DerivedColumns:
    """Computes each row's features and corrected spectrum, and keeps the stored ones up to date."""

    def __init__(self, settings: CampaignSettings, store: StoreWriter) -> None:
        self._settings, self._store = settings, store
        self._main, self._used = settings.main_signal, settings.used_spectra
        self.features: SignalFeatures | None = None
        """None until there are signals, whose axes the features need."""
        self._reduced: dict[Key, np.ndarray] = {}
        """The spectra of the newest row's frames."""
        self._has_rewritten = False
        """Whether a revision that is not finished has begun to change rows."""

    def refresh(self, reader: StoreReader) -> None:
        """Go over every stored row, and correct what derives from it.

        A dark spectrum or a user's function can change without the campaign file changing.
        """
        found = {}
        if reader.signals:
            features = self.features = make_features(self._settings, reader.signals)
            measurements = from_store(self._settings, reader, range(reader.count))
            for name in self._frames(reader.signals):
                raws = ((step, one.spectra.get(name)) for step, one in measurements.items())
                self._write_rows(reader, REDUCED.key(name), {s: r.spectrum for s, r in raws if r})
            found = features.extract_all(measurements)
        self._rewrite(reader, found)
        self.revised()
        if not reader.column(COMMITTED).all():
            self._store.write(slice(0, reader.count), {COMMITTED: 1})

    def extract(
        self, step: int, measurement: Measurement, signals: Mapping[str, Description]
    ) -> Extracted:
        """The features of a new reading. `signals` describes those of the store."""
        features = self.features = self.features or make_features(self._settings, signals)
        self._reduced = {
            REDUCED.key(name): measurement.spectra[name].spectrum for name in self._frames(signals)
        }
        features.add(step, measurement)
        return features.extract(step, measurement)

    def columns(self, found: Extracted, *, is_recorded: bool) -> dict[Key, Any]:
        """What the newest row's features put in it."""
        columns = self._of_features(found, is_recorded)
        if is_recorded:
            columns |= self._reduced
        if found.corrected is not None and (main := self._main):
            columns[CORRECTED.key(main)] = found.corrected
        return columns

    def revise(self, count: int) -> bool:
        """Correct the earlier rows whose spikes the newest spectrum has shown to be lines or rays.

        Says whether any has changed, until `revised` is called. A resume makes the same
        corrections, so a kill part of the way through changes nothing.
        """
        if not (features := self.features) or not features.outdated:
            return False
        self._store.catch_up()
        reader, found = StoreReader(self._store.path).first(count), {}
        for step in sorted(features.outdated):
            for one in from_store(self._settings, reader, range(step, step + 1)).values():
                found[step] = features.extract(step, one)
        self._rewrite(reader, found)
        if not self._has_rewritten:
            self.revised()
        return self._has_rewritten

    def revised(self) -> None:
        """Note that the search has been told of the rows as they are now."""
        self._has_rewritten = False
        if self.features:
            self.features.outdated.clear()

    def declare(self, signals: Mapping[str, Description]) -> None:
        """Give the derived spectra of these signals their arrays."""
        if (main := self._main) and main in signals:
            self._store.declare_beside(main, CORRECTED)
        for name in self._frames(signals):
            self._store.declare_beside(name, REDUCED)
        self._store.publish_new_arrays()

    def _frames(self, signals: Mapping[str, Description]) -> list[str]:
        return [name for name in self._used if name in signals and signals[name].dimensions == 2]

    def _of_features(self, found: Extracted, is_recorded: bool) -> dict[Key, Any]:
        """A scalar signal that is a result is in its column already."""
        settings = self._settings
        names = [name for name in settings.results if name in found.values]
        raw = settings.scalars if is_recorded else ()
        columns: dict[Key, Any] = {name: found.values[name] for name in names if name not in raw}
        columns |= {bound_column(name): name in found.lower_bounds for name in names}
        return columns | {"problem": problem_of(found)}

    def _rewrite(self, reader: StoreReader, found: Mapping[int, Extracted]) -> None:
        outdated = self._outdated(reader, found)
        if (main := self._main) and main in reader.signals:
            kept = (step for step in found if not reader.is_lost(main, step))
            corrected = {step: found[step].corrected for step in kept}
            self._write_rows(reader, CORRECTED.key(main), corrected)
        if outdated:
            self._has_rewritten, status = True, outdated.pop("status", None)
            self._store.write(slice(0, reader.count), outdated, status)

    def _write_rows(self, reader: StoreReader, key: Key, rows: Mapping[int, Any]) -> None:
        """Write the rows of a derived spectrum that differ from those stored, or were damaged."""
        whole = reader.column(key) if 2 * len(rows) > reader.count else None
        for step, values in rows.items():
            stored = reader.column(key, step, step + 1)[0] if whole is None else whole[step]
            fresh = np.full_like(stored, np.nan if values is None else values)
            if reader.forget_damage(key, step) or not np.array_equal(fresh, stored, True):
                self._has_rewritten = True
                self._store.write(step, {key: fresh})

    def _outdated(self, reader: StoreReader, found: Mapping[int, Extracted]) -> dict[Key, Any]:
        """The whole of each column of features, `status` included, that is not as it should be.

        `found` holds the features of the steps that were extracted anew. Values that a person told
        are kept.
        """
        settings = self._settings
        names = [*settings.results, *map(bound_column, settings.results), "problem"]
        stored: dict[Key, Any] = {name: reader.column(name) for name in names}
        stored["status"] = reader.status
        fresh = {name: column.copy() for name, column in stored.items()}
        for step, features in found.items():
            for name, value in self._of_features(features, True).items():
                fresh[name][step] = value
        defined = reader.attrs.get("feature_settings", {})
        for name, definition in settings.feature_definitions.items():
            if defined.get(name) != definition:  # a lost spectrum cannot give the new feature
                lost = [step for step, one in found.items() if name not in one.values]
                fresh[name][lost] = np.nan
        usable = reader.status == OK  # It stays so where the disk has lost the spectrum.
        for step, one in found.items():
            if self._main and not reader.is_lost(self._main, step):
                usable[step] = one.corrected is not None
        fresh["status"] = status_of(settings, fresh, usable).astype(stored["status"].dtype)
        return {
            name: column
            for name, column in fresh.items()
            if not np.array_equal(column, stored[name], equal_nan=column.dtype.kind == "f")
        }
