"""The parts of the results that were found: regions with their outlines, and components."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import xarray

from ..results.findings import Summit
from ..store.reader import StoreReader
from .builder import Builder
from .source import Source
from .units import ARBITRARY, feature_units

if TYPE_CHECKING:
    from ...search.cube.cube import Cube


def _add_peaks(built: Builder, dim: str, reader: StoreReader, peaks: Sequence[Summit]) -> None:
    """Where each peak lies, what is predicted there, and what was measured nearest to it."""
    feature = next(iter(reader.objectives))
    units, column = feature_units(reader, feature), reader.column(feature)
    built.points(dim, [one.peak for one in peaks])
    for end, values in {
        "": [one.value for one in peaks],
        "_low": [one.interval[0] for one in peaks],
        "_high": [one.interval[1] for one in peaks],
    }.items():
        built.add(f"predicted_{feature}{end}", dim, values, "predicted", units=units)
    built.add("probability", dim, [one.probability for one in peaks], "predicted")
    built.add("is_lower_bound", dim, [one.lower_bound for one in peaks], "measured")
    steps = [-1 if one.step is None else one.step for one in peaks]
    built.add("nearest_step", dim, steps, "measured")
    nearest = np.append(column, np.nan)[steps]
    built.add(f"nearest_measured_{feature}", dim, nearest, "measured", units=units)


def regions(source: Source) -> xarray.Dataset | None:
    """A row for each region, at its best summit."""
    if not (found := source.findings.regions):
        return None
    inputs = source.reader.inputs
    built = Builder(inputs, "The regions that the model predicts. Intervals are of 95%.")
    dim = built.dimension("region", np.arange(1, len(found) + 1))
    _add_peaks(built, dim, source.reader, found)
    if found[0].area is not None:
        first, second = (axis.units for axis in inputs)
        units = f"{first}^2" if first and first == second else f"{first} {second}".strip()
        built.add("predicted_area", dim, [one.area for one in found], "predicted", units=units)
    built.add("predicted_share", dim, [one.share for one in found], "predicted")
    return built.dataset()


def summits(source: Source) -> xarray.Dataset | None:
    """A row for each summit of each region, its best one first."""
    numbered = enumerate(source.findings.regions, 1)
    rows = [(number, one) for number, region in numbered for one in (region, *region.summits)]
    if not rows:
        return None
    built = Builder(source.reader.inputs, "The peaks that the model predicts on each region.")
    dim = built.dimension("summit", np.arange(1, len(rows) + 1))
    built.label("region", dim, [number for number, _ in rows])
    _add_peaks(built, dim, source.reader, [one for _, one in rows])
    return built.dataset()


def outlines(source: Source) -> xarray.Dataset | None:
    """A row for each corner of each closed ring around a region, or around a hole in one."""
    rows = np.array(
        [
            (number, ring, *corner)
            for number, region in enumerate(source.findings.regions, 1)
            for ring, corners in enumerate(region.outline, 1)
            for corner in corners
        ]
    )
    if not len(rows):
        return None
    built = Builder([], "The corners of the closed rings that the model draws around each region.")
    dim = built.name("corner")
    built.label("region", dim, rows[:, 0].astype(int))
    built.label("ring", dim, rows[:, 1].astype(int))
    for axis, values in zip(source.reader.inputs, rows.T[2:], strict=True):
        built.add(f"predicted_{axis.name}", dim, values, "predicted", units=axis.units)
    return built.dataset()


def add_channels(built: Builder, reader: StoreReader) -> str:
    """Add the main signal's axis, and give its dimension."""
    axis, dim = reader.spectral_axis(), built.name("channel")
    assert axis is not None
    built.label("spectral_axis", dim, axis.values, long_name=axis.name, units=axis.units)
    return dim


def components(source: Source, cube: "Cube") -> xarray.Dataset:
    """A row for each component, at its purest measured point, with its spectrum."""
    found = source.findings.components
    built = Builder(source.reader.inputs, "The components that were fitted to the spectra.")
    dim = built.dimension("component", np.arange(1, len(found) + 1))
    built.points(dim, [one.peak for one in found])
    built.label("purest_step", dim, [one.step for one in found])
    built.label("share", dim, [one.share for one in found])
    built.label("lines_shift", dim, [one.shifts for one in found])
    built.label("feature", dim, np.array([one.name for one in found], dtype=object))
    dims = dim, add_channels(built, source.reader)
    spectra = [one.spectrum for one in cube.components]
    built.add("fitted_spectrum", dims, spectra, "fitted", units=ARBITRARY)
    return built.dataset()


def amounts(source: Source, cube: "Cube") -> xarray.Dataset:
    """A row for each spectrum that counts, with how much of each component it holds."""
    reader = source.reader
    built = Builder(reader.inputs, "Each component's amount in each spectrum: 1 at its purest.")
    dim = built.dimension("step", cube.steps)
    built.points(dim, reader.points()[cube.steps])
    for number, column in enumerate(cube.measured_amounts.T, 1):
        built.add(f"fitted_component_{number}", dim, column, "fitted")
    misfits = [one.step for one in source.findings.misfits]
    built.add("is_misfit", dim, np.isin(cube.steps, misfits), "fitted")
    return built.dataset()
