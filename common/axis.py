"""One input of a campaign: an axis of the stage, or a column of a table of candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .scales import Scale, decades


@dataclass(frozen=True)
class Axis:
    """An input's range and, unless it is continuous or irregular, its step."""

    name: str
    low: float
    high: float
    step: float | None = None
    units: str = ""
    categories: list[str] | None = None
    """For a categorical input, the labels that its stored values index."""
    scale: Scale = "linear"
    """On a `log` scale, equal ratios are equally far apart. Stored values are never logarithms."""
    offset: float = 0.0
    """What a `log` scale adds to each value first, so that a zero has a place on it."""
    sequence: str | None = None
    """For one letter of a sequence, the sequence's name. Its letters are adjacent, in order."""
    levels: list[float] | None = None
    """For an axis that lists its `values`, those to choose from; categories by their codes."""

    def show(self, value: float, digits: int = 6) -> str:
        """A value as a person would write it."""
        return self.categories[int(value)] if self.categories else f"{value:.{digits}g}"

    def on_scale(self, values: ArrayLike) -> np.ndarray:
        """Values as distances are measured: themselves, or their decades on a `log` scale."""
        numbers = np.asarray(values, dtype=float)
        return decades(numbers, self.offset, self.low) if self.scale == "log" else numbers


def written_columns(inputs: Sequence[Axis]) -> dict[str, list[int]]:
    """The columns that a person would write, each with its inputs' positions in a point."""
    columns: dict[str, list[int]] = {}
    for position, axis in enumerate(inputs):
        columns.setdefault(axis.sequence or axis.name, []).append(position)
    return columns


def written(inputs: Sequence[Axis], point: Any, digits: int = 6) -> dict[str, str]:
    """A point as a person would write it, by column: categories by label, a sequence whole."""
    cells = [axis.show(value, digits) for axis, value in zip(inputs, point, strict=True)]
    return {name: "".join(cells[i] for i in own) for name, own in written_columns(inputs).items()}


def describe(inputs: list[Axis], point: Any) -> str:
    """A point in words, such as `x = 3 um, y = 7 um`."""
    units = {axis.name: axis.units for axis in inputs}
    return ", ".join(
        f"{name} = {text} {units.get(name, '')}".rstrip()
        for name, text in written(inputs, point).items()
    )
