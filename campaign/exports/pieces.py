"""Go through a dataset in pieces that fit in memory."""

import math
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import xarray

VALUES = 8_000_000
"""About the most values in a piece, unless one place alone has more."""
PLACES = 65_536


def pieces(
    data: xarray.Dataset, dims: Sequence[Hashable], values: int = VALUES
) -> Iterator[tuple[dict[Hashable, slice], xarray.Dataset]]:
    """Each piece, with where it lies along `dims`. Flattened, they follow one another."""
    shape = [data.sizes[dim] for dim in dims]
    width = sum(one.size for one in data.data_vars.values()) // math.prod(shape)
    most = min(max(1, values // max(1, width)), PLACES)
    cut = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most)
    length = most // math.prod(shape[cut + 1 :])
    for outer in np.ndindex(*shape[:cut]):
        for start in range(0, shape[cut], length):
            slices = [*(slice(at, at + 1) for at in outer), slice(start, start + length)]
            where = dict(zip(dims, slices, strict=False))
            yield where, data.isel(where)


def place_dims(data: xarray.Dataset) -> tuple[Hashable, ...]:
    """The dimensions along which a part's rows or pixels lie, as against channels."""
    if "mask" in data.attrs:
        return data[data.attrs["mask"]].dims
    return next(iter(data.data_vars.values())).dims[:1]
