"""The one table reader: finds the block of data in a file, and gives each column its type."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from .limits import check_cells
from .numbers import ERRORS, MISSING, decimal_mark, to_numbers
from .sniff import SPACES, find_delimiter, find_start, split

SAMPLE_LINES = 1000
SAMPLE_CHARACTERS = 200_000


@dataclass(frozen=True)
class Sheet:
    """A file's block of data, and the rows above it, both by line number.

    Columns are numbered from 0 as in the file. Each holds floats or text, with NaN in its gaps;
    empty rows and columns are left out. `width` counts the cells of a line, empty ones too.
    """

    above: dict[int, list[str]]
    data: pd.DataFrame
    width: int


def read_sheet(path: Path, text: str) -> Sheet:
    """The data in the text of the file at `path`."""
    file = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")  # StringIO is 4x larger
    lines = file.readlines(SAMPLE_CHARACTERS)[:SAMPLE_LINES]
    if len(lines) < SAMPLE_LINES:
        lines += islice(file, 3)  # the lines of a wide map are long, and its header is not
    if not any(line.strip(" \t\n,;") for line in lines):
        raise ValueError("the file is empty")
    delimiter = find_delimiter(lines)
    rows = [split(line, delimiter) for line in lines]
    start = find_start(rows)
    sample = [cell for row in rows[start:] for cell in row]
    # Spreadsheets turn to semicolons where the comma is the decimal mark.
    commas = delimiter == ";" and any("," in cell for cell in sample)
    decimal = decimal_mark(sample) or ("," if commas else None)

    file.seek(0)
    widths = [
        len(line.split()) if delimiter == SPACES else line.count(delimiter) + 1
        for line in islice(file, start, None)
    ]
    width = max([1, *widths])
    check_cells(path, len(widths) * width)
    file.seek(0)
    for _ in range(start):
        file.readline()
    cells = pd.read_csv(
        file,
        sep=r"\s+" if delimiter == SPACES else delimiter,
        decimal="," if decimal == "," != delimiter else ".",
        names=range(width),
        index_col=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=["", *ERRORS],
        low_memory=False,
    )
    cells.index += start + 1
    data = _typed(cells.dropna(how="all"), decimal)
    if data.empty:
        raise ValueError("it has no rows of data")
    above = {i + 1: row for i, row in enumerate(rows[:start]) if any(row)}
    return Sheet(above, data, len(rows[start]) if start < len(rows) else width)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of what is wrong with it."""
    try:
        yield
    except (ValueError, csv.Error) as error:
        message = str(error).strip()
        if "EOF inside string" in message:
            message = 'a cell opens with a quotation mark (") that is never closed; delete the mark'
        raise ValueError(message if str(path) in message else f"{path}: {message}") from error


def _typed(cells: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """Numbers where most of a column is numbers and text elsewhere, without notes and footers."""
    plain = cells.select_dtypes("number").astype(float)
    words = cells.drop(columns=plain.columns).astype("string").fillna("").map(str.strip)
    numbers, strays = {}, {}
    for column, text in words.items():
        values = to_numbers(text, decimal)
        stray = values.isna() & ~text.str.lower().isin(MISSING)
        # A long log under a short table must not outvote it.
        if stray.sum() <= values.count() or values.iloc[:2].notna().all():
            numbers[column], strays[column] = values, stray
    data = pd.concat([plain, words.mask(words == "")], axis=1).sort_index(axis=1)
    for column, values in numbers.items():
        data[column] = values
    if words.empty:
        return data.dropna(axis=1, how="all")

    misfits = pd.DataFrame(strays, index=cells.index, dtype=bool)
    keep = ~_notes(data, words, misfits.any(axis=1))
    for line in misfits.index[keep & misfits.any(axis=1)][:1]:
        counts = data.loc[keep].select_dtypes("number").count(axis=1)
        later = counts.loc[line:].loc[lambda count: count > 0]
        if not counts[line] and counts.max() > 1 and len(later):
            bare = data.loc[later.index].count(axis=1).max() == 1
            if bare and len(later) > 2:  # a list of numbers, such as a calibration's
                keep.loc[line:] = False
                break
            raise ValueError(
                f"it holds several sections: lines {counts.index[0]} to {line - 1}, and from line "
                f"{later.index[0]} on, after {words.loc[line].str.cat(sep=' ').strip()!r} on line "
                f"{line}; keep one section, or delete what parts them if they belong together"
            )
        column = misfits.loc[line].idxmax()
        raise ValueError(
            f"line {line} has {words.at[line, column]!r} in column {column + 1}, among numbers; "
            "correct it, empty the cell or delete the line"
        )
    return data.loc[keep].dropna(how="all").dropna(axis=1, how="all")


def _notes(data: pd.DataFrame, words: pd.DataFrame, misfit: pd.Series) -> pd.Series:
    """Which rows are comments, or belong to a footer such as an instrument's log."""
    numbers = data.select_dtypes("number").count(axis=1)
    if not numbers.any():
        return misfit
    filled = data.count(axis=1)
    comment = (numbers == 0) & words.iloc[:, 0].str.match(r"#(?!\d)")
    after_gap = data.index.to_series().diff() > 1
    remark = (numbers == 0) & (filled == 1) & (after_gap | (filled.max() > 2))
    below_data = ~((numbers > 0) & ~misfit).iloc[::-1].cummax().iloc[::-1]
    # A last row that only has a typing mistake is no footer: it follows on, and holds numbers.
    footer = (below_data & (remark | misfit & (after_gap | (numbers == 0)))).cummax()
    return comment | footer
