"""A multichannel analyser behind an mca record."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from ...common.signals import Description, Signal, SpectralAxis
from ..connections import Connections
from ..errors import Fault, Refusal
from ..options import DetectorSettings
from ..protocols import OWN, DetectorState
from ..waiting import wait_until
from ..writes import PV
from .access import ChannelAccess
from .detector import EpicsDetector, Values, whole

if TYPE_CHECKING:
    from .client import Client

AXIS = ("NUSE", "CALO", "CALS", "CALQ")
REAL_TIME, LIVE_TIME = 1, 2
"""States of an XIA DXP's PresetMode."""


class McaSettings(DetectorSettings):
    """A multichannel analyser behind an mca record."""

    needs = sources = ("record",)
    counts_photons = True

    kind: Literal["mca"] = "mca"
    """The kind of detector."""
    record: PV | None = None
    """The mca record. `exposure` sets its preset real time."""
    preset_mode: PV | None = None
    """An XIA DXP's PresetMode. For a record `P:mcaN` it is found as `P:dxpN:PresetMode`."""

    def field(self, name: str) -> str:
        """The PV of one of the record's fields."""
        return f"{str(self.record).removesuffix('.VAL')}.{name}"

    def lock_names(self) -> list[str]:
        return [str(self.record).removesuffix(".VAL")]

    def timing(self) -> dict[str, float]:
        return {self.field("PRTM"): self.exposure or 0, self.field("PLTM"): 0}

    def open(self, client: "Client") -> "Mca":
        return Mca(self, client)


class Mca(EpicsDetector[McaSettings]):
    """Erases and starts in one step, and believes only a run that reached its preset."""

    if_endless = ". If this is an XIA DXP, give its PresetMode PV as `preset_mode`"

    def __init__(self, settings: McaSettings, client: "Client") -> None:
        super().__init__(settings, client)
        self.trigger_pv, self._data = self._pv("ERST"), self._pv("VAL")
        usual = re.fullmatch(r"(.*)mca(\d+)\.VAL", self._data)
        mode = settings.preset_mode or (usual and f"{usual[1]}dxp{usual[2]}:PresetMode")
        self._modes = [mode] if mode else []

    def pvs(self) -> list[str]:
        fields = "VAL STOP READ ACQG NUSE NORD PRTM PLTM ERTM ELTM CALO CALS CALQ EGU"
        others = filter(None, [self.trigger_pv, self.settings.preset_mode])
        return [*map(self._pv, fields.split()), *others]

    def written(self) -> list[str]:
        return [*super().written(), self._pv("STOP"), self._pv("READ")]

    def attach(self, connections: Connections) -> None:
        super().attach(connections)
        connections.shared(ChannelAccess).writable_if_found += self._modes
        self.client.missing(self._modes, 0)  # Sought first, it is found with the record.

    def restorable(self) -> list[str]:
        return [*super().restorable(), *self._modes]

    def describe(self) -> dict[str, Description]:
        values = self.get(map(self._pv, AXIS))
        exposure = self.seconds(self.full_timing(values))
        return {OWN: Description(1, axis=self._axis(values), exposure=exposure)}

    def prepare(self, exposure: float | None) -> DetectorState:
        self.client.reach(self.pvs())
        values = self.get([self._pv("ACQG")])
        if values[self._pv("ACQG")].number:
            self.abort()
            if not wait_until(self._idle, self.client.timeout):
                raise Fault(f"{self.settings.record} is acquiring, and does not stop")
        seconds = self.set_timing(values, exposure)
        mode = REAL_TIME if self.presets[self._pv("PRTM")] == seconds else LIVE_TIME
        if not self.client.missing(self._modes, 0):  # A DXP heeds only the preset of its mode.
            self.impose(dict.fromkeys(self._modes, mode), self.client.numbers(self._modes))
        return DetectorState(seconds, self.client.stamp(self._data))

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        data, fields = self._data, ("ACQG", "NORD", "ERTM", "ELTM", *AXIS)
        values = self.get([data, *map(self._pv, fields)])
        f = {field: values[self._pv(field)].number for field in fields}
        if f["ACQG"]:
            raise Fault(f"{data} is not a finished spectrum")
        elapsed = {self._pv("PRTM"): f["ERTM"], self._pv("PLTM"): f["ELTM"]}
        if not any(0 < 0.99 * preset <= elapsed[pv] for pv, preset in self.presets.items()):
            raise Fault(f"{data} was stopped after {f['ERTM']:.3g} s, short of its preset")
        if f["NORD"] != f["NUSE"]:
            raise Fault(f"{data} holds {f['NORD']:g} of its {f['NUSE']:g} channels")
        # Over the preset, not the real time: a live-time preset has made up for dead time itself.
        live = f["ELTM"] / self.seconds(self.presets) if f["ELTM"] > 0 else None
        signal = Signal(whole(data, values[data], int(f["NUSE"])), self._axis(values), live=live)
        return {OWN: signal}, DetectorState(self.seconds(self.timing(values)), values[data].stamp)

    def abort(self) -> None:
        self.client.send(self._pv("STOP"), 1)

    def poll(self, *, late: bool) -> None:
        """Have the record read its hardware: only so does it learn that it has finished."""
        super().poll(late=late)
        if late:
            self.client.send(self._pv("READ"), 1)

    def time_allowed(self) -> float:
        """Seconds by which the run must have ended. A live-time preset may take much longer."""
        real, live = self.presets.values()
        return 1.5 * (real or 10 * live) + self.settings.timeout

    def seconds(self, timing: Mapping[str, float]) -> float:
        if max(timing.values()) <= 0:
            raise Refusal(f"{self.settings.record} has no preset time: give an `exposure`")
        return min(seconds for seconds in timing.values() if seconds > 0)

    def _axis(self, values: Values) -> SpectralAxis:
        """Each channel's energy or, if the record is not calibrated, its number."""
        count, offset, slope, square = (values[self._pv(field)].number for field in AXIS)
        i = np.arange(count)
        energies = offset + slope * i + square * i**2
        if not (offset or slope or square) or np.array_equal(energies, i):
            return SpectralAxis(i)
        return SpectralAxis(energies, "energy", self._units)

    @cached_property
    def _units(self) -> str:
        return self.client.get([self._pv("EGU")])[self._pv("EGU")].text

    def _idle(self) -> bool:
        self.client.send(self._pv("READ"), 1)
        return not any(self.client.numbers([self._pv("ACQG")]).values())

    def _pv(self, field: str) -> str:
        return self.settings.field(field)
