"""A campaign file's `area`."""

from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from ..common.area import Area, Circle, Mask, Polygon
from ..common.options import Options
from .masks import read_mask

MAX_CORNERS = 1000


class CircleSettings(Options):
    """A disc, on two axes in the same units."""

    centre: dict[str, float]
    """Its centre, such as `{x: 0, y: 0}`."""
    radius: PositiveFloat
    """Its radius."""


class AreaSettings(Options):
    """The part of two axes' ranges that the sample fills. Nothing outside it is measured."""

    circle: CircleSettings | None = None
    """A disc, such as a wafer."""
    polygon: (
        Annotated[list[dict[str, float]], Field(min_length=3, max_length=MAX_CORNERS)] | None
    ) = None
    """Its corners in order, each such as `{x: 0, y: 0}`."""
    mask: Path | None = None
    """A PNG, TIFF or npy image that is black, or 0, where there is no sample."""
    extent: dict[str, tuple[float, float]] | None = None
    """Where the mask's edges lie: `{x: [left, right], y: [top, bottom]}`."""

    @property
    def names(self) -> tuple[str, str]:
        """The two axes that it lies on."""
        first, second = self._places[0]
        return first, second

    @property
    def _places(self) -> list[dict]:
        return self.polygon or [self.circle.centre if self.circle else self.extent or {}]

    def load(self) -> Area:
        """The area itself. Raises ValueError if its mask cannot be used."""
        numbers = np.array([[place[name] for name in self.names] for place in self._places])
        if self.circle:
            return Circle(self.names, numbers[0], self.circle.radius)
        if not self.mask:
            return Polygon(self.names, numbers)
        pixels = read_mask(self.mask)
        if pixels.all() or not pixels.any():
            raise ValueError(
                f"{'no' if pixels.any() else 'every'} pixel of {self.mask} is black: "
                "make it black where there is no sample, and white where there is"
            )
        return Mask(self.names, pixels, numbers[0])

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if sum(shape is not None for shape in (self.circle, self.polygon, self.mask)) != 1:
            raise ValueError("give one of `circle`, `polygon` and `mask`")
        if (self.mask is None) != (self.extent is None):
            raise ValueError("a `mask` and its `extent` go together")
        if any(len(one) != 2 or one.keys() != self._places[0].keys() for one in self._places):
            raise ValueError("name the same two axes throughout, as in {x: 0, y: 0}")
        if any(start == end for start, end in (self.extent or {}).values()):
            raise ValueError("the two edges in an `extent` must differ")
        return self
