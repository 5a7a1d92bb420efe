"""The figures of a campaign, at the widths of a journal's columns."""

import textwrap
from collections.abc import Iterator
from string import ascii_lowercase

import numpy as np
import xarray
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from ...campaign.exports.source import Source, stage_source
from ...campaign.exports.tree import results_tree
from ...campaign.exports.units import ARBITRARY, feature_units
from ...campaign.results import wording
from ...campaign.results.recipes import Forecast
from ...campaign.store.reader import StoreReader
from ..cube import HUES
from ..facts import label, spectral_label
from ..figures import ACCENT, INK
from .canvas import Line, Plane, canvas_of, title_axis

COLUMN, PAGE = 85 / 25.4, 175 / 25.4
"""Inches."""
MOST_SPECTRA, MOST_EFFECTS = 8, 6
AMOUNT = "predicted amount (1 at its purest)"

Named = tuple[str, Figure]


def drawings(source: Source) -> Iterator[Named]:
    """Every figure that says something of this campaign, each with a name for its file."""
    findings, reader = source.findings, source.reader
    tree = results_tree(source, ["maps", "components"], stages=False)
    canvas = _canvas(source, tree)
    if canvas:
        yield from ((f"map-{name}", _feature(source, canvas, name)) for name in reader.features)
    if reader.objectives and (not canvas or findings.recipes):
        yield from _effects(source)
    if len(findings.components) > 1:
        yield "components", _components(source, tree["components"].to_dataset(), canvas)
        if isinstance(canvas, Plane):
            yield "phases", _phases(source, canvas)
    numbered = enumerate(findings.regions, 1)
    steps = {f"region {n}": [one.step] for n, one in numbered if one.step is not None}
    if findings.stands_out is not False and (figure := _spectra(reader, steps)):
        yield "region-spectra", figure
    if findings.evidence:
        yield "model-check", _check(source)
    yield from _stages(source)


def _stages(campaign: Source) -> Iterator[Named]:
    for stage in (one for one in campaign.findings.follow_ups if one.measured):
        source = stage_source(campaign, stage, predicting=True)
        steps = {f"{stage.follows} {one.place}": one.steps for one in stage.spots}
        if figure := _spectra(source.reader, steps):
            yield f"{stage.label}-spectra", figure
        if canvas := _canvas(source, results_tree(source, ["maps"])):
            draw = _measured if stage.kind == "grid" and isinstance(canvas, Plane) else _feature
            for name in source.reader.features:
                yield f"{stage.label}-map-{name}", draw(source, canvas, name)


def _canvas(source: Source, tree: xarray.DataTree) -> Line | Plane | None:
    """Cut, if need be, through the best measurement or the purest of the largest component."""
    if "maps" not in tree.children:
        return None
    findings = source.findings
    points = [*(one.point for one in findings.best), *(one.peak for one in findings.components)]
    through = (points or source.reader.points().tolist())[0]
    return canvas_of(tree["maps"].to_dataset(), source.reader.inputs, through)


def _variable(canvas: Line | Plane, long_name: str) -> str:
    named = canvas.maps.data_vars.items()
    return next(str(name) for name, one in named if one.attrs["long_name"] == long_name)


def _wrapped(text: str, width: int = 44) -> str:
    return textwrap.fill(text, width)


def _title(axes: Axes, number: int | None, text: str, width: int = 44) -> None:
    letter = "" if number is None else f"({ascii_lowercase[number % 26]}) "
    axes.set_title(_wrapped(letter + text, width), loc="left")


def _colour_bar(axes: Axes, painted: ScalarMappable, text: str) -> None:
    axes.figure.colorbar(painted, axes.inset_axes((1.03, 0, 0.045, 1)), label=_wrapped(text, 34))


def _panels(plane: Plane, count: int) -> tuple[Figure, list[Axes]]:
    """A row of maps, with room for their titles and legends."""
    height = min(2.45 * plane.aspect, 4) + 0.85
    figure = Figure((PAGE if count > 1 else COLUMN, height), layout="compressed")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def _at(source: Source, plane: Plane) -> str:
    """The end of a title: which stage a map is of, and where it is cut."""
    stage = f", {source.stage.label}" if source.stage else ""
    return stage + (f", at {plane.cut}" if plane.cut else "")


def _legend(figure: Figure, axes: Axes, extra: list[Patch] | None = None) -> None:
    handles, labels = axes.get_legend_handles_labels()
    named = {str(one.get_label()): one for one in extra or []} | dict(
        zip(labels, handles, strict=True)
    )
    if named:
        columns = min(len(named), 5 if figure.get_figwidth() > COLUMN else 2)
        figure.legend(named.values(), named, loc="outside lower center", ncols=columns)


