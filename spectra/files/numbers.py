"""Numbers as people and spreadsheets spell them."""

import re
from collections.abc import Iterable

import pandas as pd

MISSING = {"", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "nan", "null", "none", "#n/a"}
"""What stands for no value among numbers, in any letter case. Among text these are text."""

_GROUPING = {".": ",", ",": "."}
_SPELLING = {
    mark: re.compile(
        rf"[-+−]?(?:(?:[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+−]?\d+)?\s?%?|[-+]?[iI]nf"
    )
    for mark, group in _GROUPING.items()
}


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return any(spelling.fullmatch(cell) for spelling in _SPELLING.values())


def is_text(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_number(cell)


def decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """The mark that most of the cells need. Raises ValueError if it cannot be known."""
    votes, doubtful = dict.fromkeys(_SPELLING, 0), None
    for cell in cells:
        marks = [mark for mark, spelling in _SPELLING.items() if spelling.fullmatch(cell)]
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks and "," in cell:
            doubtful = cell
    if any(votes.values()) or doubtful is None:
        return max(votes, key=lambda mark: votes[mark])
    if delimiter == ";":
        return ","
    raise ValueError(
        f"the comma in {doubtful} could mark decimals or thousands; "
        "save the numbers with decimal points and no thousands separators"
    )


def to_numbers(cells: pd.Series, decimal: str) -> pd.Series:
    """Floats, with NaN for each cell that is not a number. `12%` is 12."""
    spelling = _SPELLING[decimal]
    plain = str.maketrans(
        {decimal: ".", "−": "-"} | dict.fromkeys(f"{_GROUPING[decimal]}'’% \xa0\u2009\u202f", "")
    )
    numbers = [float(c.translate(plain)) if spelling.fullmatch(c) else None for c in cells]
    return pd.Series(numbers, index=cells.index, dtype=float)
