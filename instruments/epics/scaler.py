"""A scaler record, which counts while the other detectors are exposed."""

from typing import TYPE_CHECKING

import numpy as np

from ...common.signals import Description, Signal
from ..errors import Fault, Refusal
from ..options import DetectorSettings
from ..protocols import DetectorState
from ..waiting import wait_until
from .detector import EpicsDetector

if TYPE_CHECKING:
    from .client import Client

FOR_SCANNING = {"CONT": 0, "DLY": 0, "G1": 1}
"""No AutoCount, which would overwrite the counts; no delay; and the clock ends the count."""


class Scaler(EpicsDetector[DetectorSettings]):
    """Believes only a count that reached its preset time."""

    def __init__(
        self, settings: DetectorSettings, client: "Client", record: str, channels: dict[str, int]
    ) -> None:
        """`channels` gives the number of the channel behind each signal."""
        super().__init__(settings, client)
        self._record, self._channels, self.follows = record, channels, not settings.exposure
        self.trigger_pv, self._elapsed = f"{record}.CNT", f"{record}.T"
        self._counts = {part: f"{record}.S{number}" for part, number in channels.items()}
        self._wanted = {f"{record}.{field}": value for field, value in FOR_SCANNING.items()}

    def pvs(self) -> list[str]:
        return [*self.written(), self._elapsed, f"{self._record}.NCH", *self._counts.values()]

    def written(self) -> list[str]:
        return [self.trigger_pv, *self.settings.timing(), *self._wanted]

    def describe(self) -> dict[str, Description]:
        values = self.get([size := f"{self._record}.NCH"])
        if (last := max(self._channels.values())) > values[size].number:
            raise Refusal(f"{self._record} has {values[size]} channels, and so no channel {last}")
        exposure = self.seconds(self.full_timing(values))
        return dict.fromkeys(self._counts, Description(0, (), "float64", None, "counts", exposure))

    def prepare(self, exposure: float | None) -> DetectorState:
        values = self.get([self.trigger_pv, *self._wanted])
        if values[self.trigger_pv].number:
            self.abort()
            if not wait_until(self._idle, self.client.timeout):
                raise Fault(f"{self._record} is counting, and does not stop")
        self.impose(self._wanted, {pv: values[pv].number for pv in self._wanted})
        if not (seconds := self.set_timing(values, exposure)):
            raise Refusal(f"{self._record} has no preset time: give an `exposure`")
        return DetectorState(seconds, self.client.stamp(self._elapsed))

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        values = self.get([self.trigger_pv, self._elapsed, *self._counts.values()])
        elapsed, preset = values[self._elapsed], self.seconds(self.presets) or 0
        if values[self.trigger_pv].number or not elapsed.valid:
            raise Fault(f"{self._record} is still counting, or INVALID")
        if not np.isclose(elapsed.number, preset, rtol=0.01, atol=0):
            raise Fault(
                f"{self._record} was stopped after {elapsed.number:.3g} s of {preset:g} s: "
                "does another of its channels have a preset?"
            )
        signals = {
            part: Signal(np.array(values[pv].number), units="counts")
            for part, pv in self._counts.items()
        }
        return signals, DetectorState(self.seconds(self.timing(values)), elapsed.stamp)

    def abort(self) -> None:
        self.client.send(self.trigger_pv, 0)

    def _idle(self) -> bool:
        return not any(self.client.numbers([self.trigger_pv]).values())
