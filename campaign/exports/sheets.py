"""Write one part of the results as CSV: a row for each step, region, component or point."""

import csv
import math
from collections.abc import Hashable
from pathlib import Path

import numpy as np
import pandas as pd
import xarray

from ...spectra import write_csv
from .files import IsOurs
from .pieces import pieces, place_dims

MAX_CELLS = 50_000_000
CELLS_AT_ONCE = 500_000
BYTES_PER_CELL = 20


def _labels(data: xarray.Dataset) -> list[Hashable]:
    """The coordinates that say which row is which."""
    dims, inside = set(place_dims(data)), data.attrs.get("inside")
    return [name for name, one in data.coords.items() if set(one.dims) <= dims and name != inside]


def _head(data: xarray.Dataset, name: Hashable) -> str:
    return data[name].attrs.get("column", str(name))


def cells(data: xarray.Dataset) -> int:
    """How many cells the table has. Refuses more than the limit."""
    rows = math.prod(data.sizes[dim] for dim in place_dims(data))
    width = len(_labels(data)) + sum(one.size for one in data.data_vars.values()) // rows
    rows = int(data[data.attrs["inside"]].sum()) if "inside" in data.attrs else rows
    if rows * width > MAX_CELLS:
        raise ValueError(
            f"{rows:,} rows of {width:,} columns are more than the {MAX_CELLS:,} cells that a CSV "
            "may have. Write NeXus (.nxs)."
        )
    return rows * width


def knows_its_own(data: xarray.Dataset) -> IsOurs:
    """Knows an earlier export by its first heading, and by those that say their kind."""
    labels = [_head(data, name) for name in _labels(data)]
    kind = next(iter(data.data_vars.values())).attrs["kind"]

    def is_ours(file: Path) -> bool:
        with file.open(encoding="utf-8", errors="replace", newline="") as old:
            heads = [head.lstrip("'") for head in next(csv.reader([old.readline(100_000)]))]
        return heads[:1] == [labels[0].lstrip("'")] and any(h.startswith(f"{kind}_") for h in heads)

    return is_ours


def _table(piece: xarray.Dataset) -> pd.DataFrame:
    """A spectrum takes a column for each channel, headed by its kind and its place on the axis."""
    sizes = {dim: piece.sizes[dim] for dim in place_dims(piece)}
    flat = [name for name, one in piece.data_vars.items() if one.ndim == len(sizes)]
    columns = {
        _head(piece, name): piece[name].variable.set_dims(sizes).values.ravel()
        for name in (*_labels(piece), *flat)
    }
    tables = [pd.DataFrame(columns)]
    for spectra in (one for one in piece.data_vars.values() if one.ndim > len(sizes)):
        axis = next(one for one in spectra.coords.values() if one.dims == spectra.dims[-1:])
        heads = [f"{spectra.attrs['kind']}_{at:.8g}" for at in axis.values]
        values = spectra.values.reshape(-1, len(heads))
        tables.append(
            pd.DataFrame(values.astype(np.promote_types(values.dtype, "u1")), None, heads)
        )
    table = pd.concat(tables, axis=1)
    if inside := piece.attrs.get("inside"):
        return table.loc[piece[inside].values.ravel()]
    return table


def write_sheet(data: xarray.Dataset, file: Path) -> None:
    """Write a part, less the points that are not on the sample."""
    for number, (_, piece) in enumerate(pieces(data, place_dims(data), CELLS_AT_ONCE)):
        write_csv(_table(piece), file, append=number > 0)
