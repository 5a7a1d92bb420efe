"""Read a store, at any instant and from any process.

A row exists once its `status` is set; whatever else lies past the last such row is ignored.
"""

import copy
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

import numpy as np
import zarr

from ...common.axis import Axis

if TYPE_CHECKING:
    import xarray

    from ...spectra.joint import Raw

FORMAT = 1
ROWS_PER_CHUNK = 64
"""Of every column but the spectra, which have a chunk each."""
SIDE = "labscout"
"""The folder inside a store for what is not an array: lock, state, plan, checkpoint, events."""

MEASURED, OK, FAILED, DAMAGED = "measured", "ok", "failed", "damaged"
COLUMNS = (
    *("status", "problem", "reason", "interest", "target", "position", "started", "ended"),
    *("spectrum", "saturated", "monitor", "step", "axis", "channel", "spectral_axis"),
    *("measuring_time", "live_share"),
    "lowest_repeat",
)
"""The store's own names, which no feature or logged PV may take."""


def array_name(column: str) -> str:
    """A column's name in the store: a table's heading may hold anything, a Zarr name may not."""
    name = quote(column, safe=" ()[]:+,=").replace(".", "%2E")
    return f"%5F{name[1:]}" if name.startswith("__") else name


def dimensions(array: zarr.Array) -> list[str]:
    return list(getattr(array.metadata, "dimension_names", ()))


def bound_column(feature: str) -> str:
    """The column that marks where the detector saturated inside a feature's range."""
    return f"{feature}_is_lower_bound"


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
        self.arrays = {str(array.attrs["column"]): array for _, array in group.arrays()}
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
        """The record of no more than the first `count` rows."""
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

    def column(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Committed rows of one column. Those of a damaged chunk are blank (NaN, or empty)."""
        stop = self.count if stop is None else min(stop, self.count)
        values = self._read(name, start, stop)
        expected = np.zeros(0, int)  # Zarr reads a chunk that is gone as blank, with no error.
        if name in ("target", "reason", "ended"):
            expected = np.arange(start, stop, ROWS_PER_CHUNK)
        elif name == "spectrum" and (blank := np.isnan(values).all(axis=1)).any():
            expected = start + np.flatnonzero(
                blank & np.isfinite(self._read("started", start, stop))
            )
        for step in expected.tolist():
            if not self._exists(name, step):
                self._note_damage(name, step)
        return values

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

    def raw_spectra(self, start: int = 0, stop: int | None = None) -> Iterator["Raw"]:
        """What each step's features are computed from."""
        from ...spectra.joint import Raw

        scales = [name for name in ("monitor", "live_share") if name in self.arrays]
        divisors = np.nanprod([self.column(name, start, stop) for name in scales], axis=0)
        columns = (self.column(name, start, stop) for name in ("target", "spectrum", "saturated"))
        rows = zip(*columns, divisors.tolist(), strict=True)
        repeated = "lowest_repeat" in self.arrays
        lowest = self.column("lowest_repeat", start, stop) if repeated else None
        for row, (point, spectrum, saturated, divisor) in enumerate(rows):
            least = None if lowest is None or np.isnan(lowest[row]).all() else lowest[row]
            yield Raw(point, spectrum, saturated, divisor, least)

    def spectral_axis(self) -> np.ndarray | None:
        """The axis that all spectra share, once there is one."""
        array = self.arrays.get("spectral_axis")
        return None if array is None or not self.count else np.asarray(array[:])

    def _read(self, name: str, start: int, stop: int) -> np.ndarray:
        array = self.arrays[name]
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

    def _chunk(self, name: str, step: int) -> str:
        array = self.arrays[name]
        index = (step // array.chunks[0], *[0] * (array.ndim - 1))
        return f"{array.path}/{array.metadata.encode_chunk_key(index)}"

    def _exists(self, name: str, step: int) -> bool:
        return (self.path / self._chunk(name, step)).exists()

    def _note_damage(self, name: str, step: int) -> None:
        length, rows = self.arrays[name].chunks[0], self.arrays[name].shape[0]
        first = step - step % length
        self.damage[self._chunk(name, step)] = range(first, min(first + length, rows))

    def damage_report(self) -> str:
        """The damaged chunks met so far, in words."""
        named = [
            f"{self.path / chunk} is damaged "
            + (f"(steps {steps[0]} to {steps[-1]})" if len(steps) > 1 else f"(step {steps[0]})")
            for chunk, steps in self.damage.items()
        ]
        return "; ".join([*named[:5], *[f"so are {len(named) - 5} more"] * (len(named) > 5)])


def load(store: str | Path) -> "xarray.Dataset":
    """A campaign's committed rows, in memory, along `step`.

    A damaged chunk is named in a warning and reads as blank; everything else is still returned.
    """
    import xarray

    reader = StoreReader(store)
    variables = {}
    for name, array in reader.arrays.items():
        dims = dimensions(array)
        values = reader.column(name) if dims[0] == "step" else np.asarray(array[:])
        attrs = {key: value for key, value in array.attrs.items() if key != "column"}
        variables[name] = xarray.Variable(
            dims, reader.status if name == "status" else values, attrs
        )
    if reader.damage:
        warnings.warn(f"{reader.damage_report()}. The rest was read.", stacklevel=2)
    data = xarray.Dataset(variables, {"step": np.arange(reader.count)}, reader.attrs)
    return xarray.decode_cf(data, decode_timedelta=False).load()
