"""One input of a campaign: an axis of the stage, or a column of a table of candidates."""

from dataclasses import dataclass
from typing import Any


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

    def show(self, value: float, digits: int = 6) -> str:
        """A value as a person would write it."""
        return self.categories[int(value)] if self.categories else f"{value:.{digits}g}"


def describe(inputs: list[Axis], point: Any) -> str:
    """A point in words, such as `x = 3 um, y = 7 um`."""
    return ", ".join(
        f"{axis.name} = {axis.show(value)} {axis.units}".rstrip()
        for axis, value in zip(inputs, point, strict=True)
    )
