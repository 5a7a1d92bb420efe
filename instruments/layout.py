"""Where an instrument can measure, known without touching it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..common.axis import Axis
from ..common.scales import range_scale
from .axis_settings import AxisSettings

if TYPE_CHECKING:
    from ..spectra import SpectralMap

ROUNDING = 0.02
"""How far, in steps, a file's rounded coordinates may lie from the grid they came from."""


@dataclass(frozen=True)
class Layout:
    """The axes and, for a recorded map, its positions within range: (points, axes)."""

    axes: list[Axis]
    points: np.ndarray | None = None

    @property
    def names(self) -> list[str]:
        """The axes' names, in the order of a point's coordinates."""
        return [axis.name for axis in self.axes]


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
