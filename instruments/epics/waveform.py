"""A detector made of plain PVs: a trigger and an array."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import PositiveInt

from ..errors import Fault, Unreachable
from ..options import PV, DetectorSettings
from ..protocols import SpectralAxis
from ..waiting import wait_until
from .detector import EpicsDetector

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

    def open(self, client: "Client") -> "Waveform":
        return Waveform(self, client)


class Waveform(EpicsDetector[WaveformSettings]):
    """With no way to abort it, a spoilt exposure is seen out, lest its frame pass for the next."""

    def pvs(self) -> list[str]:
        s = self.settings
        return [pv for pv in (s.trigger, s.data, s.axis, s.counter, s.exposure_pv) if pv]

    def exposure(self) -> float | None:
        return self._exposure

    def axis(self) -> SpectralAxis:
        return self._axis

    def expose(self, meanwhile: Callable[[], None]) -> np.ndarray:
        self.client.reach(self.pvs())
        trigger, data, exposure = (
            str(self.settings.trigger),
            str(self.settings.data),
            self._exposure,
        )
        if self.settings.exposure_pv and exposure:
            self.impose({self.settings.exposure_pv: exposure})
        connection, before = self.client.connection(data), self._mark()
        began = self.trigger(trigger, exposure, lambda: None)
        left = self.time_allowed(exposure) - (time.monotonic() - began)
        if not wait_until(lambda: self._mark() != before, left):
            raise Fault(f"{data} still holds the last spectrum: nothing new came after the trigger")
        self.refuse_early(trigger, began, exposure)
        value, axis = self.client.get([data])[data], self._axis.values
        if self.client.connection(data) != connection:  # A restart, too, gives a new timestamp.
            raise Unreachable(f"lost the connection to {data} during the exposure")
        if axis is None and len(value.array) < (capacity := self.client.describe(data)[0]):
            raise Fault(
                f"{data} holds {len(value.array)} of its {capacity} values: "
                "if that is a whole spectrum, say so with `channels`"
            )
        return self.whole(data, value, len(value.array if axis is None else axis))[None]

    @cached_property
    def _exposure(self) -> float | None:
        pv = self.settings.exposure_pv
        return self.settings.exposure or (self.number(pv) if pv else None)

    @cached_property
    def _axis(self) -> SpectralAxis:
        pv, channels = self.settings.axis, self.settings.channels
        if not pv:
            return SpectralAxis(np.arange(float(channels)) if channels else None)
        values = self.client.get([pv])[pv].array[:channels]
        if len(values) < (channels or 2) or not np.isfinite(values).all() or not np.ptp(values):
            raise Fault(f"{pv} does not hold a spectral axis: it is empty, short, flat or NaN")
        return SpectralAxis(values, "spectral axis", self.client.limits(pv)[2])

    def _mark(self) -> object:
        """Something that changes with each new spectrum."""
        if counter := self.settings.counter:
            return str(self.number(counter))  # As text, since NaN differs from itself.
        return self.client.stamp(str(self.settings.data))
