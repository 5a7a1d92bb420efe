"""What the detector drivers share: settings that are put back, and a trigger that is timed."""

import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from ..errors import Fault, Refusal
from ..options import DetectorSettings
from ..waiting import wait_for, wait_until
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
        self._originals: dict[str, float] = {}
        self._rounded: dict[str, float] = {}

    def number(self, pv: str) -> float:
        """One fresh number."""
        return self.client.get([pv])[pv].number

    def readback(self, pv: str) -> str:
        """The PV that shows what the detector made of a setting."""
        return pv

    def impose(self, wanted: Mapping[str, float]) -> None:
        """Make settings so, before each exposure: a person or a restart may have changed them."""

        values = self.client.get([self.readback(pv) for pv in wanted])
        for pv, value in wanted.items():
            found = values[self.readback(pv)].number
            if found not in (value, self._rounded.get(pv)):
                self._originals.setdefault(pv, found)
                self._rounded[pv] = self._set(pv, value)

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
        """Put back the settings that were changed, as far as the IOC still answers."""
        for pv, original in self._originals.items():
            self.client.send(pv, original)
        self.client.peek(self._originals, 1)  # Sees the writes out.

    def _set(self, pv: str, value: float) -> float:
        """Write a setting, and give what it became: hardware rounds times to its own clock."""
        self.client.put(pv, value)
        readback = self.readback(pv)
        taken = wait_until(
            lambda: np.isclose(self.number(readback), value, rtol=0.02), self.client.timeout
        )
        if not taken:
            raise Refusal(f"{pv} stays at {self.number(readback):g} when set to {value:g}")
        return self.number(readback)
