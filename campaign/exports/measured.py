"""The parts of the results that were measured: the table, the spectra and the frames."""

import numpy as np
import pandas as pd
import xarray

from ...common.axis import written_columns
from ..results.export import unused
from ..store.columns import REDUCED, Own
from ..store.dataset import as_dataset
from ..store.reader import StoreReader
from .builder import Builder
from .units import feature_units

BESIDE_SIGNALS = ("status", "rejected", "exposure", "place")
"""The table's columns that a spectrum or a frame cannot be judged without."""


def _along_steps(reader: StoreReader, description: str) -> tuple[Builder, str]:
    built = Builder(reader.inputs, description)
    step = built.dimension("step", np.arange(reader.count))
    built.points(step, reader.points())
    return built, step


def _plain(column: pd.Series) -> np.ndarray:
    """Numbers with NaN for gaps, times in UTC, and text with none missing."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_localize(None).to_numpy()
    if isinstance(column.dtype, pd.Int64Dtype):
        return column.to_numpy(float, na_value=np.nan)
    return (
        column.to_numpy() if column.dtype.kind in "biuf" else column.to_numpy(object, na_value="")
    )


def measurements(reader: StoreReader, table: pd.DataFrame) -> xarray.Dataset:
    """The table of measurements."""
    built, step = _along_steps(reader, "A row for each measurement. Times are in UTC.")
    for name, column in table.drop(columns=["step", *written_columns(reader.inputs)]).items():
        units = feature_units(reader, str(name))
        built.add(str(name), step, _plain(column), "measured", units=units)
    return built.dataset()


def signals(reader: StoreReader, table: pd.DataFrame, dimensions: int) -> xarray.Dataset | None:
    """The stored arrays with a spectrum (1) or a frame (2) in each row, the main signal's first."""
    data, main = as_dataset(reader, all_lazy=True), reader.main_signal or ""
    reduced = REDUCED.key(main)
    first = (main, reduced.name if isinstance(reduced, Own) else reduced)
    arrays = [
        one
        for one in data.data_vars.values()
        if one.ndim == 1 + dimensions and one.dims[0] == "step" and "axis" not in one.dims
    ]
    if not arrays:
        return None
    what = "Spectra" if dimensions == 1 else "Frames"
    built, step = _along_steps(reader, f"{what} as measured. One that failed is NaN, or else 0.")
    theirs = [*reader.features, *reader.signals, *reader.attrs["logged"], *built.coordinates]
    for name in BESIDE_SIGNALS:
        if (name := unused(name, theirs)) in table:
            built.label(name, step, _plain(table.loc[:, name]))
    dims = {dim: built.name(str(dim)) for dim in {d: 0 for one in arrays for d in one.dims[1:]}}
    for name, axis in data.coords.items():
        if axis.dims[0] in dims:
            built.label(str(name), dims[axis.dims[0]], axis.values, **axis.attrs)
    for one in sorted(arrays, key=lambda one: (one.name not in first, str(one.name))):
        name = built.name(str(one.name))
        variable = one.variable.copy(deep=False)
        variable.dims = (step, *(dims[dim] for dim in one.dims[1:]))
        variable.attrs = {"kind": "measured"} | {k: v for k, v in one.attrs.items() if v != ""}
        built.variables[name] = variable
    return built.dataset()
