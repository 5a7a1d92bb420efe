"""Where an instrument can measure, known without touching it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..common.area import Area
from ..common.axis import Axis
from ..common.scales import range_scale
from .area_settings import AreaSettings
from .axis_settings import AxisSettings
from .surface import Plane, plane_through, read_height_map

if TYPE_CHECKING:
    from ..spectra import SpectralMap

ROUNDING = 0.02
"""How far, in steps, a file's rounded coordinates may lie from the grid they came from."""
TRIED = 129
"""How many places along each axis show whether one that follows them keeps to its range."""
MOST_MISSED = 0.1
"""The most by which a point may miss its `plane`, as a share of the axis's range."""


@dataclass(frozen=True)
class Layout:
    """The inputs and, for a recorded map, its positions within range: (points, axes).

    Masks and height maps are read when first needed, so that an instrument shuts down without.
    """

    axes: list[Axis]
    points: np.ndarray | None = None
    shape: AreaSettings | None = None
    followers: Mapping[str, AxisSettings] = field(default_factory=dict)
    """The axes whose positions the inputs settle."""

    @property
    def names(self) -> list[str]:
        """The axes' names, in the order of a point's coordinates."""
        return [axis.name for axis in self.axes]

    @cached_property
    def area(self) -> Area | None:
        """The part of the ranges that the sample fills, if not all."""
        if self.shape and self.shape.circle:
            units = [a.units for a in self.axes if a.name in self.shape.names and a.units]
            if len(units) == 2 and not same_units(*units):
                raise ValueError(f"a circle needs axes in one unit, not {' and '.join(units)}")
        return self.shape.load() if self.shape else None

    def following(self, point: np.ndarray) -> dict[str, float]:
        """Where each follower belongs at a point. Raises ValueError if it may not go there."""
        return {name: float(self._heights(name, point[None])[0]) for name in self.followers}

    def check(self) -> None:
        """Raise ValueError unless every follower can follow all over the area."""
        for name, surface in self._surfaces.items():
            self._heights(name, self._tried(surface.names))

    def middle(self) -> np.ndarray:
        """A point of the area near the middle of the ranges, on the axes' steps."""
        points, (low, high) = self._tried(()), np.array([(a.low, a.high) for a in self.axes]).T
        if len(points) == 0:
            raise ValueError("the `area` lies outside the axes' ranges")
        shares = (points - low) / np.where(high > low, high - low, 1)
        point = points[np.abs(shares - 0.5).sum(axis=1).argmin()]
        on_steps = np.array(list(map(_nearest_setting, self.axes, point)))
        return (
            point if self.area and not self.area.holds(on_steps[None], self.names)[0] else on_steps
        )

    def _tried(self, names: Sequence[str]) -> np.ndarray:
        """Points of the area all along these axes and its own, and midway on the others."""
        area = self.area
        used = {*names, *(area.names if area else ())}
        count = TRIED if len(used) < 3 else 2 + int(TRIED ** (2 / len(used)))
        ticks = [
            np.linspace(a.low, a.high, count) if a.name in used else [(a.low + a.high) / 2]
            for a in self.axes
        ]
        points = np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, len(ticks))
        return points[area.holds(points, self.names)] if area else points

    def _heights(self, name: str, points: np.ndarray) -> np.ndarray:
        surface, axis = self._surfaces[name], self.followers[name].as_axis(name)
        places = points[:, [self.names.index(one) for one in surface.names]]
        heights = surface.at(places)
        if within(heights, axis.low, axis.high).all():
            return heights
        worst = np.abs(heights - (axis.low + axis.high) / 2).argmax()  # NaN counts as largest.
        where = ", ".join(f"{n} = {v:g}" for n, v in zip(surface.names, places[worst], strict=True))
        if np.isnan(heights[worst]):
            raise ValueError(
                f"the height map of {name} does not reach {where}: add heights there, or narrow "
                "the ranges or the `area`"
            )
        raise ValueError(
            f"at {where}, {name} would follow to {heights[worst]:g}, outside its range of "
            f"{axis.low:g} to {axis.high:g}: check its points, or widen the range if that is safe"
        )

    @cached_property
    def _surfaces(self) -> dict[str, Plane]:
        surfaces = {}
        for name, settings in self.followers.items():
            try:
                surfaces[name] = self._surface(name, settings)
            except ValueError as problem:
                raise ValueError(f"axis {name}: {problem}") from None
        return surfaces

    def _surface(self, name: str, settings: AxisSettings) -> Plane:
        if settings.height_map:
            return read_height_map(settings.height_map, name, self.names)
        plane, axis = plane_through(settings.plane or [], name), settings.as_axis(name)
        if unknown := [one for one in plane.names if one not in self.names]:
            raise ValueError(f"it can follow {', '.join(self.names)}, but not {unknown[0]}")
        if (miss := np.abs(plane.misses).max()) > MOST_MISSED * (axis.high - axis.low):
            raise ValueError(
                f"its points miss their best plane by up to {miss:.3g}: look for a typing "
                "mistake, or give them as a `height_map` if the sample is not flat"
            )
        return plane


