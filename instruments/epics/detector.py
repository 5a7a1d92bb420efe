"""What the EPICS detectors share: settings that are put back, and a trigger with completion."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from ...common.signals import SpectralAxis
from ..connections import Connections
from ..errors import Fault
from ..locks import MemoryLockFiles
from ..options import DetectorSettings
from ..originals import Originals
from ..protocols import DetectorDriver
from ..waiting import wait_for
from .access import ChannelAccess
from .values import Value

if TYPE_CHECKING:
    from .client import Client
    from .requests import Request

S = TypeVar("S", bound=DetectorSettings)
Values = Mapping[str, Value]


class EpicsDetector(DetectorDriver, Generic[S]):
    """A detector that is started by writing 1 to `trigger_pv`, and timed by the PVs of `timing`."""

    trigger_pv: str
    if_endless = ""
    """What to add to the message about an exposure that does not end."""
    _put: "Request"

    def __init__(self, settings: S, client: "Client") -> None:
        self.settings, self.client = settings, client
        self.originals = Originals(client, MemoryLockFiles([]))
        self.chosen: set[str] = set()
        """The PVs that the campaign file has written itself."""
        self.presets: dict[str, float] = {}
        """What the PVs of `timing` read for the current exposure."""
        self.began = 0.0
        self._imposed: dict[str, dict[float, float]] = {}
        """By PV, each value that was asked for, as it was rounded."""
        self._own: dict[str, float] = {}
        """The detector's own full timing, at the last exposure."""
        self._timed_over: list[object] = []

    @abstractmethod
    def pvs(self) -> list[str]:
        """The PVs it needs."""

    def written(self) -> list[str]:
        """Those of its PVs that it writes."""
        return [self.trigger_pv, *(self.settings.timing() if self.settings.exposure else ())]

    def attach(self, connections: Connections) -> None:
        access = connections.shared(ChannelAccess)
        access.essential += self.pvs()
        access.writable += self.written()
        self.originals, self.chosen = Originals(self.client, connections.files), access.chosen

    def answers(self) -> bool:
        return not self.client.missing(self.pvs(), 0)

    def readback(self, pv: str) -> str:
        """The PV that shows what the detector made of a setting."""
        return pv

    def get(self, pvs: Iterable[str]) -> dict[str, Value]:
        """Read these PVs and, in the same round trip, those that show the exposure."""
        return self.client.get([*pvs, *map(self.readback, self.settings.timing())])

    def timing(self, values: Values) -> dict[str, float]:
        """What the PVs that set the exposure read."""
        return {pv: values[self.readback(pv)].number for pv in self.settings.timing()}

    def seconds(self, timing: Mapping[str, float]) -> float | None:
        """The exposure that a timing gives."""
        return next(iter(timing.values()), None)

    def full_timing(self, values: Values) -> dict[str, float]:
        """The timing of a full exposure: the file's, or else the detector's own."""
        if self.settings.exposure:
            return self.settings.timing()
        timing = self.timing(values)
        ours = bool(timing) and timing == self.presets  # Perhaps shortened for one reading.
        return self._own if ours or self._restarted() else timing

    def set_timing(self, values: Values, exposure: float | None) -> float | None:
        """Set the next exposure, by default the full one. Gives its seconds, by read-back."""
        full, found = self.full_timing(values), self.timing(values)
        if not self.settings.exposure:
            if self._restarted():
                found = {pv: self.originals.set(pv, self.readback(pv), v) for pv, v in full.items()}
            self._own, self._timed_over = full, list(map(self.client.connection, full))
        if exposure and len(full) == 1:
            full = dict.fromkeys(full, exposure)
        elif exposure and (whole := self.seconds(full)):
            full = {pv: value / whole * exposure for pv, value in full.items()}
        self.presets = self.impose(full, found, roughly=bool(exposure) and not self.follows)
        return self.seconds(self.presets)

    def impose(
        self, wanted: Mapping[str, float], found: Mapping[str, float], *, roughly: bool = False
    ) -> dict[str, float]:
        """Change the settings that read `found`, until `close`. Gives them as they read back."""
        made = dict(found)
        for pv, value in wanted.items():
            if found[pv] != value and self._imposed.get(pv, {}).get(value) != found[pv]:
                readback = self.readback(pv)
                made[pv] = self.originals.change(pv, readback, found[pv], value, roughly=roughly)
                self._imposed.setdefault(pv, {})[value] = made[pv]
        return made

    def trigger(self) -> None:
        self.began, self._put = time.monotonic(), self.client.begin(self.trigger_pv, 1)

    def wait(self, meanwhile: Callable[[], None]) -> None:
        """Wait for the trigger's put to complete."""
        pv, allowed, exposure = self.trigger_pv, self.time_allowed(), self.seconds(self.presets)
        while not wait_for(self._put.done, 0.25, meanwhile):
            self.poll(late=time.monotonic() - self.began > (exposure or 0))
            if time.monotonic() - self.began > allowed and not self._put.done.is_set():
                raise Fault(
                    f"the exposure started by {pv} did not end in {allowed:g} s{self.if_endless}"
                )
        self.client.finished(pv, self._put)

    def poll(self, *, late: bool) -> None:
        """Make sure, while waiting, that the IOC still answers."""
        self.client.stamp(self.trigger_pv)

    def time_allowed(self) -> float:
        """Seconds from a trigger by which its frame must have come."""
        return 1.5 * (self.seconds(self.presets) or 0) + self.settings.timeout

    def restorable(self) -> list[str]:
        """The PVs that any run may have changed."""
        return [*self.pvs(), *self._imposed]

    def recover(self) -> None:
        self.close()

    def close(self) -> None:
        """Put back the settings that this run or a killed one changed."""
        self.originals.restore(self.restorable())
        self.presets = {}

    def _restarted(self) -> bool:
        """Whether the connection broke since the last exposure, so that the IOC may be new."""
        return list(map(self.client.connection, self._own)) != self._timed_over


class AxisArray:
    """The PV, if there is one, that holds a detector's spectral axis."""

    def __init__(self, pv: str | None, client: "Client") -> None:
        self.pvs, self._client = [pv] if pv else [], client

    def axis(self, read: Values, channels: int | None = None) -> SpectralAxis | None:
        """The axis, or its first `channels`, as `pvs` were read."""
        for pv in self.pvs:
            values = read[pv].array[:channels]
            if len(values) < (channels or 2) or not np.isfinite(values).all() or not np.ptp(values):
                raise Fault(f"{pv} does not hold a spectral axis: it is empty, short, flat or NaN")
            return SpectralAxis(values, "spectral axis", self._units)
        return None

    @cached_property
    def _units(self) -> str:
        return self._client.limits(self.pvs[0])[2]


def whole(pv: str, value: Value, length: int) -> np.ndarray:
    """An array's data, if valid and complete."""
    if not value.valid:
        raise Fault(f"{pv} is INVALID")
    if len(value.array) != length:
        raise Fault(f"{pv} holds {len(value.array)} values, where a whole frame has {length}")
    return value.array
