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
    shapes = [(len(row), tuple(i for i, c in enumerate(row) if is_number(c))) for row in rows]
    filled = [sum(map(bool, row)) for row in rows]
    numbers = Counter()
    for shape in shapes:
        numbers[shape] += len(shape[1])
    # Three like lines that start with a number are data, even if a longer section follows.
    runs = (a for a, b, c in zip(shapes, shapes[1:], shapes[2:], strict=False) if a == b == c)
    first = next((shape for shape in runs if len(shape[1]) > 1 and shape[1][0] == 0), None)
    commonest = numbers.most_common(1)[0][0]
    typical = first if first and shapes.index(first) < shapes.index(commonest) else commonest
    numeric = set(typical[1])
    if not numeric:  # a table of text alone starts under the first of its fullest rows
        return filled.index(max(filled)) + 1

    # Rows above the first typical one are data too, with gaps, until one has words for numbers.
    start = shapes.index(typical)
    width = filled[start]
    for index in reversed(range(start)):
        row, has_numbers = rows[index], bool(shapes[index][1])
        mistyped = has_numbers and index and sum(map(is_text, rows[index - 1])) >= width
        if not mistyped and any(is_text(c) for i, c in enumerate(row) if i in numeric):
            return index + 1 if filled[index] >= width else start
        if has_numbers and len(row) > 1:
            start = index
    return start
