"""The three ways in which exports lay spectra out in a table."""

import re
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from ..maps import SpectralMap
from .numbers import is_number
from .sheet import Sheet

Layout = Literal["long", "wide", "columns"]

_PIXEL = re.compile(r"\((\d+)[/,;] ?(\d+)\)")
_AXIS = re.compile(r"wave|(raman )?shift|energy|x-axis|2.?theta|freq|bias", re.IGNORECASE)
_UNITS = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")


@dataclass(frozen=True)
class Export:
    """A block of numbers; the rows of labels just above it; and all the text above it."""

    values: np.ndarray
    labels: list[list[str]]
    preamble: str

    @classmethod
    def of(cls, sheet: Sheet) -> Self:
        data = sheet.data.select_dtypes("number")
        for column in sheet.data.columns.difference(data.columns):
            if data.empty or column < data.columns[-1]:
                cells = sheet.data[column].dropna()
                raise ValueError(
                    f"column {column + 1} holds text ({cells.iloc[0]!r} on line {cells.index[0]}), "
                    "where positions or spectra should be; delete the column"
                )
        labels = []
        for row in list(sheet.above.values())[-2:]:
            filled = [cell for cell in row if cell.strip("#")]
            if len(filled) == sheet.data.shape[1]:  # some headers are padded out of line
                cells = dict(zip(sheet.data.columns, filled, strict=True))
            elif 2 * len(filled) >= data.shape[1] > 2:
                cells = dict(enumerate(row))
            else:
                labels = []
                continue
            labels.append([cells.get(column, "").lstrip("# ") for column in data.columns])
        preamble = "\n".join(" ".join(row) for row in sheet.above.values())
        return cls(data.to_numpy(dtype=float), labels, preamble)

    def axis_among(self, columns: list[int]) -> int:
        """The first of the columns that is labelled like a spectral axis, or else the first."""
        names = self.names
        return next((column for column in columns if _AXIS.match(names[column])), columns[0])

    @property
    def names(self) -> list[str]:
        """Each column's label. A last row that repeats itself holds units, not names."""
        rows = self.labels or [[""] * self.values.shape[1]]
        return max(reversed(rows), key=lambda row: len(set(row)))

    def setting(self, pattern: str) -> str:
        """The value after a key in the preamble. A byte that is not UTF-8 was a micro sign."""
        found = re.search(rf"(?:{pattern})[= ]+(\S+)", self.preamble)
        return found[1].replace("\ufffd", "u") if found else ""


def guess_layout(export: Export) -> Layout:
    rows, columns = export.values.shape
    if 3 <= columns <= 6:
        places, _, _ = _long_columns(export)
        if 3 * len(pd.unique(export.values[:, places[0]])) <= rows:
            return "long"
    top, body = _top_row(export)
    gaps = np.isnan(top)
    if not 0 < gaps.sum() < columns - 2 or np.isnan(body[:, 0]).any():
        return "columns"
    # With one position column the table reads both ways, and the spectral axis is the longer side.
    return "wide" if columns > rows or gaps[:2].all() else "columns"


def read_long(export: Export) -> SpectralMap:
    """A line per channel: positions, then the axis, then the intensity."""
    columns = export.values.shape[1]
    if columns < 3:
        raise ValueError("the long layout needs columns for a position, the axis and the intensity")
    places, axis, value = _long_columns(export)
    table = pd.DataFrame(export.values)
    spectrum = table.groupby(places, sort=False, dropna=False).ngroup().to_numpy()
    lengths = np.bincount(spectrum)
    if np.ptp(lengths):
        raise ValueError(
            f"its spectra have from {lengths.min()} to {lengths.max()} channels; "
            "the file is cut short, or repeats a position"
        )
    cube = export.values[np.argsort(spectrum, kind="stable")].reshape(lengths.size, -1, columns)
    axes = cube[:, :, axis]
    if not np.allclose(axes, axes[0], rtol=0, atol=0.1 * np.ptp(axes[0]) / lengths[0]):
        raise ValueError("its spectra do not share one axis, so they are not one map")
    unnamed = ["y", "x"] if len(places) == 2 else ["x", "y", "z", "t"]
    labels = [export.names[place] or name for place, name in zip(places, unnamed, strict=False)]
    return _map(export, cube[:, 0, places], labels, cube[:, :, value], axes[0], export.names[axis])


def read_wide(export: Export) -> SpectralMap:
    """The axis along the top, then a line per spectrum: positions, then intensities."""
    top, body = _top_row(export)
    axis = top[~np.isnan(top)]
    inputs = top.size - axis.size
    if not 1 <= inputs <= 3:
        raise ValueError("the wide layout needs an axis line, with 1 to 3 position columns first")
    named = export.names[:inputs] if len(body) == len(export.values) else [""] * inputs
    if not np.isnan(top[:inputs]).all():
        column = np.flatnonzero(np.isnan(top))[-1] + 1
        raise ValueError(f"the axis line has no number above column {column}; correct it")
    if inputs > 1 and _is_a_channel(named, body):
        raise ValueError(
            f"column {inputs} looks like the first channel, but the axis line has no number above "
            f"it; correct that, or write {'xyz'[inputs - 1]} there if it is a position"
        )
    labels = [label or name for label, name in zip(named, "xyz", strict=False)]
    return _map(export, body[:, :inputs], labels, body[:, inputs:], axis, "")


