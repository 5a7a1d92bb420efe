"""Still pictures, for where there is no page: the Prefect UI, and the command line."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from ..campaign.budget import Budget, Spent
from ..campaign.store.reader import FAILED, OK, StoreReader
from .cube import HUES
from .facts import label, spectral_label
from .packing import unpack_values

INK, ACCENT, ALARM = "#1f3a5f", "#e8890c", "#d62839"
SHEET_COLUMNS = 5


def map_png(reader: StoreReader, beliefs: Mapping[str, Any]) -> bytes:
    """The predicted map, or with no objective the phase map, and the points, as a small PNG."""
    chart = beliefs["maps"][0]
    figure = Figure(figsize=(4.4, 3.6), layout="compressed")
    axes = figure.add_subplot()
    places = reader.column("target")[:, chart["axes"]]
    shown = [reader.inputs[axis] for axis in chart["axes"]]
    if reader.objectives:
        heights = _draw_objective(axes, reader, chart)
        peaks = [(*np.take(r["peak"], chart["axes"]), r["value"]) for r in beliefs["regions"]]
    else:
        heights = _draw_phases(axes, beliefs, chart, reader.count)
        peaks = [(*np.take(c["peak"], chart["axes"]), 0) for c in beliefs.get("components", [])]
    places = np.column_stack([places, heights])[:, :2]
    axes.set_aspect("equal" if chart["aspect"] else "auto")
    for axis, scale in zip(shown, (axes.xaxis, axes.yaxis), strict=False):
        scale.set_label_text(_plain(label(axis.name, axis.units)))
        scale.set_data_interval(axis.low, axis.high)
        if axis.scale == "log":
            set_scale = axes.set_xscale if scale is axes.xaxis else axes.set_yscale
            set_scale("symlog", linthresh=axis.offset) if axis.offset else set_scale("log")
        if axis.categories:
            codes = range(0, len(axis.categories), len(axis.categories) // 25 + 1)
            scale.set_ticks(codes, [_plain(axis.categories[code]) for code in codes])
    size = np.clip(2500 / max(1, reader.count), 1, 14)
    rejected = np.isin(np.arange(reader.count), list(beliefs["rejected"]))
    sound = places[(reader.status == OK) & ~rejected]
    axes.scatter(*sound.T, s=size, c="white", ec="black", lw=size / 30)
    axes.scatter(*places[rejected].T, s=2 * size, c="none", ec=ALARM, lw=0.8)
    axes.scatter(*places[reader.status == FAILED].T, s=2 * size, c=ALARM, marker="x")
    badge = {"boxstyle": "circle,pad=0.25", "fc": ACCENT, "ec": "white"}
    for number, (x, y, *_) in enumerate(peaks, 1):
        axes.annotate(str(number), (x, y), ha="center", va="center", weight="bold", bbox=badge)
    axes.set_title(Budget.of(reader).tally(Spent.of(reader)), loc="left", size="medium")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120, bbox_inches="tight")
    return picture.getvalue()


def _draw_objective(axes: Axes, reader: StoreReader, chart: Mapping[str, Any]) -> np.ndarray:
    """Draw the first objective's prediction, and return each step's height on a curve."""
    name, sign = next(iter(reader.objectives.items()))
    mean = chart["layers"].get("mean")
    if len(chart["axes"]) == 1:
        axes.set_ylabel(_plain(name))
        if mean is not None:
            x, band = chart["ticks"][0], 1.96 * chart["layers"]["sd"]
            axes.fill_between(x, mean - band, mean + band, color=INK, alpha=0.15, lw=0)
            axes.plot(x, mean, color=INK)
    elif mean is not None:
        mesh = axes.pcolormesh(*chart["ticks"], mean, cmap="viridis" if sign > 0 else "viridis_r")
        axes.figure.colorbar(mesh, label=f"predicted {_plain(name)}")
    return reader.column(name)


def _draw_phases(
    axes: Axes, beliefs: Mapping[str, Any], chart: Mapping[str, Any], steps: int
) -> np.ndarray:
    """Draw each place in its main component's colour. Along one input, that is a strip."""
    ticks, cells = chart["ticks"], chart["cells"]
    if len(ticks) == 1:
        ticks, cells = [ticks[0], [-1, 1]], np.stack([cells, cells])
        axes.set_yticks([])
    if beliefs.get("phases"):
        phases = np.rint(unpack_values(beliefs["phases"]["predicted"])) % len(HUES)
        shown = np.ma.masked_where(cells < 0, phases[cells])
        axes.pcolormesh(*ticks, shown, cmap=ListedColormap(HUES), vmin=-0.5, vmax=len(HUES) - 0.5)
        axes.figure.suptitle("Predicted phases", x=0, ha="left", weight="bold")
    return np.zeros(steps)


def vote_sheet(reader: StoreReader, steps: Sequence[int], out: Path) -> None:
    """Draw the spectra of some steps side by side, each under its step number."""
    axis = reader.spectral_axis()
    if axis is None or axis.values is None or not len(steps):
        raise ValueError(f"{reader.path} holds no spectrum to vote on yet.")
    columns = min(SHEET_COLUMNS, len(steps))
    rows = -(-len(steps) // columns)
    figure = Figure(figsize=(3 * columns, 2 * rows + 0.4), layout="constrained")
    for place, step in enumerate(steps, 1):
        axes = figure.add_subplot(rows, columns, place)
        _draw(axes, axis.values, reader.spectra(step, step + 1)[0], reader.attrs["spans"])
        axes.tick_params(labelsize=7)
        failed = " (failed)" if reader.status[step] == FAILED else ""
        axes.set_title(f"{step}{failed}", loc="left", weight="bold")
    figure.supxlabel(_plain(spectral_label(reader)))
    figure.savefig(out, dpi=100)


def spectrum_figure(
    axis: np.ndarray,
    spectrum: np.ndarray,
    axis_label: str,
    spans: Mapping[str, Sequence[float]],
    values: Mapping[str, float],
    out: Path,
) -> None:
    """Draw one spectrum, with the range and the value of each feature."""
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.add_subplot(xlabel=_plain(axis_label), ylabel="raw signal")
    bands = _draw(axes, axis, spectrum, spans)
    blank = axes.plot([], [], alpha=0)[0]
    words = {
        name: f"{value:.5g}" if np.isfinite(value) else "failed" for name, value in values.items()
    }
    if words:
        labels = [_plain(f"{name} = {value}") for name, value in words.items()]
        handles = [bands.get(name, blank) for name in words]
        figure.legend(handles, labels, loc="outside right upper", frameon=False)
    figure.savefig(out, dpi=120)


def _draw(
    axes: Axes, axis: np.ndarray, spectrum: np.ndarray, spans: Mapping[str, Sequence[float]]
) -> dict[str, Artist]:
    """Draw a spectrum, and return the band drawn for each feature."""
    axes.plot(axis, spectrum, color=INK, lw=0.9)
    axes.spines[["top", "right"]].set_visible(False)
    return {
        name: axes.axvspan(span[0], span[1], color=f"C{number + 1}", alpha=0.25, lw=0)
        for number, (name, span) in enumerate(spans.items())
    }


def _plain(text: str) -> str:
    """A person's text, which matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")
