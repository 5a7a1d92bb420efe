"""From the first lines of a file: what separates its cells, and where its data start."""

import csv
from collections import Counter

from .numbers import is_number, is_text

SPACES = " "


def split(line: str, delimiter: str) -> list[str]:
    """The cells of one line, without quotes or padding."""
    line = line.strip() if delimiter == SPACES else line.rstrip("\n")
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def find_delimiter(lines: list[str]) -> str:
    """The delimiter that leaves the most digits in whole numbers, or else splits the most lines."""

    def merit(delimiter: str) -> tuple[int, int]:
        rows = [split(line, delimiter) for line in lines if line.strip()]
        if delimiter == SPACES and len({len(row) for row in rows}) > 1:
            # Text has spaces of its own, so only lines of nothing but numbers count.
            rows = [row for row in rows if not any(map(is_text, row))]
        rows = [row for row in rows if len(row) > 1]
        return sum(len(cell) for row in rows for cell in row if is_number(cell)), len(rows)

    return max(["\t", ";", ",", "|", SPACES], key=merit)


def find_start(rows: list[list[str]]) -> int:
    """The index of the first row of data, below any titles, settings and column names."""
    shapes = [_shape(row) for row in rows]
    numbers = Counter()
    for row, shape in zip(rows, shapes, strict=True):
        numbers[shape] += sum(map(is_number, row))
    (width, text_columns), count = numbers.most_common(1)[0]
    if not count:  # a table of text alone starts under the first of its fullest rows
        filled = [sum(map(bool, row)) for row in rows]
        return filled.index(max(filled)) + 1

    # Rows above the first typical one are data too, with gaps, until one has words for numbers.
    start = shapes.index((width, text_columns))
    for index in reversed(range(start)):
        row = rows[index]
        if shapes[index][1] - text_columns:
            return index + 1 if sum(map(bool, row)) >= width else start
        if len(row) > 1 and any(map(is_number, row)):
            start = index
    return start


def _shape(row: list[str]) -> tuple[int, frozenset[int]]:
    """How far the row reaches, and which of its columns hold text."""
    width = max((index + 1 for index, cell in enumerate(row) if cell), default=0)
    return width, frozenset(index for index, cell in enumerate(row) if is_text(cell))
