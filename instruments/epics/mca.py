"""A multichannel analyser behind an mca record."""

from typing import Literal

from ..options import PV, DetectorSettings


class McaSettings(DetectorSettings):
    """A multichannel analyser behind an mca record."""

    needs = ("record",)

    kind: Literal["mca"] = "mca"
    """The kind of detector."""
    record: PV | None = None
    """The mca record. `exposure` sets its preset real time."""
