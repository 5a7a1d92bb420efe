"""The amount of one of a sample's components."""

import zipfile
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt

from ...common.mixture import Mixture
from .base import Feature, Measure, Spectrum, fill_gaps


class Component(Feature):
    """How much of a component a spectrum holds: 1 for as much as at its purest point.

    Naming `like_step_57` in `maximize` defines this feature for the component of step 57.
    """

    kind: Literal["component"] = "component"

    file: Path
    """The spectra of all the components, as they were when this one was first sought."""

    step: NonNegativeInt | None = None
    """A step of this campaign that shows the component. labscout then writes `file` itself."""

    def prepare(self, axis: np.ndarray) -> Measure:
        try:
            with self.file.open("rb") as file:
                saved = dict(np.load(file, allow_pickle=False))
            own, number = saved["axis"], int(saved["number"])
            order = slice(None, None, -1 if (np.diff(own) < 0).all() else 1)
            shapes = {name: saved[name][..., order] for name in ("spectra", "free", "noise")}
            mixture = Mixture(**shapes, owners=saved["owners"], blank=float(saved["blank"]))
        except (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile):
            raise ValueError(f"{self.file} is missing, or is no file of components") from None
        rounding = 0.05 * np.ptp(axis) / axis.size
        if own.shape != axis.shape or not np.allclose(own[order], axis, rtol=0, atol=rounding):
            raise ValueError(f"{self.file} is on another spectral axis; use the same settings")

        def measure(spectrum: Spectrum) -> float:
            return float(mixture.amounts(fill_gaps(spectrum.despiked)[None])[0, number])

        return measure
