"""What every areaDetector driver has in common: its settings for a scan, and its plugins."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ..errors import Fault
from ..protocols import DetectorState
from ..waiting import wait_until
from .detector import EpicsDetector, S
from .names import plain

if TYPE_CHECKING:
    from .client import Client

IDLE, ERROR, ABORTED = 0, 6, 10
WITHOUT_READBACK = ("WaitForPlugins", "EraseOnStart")
Status = Mapping[str, float]


class Camera(EpicsDetector[S]):
    """Believes a frame only if the camera counted it and each of `outputs` passed it on."""

    def __init__(
        self,
        settings: S,
        client: "Client",
        camera: str,
        outputs: Sequence[str],
        between: Sequence[str] = (),
    ) -> None:
        """All are prefixes. The plugins `between` hand frames on to the `outputs`."""
        super().__init__(settings, client)
        self.camera, self._outputs, self.trigger_pv = camera, outputs, f"{camera}Acquire"
        self.for_scanning: dict[str, float] = {
            f"{camera}NumImages": 1,
            f"{camera}ArrayCallbacks": 1,
            f"{camera}WaitForPlugins": 1,
        }
        for plugin in (*between, *outputs):
            self.for_scanning |= {f"{plugin}EnableCallbacks": 1, f"{plugin}MinCallbackTime": 0}
        self.unless_chosen: dict[str, float] = {}
        """Settings that the campaign file may write itself."""
        self.arrays: list[str] = []
        """The PVs whose timestamps a new frame changes."""
        self.status_pvs = [
            *(camera + name for name in ("AcquireBusy", "DetectorState_RBV", "ArrayCounter_RBV")),
            *(plugin + name for plugin in outputs for name in ("UniqueId_RBV", "ArrayCounter_RBV")),
        ]

    def pvs(self) -> list[str]:
        settings = (*self.settings.timing(), *self.for_scanning, *self.unless_chosen)
        readbacks = map(self.readback, settings)
        return [self.trigger_pv, *self.arrays, *settings, *readbacks, *self.status_pvs]

    def written(self) -> list[str]:
        return [*super().written(), *self.for_scanning, *self.unless_chosen]

    def readback(self, pv: str) -> str:
        return pv if pv.endswith(WITHOUT_READBACK) else f"{pv}_RBV"

    def exposure(self) -> float | None:
        """Seconds of a full exposure."""
        return self.seconds(self.full_timing({} if self.settings.exposure else self.get([])))

    def leaves_alone(self, pv: str, found: float) -> bool:
        """Whether one of `unless_chosen` stays as it was found."""
        return plain(pv) in self.chosen

    def prepare(self, exposure: float | None) -> DetectorState:
        self.client.reach(self.pvs())
        wanted = self.for_scanning | self.unless_chosen
        values = self.get([*self.status_pvs, *map(self.readback, wanted)])
        self._before = {pv: values[pv].number for pv in self.status_pvs}
        if self._working(self._before):
            self.abort()
            if not wait_until(lambda: not self._working(self._status()), self.settings.timeout):
                raise Fault(f"{self.trigger_pv} is busy, and does not stop")
            self._before = self._status()
        found = {pv: values[self.readback(pv)].number for pv in wanted}
        for pv, usual in self.unless_chosen.items():
            if found[pv] != usual and self.leaves_alone(pv, found[pv]):
                del wanted[pv]
        self.impose(wanted, found)
        seconds = self.set_timing(values, exposure)
        self._stamps = self.client.stamps(self.arrays)
        return DetectorState(seconds)

    def abort(self) -> None:
        self.client.send(self.trigger_pv, 0)

    def delivered(self) -> Status:
        """Wait until the camera has counted a frame and the plugins hold it. Gives their status."""
        now = self._before

        def idle() -> bool:
            nonlocal now
            return not self._working(now := self._status())

        def lacking() -> list[str]:
            if behind := [plugin for plugin in self._outputs if not self._has_new(plugin, now)]:
                return behind
            stamps = self.client.stamps(self.arrays)
            return [pv for pv in self.arrays if stamps[pv] == self._stamps[pv]]

        wait_until(idle, self.settings.timeout)
        if lacking() and not wait_until(lambda: idle() and not lacking(), self.client.timeout):
            where = (lacking() or self._outputs)[0].removesuffix(":")
            raise Fault(f"no new frame reached {where}: it was aborted, or the plugin lost it")
        return self._status()  # Its sizes may have been posted after its number.

    def _has_new(self, plugin: str, now: Status) -> bool:
        """An Xspress3 counts from 0 at each start, and sends a blank frame numbered -1 first."""
        counter, frame = f"{self.camera}ArrayCounter_RBV", f"{plugin}UniqueId_RBV"

        def changed(pv: str) -> bool:
            return now[pv] != self._before[pv]

        counted_on = changed(counter) and changed(frame) and now[frame] >= 0
        counted_anew = now[counter] == now[frame] == 1 and changed(f"{plugin}ArrayCounter_RBV")
        return now[f"{self.camera}DetectorState_RBV"] == IDLE and (counted_on or counted_anew)

    def _status(self) -> Status:
        return self.client.numbers(self.status_pvs)

    def _working(self, status: Status) -> bool:
        """On some cameras AcquireBusy clears before the state does."""
        state = status[f"{self.camera}DetectorState_RBV"]
        return bool(status[f"{self.camera}AcquireBusy"]) or state not in (IDLE, ERROR, ABORTED)


def as_prefix(name: str | None) -> str:
    """A prefix of PV names, with its colon."""
    return f"{name}".removesuffix(":") + ":"
