"""A store as an `xarray.Dataset`."""

import warnings

import numpy as np
import xarray
from xarray.backends import BackendArray
from xarray.core import indexing

from .columns import RESERVED, Key, Own, axis_key
from .reader import StoreReader, dimensions, has_row_chunks


class _LazyRows(BackendArray):
    """The committed rows of a column, each read when it is indexed."""

    def __init__(self, reader: StoreReader, key: Key) -> None:
        self._reader, self._key = reader, key
        array = reader.arrays[key]
        self.shape, self.dtype = (reader.count, *array.shape[1:]), array.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple) -> np.ndarray:
        reader, steps, within = self._reader, np.arange(self.shape[0])[key[0]], key[1:]
        damaged = len(reader.damage)
        rows = np.empty((steps.size, *self.shape[1:]), self.dtype)[:0]
        parts = [  # copied, so that one pixel of a frame does not keep the frame in memory
            np.array(self._within(reader.column(self._key, step, step + 1), within))
            for step in steps.ravel().tolist()
        ]
        if len(reader.damage) > damaged:
            _warn_of_damage(reader)
        values = np.concatenate([self._within(rows, within), *parts])
        return values if steps.ndim else values[0]

    @staticmethod
    def _within(rows: np.ndarray, key: tuple) -> np.ndarray:
        """Index each dimension but the first by itself, as xarray expects."""
        for dimension, index in reversed(list(enumerate(key, 1))):
            rows = rows[(*[slice(None)] * dimension, index)]
        return rows


def _warn_of_damage(reader: StoreReader) -> None:
    warnings.warn(f"{reader.damage_report()}. The rest was read.", stacklevel=4)


def as_dataset(reader: StoreReader) -> xarray.Dataset:
    """The committed rows. A user's column keeps its name, and an own one of that name gains `_`."""
    variables, axes = {}, set(map(axis_key, reader.signals))
    coordinates = {"step": xarray.Variable("step", np.arange(reader.count))}
    for key, array in sorted(reader.arrays.items(), key=lambda item: isinstance(item[0], Own)):
        dims, attrs = dimensions(array), dict(array.attrs)
        name = str(attrs["column"])
        while name in variables:
            name += "_"
        if dims[:1] != ["step"]:
            values = np.asarray(array[...])
        elif has_row_chunks(array) and key not in RESERVED:
            values = indexing.LazilyIndexedArray(_LazyRows(reader, key))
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
