"""Arrays for xarray whose values are read, or worked out, only when they are indexed."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from xarray.backends import BackendArray
from xarray.core import indexing

Read = Callable[[np.ndarray], np.ndarray]
"""From the flat numbers of some places, (m,), to what each holds, (m, ...)."""


class _Lazy(BackendArray):
    def __init__(
        self,
        places: tuple[int, ...],
        each: tuple[int, ...],
        dtype: DTypeLike,
        read: Read,
        at_once: int | None,
    ) -> None:
        self.shape, self.dtype = (*places, *each), np.dtype(dtype)
        self._places, self._each, self._read, self._at_once = places, each, read, at_once

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._values)

    def _values(self, key: tuple) -> np.ndarray:
        numbers, within = np.zeros((), int), key[len(self._places) :]
        for size, index in zip(self._places, key, strict=False):
            numbers = np.add.outer(numbers * size, np.arange(size)[index])
        flat, each = numbers.ravel(), _within(np.empty((0, *self._each)), within).shape[1:]
        values, length = np.empty((len(flat), *each), self.dtype), self._at_once or len(flat) or 1
        for start in range(0, len(flat), length):
            part = slice(start, start + length)
            values[part] = _within(self._read(flat[part]), within)
        return values.reshape((*numbers.shape, *each))


def _within(rows: np.ndarray, key: tuple) -> np.ndarray:
    """Index each dimension but the first by itself, as xarray expects."""
    for dimension, index in reversed(list(enumerate(key, 1))):
        rows = rows[(*[slice(None)] * dimension, index)]
    return rows


def lazy_array(
    places: tuple[int, ...],
    each: tuple[int, ...],
    dtype: DTypeLike,
    read: Read,
    at_once: int | None = None,
) -> indexing.LazilyIndexedArray:
    """An array of shape `places + each`, for which `read` is asked `at_once` places at a time.

    So one channel of a cube, or one pixel of every frame, never has the whole in memory.
    """
    return indexing.LazilyIndexedArray(_Lazy(places, each, dtype, read, at_once))
