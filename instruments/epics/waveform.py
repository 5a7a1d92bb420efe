"""A detector made of plain PVs: a trigger and an array."""

from typing import Literal

from pydantic import PositiveInt

from ..options import PV, DetectorSettings


class WaveformSettings(DetectorSettings):
    """A detector made of plain PVs: a trigger and an array."""

    needs = ("trigger", "data")

    kind: Literal["waveform"] = "waveform"
    """The kind of detector."""
    trigger: PV | None = None
    """The PV to which a 1 is written to start an exposure."""
    data: PV | None = None
    """The array that holds the spectrum."""
    axis: PV | None = None
    """The array that holds the spectral axis. Without it, channels are numbered from 0."""
    counter: PV | None = None
    """A PV that changes once `data` is new. Without it, the timestamp of `data` must."""
    exposure_pv: PV | None = None
    """The PV that holds the exposure in seconds. Needed to set `exposure`."""
    channels: PositiveInt | None = None
    """The length of a whole spectrum. By default that of `axis`, or else all of `data`."""

    def missing(self) -> list[str]:
        unset = ["exposure_pv"] if self.exposure and not self.exposure_pv else []
        return super().missing() + unset
