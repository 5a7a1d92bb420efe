"""An Excel workbook's one table, as the CSV that holds the same values."""

import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from .limits import check_cells, check_size
from .numbers import decimal_mark, is_number, is_text, to_numbers


def workbook_as_csv(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()))
    with pd.ExcelFile(path, engine="openpyxl") as file:
        for sheet in file.book.worksheets:
            check_cells(path, (sheet.max_row or 0) * (sheet.max_column or 0))
        sheets = pd.read_excel(file, None, header=None, dtype=object, keep_default_na=False)
        _refuse_unworked_formulas(path, file.book)
    filled = {name: sheet for name, sheet in sheets.items() if sheet.size}
    tables = {name: sheet for name, sheet in filled.items() if min(sheet.shape) > 1} or filled
    if len(tables) > 1:
        raise ValueError(
            f"{path} has tables on several sheets ({', '.join(tables)}); "
            "save the one you mean as a file of its own"
        )
    return b"".join(
        _with_decimal_points(path, sheet).to_csv(header=False, index=False).encode()
        for sheet in tables.values()
    )


def _refuse_unworked_formulas(path: Path, values: Any) -> None:
    """A script can save a formula without its result, and the cell then reads as empty."""
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True)) as formulas:
        for sheet in formulas.worksheets:
            sheet.reset_dimensions()  # pyright: ignore[reportAttributeAccessIssue]
            places = {
                cell.coordinate for row in sheet.rows for cell in row if cell.data_type == "f"
            }
            for cell in (c for row in values[sheet.title].rows for c in row) if places else ():
                # A result of "" is stored as no value too, but with the type of text.
                empty = cell.value is None and cell.data_type == "n"
                if empty and getattr(cell, "coordinate", None) in places:
                    raise ValueError(
                        f"{path}: the formula in {sheet.title}!{cell.coordinate} has no saved "
                        "result; open the file in Excel or LibreOffice, and save it again"
                    )


def _with_decimal_points(path: Path, sheet: pd.DataFrame) -> pd.DataFrame:
    """Settle the numbers that were typed as text. True numbers say nothing of their mark."""
    typed = {}
    for column, cells in sheet.items():
        words = pd.Series({row: c.strip() for row, c in cells.items() if isinstance(c, str)})
        marked = [row for row, word in words.items() if is_number(word) and {*word} & {*".,"}]
        if marked and 2 * sum(map(is_text, words)) <= len(cells) - (words == "").sum():
            typed[column] = words.loc[marked]
    usual = decimal_mark(word for words in typed.values() for word in words)
    for column, words in typed.items():
        if usual is None:
            raise ValueError(
                f"{path}: line {words.index[0] + 1} has {words.iloc[0]!r} in column {column + 1} "
                "as text, and its mark could be for decimals or thousands; convert it to a number"
            )
        numbers = to_numbers(words, usual).dropna()
        sheet.loc[numbers.index, column] = numbers
    return sheet
