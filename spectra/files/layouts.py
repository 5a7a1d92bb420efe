"""The three ways in which exports lay spectra out in a table."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from ..maps import SpectralMap
from .found import check_axis, choices, index_of, numbered
from .numbers import is_number, to_numbers
from .sheet import Sheet

Layout = Literal["long", "wide", "columns"]

_PIXEL = re.compile(r"\((\d+)[/,;] ?(\d+)\)")
_UNITS = re.compile(r"(.*?)\s*[(\[（]([^()\[\]]*)[)\]）]")
_AXIS = re.compile(
    r"(?i)wave|(raman.?)?shift|energy|x-axis|2.?theta|freq|bias|lambda|λ|(nm|ev|cm-1|1/cm|wl)$"
)
_UNIT = re.compile(r"[(\[]|(nm|[µu]m|eV|cm-1|1/cm)$")
_POSITION = re.compile(r"(?i)(?:(?:map|pos|position|stage|sample)[ _.]?)?([xyz])(?:[ _.]?pos\w*)?")
_SERIES = re.compile(r"(?i)(t|time|temperature|distance|depth|position|index|frame|sample|id)$")
_CORRECTION = re.compile(r"(dark|ref(erence)?|background|blank)\b", re.IGNORECASE)
_ASIDE = re.compile(r"(?i)(pixel|index|error|err|sigma|e?sd|std|uncertainty|note|comment|remark)s?")
"""The names of columns that stand beside a spectrum and never hold one."""


@dataclass(frozen=True)
class Export:
    """A block of numbers with its line numbers, the rows of labels above it, and all text there."""

    values: np.ndarray
    lines: np.ndarray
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
                    "where positions or spectra should be; correct it, or delete the column"
                )
        rows: list[dict[int, str]] = []
        row: list[str] = []
        for row in list(sheet.above.values())[-3:]:
            if len(row) > sheet.width:  # spaces may have parted a name from its units
                row = re.sub(r"\n(?=[(\[])", " ", "\n".join(row)).split("\n")
            filled = {column: cell for column, cell in enumerate(row) if cell.strip("#")}
            if len(filled) == sheet.data.shape[1]:  # some headers are padded out of line
                rows.append(dict(zip(sheet.data.columns, filled.values(), strict=True)))
            elif len(row) == sheet.width and filled.keys() > {*sheet.data.columns}:
                rows.append(filled)  # a column with a name is kept, even if it is empty
                data = data.reindex(columns=sorted({*data} | (filled.keys() - {*sheet.data})))
            elif 2 * len(filled) >= data.shape[1] > 2 and max(filled) <= sheet.width:
                rows.append(filled)
            elif len(row) != sheet.width or sheet.width < 5:
                rows = []
        first = data.to_numpy()[:, 0]
        if data.shape[1] == 1 and (sheet.width > 1 or len(row) == 2) and _is_ordered(first):
            data = data.reindex(columns=[data.columns[0], data.columns[0] + 1])
        elif rows and 0 not in rows[-1] and _counts(first) and _are_names(rows[-1]):
            data = data.drop(columns=0, errors="ignore")  # pandas' row labels
        labels = [[row.get(column, "").lstrip("# ") for column in data] for row in rows]
        worded = sheet.data.columns.difference(sheet.data.select_dtypes("number").columns)
        if len(worded) and any(_CORRECTION.match(row[-1]) for row in labels):
            raise ValueError(
                f"column {worded[0] + 1} holds text, where the spectrum should follow a dark or "
                "reference; export it again, or delete the column"
            )
        preamble = "\n".join(" ".join(row) for row in sheet.above.values())
        return cls(data.to_numpy(dtype=float), data.index.to_numpy(), labels, preamble)

    @cached_property
    def names(self) -> list[str]:
        """Each column's label. A last row that repeats itself or starts with a unit holds units."""
        rows = self.labels or [[""] * self.values.shape[1]]
        return max(reversed(rows), key=lambda row: (len(set(row)), not _UNIT.match(row[0])))

    @cached_property
    def named_axes(self) -> list[int]:
        return [column for column, name in enumerate(self.names) if _AXIS.match(name)]

    @cached_property
    def named_places(self) -> list[int]:
        bare = (name_and_units(name)[0] for name in self.names)
        return [column for column, name in enumerate(bare) if _POSITION.fullmatch(name)]

    def label(self, column: int) -> str:
        """A column's name, with its units if they stand on a line of their own."""
        name, units = self.names[column], self.labels[-1][column] if self.labels else ""
        return f"{name} ({units.strip('[]()')})" if units not in ("", name) else name

    def title(self, column: int) -> str:
        name = self.label(column)
        return f"column {name!r}" if name else f"column {column + 1}"

    def setting(self, pattern: str) -> str:
        """The value after a key in the preamble."""
        found = re.search(rf"(?:{pattern})[= ]+(\S+)", self.preamble)
        return found[1] if found else ""

    def require(self, columns: list[int], what: str, skip: int = 0) -> None:
        """Refuse a gap in the columns, below the first `skip` rows."""
        for row, column in np.argwhere(~np.isfinite(self.values[skip:, columns]))[:1]:
            raise ValueError(
                f"line {self.lines[skip + row]} has no {what} in {self.title(columns[column])}; "
                "fill it in, or delete the line"
            )

    def choose(self, columns: list[int], choice: str | None) -> int:
        """The one of the columns that holds the intensities."""
        names = [self.names[column] for column in columns]
        if choice is not None:
            return columns[index_of(choice, names)]
        likely = [c for c in columns if not _ASIDE.fullmatch(name_and_units(self.names[c])[0])]
        if not likely:
            raise ValueError("it has no column of intensities; export it again, with them")
        # Nanonis logs every channel of the microscope beside the current that a bias sweep is for.
        sweep = self.setting("Experiment") == "bias" and names[0].startswith("Current")
        if len(likely) > 1 and not (sweep and not any("LI" in name for name in names)):
            raise ValueError(f"several columns could be the spectrum; {choices(names)}")
        return likely[0]