def read_columns(export: Export, column: str | None = None) -> SpectralMap:
    """The axis down the first column, then a column per pixel, or per channel of one spectrum."""
    values, names = export.values, export.names
    if values.shape[1] == 1:
        return _single(export, np.arange(len(values), dtype=float), values[:, 0], "channel")
    if scans := _scans(export):
        if column is None:
            raise ValueError(
                f"it holds {len(scans)} unrelated scans, each with its own axis, not one map or "
                f"spectrum; choose one with the column option: {', '.join(scans)}"
            )
        first = 2 * _index(column, scans)
        scan = values[~np.isnan(values[:, first]), first : first + 2]
        return _single(export, scan[:, 0], scan[:, 1], export.labels[-1][first] if names[0] else "")
    first = export.axis_among([0, len(names) - 1])
    units = export.labels[-1][first] if export.labels and export.labels[-1] != names else ""
    axis_label = f"{names[first]} ({units})" if units else names[first]
    if np.isnan(values[0, 0]) and len(names) > 2:  # the positions stand along the top
        names, values = [str(value) for value in values[0]], values[1:]
    axis, spectra = values[:, first], np.delete(values, first, axis=1).T
    names = names[:first] + names[first + 1 :]
    pixels = [found.groups() for found in map(_PIXEL.search, names) if found]
    if column is None and len(pixels) == len(names):
        return _map(
            export, np.array(pixels, float), ["x (px)", "y (px)"], spectra, axis, axis_label
        )
    if column is None and len({re.sub(r"[-\d.]+", "", name) for name in names}) == 1:
        places = [float(n) for n in names] if all(map(is_number, names)) else range(len(names))
        return _map(export, np.c_[places].astype(float), ["x"], spectra, axis, axis_label)
    return _single(export, axis, spectra[_index(column or "1", names)], axis_label)


def name_and_units(label: str) -> tuple[str, str]:
    """`Wavelength (nm)` as its two parts."""
    found = _UNITS.fullmatch(label)
    return (found[1], found[2].replace("\ufffd", "u")) if found else (label, "")


def _long_columns(export: Export) -> tuple[list[int], int, int]:
    """The columns of the positions, the axis and the intensity: by label, or else in that order."""
    names = [name_and_units(label)[0].lower() for label in export.names]
    *places, first, second = sorted(
        range(len(names)), key=lambda c: names[c] not in ("x", "y", "z")
    )
    axis = export.axis_among([first, second])
    return places, axis, second if axis == first else first


def _top_row(export: Export) -> tuple[np.ndarray, np.ndarray]:
    """The line that could be the axis of a wide table, and the lines under it."""
    labels = export.labels[-1] if export.labels else []
    if 2 * sum(map(is_number, labels)) > len(labels):
        top = [float(cell.replace(",", ".")) if is_number(cell) else np.nan for cell in labels]
        return np.array(top), export.values
    return export.values[0], export.values[1:]


def _is_a_channel(named: list[str], body: np.ndarray) -> bool:
    """Whether the last column before a wide table's axis has merely lost its axis value."""
    last = len(named) - 1
    if name_and_units(named[last])[0].lower() in ("x", "y", "z"):
        return False
    if any(named) and not named[last][:1].isalpha():
        return True
    if pd.DataFrame(body[:, :last]).duplicated().any():  # it is needed to tell the places apart
        return False
    steps = pd.DataFrame(np.abs(np.diff(body[:, last : last + 6]))).mean()
    return bool(steps[0] <= 5 * steps[1:].max())


def _scans(export: Export) -> list[str]:
    """The names of the scans, if the columns come in pairs of an axis and its values."""
    columns = export.values.shape[1]
    if columns < 4 or columns % 2:
        return []
    lengths = np.isfinite(export.values).sum(axis=0)
    ragged = np.ptp(lengths) > 0 and (lengths[::2] == lengths[1::2]).all()
    labels = export.labels[-1] if export.labels else [""] * columns
    if not (ragged or (labels[0] == labels[2] != labels[1])):
        return []
    titles = export.labels[0][::2] if len(export.labels) > 1 else labels[1::2]
    return [title or str(number) for number, title in enumerate(titles, start=1)]


def _index(choice: str, names: list[str]) -> int:
    """Where `choice` is among the names: by name, with or without units, or counted from 1."""
    for index, name in enumerate(names):
        if choice.lower() in (name.lower(), name_and_units(name)[0].lower()):
            return index
    if choice.isdecimal() and 1 <= int(choice) <= len(names):
        return int(choice) - 1
    listed = ", ".join(filter(None, names[:30]))
    raise ValueError(f"it has no column {choice!r}; give 1 to {len(names)}, or a name: {listed}")


def _single(export: Export, axis: np.ndarray, values: np.ndarray, label: str) -> SpectralMap:
    return _map(export, np.zeros((1, 1)), ["x"], values[None], axis, label)


def _map(
    export: Export,
    positions: np.ndarray,
    labels: list[str],
    spectra: np.ndarray,
    axis: np.ndarray,
    axis_label: str,
) -> SpectralMap:
    if not np.isfinite(axis).all():
        raise ValueError(
            f"channel {np.isfinite(axis).argmin() + 1} has no value on the spectral axis"
        )
    names, units = zip(*map(name_and_units, labels), strict=True)
    axis_name, axis_units = name_and_units(axis_label)
    return SpectralMap(
        positions=positions,
        position_names=tuple(name.lower() if len(name) == 1 else name for name in names),
        position_units=tuple(unit or export.setting(r"AxisUnit\[2\]") for unit in units),
        spectra=spectra,
        axis=axis,
        axis_name=axis_name or "axis",
        axis_units=axis_units or export.setting(r"AxisUnit\[1\]|XUNITS"),
    )