def _nearest_setting(axis: Axis, value: float) -> float:
    """The value that an axis can take which is nearest to this one, or just below it."""
    if axis.levels:
        return min(axis.levels, key=lambda level: abs(level - value))
    step = axis.step or bool(axis.categories)
    return axis.low + (value - axis.low) // step * step if step else value


def within(values: np.ndarray | float, low: float, high: float) -> np.ndarray:
    """Whether values lie in a range, give or take floating-point error. NaN does not."""
    slack = 1e-9 * max(abs(low), abs(high))
    return np.logical_and(values >= low - slack, values <= high + slack)


def narrowed(axes: list[Axis], wishes: Mapping[str, AxisSettings]) -> list[Axis]:
    """A stand-in's axes, with the ranges and steps that the campaign file asks for."""
    known = {axis.name: axis for axis in axes}
    for name, wish in wishes.items():
        if name not in known:
            raise ValueError(f"the sample has no axis {name!r}; its axes are {', '.join(known)}")
        axis = known[name]
        if wish.units and axis.units and not same_units(wish.units, axis.units):
            raise ValueError(f"the sample's {name} is in {axis.units}, not {wish.units}")
        if wish.values:
            raise ValueError(f"the sample has its own values of {name}; narrow them with `range`")
        low, high = wish.range or (axis.low, axis.high)
        if low > axis.high or high < axis.low:
            raise ValueError(
                f"the range of {name} misses the sample, which spans {axis.low:g} to {axis.high:g}"
            )
        low, high = max(low, axis.low), min(high, axis.high)
        scale = range_scale(name, low, high, wish.scale or axis.scale)
        known[name] = replace(axis, low=low, high=high, step=wish.step or axis.step, scale=scale)
    return list(known.values())


def recorded_layout(recorded: "SpectralMap", wishes: Mapping[str, AxisSettings]) -> Layout:
    """The layout of a recorded map. Its own positions stand, whatever `step` the file gives."""
    points = np.asarray(recorded.positions, dtype=float)
    _, first = np.unique(points, axis=0, return_index=True)
    points = points[np.sort(first)]
    labels = list(zip(recorded.position_names, recorded.position_units, strict=True))

    def span(points: np.ndarray) -> list[Axis]:
        return [
            Axis(str(name), float(column.min()), float(column.max()), _step(column), str(units))
            for (name, units), column in zip(labels, points.T, strict=True)
        ]

    axes = narrowed(span(points), wishes)
    inside = np.all([within(c, a.low, a.high) for a, c in zip(axes, points.T, strict=True)], axis=0)
    if not inside.any():
        raise ValueError("no position of the recorded map lies within the axes' ranges")
    spanned = zip(span(points[inside]), axes, strict=True)
    return Layout([replace(own, scale=wished.scale) for own, wished in spanned], points[inside])


def _step(column: np.ndarray) -> float | None:
    values = np.unique(column)
    if len(values) < 2:
        return None
    even, step = np.linspace(values[0], values[-1], len(values), retstep=True)
    return float(step) if np.abs(values - even).max() <= ROUNDING * step else None


_SPELLINGS = {
    "um": ("µm", "μm", "micron", "microns", "micrometer", "micrometre"),
    "mm": ("millimeter", "millimeters", "millimetre", "millimetres"),
    "deg": ("°", "degree", "degrees"),
}


def same_units(first: str, second: str) -> bool:
    """Whether two names are spellings of one unit. Case matters in symbols: mV is not MV."""
    symbols = {word: symbol for symbol, words in _SPELLINGS.items() for word in (symbol, *words)}
    one, other = (symbols.get(name.strip().lower(), name.strip()) for name in (first, second))
    return one == other
