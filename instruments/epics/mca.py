"""A multichannel analyser behind an mca record."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from ..errors import Fault, Refusal
from ..options import PV, DetectorSettings
from ..protocols import SpectralAxis
from ..waiting import wait_until
from .detector import EpicsDetector

if TYPE_CHECKING:
    from .client import Client


class McaSettings(DetectorSettings):
    """A multichannel analyser behind an mca record."""

    needs = ("record",)

    kind: Literal["mca"] = "mca"
    """The kind of detector."""
    record: PV | None = None
    """The mca record. `exposure` sets its preset real time."""

    def open(self, client: "Client") -> "Mca":
        return Mca(self, client)


class Mca(EpicsDetector[McaSettings]):
    """Erases and starts in one step, and believes only a run that reached its preset."""

    def pvs(self) -> list[str]:
        fields = "VAL ERST STOP READ ACQG NUSE NORD PRTM PLTM ERTM ELTM CALO CALS CALQ EGU"
        return [self._pv(field) for field in fields.split()]

    def exposure(self) -> float:
        return min(seconds for seconds in self._presets.values() if seconds > 0)

    def axis(self) -> SpectralAxis:
        f, units = self._read("NUSE", "CALO", "CALS", "CALQ"), self._pv("EGU")
        i = np.arange(f["NUSE"])
        if (f["CALO"], f["CALQ"]) == (0, 0) and f["CALS"] in (0, 1):
            return SpectralAxis(i)
        energy = f["CALO"] + f["CALS"] * i + f["CALQ"] * i**2
        return SpectralAxis(energy, "energy", self.client.get([units])[units].text)

    def expose(self, meanwhile: Callable[[], None]) -> np.ndarray:
        self.client.reach(self.pvs())
        start, data, presets = self._pv("ERST"), self._pv("VAL"), self._presets
        if self._read("ACQG")["ACQG"]:
            self.client.send(self._pv("STOP"), 1)
            if not wait_until(self._idle, self.client.timeout):
                raise Fault(f"{self.settings.record} is acquiring, and does not stop")
        self.impose({self._pv(field): seconds for field, seconds in presets.items()})
        before = self.client.stamp(data)
        try:
            began = self.trigger(start, self.exposure(), meanwhile)
        except BaseException:
            self.client.send(self._pv("STOP"), 1)
            raise
        fields = ("ACQG", "NUSE", "NORD", "ERTM", "ELTM")
        values = self.client.get([data, *map(self._pv, fields)])
        f = {field: values[self._pv(field)].number for field in fields}
        if f["ACQG"] or values[data].stamp == before:
            raise Fault(f"{data} is not a finished, new spectrum")
        elapsed = {"PRTM": f["ERTM"], "PLTM": f["ELTM"]}
        if not any(0 < 0.99 * preset <= elapsed[field] for field, preset in presets.items()):
            raise Fault(f"{data} was stopped after {f['ERTM']:.3g} s, short of its preset")
        self.refuse_early(start, began, self.exposure())
        if f["NORD"] != f["NUSE"]:
            raise Fault(f"{data} holds {f['NORD']:g} of its {f['NUSE']:g} channels")
        return self.whole(data, values[data], int(f["NUSE"]))[None]

    def nudge(self, pv: str, *, late: bool) -> None:
        """The record learns that it has finished only when something polls it."""
        super().nudge(pv, late=late)
        if late:
            self.client.send(self._pv("READ"), 1)

    def time_allowed(self, exposure: float | None) -> float:
        """A live-time preset takes longer by the dead time."""
        return super().time_allowed(self._presets["PRTM"] or 10 * self._presets["PLTM"])

    @cached_property
    def _presets(self) -> dict[str, float]:
        if self.settings.exposure:
            return {"PRTM": self.settings.exposure, "PLTM": 0}
        presets = self._read("PRTM", "PLTM")
        if max(presets.values()) <= 0:
            raise Refusal(f"{self.settings.record} has no preset time: give an `exposure`")
        return presets

    def _idle(self) -> bool:
        self.client.send(self._pv("READ"), 1)
        return not self._read("ACQG")["ACQG"]

    def _pv(self, field: str) -> str:
        return f"{str(self.settings.record).removesuffix('.VAL')}.{field}"

    def _read(self, *fields: str) -> dict[str, float]:
        values = self.client.get([self._pv(field) for field in fields])
        return {field: values[self._pv(field)].number for field in fields}
