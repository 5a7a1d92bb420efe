"""Draw a map of the results on a panel: as an image, as scattered points or as a curve."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Scale
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import NullFormatter
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from ...campaign.exports.pieces import place_dims
from ...campaign.exports.tiff import MICRONS, is_even
from ...common.axis import Axis
from ...common.numbers import number
from ..facts import label, typeset
from ..figures import INK

MOST_PIXELS = 400
"""A longer side of a map is thinned to about this many, which print cannot tell from more."""
LONGEST = 5
"""A sample that is more than this many times as long as wide is not drawn to scale."""
MOST_LABELS = 25


def title_axis(axes: Axes, scale: Scale, axis: Axis) -> None:
    """Give one side of a panel an input's title, its categories and its scale."""
    scale.set_label_text(label(axis.name, axis.units))
    if axis.categories:
        codes = range(0, len(axis.categories), len(axis.categories) // MOST_LABELS + 1)
        labels = [axis.categories[code] for code in codes]
        crowded = sum(map(len, labels)) > 30
        scale.set_ticks(codes, labels, rotation=90 * crowded)
    elif axis.scale == "log":
        set_scale = axes.set_xscale if scale is axes.xaxis else axes.set_yscale
        set_scale("symlog", linthresh=axis.offset) if axis.offset else set_scale("log")
        scale.set_major_formatter(lambda value, _: number(value, 3))
        scale.set_minor_formatter(NullFormatter())


def round_length(longest: float) -> float:
    """The largest of 1, 2 and 5 times a power of ten that is at most this long."""
    power = 10.0 ** np.floor(np.log10(longest))
    return max(digit * power for digit in (1, 2, 5) if digit == 1 or digit * power <= longest)


class Line:
    """The maps of a campaign in which one numeric input varies."""

    def __init__(self, maps: xarray.Dataset, axis: Axis, name: str) -> None:
        self.maps, self.axis = maps, axis
        places = maps[name].broadcast_like(maps[maps.attrs["mask"]]).values.ravel()
        self._order = np.argsort(places)
        self.places = places[self._order]

    def values(self, name: str) -> np.ndarray:
        return self.maps[name].values.ravel()[self._order]

    def draw(self, axes: Axes, name: str, colour: str = INK) -> None:
        """Draw a predicted map as a curve, in its band of two standard deviations."""
        mean, sd = self.values(name), self.values(self.maps[name].attrs["uncertainty"])
        band = {"color": colour, "alpha": 0.2, "lw": 0, "label": "± 2 standard deviations"}
        axes.plot(self.places, mean, color=colour, label="predicted")
        axes.fill_between(self.places, mean - 2 * sd, mean + 2 * sd, **band)
        title_axis(axes, axes.xaxis, self.axis)


class Plane(ABC):
    """The maps of a campaign over two of its inputs."""

    def __init__(
        self, maps: xarray.Dataset, shown: dict[str, Axis], columns: list[int], cut: str = ""
    ) -> None:
        """`shown` are the inputs by their names in `maps`, and `cut` says where the rest stand."""
        self.maps, self.columns, self.cut = maps, columns, cut
        self._names, self._axes = list(shown), list(shown.values())
        mask = maps[maps.attrs["mask"]]
        self.measured = [maps[name].broadcast_like(mask).values[mask.values] for name in shown]
        self._full = maps.get("measured_in_full", mask).values[mask.values]
        self._dense = mask.values.mean() > 0.5
        width, height = (float(np.ptp(maps[name].values)) for name in shown)
        first, second = self._axes
        self._to_scale = (
            first.units == second.units
            and "log" not in (first.scale, second.scale)
            and max(width, height) <= LONGEST * min(width, height)
        )
        self.has_bar = self._to_scale and first.units in (*MICRONS, "px", "pixel", "pixels")
        self.aspect = height / width if self._to_scale else 0.8
        """Its height over its width on the page."""

    @abstractmethod
    def _paint(self, axes: Axes, values: np.ndarray, style: dict[str, Any]) -> ScalarMappable: ...

    def draw(self, axes: Axes, name: str, *, bare: bool = False, **style: Any) -> ScalarMappable:
        """Draw a map, with a scale bar or else with titled axes; if `bare`, with neither."""
        painted = self._paint(axes, self.maps[name].values, style)
        axes.set_aspect("equal" if self._to_scale else "auto")
        for scale, axis in zip((axes.xaxis, axes.yaxis), self._axes, strict=True):
            title_axis(axes, scale, axis)
            scale.set_visible(not (bare or self.has_bar))
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        axes.spines[:].set_visible(True)
        if self.has_bar and not bare:
            length = round_length(np.ptp(axes.get_xlim()) / 3)
            bar = AnchoredSizeBar(
                axes.transData,
                length,
                f"{number(length)} {typeset(self._axes[0].units)}",
                "upper left",
                pad=0,
                borderpad=0,
                sep=2,
                frameon=False,
                size_vertical=length / 25,  # pyright: ignore[reportArgumentType]
                bbox_to_anchor=(0, -0.03),
                bbox_transform=axes.transAxes,
            )
            axes.add_artist(bar)
        return painted

    def mark_measured(self, axes: Axes) -> None:
        """Put a dot on each measured point, unless that is most of them."""
        kinds = {"measured point": (self._full, 1), "short exposure only": (~self._full, 0.35)}
        for name, (which, scale) in kinds.items():
            if not self._dense and which.any():
                size = scale * float(np.clip(900 / len(which), 0.3, 7))
                dots = {"c": "white", "ec": "black", "lw": size / 20, "label": name}
                axes.scatter(*(values[which] for values in self.measured), s=size, **dots)


class Image(Plane):
    """Maps on a grid."""

    def __init__(self, maps: xarray.Dataset, shown: dict[str, Axis], *others: Any) -> None:
        super().__init__(maps, shown, *others)
        every = {name: slice(None, None, -(-maps.sizes[name] // MOST_PIXELS)) for name in shown}
        self.maps = maps.isel(every)

    def _paint(self, axes: Axes, values: np.ndarray, style: dict[str, Any]) -> ScalarMappable:
        levels = [self.maps[name].values for name in self._names]
        across, up = map(_edges, self._axes, levels)
        if all(map(is_even, levels)) and all(axis.scale != "log" for axis in self._axes):
            extent = across[0], across[-1], up[0], up[-1]
            return axes.imshow(values, origin="lower", extent=extent, interpolation="none", **style)
        return axes.pcolormesh(across, up, values, rasterized=True, **style)


def _edges(axis: Axis, levels: np.ndarray) -> np.ndarray:
    """The borders of the pixels, half way between levels on the input's scale."""
    placed = np.pad(axis.on_scale(levels), 1, "reflect", reflect_type="odd")
    borders = (placed[1:] + placed[:-1]) / 2
    return 10**borders - axis.offset if axis.scale == "log" else borders


class Scatter(Plane):
    """Maps of a library, with a disc for each member."""

    def _paint(self, axes: Axes, values: np.ndarray, style: dict[str, Any]) -> ScalarMappable:
        x, y = (self.maps[name].values for name in self._names)
        box = axes.get_position()
        room = box.width * axes.figure.bbox.width * 72 / axes.figure.dpi
        size = min(60, 0.3 * room**2 / len(values))
        return axes.scatter(x, y, size, values, lw=0, rasterized=len(values) > 5000, **style)


def canvas_of(
    maps: xarray.Dataset, inputs: Sequence[Axis], through: Sequence[float]
) -> Line | Plane | None:
    """How the maps can be drawn, if at all. A grid of more inputs is cut `through` a point."""
    if any(axis.sequence for axis in inputs):
        return None
    named = dict(zip(map(str, maps.coords), inputs, strict=False))
    names = list(named)
    varying = [name for name in names if len(np.unique(maps[name])) > 1]
    numeric = [name for name in varying if not named[name].categories]
    if len(varying) == len(numeric) == 1:
        return Line(maps, named[numeric[0]], numeric[0])
    if len(numeric) < 2:
        return None
    shown = {name: named[name] for name in numeric[:2]}
    columns = [names.index(name) for name in shown]
    if set(place_dims(maps)) == set(names):
        at, cut = {}, []
        for (name, axis), value in zip(named.items(), through, strict=True):
            if name not in shown:
                levels = maps[name].values
                off = levels != axis.show(value) if axis.categories else np.abs(levels - value)
                at[name] = int(np.argmin(off))
                level = levels[at[name]] if axis.categories else axis.show(levels.item(at[name]), 4)
                cut += [f"{axis.name} = {level} {typeset(axis.units)}".rstrip()] * (name in varying)
        return Image(maps.isel(at), shown, columns, ", ".join(cut))
    table = np.column_stack([maps[name].values for name in numeric])
    sizes = np.linalg.svd((table - table.mean(axis=0)) / np.ptp(table, axis=0), compute_uv=False)
    is_flat = len(varying) == len(numeric) and (sizes[2:] < 0.02 * sizes[0]).all()
    return Scatter(maps, shown, columns) if is_flat else None
