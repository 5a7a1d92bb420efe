"""Tables of candidates or results, with named columns."""

import re
import unicodedata
from pathlib import Path

import pandas as pd

from .sheet import Sheet, read_sheet

_FORMULA = r"'*\s*[=+\-@]|'*[\t\r]"
"""How a cell starts that a spreadsheet would run, or that looks as if it had been escaped."""


def read_table(path: str | Path) -> pd.DataFrame:
    """The table in a CSV, TSV, gzip or Excel file. Columns hold floats or text; gaps are NaN."""
    sheet = read_sheet(Path(path))
    try:
        return _named(sheet)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV that is safe to open in a spreadsheet, and that `read_table` reads back.

    Text that looks like a formula, column names included, gets an apostrophe in front.
    """
    safe = frame.rename(columns=_escaped)
    for column in safe.select_dtypes(exclude="number"):
        safe[column] = safe[column].map(_escaped)
    safe.to_csv(path, index=False, lineterminator="\r\n")


def split_sequences(table: pd.DataFrame, like: pd.DataFrame | None = None) -> pd.DataFrame:
    """Replace each column of sequences, such as `VDGV`, by one column a site: `variant_1`, ...

    As one category each, sequences would teach a model nothing about each other. A column holds
    sequences if it has over 26 different words of capitals, all of one length. For a few results,
    pass their candidates as `like`, and the same columns are split.
    """
    model = table if like is None else like
    columns = {}
    for name, cells in table.items():
        sites = _sequence_length(model.loc[:, name]) if name in model else 0
        if not sites:
            columns[name] = cells
            continue
        letters = cells.astype("string").str.upper()
        if wrong := letters[letters.str.len() != sites].dropna().tolist():
            raise ValueError(f"{name} {wrong[0]!r} should have {sites} letters")
        columns |= {f"{name}_{site + 1}": letters.str[site] for site in range(sites)}
    return pd.DataFrame(columns)


def _sequence_length(cells: pd.Series) -> int:
    words = cells.dropna().unique().tolist()
    if len(words) <= 26 or not isinstance(words[0], str):
        return 0
    pattern = re.compile(f"[A-Z]{{{len(words[0])}}}")
    return len(words[0]) if all(map(pattern.fullmatch, words)) else 0


def _named(sheet: Sheet) -> pd.DataFrame:
    line, header = _header(sheet)
    data = sheet.data.reindex(columns=sorted({*sheet.data.columns, *header}))
    for column in [column for column in data if column not in header]:
        if column != 0 or not _counts_rows(data[0].tolist()):
            raise ValueError(
                f"column {column + 1} has a value on line {data[column].first_valid_index()} but "
                f"no name on line {line}; name it, or look for a stray delimiter"
            )
        data = data.drop(columns=0)  # row numbers, as pandas and R write them
    names = [_unescaped(name) for name in header.values()]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"line {line} names two columns {repeated[0]!r}; rename one")
    _check_text(pd.Series(names, index=[line] * len(names)))
    for column in data.select_dtypes(exclude="number"):
        data[column] = data[column].map(_unescaped, na_action="ignore")
        _check_text(data.loc[:, column].dropna())
    if re.fullmatch(r"(total|sum|mean|average)s?:?", str(data.iloc[-1, 0]), re.IGNORECASE):
        raise ValueError(f"line {data.index[-1]} is a summary ({data.iloc[-1, 0]}); delete it")
    return data.set_axis(names, axis=1).reset_index(drop=True)


def _header(sheet: Sheet) -> tuple[int, dict[int, str]]:
    """The line of the column names, and the names by column."""
    if not sheet.above:
        raise ValueError("the first line holds data; add a line of column names above it")
    *earlier, line = sheet.above
    row, width = sheet.above[line], sheet.data.shape[1]
    previous = sheet.above[line - 1] if line - 1 in earlier else []
    if width > 1 and sum(map(bool, previous)) >= width and not previous[0].startswith("#"):
        raise ValueError(
            f"lines {line - 1} and {line} both look like column names; keep one line of names, "
            "with any units in it, and leave a blank line under titles"
        )
    if row[0] == "#" and len(row) > width:
        row = row[1:]
    row = [row[0].removeprefix("# "), *row[1:]]
    return line, {column: " ".join(name.split()) for column, name in enumerate(row) if name}


def _counts_rows(cells: list) -> bool:
    return any(cells == list(range(first, first + len(cells))) for first in (0, 1))


def _check_text(cells: pd.Series) -> None:
    for line, cell in cells.loc[cells.str.contains("\ufffd")].head(1).items():
        raise ValueError(f"line {line} is not UTF-8 ({cell!r}); save the file as CSV UTF-8")
    # Short words and formulas are left alone: Co is not CO.
    words = cells.loc[cells.str.fullmatch(r"[^\W\d]{4,}( \w+)*")].drop_duplicates()
    for line, word in words.loc[words.str.lower().duplicated()].head(1).items():
        raise ValueError(f"line {line} has {word!r}, elsewhere in another case; spell it one way")


def _escaped(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell


def _unescaped(cell: str) -> str:
    escaped = cell.startswith("'") and re.match(_FORMULA, cell[1:])
    return unicodedata.normalize("NFC", cell[1:] if escaped else cell)
