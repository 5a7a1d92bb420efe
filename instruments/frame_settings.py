"""What any detector of frames can be told: which pixels to leave out, and how to integrate."""

import zlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from ..common.signals import Description, Signal
from .errors import Refusal
from .masks import read_mask
from .options import DetectorSettings, signal_name
from .protocols import OWN
from .rings import Rings, Unit, poni_lines, read_geometry

FRAME = "frame"
"""What joins a detector's name to name its frames, where its own name is its curve's."""
OF_COLUMNS = ("rows", "axis", "axis_field", "calibration", "axis_name", "axis_units")


class CurveSettings(DetectorSettings):
    """The options that apply to the curve of a detector with a `poni`."""

    despiked: ClassVar[bool] = False  # A ring's mean dilutes a ray, and Bragg peaks are narrow.

    def identity(self) -> dict[str, Any]:
        return {}


class FrameSettings(DetectorSettings):
    """A detector that gives frames."""

    dimensions: ClassVar[int] = 2

    mask: Path | None = None
    """A PNG, TIFF, EDF or npy image of a frame's shape. As in pyFAI, pixels that are not 0 in it
    are left out. Stored frames stay raw."""
    poni: Path | None = None
    """pyFAI's geometry. The detector's name then stands for the integrated curve, and its frames
    are stored as `NAME_frame`."""
    bins: int = Field(default=500, ge=2, le=10_000)
    """The number of rings, with `poni`."""
    unit: Unit = "q_nm^-1"
    """The curve's axis, with `poni`."""
    polarization: float | None = Field(default=None, ge=-1, le=1)
    """pyFAI's polarization factor, such as 0.99 at a synchrotron. By default, no correction."""

    def signal_names(self, name: str) -> list[str]:
        return [name, signal_name(name, FRAME)] if self.poni else [name]

    def signals(self, name: str) -> dict[str, DetectorSettings]:
        if not self.poni:
            return {name: self}
        shared = {option: getattr(self, option) for option in DetectorSettings.model_fields}
        raw = self.model_copy(update={"dark": None, "reference": None})
        return {name: CurveSettings.model_construct(**shared), signal_name(name, FRAME): raw}

    def identity(self) -> dict[str, Any]:
        """Stored spectra and curves were made with these, so they go by content."""
        facts = {"mask": self.mask and _checksum(_mask(self.mask).tobytes()), "poni": None}
        if self.poni:
            facts["poni"] = _checksum("\n".join(poni_lines(self.poni)).encode())
            facts |= self.model_dump(include={"bins", "unit", "polarization"})
        return super().identity() | facts

    def load(self) -> None:
        if self.poni:
            self._integrator()
        _never_counted(self.mask, self.poni)

    def left_out(self, frame: np.ndarray) -> np.ndarray:
        if (fixed := _never_counted(self.mask, self.poni)) is None:
            return super().left_out(frame)
        if fixed.shape != frame.shape:
            raise Refusal(
                f"a frame has {_size(frame.shape)}, but {self.poni or self.mask} is for "
                f"{_size(fixed.shape)}: check the file, and the camera's binning and region"
            )
        return super().left_out(frame) | fixed

    def described(self, parts: dict[str, Description]) -> dict[str, Description]:
        if not (self.poni and parts[OWN].dimensions == 2):  # A stand-in gives a spectrum.
            return parts
        curve = Description(1, axis=self._integrator().axis, exposure=parts[OWN].exposure)
        return {OWN: curve, FRAME: parts[OWN]}

    def derived(self, parts: dict[str, Signal]) -> dict[str, Signal]:
        if not (self.poni and (frame := parts[OWN].values).ndim == 2):
            return parts
        rings, left_out = self._integrator(), self.left_out(frame)
        saturated = rings.touched(self.saturated(frame) & ~left_out)
        curve = replace(parts[OWN], values=rings.curve(frame, left_out), axis=rings.axis)
        return {OWN: replace(curve, saturated=saturated), FRAME: parts[OWN]}

    def _integrator(self) -> Rings:
        return _rings(self.mask, self.poni, self.bins, self.unit, self.polarization)

    @model_validator(mode="after")
    def _only_what_applies(self) -> Self:
        if self.poni and (given := [name for name in OF_COLUMNS if getattr(self, name, None)]):
            raise ValueError(f"`poni` gives the axis, so leave out `{given[0]}`")
        for name in ("bins", "unit", "polarization"):
            if not self.poni and getattr(self, name) != FrameSettings.model_fields[name].default:
                raise ValueError(f"`{name}` needs a `poni`")
        return self


def forget_files() -> None:
    """Have masks and poni files read anew. Until then, an edit to them changes no row."""
    for cache in (_mask, _never_counted, _rings):
        cache.cache_clear()


_mask = lru_cache(8)(read_mask)


@lru_cache(8)
def _never_counted(mask: Path | None, poni: Path | None) -> np.ndarray | None:
    """The user's mask, with the gaps of the detector that the poni file names."""
    own = _mask(mask) if mask else None
    if poni:
        detector = read_geometry(poni).detector
        if own is not None and own.shape != tuple(detector.shape):
            raise ValueError(
                f"{mask} has {_size(own.shape)}, but {poni} is for {_size(detector.shape)}"
            )
        own = np.zeros(detector.shape, bool) if own is None else own
        own = own if detector.mask is None else own | (detector.mask != 0)
    if own is not None and own.all():
        raise ValueError(f"{mask} leaves out every pixel: it must be 0 where a pixel counts")
    return own


@lru_cache(8)
def _rings(mask: Path | None, poni: Path, bins: int, unit: Unit, factor: float | None) -> Rings:
    never = _never_counted(mask, poni)
    assert never is not None
    return Rings(read_geometry(poni), never, bins, unit, factor)


def _checksum(content: bytes) -> str:
    return f"the one with checksum {zlib.crc32(content):08x}"


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[0]} rows of {shape[1]} pixels"
