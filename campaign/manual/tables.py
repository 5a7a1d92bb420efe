"""Tables of candidates and of results, as points in a campaign's inputs."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...common.axis import Axis
from ...common.spelling import nearest
from ...spectra import read_table, split_sequences


def same_name(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()


def text(cell: object) -> str:
    """A cell as it was written; nothing for an empty one."""
    if isinstance(cell, float):
        return "" if np.isnan(cell) else f"{cell:.15g}"
    return "" if cell is None or cell is pd.NA else str(cell)


def resembles(typed: str, name: str) -> bool:
    """Whether `typed` looks like a slip for `name`, or like a part of it."""
    typed, name = typed.casefold(), name.casefold()
    is_part = re.search(rf"\b{re.escape(typed)}\b", name.replace("_", " "))
    return bool(is_part) or difflib.SequenceMatcher(None, typed, name).ratio() >= 0.8


def match(name: str, known: Iterable[str], what: str) -> str:
    """The known name that a typed one means, whatever its letter case."""
    known = list(known)
    fits = [name] if name in known else [one for one in known if same_name(one, name)]
    if len(fits) != 1:
        raise ValueError(f"{what} {name!r}{nearest(name, known)}")
    return fits[0]


class Table:
    """A user's table, whose errors name the file, the column and the value."""

    def __init__(self, path: Path, like: Path | None = None) -> None:
        """A column of sequences becomes one input a letter, if it does so in the table `like`."""
        self.path, self.written = path, read_table(path)
        self.frame = split_sequences(self.written, like=read_table(like) if like else None)
        self.names = [str(name) for name in self.frame.columns]
        self.sequences = {
            str(name): [own for own in self.names if re.fullmatch(rf"{re.escape(name)}_\d+", own)]
            for name in map(str, self.written)
            if name not in self.names
        }
        """The columns of each sequence's letters."""

    def letters(self, name: str) -> list[str]:
        """The columns that a heading stands for: a sequence's letters, or else itself."""
        return next((own for n, own in self.sequences.items() if same_name(n, name)), [name])

    def has(self, name: str) -> bool:
        return any(same_name(name, own) for own in self.names)

    def column(self, name: str) -> pd.Series:
        return pd.Series(self.frame[match(name, self.names, f"{self.path} has no column")])

    def numbers(self, name: str) -> np.ndarray:
        """A column of numbers, with NaN for its empty cells."""
        cells = self.column(name)
        numbers = np.asarray(pd.to_numeric(cells, errors="coerce"), dtype=float)
        if (wrong := np.flatnonzero(np.isnan(numbers) & cells.notna())).size:
            raise ValueError(
                f"{self.path}: {name!r} holds {cells.iloc[wrong[0]]!r} in data row {wrong[0] + 1}, "
                "which is not a number. Leave the cell empty if there is no value."
            )
        return numbers

    def input(self, name: str) -> Axis:
        """A column as an input: categorical unless it holds numbers."""
        cells = self.column(name)
        if pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells):
            numbers = self.numbers(name)
            return Axis(name, float(np.nanmin(numbers)), float(np.nanmax(numbers)))
        return with_labels(Axis(name, 0, 0), cells.dropna().astype(str))

    def points(self, inputs: list[Axis]) -> np.ndarray:
        """The rows as points, (rows, inputs)."""
        columns = []
        for axis in inputs:
            cells = self.column(axis.name)
            if (empty := np.flatnonzero(cells.isna())).size:
                raise ValueError(
                    f"{self.path}: {axis.name!r} is empty in data row {empty[0] + 1}. Fill it in, "
                    "or leave the column out of `inputs`."
                )
            if axis.categories:
                codes = {text: parse(axis, text) for text in cells.astype(str).unique()}
                columns.append([codes[text] for text in cells.astype(str)])
            else:
                columns.append(self.numbers(axis.name))
        return np.array(columns, dtype=float).T


def with_labels(axis: Axis, labels: Iterable[str]) -> Axis:
    """A categorical input whose codes follow the order in which these labels first occur."""
    categories = list(dict.fromkeys(labels))
    return replace(axis, high=len(categories) - 1, categories=categories)


def parse(axis: Axis, text: str) -> float:
    """One coordinate, from how a person wrote it."""
    if axis.categories:
        return axis.categories.index(match(text, axis.categories, f"{axis.name} has no value"))
    return number(axis.name, text)


def number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{name}: {text!r} is not a number; write it like 12.5 or 1e-3") from None
