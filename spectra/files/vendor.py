"""Instruments' own file formats, through RosettaSciIO."""

import importlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..maps import SpectralMap
from .found import numbered, pick
from .limits import check_cells

SUFFIXES = {
    *(".wdf", ".xml", ".tvf", ".sur", ".pro"),  # Raman and luminescence
    *(".bcf", ".spx", ".spc", ".spd", ".dm3", ".dm4", ".emd", ".ser"),  # X-ray and electron
    *(".msa", ".emsa", ".rpl", ".hspy", ".nxs", ".h5", ".hdf5"),  # exchange formats
}
_OPTIONS = {"NeXus": {"nxdata_only": True, "hardlinks_only": True}, "Delmic": {"signal": "all"}}
_SPECTRAL = re.compile(r"(?i)energy|wave|shift|freq|channel|2.?theta|lambda")
_LETTER = re.compile(r"(?i)(?:.*[ _])?([xyz]|t(?=ime$))(?:ime|a|axis)?")

Signal = dict[str, Any]


def read_vendor(path: Path, choice: str | None) -> SpectralMap:
    """The file's one spectral signal, or the chosen one, with any photo of the same area."""
    signals = [one for one in _signals(path) if len(one.get("axes", ())) == np.ndim(one["data"])]
    signals = [one for one in signals if _title(one) != "Anchor region"]  # Delmic's drift images
    spectral = [(one, at) for one in signals if (at := _spectral_dimension(one)) is not None]
    if not spectral:
        held = "; ".join(f"{_title(one)!r} of shape {one['data'].shape}" for one in signals[:10])
        raise ValueError(f"nothing in it has one spectral axis: it holds {held or 'no arrays'}")
    titles = [_title(one) for one, _ in spectral]
    signal, dimension = spectral[pick(titles, choice, "signals with spectra")]
    check_cells(path, signal["data"].size)
    axes = list(signal["axes"])
    own = axes.pop(dimension)
    data = np.moveaxis(np.asarray(signal["data"]), dimension, -1)
    found = numbered(
        data.reshape(-1, data.shape[-1]),
        _values(own, data.shape[-1]),
        str(own.get("name") or ""),
        _units(own),
        f"signal {_title(signal)!r}",
    )
    original = signal.get("original_metadata", {})
    tags = original.get("ser_header_parameters", {})
    if any(str(key).startswith("WDF1") for key in original):
        found = _placed(found, *_renishaw_coordinates(path, len(found.spectra)))
    elif axes and "PositionX" in tags:
        found = _placed(found, {n: 1e9 * np.ravel(tags[f"Position{n}"]) for n in "XY"}, "nm")
    elif axes:
        coordinates = [_values(axis, size) for axis, size in zip(axes, data.shape, strict=False)]
        grids = np.meshgrid(*coordinates, indexing="ij")[::-1]
        letters = [_LETTER.fullmatch(str(axis.get("name"))) for axis in reversed(axes)]
        names = tuple(letter[1].lower() for letter in letters if letter)
        found = replace(
            found,
            positions=np.column_stack([grid.ravel() for grid in grids]),
            position_names=names if len(set(names)) == len(axes) else tuple("xyzt"[: len(axes)]),
            position_units=tuple(map(_units, reversed(axes))),
        )
    photos = (_photo(one, found) for one in signals if _spectral_dimension(one) is None)
    return replace(found, image=next((photo for photo in photos if photo is not None), None))


def _signals(path: Path) -> list[Signal]:
    """What the first reader that understands the file finds in it. Some suffixes have several."""
    try:
        from rsciio import IO_PLUGINS
    except ImportError as error:
        raise ValueError(
            f"reading {path.suffix} files needs RosettaSciIO: pip install '.[vendor]'"
        ) from error
    failures = []
    for plugin in IO_PLUGINS:
        if path.suffix.lower()[1:] in plugin["file_extensions"]:
            try:
                reader = importlib.import_module(plugin["api"]).file_reader
                return reader(str(path), **_OPTIONS.get(plugin["name"], {}))
            except Exception as error:
                failures.append(f"as {plugin['name']}, {error!r}")
    raise ValueError(f"RosettaSciIO cannot read {path}: {'; '.join(failures)}. Export it as text")