def find_layout(export: Export) -> Layout:
    """The one layout that the table fits."""
    rows, columns = export.values.shape
    top, body = _top_row(export)
    channels = top[np.isfinite(top)]
    # The first line of a long table can be in order by chance.
    least = 3 if export.labels or np.isnan(top[:2]).all() else max(4, columns - np.isnan(top[0]))
    if 3 <= columns <= 8 and not _is_ordered(channels, least):
        first = (export.named_places or [0])[0]
        if first not in export.named_axes and 3 * len(pd.unique(export.values[:, first])) <= rows:
            return "long"
        if export.named_axes and export.named_places and _repeats(export.values[:, first]):
            return "long"
    if len(channels) < 3 or not len(body):
        return "columns"
    if len(channels) == columns:  # bare numbers, whose first line may be the axis
        if columns > 5 and _is_even(top if columns < 8 else top[2:]):
            raise ValueError(
                f"line {export.lines[0]} looks like a spectral axis, but no column is marked as a "
                "position; write x or y above those, or give --layout columns"
            )
        return "columns"
    if export.named_axes[:1] == [0]:
        return "columns"
    if columns - len(channels) > 1 or np.isfinite(top[0]) or export.named_places:
        return "wide" if _is_ordered(channels) or len(body) == rows else "columns"
    side = body[:, 0]
    if not _is_ordered(channels):
        return "columns"
    counted = len(side) < len(channels) and _counts(side)
    named = _SERIES.match(name_and_units(export.names[0])[0]) or export.setting(r"AxisType\[1\]")
    if named or counted or not _is_ordered(side):
        return "wide"
    if len(channels) < len(side) and _counts(channels):
        return "columns"
    raise ValueError(
        f"the spectral axis could run along the top ({channels[0]:g} to {channels[-1]:g}; give "
        f"--layout wide) or down the side ({side[0]:g} to {side[-1]:g}; give --layout columns)"
    )


