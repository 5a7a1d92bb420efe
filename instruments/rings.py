"""Integrating a frame's rings into a curve, by pyFAI."""

import math
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..common.signals import SpectralAxis
from .extras import needing
from .frames import MAX_PIXELS

Unit = Literal["q_nm^-1", "q_A^-1", "2th_deg"]
AXES = {"q_nm^-1": ("q", "1/nm"), "q_A^-1": ("q", "1/Å"), "2th_deg": ("2θ", "deg")}
MAX_PONI_BYTES = 100_000


def poni_lines(path: Path) -> list[str]:
    """The lines of a poni file that are not comments."""
    if not path.is_file():
        raise ValueError(f"there is no poni file {path}")
    if path.stat().st_size > MAX_PONI_BYTES:
        raise ValueError(f"{path} is too large for a poni file: name what pyFAI-calib2 saved")
    lines = map(str.strip, path.read_text("utf-8", "replace").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def read_geometry(path: Path) -> Any:
    """pyFAI's integrator for a poni file. pyFAI itself would fill in what the file lacks."""
    keys = {line.partition(":")[0].lower() for line in poni_lines(path)}
    if lacking := [key for key in ("Distance", "Poni1", "Poni2") if key.lower() not in keys]:
        raise ValueError(f"{path} has no {lacking[0]}: name the file that pyFAI-calib2 saved")
    with needing("scattering", "`poni`", ValueError):
        import pyFAI
    try:
        geometry: Any = pyFAI.load(str(path))
    except Exception as error:
        raise ValueError(f"pyFAI cannot read {path}: {error}") from None
    if not geometry.detector.shape:
        raise ValueError(f"{path} gives no size of the detector: name its model, or `max_shape`")
    if (count := math.prod(geometry.detector.shape)) > MAX_PIXELS:
        raise ValueError(f"{path} describes {count:,} pixels, and the limit is {MAX_PIXELS:,}")
    return geometry


class Rings:
    """Gives the mean of each ring's good pixels, corrected for their solid angle."""

    def __init__(
        self, geometry: Any, mask: np.ndarray, bins: int, unit: Unit, polarization: float | None
    ) -> None:
        """`mask` is true for the pixels that never count. The axis spans the others."""
        if unit != "2th_deg" and not geometry.wavelength:
            raise ValueError("the poni file has no Wavelength: add it, or set `unit: 2th_deg`")
        self._geometry, self._bins, geometry.empty = geometry, bins, np.nan
        self._options = {"mask": mask, "unit": unit, "polarization_factor": polarization}
        radial = self._integrated(np.ones(mask.shape, np.float32)).radial
        self.axis = SpectralAxis(np.array(radial, dtype=float), *AXES[unit])

    def curve(self, frame: np.ndarray, left_out: np.ndarray) -> np.ndarray:
        """The curve of a frame. A ring with no good pixel is NaN."""
        pixels = frame.astype(np.float32)
        pixels[left_out] = np.nan  # pyFAI passes over NaN, and need not lay out its rings anew.
        return self._integrated(pixels).intensity.astype(float)

    def touched(self, pixels: np.ndarray) -> np.ndarray:
        """Which rings hold any of these pixels."""
        if not pixels.any():
            return np.zeros(self._bins, bool)
        return self._integrated(pixels.astype(np.float32)).intensity > 0

    def _integrated(self, pixels: np.ndarray) -> Any:
        method = ("bbox", "csr", "cython")
        return self._geometry.integrate1d(pixels, self._bins, method=method, **self._options)
