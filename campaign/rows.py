"""Write a campaign's rows: what must be on disk before the next move, and the rest behind it."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..common.signals import SPECTRUM, Description, Signal
from ..instruments import Reading
from .budget import Spent
from .measurements import describe_signal, lowest_repeat
from .store.columns import (
    COMMITTED,
    EXPOSURE,
    EXPOSURE_SHARE,
    LIVE_SHARE,
    LOWEST_REPEAT,
    MEASURING_TIME,
    SATURATED,
    SHARE,
    Key,
    axis_key,
    signal_dimensions,
)
from .store.reader import MEASURED, StoreReader
from .store.writer import StoreWriter


class Rows:
    """A row is `begin`, then `record` if it has signals, and `finish`. Each can be repeated."""

    def __init__(self, store: StoreWriter, reader: StoreReader) -> None:
        self._store, self.count = store, reader.count
        self.signals: dict[str, Description] = dict(reader.signals)
        """The signals that rows hold so far."""
        self.spent = Spent.of(reader)
        self.timed_from = time.time()
        """The moment from which the next step's time counts."""
        self.share, self.seconds = 1.0, 0.0
        """The newest row's length, as a share of a full measurement's, and its measuring time."""
        self._asked, self._simulated = 1.0, None
        known = reader.column(EXPOSURE)[reader.shares() == 1] if EXPOSURE in reader.arrays else []
        self._timings: dict[float, dict[Key, Any]] = {1: {EXPOSURE: float([np.nan, *known][-1])}}
        """By the share asked for, the columns that last said how long its exposure was."""
        self._expected: dict[Key, Any] = {}
        """Those of the row under way, which are stored while the stage moves."""

    def begin(
        self, columns: Mapping[Key, Any], share: float = 1, simulated: float | None = None
    ) -> None:
        """Note what is known of the next row, which is to be this share of a full measurement.

        For a replay, `simulated` seconds take the place of those that it takes.
        """
        if self.count >= self._store.capacity:
            self._store.grow(self.count + 1 + self.count // 8)
            self._store.publish()
        self._asked, self._simulated = share, simulated
        expected = not_blank(self._timings.get(share) or {SHARE: _blank_if_one(share)})
        self._store.write_behind(self.count, {**columns, **self._changes_to(expected)})
        self._expected = expected

    def record(self, reading: Reading) -> None:
        """Commit a reading's raw signals. When this returns, no kill can lose them."""
        columns: dict[Key, Any] = {
            name: getattr(reading, name) for name in ("position", "started", "ended", "monitor")
        }
        timing: dict[Key, Any] = {EXPOSURE: reading.exposure, SHARE: _blank_if_one(reading.share)}
        for name, signal in reading.signals.items():
            columns |= self._declared(name, signal)
            if signal.share != 1:
                timing[self._store.declare_beside(name, EXPOSURE_SHARE)] = signal.share
        self._store.publish_new_arrays()
        values = {name: signal.values for name, signal in reading.signals.items()}
        self._commit(not_blank(columns | {**reading.logged}) | {**values}, MEASURED, timing)
        self._timings[self._asked] = timing

    def finish(self, columns: Mapping[Key, Any], status: str, *, is_recorded: bool) -> None:
        """Store the row's features. A resume could work out those of a recorded row again."""
        if is_recorded:
            self._store.write_behind(self.count, not_blank(columns), status)
        else:
            timing: dict[Key, Any] = {SHARE: _blank_if_one(self._asked)}
            self._commit(not_blank(columns) | {"ended": time.time()}, status, timing)
        self._store.write_behind(self.count, {COMMITTED: 1})
        self.count, self._expected = self.count + 1, {}
        self.spent.add(self.share, self.seconds)

    def _commit(self, columns: dict[Key, Any], status: str, timing: dict[Key, Any]) -> None:
        now, timing = time.time(), not_blank(timing)
        seconds = self._simulated or max(0.0, now - self.timed_from)
        columns |= self._changes_to(timing) | {MEASURING_TIME: seconds}
        self._store.write(self.count, columns, status)
        self.share, self.seconds, self.timed_from = timing.get(SHARE, 1.0), seconds, now

    def _changes_to(self, timing: Mapping[Key, Any]) -> dict[Key, Any]:
        """The writes that make the row's expected timing this one."""
        changed = {key: new for key, new in timing.items() if self._expected.get(key) != new}
        return dict.fromkeys(self._expected.keys() - timing.keys(), np.nan) | changed

    def _declared(self, name: str, signal: Signal) -> dict[Key, Any]:
        """The columns that go with a signal, once they and the signal have their arrays."""
        if name not in self.signals:
            self.signals[name] = self._declare_signal(name, describe_signal(signal))
        array, values = self._store.arrays[name], signal.values
        if array.shape[1:] != values.shape or not np.can_cast(values.dtype, array.dtype):
            raise ValueError(
                f"{name} came as {values.dtype} of shape {values.shape}, but {self._store.path} "
                f"holds it as {array.dtype} of shape {array.shape[1:]}. Change the detector back, "
                "or start afresh with --new."
            )
        saturated = signal.saturated
        if saturated is None and name == SPECTRUM:  # a lone detector's array is always there
            saturated = np.zeros(values.shape[-1:], bool)
        parts = {
            SATURATED: saturated,
            LIVE_SHARE: signal.live,
            LOWEST_REPEAT: lowest_repeat(signal),
        }
        return {
            self._store.declare_beside(name, column): value
            for column, value in parts.items()
            if value is not None
        }

    def _declare_signal(self, name: str, signal: Description) -> Description:
        attrs = {"units": signal.units} if signal.units else {}
        if signal.axis is None:  # A scalar has its column from the start, as a feature does.
            self._store.label(name, **attrs)
            return replace(signal, dtype=None)
        dims, axis = signal_dimensions(name)[-signal.dimensions :], signal.axis
        labels = {"long_name": axis.name, "units": axis.units}
        attrs["coordinates"] = self._store.constant(
            axis_key(name), dims[-1], axis.values, float, **labels
        )
        dtype = "float64" if name == SPECTRUM and signal.dimensions == 1 else signal.dtype
        self._store.declare(name, dtype, dict(zip(dims, signal.shape or (), strict=True)), **attrs)
        return replace(signal, dtype=None if dtype == "float64" else dtype)


def _blank_if_one(share: float) -> float:
    return np.nan if share == 1 else share


def not_blank(columns: Mapping[Key, Any]) -> dict[Key, Any]:
    """The columns that are worth a write: a row starts blank, and much of it stays so."""

    def is_blank(value: np.ndarray) -> bool:
        return bool(np.isnan(value).all() if value.dtype.kind in "fiu" else not np.any(value))

    return {key: value for key, value in columns.items() if not is_blank(np.asarray(value))}
