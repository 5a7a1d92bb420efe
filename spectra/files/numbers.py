"""Numbers as people and spreadsheets spell them."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

ERRORS = {
    *("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!"),
    *("#NV", "#WERT!", "#ZAHL!", "#BEZUG!", "#VALEUR!", "#NOMBRE!", "#¡DIV/0!", "#¡VALOR!"),
}
"""A spreadsheet's error values, which are missing in any column."""

MISSING = {"", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "nan", "null", "none"}
MISSING |= {error.lower() for error in ERRORS}
"""What stands for no value among numbers, in any letter case. Among text these are text."""

_GROUPING = {".": ",", ",": "."}
_GAPS = "'’ \xa0\u2009\u202f"
_SPELLING = {
    mark: re.compile(
        rf"[-+−]?(?:(?:[1-9]\d{{0,2}}(?:[{group}{_GAPS}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+−]?\d+)?[ \xa0\u202f]?%?|[-+]?[iI]nf"
    )
    for mark, group in _GROUPING.items()
}


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return any(spelling.fullmatch(cell) for spelling in _SPELLING.values())


def is_text(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_number(cell)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the cells need, or None if none of them tells."""
    votes = Counter()
    for cell in cells:
        marks = [mark for mark, spelling in _SPELLING.items() if spelling.fullmatch(cell)]
        votes.update(marks if len(marks) == 1 else [])
    return votes.most_common(1)[0][0] if votes else None


def to_numbers(cells: pd.Series, usual_mark: str | None) -> pd.Series:
    """Floats, with NaN for each cell that is not a number. `12%` is 12.

    The mark that the rest of the file uses settles a column of numbers like `1,234`.
    """
    decimal = decimal_mark(cells) or usual_mark
    if decimal is None and (doubtful := [c for c in cells if "," in c and is_number(c)]):
        raise ValueError(
            f"the comma in {doubtful[0]} could mark decimals or thousands; "
            "save the numbers with decimal points and no thousands separators"
        )
    decimal = decimal or "."
    spelling = _SPELLING[decimal]
    plain = str.maketrans(
        {decimal: ".", "−": "-"} | dict.fromkeys(f"{_GROUPING[decimal]}{_GAPS}%", "")
    )
    numbers = [float(c.translate(plain)) if spelling.fullmatch(c) else None for c in cells]
    return pd.Series(numbers, index=cells.index, dtype=float)
