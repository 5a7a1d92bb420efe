"""A detector made of plain PVs: a trigger and an array."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import PositiveInt

from ..errors import Fault, Refusal, Unreachable
from ..options import PV, DetectorSettings
from ..protocols import Frame, SpectralAxis
from ..waiting import pause, wait_until
from .detector import EARLY, EpicsDetector
from .values import Value

if TYPE_CHECKING:
    from .client import Client


class WaveformSettings(DetectorSettings):
    """A detector made of plain PVs: a trigger and an array."""

    needs = ("trigger", "data")
    sources = ("data",)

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
    signed: bool | None = None
    """Whether negative integers in `data` are real. If false, they are counts that wrapped."""

    def missing(self) -> list[str]:
        unset = ["exposure_pv"] if self.exposure and not self.exposure_pv else []
        return super().missing() + unset

    def timing(self) -> dict[str, float]:
        return {self.exposure_pv: self.exposure or 0} if self.exposure_pv else {}

    def open(self, client: "Client") -> "Waveform":
        return Waveform(self, client)


@dataclass(frozen=True)
class Mark:
    """Something that changes with each new spectrum, and its time by the IOC's clock."""

    token: object
    time: float = field(compare=False)


class Waveform(EpicsDetector[WaveformSettings]):
    """With no way to abort it, a spoilt exposure is seen out, lest its frame pass for the next."""

    _last: Mark | None = None
    _duration: float | None = None
    """Seconds from a trigger to its frame, once frames are known to wait for their trigger."""
    _runs_free = False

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
        data = str(self.settings.data)
        timing = self.set_timing()
        exposure = next(iter(timing.values()), None)
        connection = self.client.connection(data)
        self._take_frame(exposure)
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
        return Frame(self._unwrapped(data, counts)[None], axis)

    def _take_frame(self, exposure: float | None) -> None:
        """Trigger, and wait until `data` holds a frame that began after the trigger."""
        trigger, data = str(self.settings.trigger), str(self.settings.data)
        scanned, allowed = self._is_scanned(), self.time_allowed(exposure)
        old, before = self._contents(), self._mark()
        began = self.trigger(trigger, exposure, lambda: None)
        stale = Fault(f"{data} still holds the last spectrum: nothing new came after the trigger")
        if not (first := self._next_mark(before, began + allowed - time.monotonic())):
            raise stale
        took = time.monotonic() - began
        restamped = scanned and not self.settings.counter
        patience = allowed if restamped else self._patience(before, first, took, exposure)
        second = self._next_mark(first, patience) if patience else None
        self._runs_free = second is not None
        if second or scanned:
            pause(began + (exposure or 0) - time.monotonic())
            # A scan restamps the record, new frame or not, so the contents must tell.
            if not self.settings.counter and not wait_until(
                lambda: self._contents() != old, allowed
            ):
                raise Fault(f"{stale}. If frames can be identical, give the detector a `counter`")
            if second and not self._next_mark(self._mark(), allowed):
                raise stale  # The second may have begun while the first was being read out.
            stamp = self.client.stamp(data)
            if scanned and not wait_until(lambda: self.client.stamp(data) != stamp, allowed):
                raise stale
        elif exposure and took < EARLY * exposure:
            raise Fault(f"{trigger} ended after {took:.3g} s of a {exposure:g} s exposure")
        elif patience:
            self._duration = took
        self._last = self._mark() if second else first

    def _patience(self, before: Mark, first: Mark, took: float, exposure: float | None) -> float:
        """Seconds to listen for a frame that nobody triggered, or 0 if there is no cause to."""
        early = took < EARLY * (exposure or self._duration or 0)
        suspect = self._runs_free or early or self._last not in (None, before)
        period = max(first.time - before.time, took)  # If it runs free, no longer than this.
        if period > self.time_allowed(exposure) or not (suspect or self._duration is None):
            return 0
        if exposure and not suspect:
            period = min(period, 1.5 * max(exposure, took))
        return 1.25 * period + 0.1

    def _next_mark(self, mark: Mark, timeout: float) -> Mark | None:
        seen = mark

        def changed() -> bool:
            nonlocal seen
            return (seen := self._mark()) != mark

        return seen if wait_until(changed, timeout) else None

    def _is_scanned(self) -> bool:
        """Whether `data` is processed at intervals. Not every server has the field."""
        scan = self.client.peek([self._scan], self.client.timeout, text=True).get(self._scan)
        return scan is not None and scan.text not in ("Passive", "I/O Intr", "Event")

    @cached_property
    def _scan(self) -> str:
        pv = f"{str(self.settings.data).partition('.')[0]}.SCAN"
        self.client.missing([pv], 0.5)
        return pv

    def _contents(self) -> bytes:
        data = str(self.settings.data)
        return self.client.get([data])[data].array.tobytes()

    def _unwrapped(self, pv: str, counts: np.ndarray) -> np.ndarray:
        """Counts too large for a signed array come as negative, and look like real negatives."""
        bits, signed = self.client.describe(pv)[1], self.settings.signed
        if signed or not bits or not (counts < 0).any():
            return counts
        if signed is None and bits < 32:
            raise Refusal(
                f"{pv} holds negative {bits}-bit integers: give the detector `signed: false` if "
                "they are large counts that wrapped, or `signed: true` if they are real"
            )
        return counts if signed is None else counts % 2.0**bits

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

    def _mark(self) -> Mark:
        if counter := self.settings.counter:
            value = self.client.get([counter])[counter]
            token, stamp = str(value.number), value.stamp  # As text: NaN differs from itself.
        else:
            token = stamp = self.client.stamp(str(self.settings.data))
        return Mark(token, stamp[0] + stamp[1] * 1e-9)
