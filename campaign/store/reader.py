"""Read a store, at any instant and from any process.

A row exists once its `status` is set; whatever else lies past the last such row is ignored.
"""

import copy
import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import zarr

from ...common.axis import Axis
from ...common.signals import SPECTRUM, Description, SpectralAxis
from .chunks import chunk_files, chunk_name, read_plain_rows
from .columns import COLUMNS, CORRECTED, MEASURING_TIME, REDUCED, SHARE, Key, Own, axis_key

FORMAT = 2
ROWS_PER_CHUNK = 64
"""Of every column but the spectra and frames, which have a chunk each."""
MEASURED, OK, FAILED, DAMAGED = "measured", "ok", "failed", "damaged"
IN_EVERY_ROW = {column.key for column in COLUMNS if column.in_every_row}


def dimensions(array: zarr.Array) -> list[str]:
    return list(getattr(array.metadata, "dimension_names", None) or ())


def has_row_chunks(array: zarr.Array) -> bool:
    """Whether a column has a chunk for each step."""
    return array.chunks[0] == 1


def columns_of(group: zarr.Group) -> dict[Key, zarr.Array]:
    """A store's arrays, less any that labscout did not make."""
    return {
        Own(str(array.attrs["own"])) if "own" in array.attrs else str(array.attrs["column"]): array
        for _, array in group.arrays()
        if "column" in array.attrs
    }


def read_attributes(path: Path) -> dict[str, Any]:
    """A store's attributes. Refuses a folder that is not a store of a format we know."""
    if not path.exists():
        raise FileNotFoundError(f"There is no store at {path}. `labscout run FILE` makes one.")
    try:
        attributes = json.loads((path / "zarr.json").read_bytes())["attributes"]
        version = attributes["labscout_format"]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        raise ValueError(
            f"{path} is not a labscout store, and was left untouched. Name another `store`."
        ) from None
    if version > FORMAT:
        raise ValueError(
            f"{path} has format {version}, and this labscout reads up to format {FORMAT}. "
            "It was left untouched; upgrade labscout to open it."
        )
    return attributes