def _feature(source: Source, canvas: Line | Plane, feature: str) -> Figure:
    """A feature's predicted map with the measured points and the regions, and its uncertainty."""
    reader, name = source.reader, _variable(canvas, f"predicted {feature}")
    units = feature_units(reader, feature)
    if isinstance(canvas, Line):
        figure = Figure((COLUMN, 2.7), layout="constrained")
        axes = figure.add_subplot(ylabel=_wrapped(label(feature, units), 34))
        canvas.draw(axes, name)
        values = canvas.values(_variable(canvas, f"measured {feature}"))
        axes.plot(canvas.places, values, "o", ms=2.5, c=ACCENT, label="measured")
        _legend(figure, axes)
        return figure
    figure, (left, right) = _panels(canvas, 2)
    colours = "viridis_r" if reader.objectives.get(feature) == -1 else "viridis"
    _colour_bar(left, canvas.draw(left, name, cmap=colours), label(f"predicted {feature}", units))
    is_sought = feature == next(iter(reader.objectives), None)
    noise = ": nothing stands out from the noise" * (
        is_sought and source.findings.stands_out is False
    )
    _title(left, 0, f"Predicted {feature}{_at(source, canvas)}{noise}")
    canvas.mark_measured(left)
    if is_sought and not (noise or canvas.cut):
        _draw_regions(left, source, canvas)
    doubt = canvas.draw(right, canvas.maps[name].attrs["uncertainty"], cmap="magma", vmin=0)
    _colour_bar(right, doubt, label("standard deviation", units))
    _title(right, 1, "Uncertainty of the prediction")
    _legend(figure, left)
    return figure


def _measured(source: Source, plane: Line | Plane, feature: str) -> Figure:
    """A grid that was measured point by point needs no model."""
    assert isinstance(plane, Plane)
    figure, (axes,) = _panels(plane, 1)
    painted = plane.draw(axes, _variable(plane, f"measured {feature}"))
    _colour_bar(axes, painted, label(f"measured {feature}", feature_units(source.reader, feature)))
    _title(axes, None, f"Measured {feature}{_at(source, plane)}")
    return figure


def _draw_regions(axes: Axes, source: Source, plane: Plane) -> None:
    halo = [withStroke(linewidth=1.8, foreground="white")]
    for number, region in enumerate(source.findings.regions, 1):
        for ring in region.outline:
            line = {"c": ACCENT, "lw": 0.9, "path_effects": halo, "label": "predicted region"}
            axes.plot(*np.transpose(ring), **line)
        x, y = np.take(region.peak, plane.columns)
        badge = {"boxstyle": "circle,pad=0.2", "fc": ACCENT, "ec": "white", "lw": 0.6}
        middles = np.mean([axes.get_xlim(), axes.get_ylim()], axis=1)
        dx, dy = np.where([x, y] < middles, 12, -12)  # beside the peak, so as not to hide it
        text = {"ha": "center", "va": "center", "weight": "bold", "size": 6, "bbox": badge}
        pointer = {"arrowstyle": "-", "color": ACCENT, "lw": 0.6, "shrinkA": 0, "shrinkB": 0}
        axes.annotate(
            str(number), (x, y), (dx, dy), textcoords="offset points", arrowprops=pointer, **text
        )


def _hue(number: int) -> str:
    return HUES[number % len(HUES)]


