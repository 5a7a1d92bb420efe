"""Galactic (GRAMS) SPC spectra, through the spc-io library."""

from pathlib import Path
from typing import Any

import numpy as np

from ..maps import SpectralMap
from .found import numbered, pick

_AXES = {
    "XWAVEN": ("wavenumber", "cm-1"),
    "XUMETR": ("wavelength", "um"),
    "XNMETR": ("wavelength", "nm"),
    "XRAMANS": ("Raman shift", "cm-1"),
    "XEV": ("energy", "eV"),
}


def is_galactic(path: Path) -> bool:
    """Whether the version byte is Galactic's. EDAX and Shimadzu end their files in .spc too."""
    with path.open("rb") as file:
        return path.suffix.lower() == ".spc" and file.read(2)[1:] in (b"K", b"L", b"M")


def read_galactic(path: Path, choice: str | None) -> SpectralMap:
    """The file's one spectrum, or the chosen one. The format does not hold a map's positions."""
    from spc_io.low_level.spc_raw import SpcRaw

    try:
        with path.open("rb") as file:
            raw: Any = SpcRaw.from_bytes_io(file)
        header = raw.main_header
        spectra = [(sub.xarray, np.array(sub.yarray, dtype=float)) for sub in raw.subs]
    except Exception as error:
        raise ValueError(
            f"this Galactic (GRAMS) SPC file is damaged, or of a kind that is not read, such as "
            f"the old format ({error!r}); export it as text"
        ) from error
    chosen = pick([""] * len(spectra), choice, "Galactic SPC spectra")
    axis, values = spectra[chosen]
    if axis is None:
        even = not header.ftflgs.TXVALS
        axis = np.linspace(header.ffirst, header.flast, values.size) if even else raw.xarray
    name, units = _AXES.get(str(header.fxtype), ("axis", ""))
    return numbered(values[None], np.array(axis, float), name, units, f"SPC spectrum {chosen + 1}")
