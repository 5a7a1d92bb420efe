"""The recorded map behind a stand-in: a map file, or a finished store."""

from pathlib import Path

import numpy as np

from ..spectra import SpectralMap
from .follow import trusted
from .record import Record
from .schema import Settings


def read_recorded(path: Path) -> SpectralMap:
    """A map file, or the trusted spectra of a store at the points they were aimed at."""
    if not path.is_dir():
        return SpectralMap.load(path)
    record = Record(path)
    axis = record.spectral_axis()
    if axis is None:
        raise ValueError(f"{path} holds no spectra, so it cannot stand in for a sample.")
    spectra = record.column("spectrum")
    keep = trusted(record) & ~np.isnan(spectra).all(axis=1)
    labels = record.arrays["spectral_axis"].attrs
    return SpectralMap(
        positions=record.column("target")[keep],
        position_names=tuple(one.name for one in record.inputs),
        position_units=tuple(one.units for one in record.inputs),
        spectra=spectra[keep],
        axis=axis,
        axis_name=str(labels["long_name"]),
        axis_units=str(labels["units"]),
    )


def recorded_map(settings: Settings) -> SpectralMap | None:
    """The map that the campaign's stand-in serves, if it has one."""
    source = settings.instrument and (settings.instrument.simulate or settings.instrument.replay)
    return read_recorded(source) if isinstance(source, Path) else None
