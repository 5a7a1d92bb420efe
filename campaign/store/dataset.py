"""A store as an `xarray.Dataset`."""

import warnings
from typing import Any

import numpy as np
import xarray

from .columns import RESERVED, Key, Own, axis_key
from .lazy import lazy_array
from .reader import StoreReader, dimensions, has_row_chunks


def _lazy_rows(reader: StoreReader, key: Key) -> Any:
    """The committed rows of a column, each read when it is indexed."""

    def read(steps: np.ndarray) -> np.ndarray:
        damaged, step = len(reader.damage), steps.item()
        row = reader.column(key, step, step + 1)
        if len(reader.damage) > damaged:
            _warn_of_damage(reader)
        return row

    array = reader.arrays[key]
    return lazy_array((reader.count,), array.shape[1:], array.dtype, read, at_once=1)


def _warn_of_damage(reader: StoreReader) -> None:
    warnings.warn(f"{reader.damage_report()}. The rest was read.", stacklevel=4)


def as_dataset(reader: StoreReader, *, all_lazy: bool = False) -> xarray.Dataset:
    """The committed rows. A user's column keeps its name, and an own one of that name gains `_`.

    A lone detector's spectra are read into memory, unless `all_lazy`.
    """
    variables, axes = {}, set(map(axis_key, reader.signals))
    coordinates = {"step": xarray.Variable("step", np.arange(reader.count))}
    for key, array in sorted(reader.arrays.items(), key=lambda item: isinstance(item[0], Own)):
        dims, attrs = dimensions(array), dict(array.attrs)
        name = str(attrs["column"])
        while name in variables:
            name += "_"
        if dims[:1] != ["step"]:
            values = np.asarray(array[...])
        elif has_row_chunks(array) and (all_lazy or key not in RESERVED):
            values = _lazy_rows(reader, key)
        else:
            values = reader.status if key == "status" else reader.column(key)
        shown = {k: v for k, v in attrs.items() if k not in ("column", "own", "coordinates")}
        variable = xarray.Variable(dims, values, shown)
        if key in ("started", "ended"):
            variable = xarray.coders.CFDatetimeCoder().decode(variable).load()
        (coordinates if key in axes else variables)[name] = variable
    if reader.damage:
        _warn_of_damage(reader)
    return xarray.Dataset(variables, coordinates, reader.attrs)
