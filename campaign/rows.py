"""Write a campaign's rows: what must be on disk before the next move, and the rest behind it."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..common.signals import SPECTRUM, Description, Signal
from ..instruments import Reading
from .measurements import describe_signal, lowest_repeat
from .store.columns import (
    COMMITTED,
    EXPOSURE,
    LIVE_SHARE,
    LOWEST_REPEAT,
    MEASURING_TIME,
    SATURATED,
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
        self.seconds = _measuring_time(reader)
        """The time spent on all steps so far, waits left out."""
        self.timed_from = time.time()
        """The moment from which the next step's time counts."""
        known = reader.column(EXPOSURE) if EXPOSURE in reader.arrays else []
        self._exposure = float([np.nan, *known][-1])
        """The exposure that a row is expected to have, which is stored while the stage moves."""

    def begin(self, columns: Mapping[Key, Any]) -> None:
        """Note what is known of the next row before it is measured."""
        if self.count >= self._store.capacity:
            self._store.grow(self.count + 1)
            self._store.publish()
        self._store.write_behind(self.count, {**columns, **not_blank({EXPOSURE: self._exposure})})

    def record(self, reading: Reading) -> None:
        """Commit a reading's raw signals. When this returns, no kill can lose them."""
        columns: dict[Key, Any] = {
            name: getattr(reading, name) for name in ("position", "started", "ended", "monitor")
        }
        for name, signal in reading.signals.items():
            columns |= self._declared(name, signal)
        self._store.publish_new_arrays()
        values = {name: signal.values for name, signal in reading.signals.items()}
        exposure = reading.exposure or np.nan
        self._commit(not_blank(columns | {**reading.logged}) | {**values}, MEASURED, exposure)
        self._exposure = exposure

    def finish(self, columns: Mapping[Key, Any], status: str, *, is_recorded: bool) -> None:
        """Store the row's features. A resume could work out those of a recorded row again."""
        if is_recorded:
            self._store.write_behind(self.count, not_blank(columns), status)
        else:
            self._commit(not_blank(columns) | {"ended": time.time()}, status, np.nan)
        self._store.write_behind(self.count, {COMMITTED: 1})
        self.count += 1

    def _commit(self, columns: dict[Key, Any], status: str, exposure: float) -> None:
        if not np.array_equal(exposure, self._exposure, equal_nan=True):
            columns[EXPOSURE] = exposure
        now = time.time()
        seconds = max(0.0, now - self.timed_from)
        self._store.write(self.count, columns | {MEASURING_TIME: seconds}, status)
        self.seconds, self.timed_from = self.seconds + seconds, now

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


def _measuring_time(reader: StoreReader) -> float:
    """The seconds spent on a store's rows. Of rows that do not say, only the exposures count."""
    if not reader.count:
        return 0.0
    seconds = reader.column("ended") - reader.column("started")
    return float(np.nansum(np.fmax(seconds, reader.column(MEASURING_TIME))))


def not_blank(columns: Mapping[Key, Any]) -> dict[Key, Any]:
    """The columns that are worth a write: a row starts blank, and much of it stays so."""

    def is_blank(value: np.ndarray) -> bool:
        return bool(np.isnan(value).all() if value.dtype.kind in "fiu" else not np.any(value))

    return {key: value for key, value in columns.items() if not is_blank(np.asarray(value))}