def _spectral_dimension(signal: Signal) -> int | None:
    """The one dimension that is not a position, or None for an image."""
    axes, data = signal["axes"], signal["data"]
    named = [i for i, axis in enumerate(axes) if _SPECTRAL.search(str(axis.get("name")))]
    marked = [i for i, axis in enumerate(axes) if not axis.get("navigate", False)]
    found = marked if len(marked) == 1 else named
    usable = len(found) == 1 and data.dtype.kind in "iuf" and data.shape[found[0]] > 1
    return found[0] if usable else None


def _renishaw_coordinates(path: Path, count: int) -> tuple[dict[str, np.ndarray], str]:
    """Where each spectrum was taken or, if the stage stood still, when; and the units."""
    try:
        from wdf.wdf import Wdf
    except ImportError as error:
        raise ValueError(
            "reading .wdf files needs renishaw-wdf: pip install '.[vendor]'"
        ) from error
    with Wdf(str(path)) as file:
        if count == 1 < len(file):
            raise ValueError(f"its {len(file)} spectra form no map; export them as text")
        origins = {kind.name: origin for kind, origin in file.origins.items()}
        stage = {
            n: np.array(origins[f"Spatial_{n}"][:count]) for n in "XYZ" if f"Spatial_{n}" in origins
        }
        if any(map(np.ptp, stage.values())) or "Time" not in origins:
            return stage, "um"
        times = origins["Time"][:count]
    return {"t": np.array([(time - times[0]).total_seconds() for time in times])}, "s"


def _placed(found: SpectralMap, coordinates: dict[str, np.ndarray], units: str) -> SpectralMap:
    """The spectra at the coordinates saved with each, whatever order they were taken in."""
    moved = {name.lower(): v.round(6) for name, v in coordinates.items() if np.ptp(v.round(6))}
    if not moved:
        return found
    order = np.lexsort([*moved.values()])
    return replace(
        found,
        positions=np.column_stack([*moved.values()])[order],
        spectra=found.spectra[order],
        position_names=tuple(moved),
        position_units=(units,) * len(moved),
    )


def _photo(signal: Signal, found: SpectralMap) -> np.ndarray | None:
    """The part of an image that shows the map, if the signal is an image of all of it."""
    from scipy.ndimage import map_coordinates

    data, axes = np.asarray(signal["data"]), signal["axes"]
    if data.ndim != 2 or min(data.shape) < 2 or found.position_names != ("x", "y"):
        return None
    pixels = []
    for axis, size, column in zip(axes, data.shape, (1, 0), strict=True):
        first, second = _values(axis, size)[:2]
        if _units(axis) != found.position_units[column] or first == second:
            return None
        along = found.positions[:, column]
        ends = (np.array([along.min(), along.max()]) - first) / (second - first)
        if ends.min() < -1 or ends.max() > size:
            return None
        pixels.append(np.linspace(ends[0], ends[1], max(2, round(np.ptp(ends)) + 1)))
    planes = [data[name] for name in (data.dtype.names or ())[:3]] or [data]
    grid = np.meshgrid(*pixels, indexing="ij")
    cut = [map_coordinates(p.astype(np.float32), grid, order=1, mode="nearest") for p in planes]
    return np.dstack(cut) if len(cut) > 1 else cut[0]


def _title(signal: Signal) -> str:
    return str(signal.get("metadata", {}).get("General", {}).get("title") or "untitled")


def _units(axis: dict[str, Any]) -> str:
    return str(axis.get("units") or "").replace("µ", "u")


def _values(axis: dict[str, Any], size: int) -> np.ndarray:
    if "axis" in axis:
        return np.asarray(axis["axis"], dtype=float)
    return float(axis.get("offset", 0)) + float(axis.get("scale", 1)) * np.arange(size)
