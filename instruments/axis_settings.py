"""One entry of a campaign file's `axes`."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    model_validator,
)

from ..common.axis import Axis
from ..common.options import Options
from ..common.scales import Scale, range_scale, series_scale
from .writes import PV


def _ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError(f"give the low end first, then a higher one, not {list(ends)}")
    return ends


Interval = Annotated[tuple[float, float], AfterValidator(_ascending)]


def _plain(value: Any) -> Any:
    if isinstance(value, bool) or value is None:
        raise ValueError("YAML does not read this word as text; put it in quotes")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} cannot be set")
    return value


Value = Annotated[float | str, BeforeValidator(_plain)]


class AxisSettings(Options):
    """One input: a motor record, a setpoint with its readback, or a quantity set by hand."""

    motor: PV | None = None
    """A motor record."""
    setpoint: PV | None = None
    """For an axis that is not a motor record, the PV to write."""
    readback: PV | None = None
    """The PV that says where a `setpoint` axis really is."""
    tolerance: PositiveFloat | None = None
    """How far the read-back may stray. A motor's default is its deadband and three counts."""
    range: Interval | None = None
    """The lowest and highest position to measure at."""
    step: PositiveFloat | None = None
    """The spacing of positions. Without it the axis is continuous."""
    values: Annotated[list[Value], Field(min_length=1)] | None = None
    """In place of `range`, for an axis set by hand: the categories or numbers to choose from."""
    scale: Scale | None = None
    """`linear` or `log`. By default, `log` for a continuous `range` of three decades or more that
    is not a motor's, and for `values` that are spaced by ratios."""
    units: str | None = None
    """The units of these numbers. The campaign is refused if the IOC uses others."""
    limits: Interval | None = None
    """The furthest the axis may ever be sent, for parking or samples' origins outside `range`."""
    dwell: NonNegativeFloat = 0.2
    """Seconds for which a `readback` must stay within tolerance to have arrived."""
    timeout: PositiveFloat = 60
    """Seconds that a move may take. A motor is given longer if its speed calls for it."""
    speed: PositiveFloat | None = None
    """Units per second of a `setpoint` axis, to weigh the cost of travel."""
    plane: Annotated[list[dict[str, float]], Field(min_length=2, max_length=1000)] | None = None
    """Makes it follow the other axes, as focus does, on the plane that best fits these points:
    three or more such as `{x: 0, y: 0, z: 1.5}`. It is then not searched, and keeps to `range`."""
    height_map: Path | None = None
    """In place of `plane`, a CSV or Excel table of such points, which are joined by facets."""

    @property
    def follows(self) -> bool:
        """Whether the other axes settle its position, so that it is no input of the search."""
        return bool(self.plane or self.height_map)

    @property
    def pv(self) -> str | None:
        """The PV that moves this axis, by which it is locked and held."""
        name = self.motor or self.setpoint
        return name and name.removesuffix(".VAL")

    def as_axis(self, name: str) -> Axis:
        """The input that this stands for. Raises ValueError if it gives no values to try."""
        units = self.units or ""
        if self.values and any(isinstance(value, str) for value in self.values):
            labels = [v if isinstance(v, str) else f"{v:g}" for v in dict.fromkeys(self.values)]
            if self.scale == "log":
                raise ValueError(f"{name} holds categories, so it cannot have a log scale")
            return Axis(name, 0, len(labels) - 1, units=units, categories=labels)
        if self.values:
            levels = sorted(set(map(float, self.values)))
            scale, offset = series_scale(name, levels, self.scale)
            axis = Axis(name, levels[0], levels[-1], units=units, levels=levels)
            return replace(axis, scale=scale, offset=offset)
        if self.range is None:
            raise ValueError(f"axis {name} needs a `range`, or a list of `values`")
        wish = self.scale or ("linear" if self.motor or self.step else None)
        return Axis(name, *self.range, self.step, units, scale=range_scale(name, *self.range, wish))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.motor and (self.setpoint or self.readback):
            raise ValueError("give either `motor`, or `setpoint` and `readback`, not both")
        if self.motor and "." in self.motor.removesuffix(".VAL"):
            raise ValueError(f"`motor` names a record: write {self.motor.partition('.')[0]}")
        if self.values and (self.range or self.step or self.pv):
            raise ValueError("`values` are set by hand: give no `range`, `step` or PV with them")
        if self.plane and self.height_map:
            raise ValueError("give `plane` or `height_map`, not both")
        if self.follows and (self.step or self.scale or not self.range):
            raise ValueError(
                "an axis that follows the others needs the `range` in which it is safe, "
                "and has no `step` or `scale`"
            )
        plain = (self.setpoint, self.readback)
        if any(plain) and not (all(plain) and self.tolerance):
            raise ValueError("an axis of plain PVs needs `setpoint`, `readback` and `tolerance`")
        if self.step and self.tolerance and self.tolerance > self.step / 2:
            raise ValueError(
                f"a tolerance of {self.tolerance:g} cannot tell positions {self.step:g} apart: "
                "make it at most half the step"
            )
        return self