def read_long(export: Export, column: str | None = None) -> SpectralMap:
    """A line per channel: positions, then the axis, then the intensity."""
    columns = export.values.shape[1]
    if columns < 3:
        raise ValueError("the long layout needs columns for a position, the axis and the intensity")
    others = [c for c in range(columns) if c not in export.named_places]
    if not others:
        raise ValueError("it has positions, but no spectral axis and no intensities")
    axis = (export.named_axes or others[-2:])[0]
    before = [c for c in others if c < axis and not _ASIDE.fullmatch(export.names[c])]
    places = sorted(export.named_places + before) if axis < others[-1] else export.named_places
    places = places or before
    if not 1 <= len(places) <= 4:
        raise ValueError("the long layout needs 1 to 4 position columns; name them x, y and z")
    value = export.choose([c for c in others if c != axis and c not in places], column)
    export.require(places, "position")
    export.require([axis], "value on the spectral axis")
    spectrum = pd.DataFrame(export.values).groupby(places, sort=False).ngroup().to_numpy()
    lengths = np.bincount(spectrum)
    if np.ptp(lengths):
        odd = np.abs(lengths - np.median(lengths)).argmax()
        raise ValueError(
            f"its spectra have from {lengths.min()} to {lengths.max()} channels (see the one from "
            f"line {export.lines[spectrum == odd][0]}); it is cut short, or repeats a position"
        )
    cube = export.values[np.argsort(spectrum, kind="stable")].reshape(lengths.size, -1, columns)
    axes = cube[:, :, axis]
    if not np.allclose(axes, axes[0], rtol=0, atol=0.1 * np.ptp(axes[0]) / lengths[0]):
        raise ValueError(f"its spectra do not share one axis in {export.title(axis)}")
    unnamed = ["y", "x"] if len(places) == 2 else ["x", "y", "z", "t"]
    labels = [export.label(place) or name for place, name in zip(places, unnamed, strict=False)]
    found = _map(export, cube[:, :, value], axes[0], export.label(axis), export.title(value))
    return _placed(export, found, cube[:, 0, places], labels)


def read_wide(export: Export, column: str | None = None) -> SpectralMap:
    """The axis along the top, then a line per spectrum: its intensities, and its positions."""
    if column is not None:
        raise ValueError("it has a line per spectrum, so there is no column to choose")
    top, body = _top_row(export)
    skip = len(export.values) - len(body)
    channels, places = np.flatnonzero(np.isfinite(top)), np.flatnonzero(~np.isfinite(top)).tolist()
    named = ["" if skip else export.names[place] for place in places]
    if not (1 <= len(places) <= 3 and len(channels) and len(body)):
        raise ValueError("the wide layout needs an axis line, and 1 to 3 position columns")
    for place in places:
        doubtful = place > channels[0] or (
            place == channels[0] - 1 > 0 and _is_a_channel(named, body)
        )
        if doubtful and place not in export.named_places:
            raise ValueError(
                f"the axis line has no number above column {place + 1}; correct it, or write x, y "
                "or z there if it is a position"
            )
    export.require(places, "position", skip)
    labels = [label or name for label, name in zip(named, "xyz", strict=False)]
    found = _map(export, body[:, channels], top[channels], "", "its lines")
    return _placed(export, found, body[:, places], labels)


def read_columns(export: Export, column: str | None = None) -> SpectralMap:
    """The axis down one column, then a column per pixel, or per channel of one spectrum."""
    values, names = export.values, export.names
    if values.shape[1] == 1 and not export.named_axes:
        return _map(
            export, values.T, np.arange(len(values), dtype=float), "channel", "its one column"
        )
    if scans := _scans(export):
        if column is None:
            raise ValueError(f"it holds {len(scans)} unrelated scans; {choices(scans)}")
        first = 2 * index_of(column, scans)
        axis, scan = values[np.isfinite(values[:, first]), first : first + 2].T
        label = export.labels[-1][first] if export.labels else ""
        return _map(export, scan[None], axis, label, f"scan {scans[first // 2]!r}")
    ordered = [c for c in export.named_axes if c == 0 or _is_ordered(values[:, c])]
    first = (ordered or [0])[0]
    skip = int(np.isnan(values[0, 0]) and len(names) > 2 and not export.labels)
    if skip:  # the positions stand along the top
        names = [str(value) for value in values[0]]
    export.require([first], "value on the spectral axis", skip)
    axis, label = values[skip:, first], export.label(first)
    others = [c for c in range(len(names)) if c != first]
    kinds = [re.sub(r"[-\d.,]+", "", name) for name in names]
    pixels = [found.groups() for c in others if (found := _PIXEL.search(names[c]))]
    alike = len({kinds[c] for c in others}) == 1 or len(pixels) == len(others)
    if column is not None or len(others) < 2 or not alike:
        value = export.choose(others, column)
        return _map(export, values[None, skip:, value], axis, label, export.title(value))
    found = _map(export, values[skip:, others].T, axis, label, "its columns")
    if pixels and len(pixels) == len(others):
        return _placed(export, found, np.array(pixels, float), ["x (px)", "y (px)"])
    places = _numbers([names[c] for c in others])
    return _placed(export, found, places[:, None], ["x"]) if np.isfinite(places).all() else found


