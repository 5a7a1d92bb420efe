"""A detector made of plain PVs: a trigger and an array."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import PositiveInt

from ...common.signals import Description, Signal, SpectralAxis
from ..errors import Fault, Refusal, Unreachable
from ..options import DetectorSettings
from ..protocols import OWN, DetectorState
from ..waiting import EARLY, pause, refuse_early, wait_until
from ..writes import PV
from .detector import AxisArray, EpicsDetector, Values, whole
from .scanning import Scanning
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

    def lock_names(self) -> list[str]:
        return [str(self.trigger).removesuffix(".VAL")]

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
    """Waits for a frame that began after the trigger, even from a detector that runs free.

    With no way to abort it, a spoilt exposure is seen out, lest its frame pass for the next.
    """

    _last: Mark | None = None
    _duration: float | None = None
    """Seconds from a trigger to its frame, once frames are known to wait for their trigger."""
    _runs_free = False
    _changes_unasked = False
    _last_contents: bytes | None = None

    def __init__(self, settings: WaveformSettings, client: "Client") -> None:
        super().__init__(settings, client)
        self.trigger_pv, self._data = str(settings.trigger), str(settings.data)
        self._array, self._scanning = AxisArray(settings.axis, client), Scanning(self._data, client)

    def pvs(self) -> list[str]:
        s = self.settings
        return [pv for pv in (s.trigger, s.data, s.axis, s.counter, s.exposure_pv) if pv]

    def describe(self) -> dict[str, Description]:
        values = (
            self.client.get(self._array.pvs)
            if self.settings.exposure
            else self.get(self._array.pvs)
        )
        exposure = self.seconds(self.full_timing(values))
        return {OWN: Description(1, axis=self._axis(values), exposure=exposure)}

    def prepare(self, exposure: float | None) -> DetectorState:
        self.client.reach(self.pvs())
        self._connection = self.client.connection(self._data)
        self._scanned = self._scanning.is_periodic()
        marked = self.settings.counter or self._data
        values = self.get([marked])
        found, seconds = self.timing(values), self.set_timing(values, exposure)
        if self.presets != found:  # That took time, in which a frame may have come.
            values = self.get([marked])
        self._old, self._before = values[marked].array.tobytes(), self._mark_of(values[marked])
        return DetectorState(seconds)

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        data, values = self._data, self.get([self._data, *self._array.pvs])
        value, axis = values[data], self._axis(values)
        if math.prod(value.shape[:-1]) > 1:
            raise Refusal(f"{data} holds frames of {value.shape}: use `kind: area_detector`")
        if self.client.connection(data) != self._connection:  # A restart, too, gives a new stamp.
            raise Unreachable(f"lost the connection to {data} during the exposure")
        if axis.values is None and len(value.array) < (capacity := self.client.describe(data)[0]):
            raise Fault(
                f"{data} holds {len(value.array)} of its {capacity} values: "
                "if that is a whole spectrum, say so with `channels`"
            )
        counts = whole(data, value, len(value.array if axis.values is None else axis.values))
        signal = Signal(self._unwrapped(data, counts), axis)
        return {OWN: signal}, DetectorState(self.seconds(self.timing(values)))

    def wait(self, meanwhile: Callable[[], None]) -> None:
        """Wait until `data` holds a frame that began after the trigger."""
        data, exposure, allowed = self._data, self.seconds(self.presets), self.time_allowed()
        scanned, old, before, began = self._scanned, self._old, self._before, self.began
        super().wait(lambda: None)
        stale = Fault(f"{data} still holds the last spectrum: nothing new came after the trigger")
        # Two waits, since each looks often at first: the second begins when the frame is due.
        first = self._next_mark(before, began + (exposure or 0) - time.monotonic())
        if not (first := first or self._next_mark(before, began + allowed - time.monotonic())):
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
            if restamped:
                self._await_own_contents(second.time - first.time if second else 0, exposure)
            if second and not self._next_mark(self._mark(), allowed):
                raise stale  # The second may have begun while the first was being read out.
            stamp = self.client.stamp(data)
            if scanned and not wait_until(lambda: self.client.stamp(data) != stamp, allowed):
                raise stale
        else:
            refuse_early(self.trigger_pv, took, exposure)
            if patience:
                self._duration = took
        self._last = self._mark() if second else first

    def _patience(self, before: Mark, first: Mark, took: float, exposure: float | None) -> float:
        """Seconds to listen for a frame that nobody triggered, or 0 if there is no cause to."""
        early = took < EARLY * (exposure or self._duration or 0)
        suspect = self._runs_free or early or self._last not in (None, before)
        period = max(first.time - before.time, took)  # If it runs free, no longer than this.
        if period > self.time_allowed() or not (suspect or self._duration is None):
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

    def _await_own_contents(self, scan: float, exposure: float | None) -> None:
        """Behind a scanned record, only more changes of the contents show a free run.

        The first change may be a frame that ended before the trigger, so the third is taken.
        """
        seen, allowed = self._contents(), self.time_allowed()

        def changed() -> bool:
            nonlocal seen
            before, seen = seen, self._contents()
            return seen != before

        if self._changes_unasked or self._old != self._last_contents:
            patience = min(1.5 * exposure + 2 * scan + 0.5, allowed) if exposure else allowed
            self._changes_unasked = wait_until(changed, patience)
            if self._changes_unasked and not wait_until(changed, allowed):
                raise Fault(f"{self._data} ran free, and then stopped")
        self._last_contents = seen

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

    def _axis(self, read: Values) -> SpectralAxis:
        channels = self.settings.channels
        numbered = SpectralAxis(np.arange(float(channels)) if channels else None)
        return self._array.axis(read, channels) or numbered

    def _mark(self) -> Mark:
        if counter := self.settings.counter:
            return self._mark_of(self.client.get([counter])[counter])
        return self._mark_of(Value(np.empty(0), stamp=self.client.stamp(self._data)))

    def _mark_of(self, value: Value) -> Mark:
        token = str(value.number) if self.settings.counter else value.stamp  # NaN is not itself.
        return Mark(token, value.stamp[0] + value.stamp[1] * 1e-9)
