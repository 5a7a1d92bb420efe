"""What the detector drivers share: settings that are put back, and a trigger that is timed."""

import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from ..errors import Fault
from ..locks import PrivateClaims
from ..options import DetectorSettings
from ..waiting import wait_for
from .originals import Originals
from .values import Value

if TYPE_CHECKING:
    from .client import Client

S = TypeVar("S", bound=DetectorSettings)

EARLY = 0.9
"""A frame that comes before this share of the exposure has passed is not the one we asked for."""


class EpicsDetector(Generic[S]):
    """A base for drivers of the `Detector` protocol."""

    def __init__(self, settings: S, client: "Client") -> None:
        self.settings, self.client = settings, client
        self.originals = Originals(client, PrivateClaims([]))
        """Replaced by one that keeps its notes on disk, when the instrument is real."""
        self._rounded: dict[str, float] = {}
        self._last_timing: dict[str, float] = {}
        self._timed_over: list[object] = []

    def number(self, pv: str) -> float:
        """One fresh number."""
        return self.client.get([pv])[pv].number

    def readback(self, pv: str) -> str:
        """The PV that shows what the detector made of a setting."""
        return pv

    def impose(self, wanted: Mapping[str, float]) -> dict[str, float]:
        """Make settings so before each exposure, until `close`. Gives them as they read back."""
        values = self.client.get([self.readback(pv) for pv in wanted])
        found = {pv: values[self.readback(pv)].number for pv in wanted}
        for pv, value in wanted.items():
            if found[pv] not in (value, self._rounded.get(pv)):
                rounded = self.originals.change(pv, self.readback(pv), found[pv], value)
                found[pv] = self._rounded[pv] = rounded
        return found

    def timing(self) -> dict[str, float]:
        """What the PVs that set the exposure will hold at the next one."""
        if self.settings.exposure:
            return self.settings.timing()
        if self._restarted():
            return self._last_timing
        readbacks = {pv: self.readback(pv) for pv in self.settings.timing()}
        values = self.client.get(readbacks.values())
        return {pv: values[readback].number for pv, readback in readbacks.items()}

    def set_timing(self) -> dict[str, float]:
        """Set the file's exposure or, after the IOC was away, the last. Gives the read-backs."""
        if self.settings.exposure:
            return self.impose(self.settings.timing())
        timing = self.timing()
        if self._restarted():
            timing = {pv: self.originals.set(pv, self.readback(pv), v) for pv, v in timing.items()}
        self._last_timing, self._timed_over = timing, list(map(self.client.connection, timing))
        return timing

    def read_out(self, pvs: list[str], timing: Mapping[str, float]) -> dict[str, Value]:
        """Read a frame's PVs, and in the same round trip see that its exposure was kept."""
        values = self.client.get([*pvs, *map(self.readback, timing)])
        for pv, before in timing.items():
            if not (now := values[self.readback(pv)]).equals(before):
                raise Fault(f"{pv} changed from {before:g} to {now} during the exposure")
        return values

    def trigger(self, pv: str, exposure: float | None, meanwhile: Callable[[], None]) -> float:
        """Write 1 and wait for completion. Gives the time of the write, by `time.monotonic`."""
        began, allowed = time.monotonic(), self.time_allowed(exposure)
        put = self.client.begin(pv, 1)
        while not wait_for(put.done, 0.25, meanwhile):
            self.nudge(pv, late=time.monotonic() - began > (exposure or 0))
            if time.monotonic() - began > allowed and not put.done.is_set():
                raise Fault(f"the exposure started by {pv} did not end in {allowed:g} s")
        self.client.finished(pv, put)
        return began

    def nudge(self, pv: str, *, late: bool) -> None:
        """While waiting, make sure that the IOC still answers."""
        self.client.stamp(pv)

    def time_allowed(self, exposure: float | None) -> float:
        """Seconds from a trigger by which its frame must have come."""
        return 1.5 * (exposure or 0) + self.settings.timeout

    def refuse_early(self, pv: str, began: float, exposure: float | None) -> None:
        """Raise Fault if the exposure cannot have run its time since `began`."""
        if exposure and (took := time.monotonic() - began) < EARLY * exposure:
            raise Fault(f"{pv} ended after {took:.3g} s of a {exposure:g} s exposure")

    def whole(self, pv: str, value: Value, length: int) -> np.ndarray:
        """An array's data, if valid and complete."""
        if not value.valid:
            raise Fault(f"{pv} is INVALID")
        if len(value.array) != length:
            raise Fault(f"{pv} holds {len(value.array)} values, where a whole frame has {length}")
        return value.array

    def close(self) -> None:
        """Put back the settings that this run or a killed one changed."""
        self.originals.restore([*self.pvs(), *self._rounded])

    def pvs(self) -> list[str]:
        """The PVs it needs."""
        raise NotImplementedError

    def _restarted(self) -> bool:
        """Whether the connection broke since the last exposure, so that the IOC may be new."""
        return list(map(self.client.connection, self._last_timing)) != self._timed_over