def name_and_units(label: str) -> tuple[str, str]:
    """`Wavelength (nm)` as its two parts."""
    found = _UNITS.fullmatch(label)
    return (found[1], found[2]) if found else (label, "")


def _numbers(cells: list[str]) -> np.ndarray:
    """A row of labels as numbers, such as `500.5` or `500 nm`, with NaN for the other labels."""
    bare = [re.sub(r"(?<=\d) ?(nm|eV|keV|cm-1)$", "", cell) for cell in cells]
    return to_numbers(pd.Series(bare, dtype=str), None).to_numpy()


def _top_row(export: Export) -> tuple[np.ndarray, np.ndarray]:
    """The line that could be the axis of a wide table, and the lines under it."""
    for labels in reversed(export.labels):
        if 2 * sum(cell[:1].isdigit() or is_number(cell) for cell in labels) > len(labels):
            return _numbers(labels), export.values
    if any(map(str.isalpha, "".join(export.names))) and export.names[0]:
        return np.array([]), export.values
    return export.values[0], export.values[1:]


def _is_ordered(values: np.ndarray, least: int = 2) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    return len(steps) >= least - 1 and bool((steps > 0).all() or (steps < 0).all())


def _is_even(values: np.ndarray) -> bool:
    steps = np.abs(np.diff(values))
    return _is_ordered(values) and bool(steps.max() < 2 * steps.min())


def _counts(values: np.ndarray) -> bool:
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _are_names(labels: dict[int, str]) -> bool:
    """Whether the labels name columns, and are not just the axis line of a wide table."""
    placed = _POSITION.fullmatch(name_and_units(labels.get(1, ""))[0])
    return bool(placed) or not any(map(is_number, labels.values()))


def _repeats(values: np.ndarray) -> bool:
    return bool((np.diff(values) == 0).any())


def _is_a_channel(named: list[str], body: np.ndarray) -> bool:
    """Whether the last column before a wide table's axis has merely lost its axis value."""
    last = len(named) - 1
    if any(named) and not named[last][:1].isalpha():
        return True
    if pd.DataFrame(body[:, :last]).duplicated().any():  # it is needed to tell the places apart
        return False
    steps = pd.DataFrame(np.abs(np.diff(body[:, last : last + 6]))).mean()
    return bool(steps[0] <= 5 * steps[1:].max())


def _scans(export: Export) -> list[str]:
    """The names of the scans, if the columns come in pairs of an axis and its values."""
    values, columns = export.values, export.values.shape[1]
    if columns < 4 or columns % 2:
        return []
    lengths = np.isfinite(values).sum(axis=0)
    ragged = np.ptp(lengths) > 0 and (lengths[::2] == lengths[1::2]).all()
    labels = export.labels[-1] if export.labels else [""] * columns
    if not (ragged or labels[0] == labels[2] != labels[1] or (values[:, 0] == values[:, 2]).all()):
        return []
    titles = export.labels[-2][::2] if len(export.labels) > 1 else labels[1::2]
    return [title or str(number) for number, title in enumerate(titles, start=1)]


def _map(
    export: Export, spectra: np.ndarray, axis: np.ndarray, label: str, source: str
) -> SpectralMap:
    """The spectra, numbered from 0 for want of positions."""
    if not np.isfinite(spectra).any():
        raise ValueError(f"the intensities ({source}) are empty; export it again, with them")
    check_axis(axis)
    name, units = name_and_units(label)
    units = units or export.setting(r"AxisUnit\[1\]|XUNITS")
    return numbered(spectra, axis, name, units, source)


def _placed(
    export: Export, found: SpectralMap, positions: np.ndarray, labels: list[str]
) -> SpectralMap:
    names, units = zip(*map(name_and_units, labels), strict=True)
    letters = [_POSITION.fullmatch(name) or re.fullmatch("(.)", name) for name in names]
    units = (unit or export.setting(r"AxisUnit\[2\]") for unit in units)
    return replace(
        found,
        positions=positions,
        position_names=tuple(m[1].lower() if m else n for m, n in zip(letters, names, strict=True)),
        position_units=tuple(unit.replace("µ", "u") for unit in units),
    )