class StoreReader:
    """The committed rows of a store, as they were when it was opened."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        read_attributes(self.path)
        group = zarr.open_group(self.path, mode="r")
        self.attrs: dict[str, Any] = dict(group.attrs)
        self.arrays = columns_of(group)
        self.damage: dict[str, range] = {}
        """Each unreadable chunk met so far, with the steps it held."""
        status = self._read("status", 0, self.arrays["status"].shape[0])
        for start in range(0, len(status), ROWS_PER_CHUNK):
            self._recover_status(status[start : start + ROWS_PER_CHUNK], start)
        self.count = int(np.max(np.flatnonzero(status != ""), initial=-1)) + 1
        self.status = status[: self.count]

    def _recover_status(self, status: np.ndarray, start: int) -> None:
        """Where a chunk of `status` is damaged or gone, the targets still tell which rows exist."""
        if status[0] or "target" not in self.arrays or not self._exists("target", start):
            return
        begun = np.isfinite(self._read("target", start, start + len(status))[:, 0])
        if begun.sum() > 1 and not self._exists("status", start):
            self._note_damage("status", start)
        if self._chunk("status", start) in self.damage:
            status[begun] = DAMAGED

    def reopened(self) -> Self:
        """The store as it is now."""
        return type(self)(self.path)

    def first(self, count: int) -> Self:
        """A reader of no more than the first `count` rows."""
        part = copy.copy(self)
        part.count, part.status = min(count, self.count), self.status[:count]
        return part

    @property
    def inputs(self) -> list[Axis]:
        return [Axis(**axis) for axis in self.attrs["inputs"]]

    @property
    def features(self) -> list[str]:
        return self.attrs["features"]

    @property
    def objectives(self) -> dict[str, int]:
        """The features sought, each with +1 if maximised and -1 if minimised."""
        return self.attrs["objectives"]

    @property
    def format(self) -> int:
        return self.attrs["labscout_format"]

    @cached_property
    def signals(self) -> dict[str, Description]:
        """The signals that rows hold. A `dtype` is given unless it is float64, which takes any."""
        found = {}
        for name in self.attrs.get("signals", [SPECTRUM]) if self.count else ():
            array = self.arrays.get(name)
            if array is None or (array.ndim == 1 and not self.has_signals().any()):
                continue
            axis, dtype = None, None if array.dtype == float else array.dtype.name
            if array.ndim > 1:
                channels = self.arrays[axis_key(name)]
                labels = (str(channels.attrs[label]) for label in ("long_name", "units"))
                axis = SpectralAxis(np.asarray(channels[:]), *labels)
            units = str(array.attrs.get("units", ""))
            found[name] = Description(array.ndim - 1, array.shape[1:], dtype, axis, units)
        return found

    @property
    def main_signal(self) -> str | None:
        """The signal whose spectra the search is told and pages show, once there are any."""
        name = self.attrs.get("main_signal", SPECTRUM)
        return name if name in self.signals else None

    def spectral_axis(self) -> SpectralAxis | None:
        """The axis of the main signal."""
        return self.signals[self.main_signal].axis if self.main_signal else None

    def stages(self) -> list[Self]:
        """The stores of the campaign's follow-up stages, in order."""
        paths = (self.path / link["path"] for link in self.attrs.get("stages", []))
        return [type(self)(path) for path in paths if path.is_dir()]

    def parent(self) -> Self | None:
        """The store of which this is a stage, unless it is none or has been copied out of it."""
        if not (link := self.attrs.get("parent")):
            return None
        here = self.path.resolve()
        path = (here / link["path"]).resolve()
        stages = read_attributes(path).get("stages", []) if (path / "zarr.json").exists() else []
        return type(self)(path) if any(path / one["path"] == here for one in stages) else None

    def column(self, key: Key, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Committed rows of one column. Those of a damaged chunk are blank: NaN, 0 or empty."""
        stop = self.count if stop is None else min(stop, self.count)
        values = self._read(key, start, stop)
        expected = np.zeros(0, int)  # Zarr reads a chunk that is gone as blank, with no error.
        if key in IN_EVERY_ROW:
            expected = np.arange(start, stop, ROWS_PER_CHUNK)
        elif values.ndim > 1 and key in self.attrs.get("signals", [SPECTRUM]):
            expected = start + np.flatnonzero(self.has_signals(start, stop))
        files = chunk_files(self.path, self.arrays[key], steps := expected.tolist())
        for step, file in zip(steps, files, strict=True):
            if not os.access(file, os.F_OK):
                self._note_damage(key, step)
        return values

    @cached_property
    def _was_read(self) -> np.ndarray:
        return np.isfinite(self.column("position")[:, 0]) | np.isfinite(self.column("started"))

    def has_signals(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """A mask of the steps that have a reading: they neither failed, nor were told as values."""
        return self._was_read[: self.count][start:stop]

    def spectra(
        self, start: int = 0, stop: int | None = None, signal: str | None = None
    ) -> np.ndarray:
        """The raw spectra of a signal, by default the main one, as floats. No frame is read.

        A step that has none is all NaN.
        """
        signal = signal or self.main_signal or SPECTRUM
        array, measured = self.arrays[signal], self.has_signals(start, stop)
        key = signal if array.ndim == 2 else REDUCED.key(signal)
        if key not in self.arrays:
            return np.full((len(measured), array.shape[-1]), np.nan)
        spectra = self.column(key, start, stop).astype(float, copy=False)
        if self.arrays[key].dtype.kind != "f":
            lost = [self.is_lost(key, start + row) for row in range(len(spectra))]
            spectra[~measured | np.array(lost, bool)] = np.nan
        return spectra

    def corrected_spectra(self, start: int = 0, stop: int | None = None) -> np.ndarray | None:
        """The spectra that the search is told. In format 1 those were the raw ones."""
        if not (signal := self.main_signal):
            return None
        key = signal if self.format == 1 else CORRECTED.key(signal)
        return self.column(key, start, stop) if key in self.arrays else None

    def shares(self, key: Key = SHARE, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Each step's length as a share of a full measurement's, or another column of shares."""
        if key not in self.arrays:
            return np.ones(self.count)[start:stop]
        return np.nan_to_num(self.column(key, start, stop), nan=1)

    def measuring_times(self) -> np.ndarray:
        """The seconds that each step took. Of one that does not say, only its exposures count."""
        if not self.count:
            return np.empty(0)
        exposed = self.column("ended") - self.column("started")
        said = self.column(MEASURING_TIME) if MEASURING_TIME in self.arrays else exposed
        return np.nan_to_num(np.where(np.isnan(said), exposed, said))

    def points(self) -> np.ndarray:
        """Where each step was, (steps, inputs): the read-back, or the target if it has none."""
        position = self.column("position")
        return np.where(np.isnan(position), self.column("target"), position)

    def target_under_way(self) -> np.ndarray | None:
        """The point of a step that was begun but not committed, if there is one."""
        if "target" not in self.arrays or self.count >= self.arrays["target"].shape[0]:
            return None
        target = self._read("target", self.count, self.count + 1)[0]
        return None if np.isnan(target).any() else target

    def _read(self, name: Key, start: int, stop: int) -> np.ndarray:
        array = self.arrays[name]
        rows = read_plain_rows(self.path, array, range(array.shape[0])[start:stop])
        if rows is not None:
            return rows
        try:
            return np.asarray(array[start:stop])
        except ValueError:
            length = array.chunks[0]
            first, last = start // length, (stop - 1) // length
            if first < last:
                middle = (first + last + 1) // 2 * length
                halves = self._read(name, start, middle), self._read(name, middle, stop)
                return np.concatenate(halves)
            self._note_damage(name, start)
            return np.full((stop - start, *array.shape[1:]), array.fill_value, array.dtype)

    def _chunk(self, name: Key, step: int) -> str:
        return chunk_name(self.arrays[name], step)

    def _exists(self, name: Key, step: int) -> bool:
        return (self.path / self._chunk(name, step)).exists()

    def _note_damage(self, name: Key, step: int) -> None:
        length, rows = self.arrays[name].chunks[0], self.arrays[name].shape[0]
        first = step - step % length
        self.damage[self._chunk(name, step)] = range(first, min(first + length, rows))

    def is_lost(self, key: Key, step: int) -> bool:
        """Whether a step's chunk of a column has been found damaged."""
        return bool(self.damage) and self._chunk(key, step) in self.damage

    def forget_damage(self, key: Key, step: int) -> bool:
        """Take a chunk that is to be written anew off the list, and say whether it was on it."""
        return self.is_lost(key, step) and bool(self.damage.pop(self._chunk(key, step)))

    def damage_report(self) -> str:
        """The damaged chunks met so far, in words."""
        named = [
            f"{self.path / chunk} is damaged "
            + (f"(steps {steps[0]} to {steps[-1]})" if len(steps) > 1 else f"(step {steps[0]})")
            for chunk, steps in self.damage.items()
        ]
        return "; ".join([*named[:5], *[f"so are {len(named) - 5} more"] * (len(named) > 5)])
