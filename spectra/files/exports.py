"""Maps and single spectra, from what an instrument's software exports."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..maps import SpectralMap
from . import vendor
from .galactic import is_galactic, read_galactic
from .jcamp import is_jcamp, read_jcamp
from .layouts import Export, Layout, find_layout, read_columns, read_long, read_wide
from .limits import check_size
from .sheet import naming, read_sheet
from .text import read_text


def read_map(
    path: str | Path,
    *,
    layout: Layout | None = None,
    column: str | None = None,
    names: Sequence[str] | None = None,
    units: Sequence[str] | None = None,
    axis_name: str | None = None,
    axis_units: str | None = None,
) -> SpectralMap:
    """The spectra in an export, in the file's own order. The options override what it suggests.

    `layout` is `long` (a line per channel), `wide` (a line per spectrum) or `columns` (a column
    per spectrum). `column` picks one of several columns, scans or blocks, by name or from 1.
    `names` and `units` are those of the positions, in the file's order; one unit serves for all.
    Positions named x, y and z come out in that order.
    """
    found = _read(Path(path), layout, column)
    inputs = len(found.position_names)
    names = tuple(names or found.position_names)
    units = tuple(units or found.position_units)
    units *= inputs if len(units) == 1 else 1
    if len(names) != inputs or len(units) != inputs:
        raise ValueError(f"{path} has {inputs} position columns; give a name and a unit for each")
    order = np.argsort(names) if set(names) <= set("xyz") else np.arange(inputs)
    return replace(
        found,
        positions=found.positions[:, order],
        position_names=tuple(names[index] for index in order),
        position_units=tuple(units[index] for index in order),
        axis_name=axis_name or found.axis_name,
        axis_units=axis_units or found.axis_units,
    )


def read_spectrum(path: str | Path, *, column: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The axis and the values of the one spectrum in a file, or of its chosen `column`."""
    found = _one(Path(path), column)
    return found.axis, found.spectra[0].astype(float)


def describe_spectrum(path: str | Path, *, column: str | None = None) -> str:
    """A sentence on what `read_spectrum` takes from the file: column, channels, range and units."""
    return f"Read {path}: {_one(Path(path), column).describe()}."


def _one(path: Path, column: str | None) -> SpectralMap:
    found = _read(path, None, column)
    if len(found.spectra) > 1:
        raise ValueError(
            f"{path} holds {len(found.spectra)} spectra, and one is needed here; save it alone "
            "or, if it is a column, choose it with --column"
        )
    return found


def _read(path: Path, layout: Layout | None, column: str | None) -> SpectralMap:
    readers = {"long": read_long, "wide": read_wide, "columns": read_columns}
    if layout is not None and layout not in readers:
        raise ValueError(f"the layout is one of {', '.join(readers)}, not {layout!r}")
    with naming(path):
        check_size(path, path.stat().st_size)
        if is_galactic(path):
            return read_galactic(path, column)
        if path.suffix.lower() in vendor.SUFFIXES:
            return vendor.read_vendor(path, column)
        if path.suffix.lower() == ".npz":
            return SpectralMap.load(path)
        text = read_text(path)
        if is_jcamp(text):
            return read_jcamp(text, column)
        export = Export.of(read_sheet(path, text))
        return readers[layout or find_layout(export)](export, column)
