"""An areaDetector camera, read through an NDStdArrays plugin."""

from typing import Literal

from pydantic import NonNegativeInt

from ..options import PV, DetectorSettings


class AreaDetectorSettings(DetectorSettings):
    """An areaDetector camera whose frame, summed over rows, is the spectrum."""

    needs = ("camera", "plugin")

    kind: Literal["area_detector"] = "area_detector"
    """The kind of detector."""
    camera: PV | None = None
    """The prefix of the camera's PVs, such as `BL1:cam1:`."""
    plugin: PV | None = None
    """The prefix of its NDStdArrays plugin, such as `BL1:image1:`."""
    rows: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """The first and last row to sum, counted from 0. By default, all."""
