"""Instruments' own file formats, through RosettaSciIO."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np

from ..maps import SpectralMap
from .limits import check_cells, check_size

SUFFIXES = {
    *(".wdf", ".xml", ".tvf", ".sur", ".pro"),  # Raman and luminescence
    *(".bcf", ".spx", ".spc", ".spd", ".dm3", ".dm4", ".emd", ".ser"),  # X-ray and electron
    *(".msa", ".emsa", ".rpl", ".hspy", ".nxs", ".h5", ".hdf5"),  # exchange formats
}


def read_vendor(path: Path) -> SpectralMap:
    check_size(path, path.stat().st_size)
    spectral = [signal for signal in _signals(path) if _spectral_dimension(signal) is not None]
    if not spectral:
        raise ValueError(f"{path} holds no spectra")
    if len(spectral) > 1:
        raise ValueError(
            f"{path} holds {len(spectral)} unrelated scans, not one map or spectrum; "
            "export the one you mean to a file of its own"
        )
    signal = spectral[0]
    check_cells(path, signal["data"].size)
    dimension = _spectral_dimension(signal) or 0
    axes = list(signal["axes"])
    spectral_axis = axes.pop(dimension)
    data = np.moveaxis(np.asarray(signal["data"]), dimension, -1)
    coordinates = [_values(axis, size) for axis, size in zip(axes, data.shape, strict=False)]
    grids = np.meshgrid(*coordinates, indexing="ij") if axes else [np.zeros(1)]
    return SpectralMap(
        positions=np.column_stack([grid.ravel() for grid in reversed(grids)]),
        position_names=tuple("xyzt"[: len(grids)]),
        position_units=tuple(str(axis.get("units") or "") for axis in reversed(axes or [{}])),
        spectra=data.reshape(-1, data.shape[-1]),
        axis=_values(spectral_axis, data.shape[-1]),
        axis_name=str(spectral_axis.get("name") or "axis"),
        axis_units=str(spectral_axis.get("units") or ""),
    )


def _signals(path: Path) -> list[dict[str, Any]]:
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
                return importlib.import_module(plugin["api"]).file_reader(str(path))
            except Exception as error:
                failures.append(f"as {plugin['name']}, {error!r}")
    raise ValueError(f"RosettaSciIO cannot read {path}: {'; '.join(failures)}")


def _spectral_dimension(signal: dict[str, Any]) -> int | None:
    """The one dimension that is not a position, or None for an image."""
    axes = signal["axes"]
    found = [i for i, axis in enumerate(axes) if not axis.get("navigate", i < len(axes) - 1)]
    return found[0] if len(found) == 1 else None


def _values(axis: dict[str, Any], size: int) -> np.ndarray:
    if "axis" in axis:
        return np.asarray(axis["axis"], dtype=float)
    return axis.get("offset", 0.0) + axis.get("scale", 1.0) * np.arange(size, dtype=float)
