"""A shutter that is open only while the detectors are exposed."""

from functools import partial
from typing import Annotated

from pydantic import Field, NonNegativeFloat

from ..common.options import Options
from .epics.names import plain
from .errors import try_all
from .protocols import Beamline
from .waiting import pause
from .writes import Write, Writes


class ShutterSettings(Options):
    """A shutter to open for each measurement, and to keep closed at all other times."""

    open: Annotated[Writes, Field(min_length=1)]
    """What to write to open it: `{PV: value}`."""
    close: Annotated[Writes, Field(min_length=1)]
    """What to write to close it."""
    settle: NonNegativeFloat = 0
    """Seconds that it still needs after its PV shows the change."""

    @property
    def pvs(self) -> set[str]:
        """The PVs that work it or show it."""
        writes = [*self.open.items(), *self.close.items()]
        shown = (write.readback for _, write in writes if isinstance(write, Write))
        return {plain(pv) for pv in (*self.open, *self.close, *shown) if pv}


class Shutter:
    """Works the shutter, if there is one. Until it has been closed, it counts as open."""

    def __init__(self, settings: ShutterSettings | None, beamline: Beamline) -> None:
        self._beamline = beamline
        self._opening, self._closing = (settings.open, settings.close) if settings else ({}, {})
        self._settle = settings.settle if settings else 0
        self.may_be_open = settings is not None

    def open(self) -> None:
        """Open it, and see that it has."""
        self.may_be_open = bool(self._opening)
        for write in self._opening.items():
            self._beamline.write(*write)
        pause(self._settle)

    def prove(self, *, is_open: bool) -> None:
        """Raise Fault unless it is still as it was left: an interlock or a person may move it."""
        for write in (self._opening if is_open else self._closing).items():
            self._beamline.confirm(*write)

    def close(self) -> None:
        """Close it, whatever it was last seen to be."""
        self.may_be_open = bool(self._closing)
        try_all(partial(self._beamline.write, *write) for write in self._closing.items())
        pause(self._settle)
        self.may_be_open = False
