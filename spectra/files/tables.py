"""Tables of candidates or results, with named columns."""

import re
import unicodedata
from pathlib import Path

import pandas as pd

from .sheet import Sheet, naming, read_sheet
from .text import read_text

_QUANTITY = (
    r"[-+]?\d[\d.,]*(?![a-z]$) ?([nµμumk]?(M|mol|L|l|g|m|s|V|A|W|Pa|bar|Hz)(/[a-zA-Z]+)?"
    r"|h|hrs?|min|days?|° ?[CF]?|℃|K|rpm|ppm|eq\.?|equiv\.?|(mol|wt|vol) ?%)"
)
_FORMULA = rf"'*\s*[=+\-@]|'*[\t\r]|'*{_QUANTITY}$"
"""Text that needs an apostrophe: what a spreadsheet would run, and what reads as a quantity."""
_SUMMARY = r"(?i)(grand )?(total|sum|mean|average|avg)s?:?"


def is_notes(name: str) -> bool:
    """Whether a column's heading says that it holds a person's remarks."""
    pattern = r"(.*[ _])?(note|comment|remark|observation|description)s?( ?\(.*\))?"
    return bool(re.fullmatch(pattern, name.strip(), re.IGNORECASE))


def read_table(path: str | Path) -> pd.DataFrame:
    """The table in a CSV, TSV, gzip or Excel file. Columns hold floats or text; gaps are NaN."""
    path = Path(path)
    with naming(path):
        return _named(read_sheet(path, read_text(path)))


def write_csv(frame: pd.DataFrame, path: str | Path, *, append: bool = False) -> None:
    """Write a CSV that is safe to open in a spreadsheet, and that `read_table` reads back.

    Text that looks like a formula, column names included, gets an apostrophe in front. With
    `append`, the rows follow those that the file has.
    """
    safe = frame.rename(columns=_escaped)
    for column in safe.select_dtypes(exclude="number"):
        safe[column] = safe[column].map(_escaped)
    mode = "a" if append else "w"
    safe.to_csv(path, mode=mode, header=not append, index=False, lineterminator="\r\n")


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
    if header.get(0) == "Unnamed: 0":  # pandas' name for its own row labels, once read again
        del header[0]
    data = sheet.data.reindex(columns=sorted({*sheet.data.columns, *header}))
    for column in [column for column in data if column not in header]:
        if column != 0 or not _labels_rows(data.loc[:, 0]):
            raise ValueError(
                f"column {column + 1} has a value on line {data[column].first_valid_index()} but "
                f"no name on line {line}; name it, or look for a stray delimiter"
            )
        data = data.drop(columns=0)  # row labels, as pandas and R write them
    names = [_unescaped(name) for name in header.values()]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"line {line} names two columns {repeated[0]!r}; rename one")
    for column in data.select_dtypes(exclude="number"):
        if not is_notes(header[column]):
            _check_categories(header[column], data.loc[:, column].dropna())
        data[column] = data[column].map(_unescaped, na_action="ignore")
    labels = data.iloc[:, 0].astype(str).drop_duplicates(keep=False).loc[data.index[-5:][0] :]
    for line, label in labels.loc[labels.str.fullmatch(_SUMMARY)].items():
        raise ValueError(f"line {line} is a summary ({label}); delete it")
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


def _labels_rows(cells: pd.Series) -> bool:
    return cells.dtype.kind == "f" and bool(((cells >= 0) & (cells % 1 == 0)).all())


def _check_categories(name: str, cells: pd.Series) -> None:
    words = cells.drop_duplicates().str.normalize("NFC").drop_duplicates()
    if len(words) > 1 and words.str.fullmatch(_QUANTITY).all():
        raise ValueError(
            f"line {words.index[0]} has {words.iloc[0]!r} under {name}; put the unit in the "
            "column's name and bare numbers below it, or an apostrophe in front for categories"
        )
    plain = words.str.normalize("NFKC").str.replace(r"(?<=\w\w)\.$", "", regex=True)
    # The case of short words and formulas matters: Co is not CO.
    plain = plain.mask(plain.str.fullmatch(r"[^\W\d]{4,}( \w+)*"), plain.str.lower())
    for line, word in words.loc[plain.duplicated()].items():
        other = words.loc[plain == plain[line]].iloc[0]
        raise ValueError(
            f"line {line} has {word!r}, and elsewhere it is {other!r}; spell it one way"
        )


def _escaped(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell


def _unescaped(cell: str) -> str:
    escaped = cell.startswith("'") and re.match(_FORMULA, cell[1:])
    return unicodedata.normalize("NFC", cell[1:] if escaped else cell)