def _components(source: Source, found: xarray.Dataset, canvas: Line | Plane | None) -> Figure:
    """Each component's predicted map beside its spectrum."""
    spectra, shares = found["fitted_spectrum"], found["share"].values
    across = 1 + (len(spectra) > 4) if isinstance(canvas, Plane) else 1
    down = -(-len(spectra) // across)
    figure = Figure((PAGE, (1.45 if across == 1 else 1.15) * down + 0.8), layout="constrained")
    widths = ([1, 2.6 / across] if canvas else [1]) * across
    grid = figure.subplots(down, len(widths), squeeze=False, width_ratios=widths)
    cells, painted = grid.reshape(down * across, -1), None
    names = [f"predicted amount of component {n}" for n in range(1, len(spectra) + 1)]
    maps = [_variable(canvas, name) for name in names] if canvas else []
    for number, (cell, share) in enumerate(zip(cells, shares, strict=False)):
        is_lowest, axes = number + across >= len(spectra), cell[-1]
        axes.plot(spectra["spectral_axis"], spectra[number], c=_hue(number), lw=0.7)
        axes.set(xlabel=spectral_label(source.reader) * is_lowest, ylabel=ARBITRARY, xmargin=0)
        axes.tick_params(labelbottom=is_lowest)
        _title(axes, None, f"Component {number + 1} ({wording.share(share)})")
        if isinstance(canvas, Plane):
            style = {"cmap": "viridis", "vmin": 0, "vmax": 1}
            painted = canvas.draw(cell[0], maps[number], bare=not is_lowest, **style)
            _title(cell[0], None, "Predicted")
        elif canvas:
            canvas.draw(cell[0], maps[number], _hue(number))
            cell[0].set_ylabel("predicted amount")
    for axes in cells[len(spectra) :].ravel():
        axes.remove()
    if painted and isinstance(canvas, Plane):
        below = {"location": "bottom", "shrink": 0.4, "aspect": 30, "pad": 0.01, "extend": "max"}
        figure.colorbar(painted, ax=figure.axes, label=AMOUNT + _at(source, canvas), **below)
    return figure


def _phases(source: Source, plane: Plane) -> Figure:
    """The strongest component at each point, and the doubt in that."""
    hues = [_hue(number) for number in range(len(source.findings.components))]
    figure, (left, right) = _panels(plane, 2)
    name = _variable(plane, "predicted strongest component")
    plane.draw(left, name, cmap=ListedColormap(hues), vmin=0.5, vmax=len(hues) + 0.5)
    plane.mark_measured(left)
    _title(left, 0, f"Predicted strongest component{_at(source, plane)}")
    doubt = plane.draw(right, f"{name}_doubt", cmap="magma", vmin=0, vmax=1)
    _colour_bar(right, doubt, "chance that another is stronger")
    _title(right, 1, "Doubt in the prediction")
    keys = [Patch(color=hue, label=f"component {n}") for n, hue in enumerate(hues, 1)]
    _legend(figure, left, keys)
    return figure


def _spectra(reader: StoreReader, steps: dict[str, list[int]]) -> Figure | None:
    """The mean corrected spectrum of each group of steps."""
    axis = reader.spectral_axis()
    if not steps or axis is None or reader.corrected_spectra(0, 1) is None:
        return None
    figure = Figure((COLUMN, 2.7), layout="constrained")
    axes = figure.add_subplot(xlabel=spectral_label(reader), xmargin=0)
    axes.set_ylabel(label("measured signal", ARBITRARY))
    for number, (name, own) in enumerate(list(steps.items())[:MOST_SPECTRA]):
        rows = np.vstack([np.asarray(reader.corrected_spectra(step, step + 1)) for step in own])
        name += f", mean of {len(own)}" if len(own) > 1 else f", step {own[0]}"
        axes.plot(np.asarray(axis.values), rows.mean(axis=0), c=_hue(number), lw=0.7, label=name)
    _legend(figure, axes)
    return figure


def _effects(source: Source) -> Iterator[Named]:
    """Where no map can be drawn: each objective against the inputs that move it most."""
    assert source.follower
    reader, sound = source.reader, source.findings.sound(source.reader)
    effects = source.findings.effects or Forecast(source.follower, sound).effects()
    names = [axis.name for axis in reader.inputs]
    for feature in reader.objectives:
        if not (own := [one for one in effects if one.feature == feature][:MOST_EFFECTS]):
            continue
        across = min(len(own), 3)
        down = -(-len(own) // across)
        figure = Figure((PAGE if across > 1 else COLUMN, 2 * down + 0.4), layout="constrained")
        panels = figure.subplots(down, across, squeeze=False, sharey=True).ravel()
        for axes, effect in zip(panels, own, strict=False):
            axis = reader.inputs[column := names.index(effect.input)]
            measured = reader.points()[sound, column], reader.column(feature)[sound]
            axes.plot(*measured, "o", ms=2.5, c=ACCENT, mew=0, alpha=0.7, label="measured")
            line = {"c": INK, "ms": 3, "label": "predicted, averaged over the candidates"}
            axes.plot(effect.levels, effect.predicted, "s" if axis.categories else "-", **line)
            title_axis(axes, axes.xaxis, axis)
        for axes in panels[len(own) :]:
            axes.remove()
        for axes in panels[::across]:
            axes.set_ylabel(_wrapped(label(feature, feature_units(reader, feature)), 30))
        _legend(figure, panels[0])
        yield f"effects-{feature}", figure


def _check(source: Source) -> Figure:
    """Each result against what the model predicts of it from the others."""
    evidence, feature = source.findings.evidence, next(iter(source.reader.objectives))
    assert evidence
    units = feature_units(source.reader, feature)
    figure = Figure((COLUMN, COLUMN), layout="constrained")
    axes = figure.add_subplot(xlabel=_wrapped(label(f"measured {feature}", units)))
    axes.set_ylabel(_wrapped(label("predicted from the others", units)))
    bars = {"color": INK, "alpha": 0.25, "lw": 0.5, "label": "95% interval"}
    axes.vlines(evidence.measured, evidence.low, evidence.high, **bars)
    axes.plot(evidence.measured, evidence.predicted, "o", ms=2.5, mew=0, c=INK)
    first = evidence.measured[0]
    axes.axline((first, first), slope=1, c=ACCENT, lw=0.8, label="equal")
    _legend(figure, axes)
    return figure
