"""A detector made of plain PVs: a trigger and an array."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import PositiveInt

from ..errors import Fault, Unreachable
from ..options import PV, DetectorSettings
from ..protocols import Frame, SpectralAxis
from ..waiting import wait_until
from .detector import EpicsDetector
from .values import Value

if TYPE_CHECKING:
    from .client import Client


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

    def timing(self) -> dict[str, float]:
        return {self.exposure_pv: self.exposure or 0} if self.exposure_pv else {}

    def open(self, client: "Client") -> "Waveform":
        return Waveform(self, client)


class Waveform(EpicsDetector[WaveformSettings]):
    """With no way to abort it, a spoilt exposure is seen out, lest its frame pass for the next."""

    def pvs(self) -> list[str]:
        s = self.settings
        return [pv for pv in (s.trigger, s.data, s.axis, s.counter, s.exposure_pv) if pv]

    def exposure(self) -> float | None:
        return next(iter(self.timing().values()), None)

    def axis(self) -> SpectralAxis:
        if not (pv := self.settings.axis):
            return SpectralAxis(self._axis({}))
        return SpectralAxis(self._axis(self.client.get([pv])), "spectral axis", self._units)

    def expose(self, meanwhile: Callable[[], None]) -> Frame:
        self.client.reach(self.pvs())
        trigger, data = str(self.settings.trigger), str(self.settings.data)
        timing = self.set_timing()
        exposure = next(iter(timing.values()), None)
        connection, before = self.client.connection(data), self._mark()
        began = self.trigger(trigger, exposure, lambda: None)
        left = self.time_allowed(exposure) - (time.monotonic() - began)
        if not wait_until(lambda: self._mark() != before, left):
            raise Fault(f"{data} still holds the last spectrum: nothing new came after the trigger")
        self.refuse_early(trigger, began, exposure)
        values = self.read_out([data, *filter(None, [self.settings.axis])], timing)
        value, axis = values[data], self._axis(values)
        if self.client.connection(data) != connection:  # A restart, too, gives a new timestamp.
            raise Unreachable(f"lost the connection to {data} during the exposure")
        if axis is None and len(value.array) < (capacity := self.client.describe(data)[0]):
            raise Fault(
                f"{data} holds {len(value.array)} of its {capacity} values: "
                "if that is a whole spectrum, say so with `channels`"
            )
        counts = self.whole(data, value, len(value.array if axis is None else axis))
        return Frame(counts[None], axis)

    @cached_property
    def _units(self) -> str:
        return self.client.limits(str(self.settings.axis))[2]

    def _axis(self, read: dict[str, Value]) -> np.ndarray | None:
        pv, channels = self.settings.axis, self.settings.channels
        if not pv:
            return np.arange(float(channels)) if channels else None
        values = read[pv].array[:channels]
        if len(values) < (channels or 2) or not np.isfinite(values).all() or not np.ptp(values):
            raise Fault(f"{pv} does not hold a spectral axis: it is empty, short, flat or NaN")
        return values

    def _mark(self) -> object:
        """Something that changes with each new spectrum."""
        if counter := self.settings.counter:
            return str(self.number(counter))  # As text, since NaN differs from itself.
        return self.client.stamp(str(self.settings.data))
