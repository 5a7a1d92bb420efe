"""A multichannel analyser behind an mca record."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal

import numpy as np

from ..errors import Fault, Refusal
from ..options import PV, DetectorSettings
from ..protocols import Frame, SpectralAxis
from ..waiting import wait_until
from .detector import EpicsDetector

if TYPE_CHECKING:
    from .client import Client

AXIS = ("NUSE", "CALO", "CALS", "CALQ")


class McaSettings(DetectorSettings):
    """A multichannel analyser behind an mca record."""

    needs = sources = ("record",)

    kind: Literal["mca"] = "mca"
    """The kind of detector."""
    record: PV | None = None
    """The mca record. `exposure` sets its preset real time."""

    def field(self, name: str) -> str:
        """The PV of one of the record's fields."""
        return f"{str(self.record).removesuffix('.VAL')}.{name}"

    def timing(self) -> dict[str, float]:
        return {self.field("PRTM"): self.exposure or 0, self.field("PLTM"): 0}

    def open(self, client: "Client") -> "Mca":
        return Mca(self, client)


class Mca(EpicsDetector[McaSettings]):
    """Erases and starts in one step, and believes only a run that reached its preset."""

    def pvs(self) -> list[str]:
        fields = "VAL ERST STOP READ ACQG NUSE NORD PRTM PLTM ERTM ELTM CALO CALS CALQ EGU"
        return [self._pv(field) for field in fields.split()]

    def exposure(self) -> float:
        return self._shortest(self.timing())

    def axis(self) -> SpectralAxis:
        units = self._pv("EGU")
        values = self.client.get([units, *map(self._pv, AXIS)])
        axis = _energies({field: values[self._pv(field)].number for field in AXIS})
        if np.array_equal(axis, np.arange(len(axis))):
            return SpectralAxis(axis)
        return SpectralAxis(axis, "energy", values[units].text)

    def expose(self, meanwhile: Callable[[], None]) -> Frame:
        self.client.reach(self.pvs())
        start, data = self._pv("ERST"), self._pv("VAL")
        if self._read("ACQG")["ACQG"]:
            self.client.send(self._pv("STOP"), 1)
            if not wait_until(self._idle, self.client.timeout):
                raise Fault(f"{self.settings.record} is acquiring, and does not stop")
        presets = self.set_timing()
        exposure, before = self._shortest(presets), self.client.stamp(data)
        try:
            began = self.trigger(start, exposure, meanwhile)
        except BaseException:
            self.client.send(self._pv("STOP"), 1)
            raise
        fields = ("ACQG", "NORD", "ERTM", "ELTM", *AXIS)
        values = self.read_out([data, *map(self._pv, fields)], presets)
        f = {field: values[self._pv(field)].number for field in fields}
        if f["ACQG"] or values[data].stamp == before:
            raise Fault(f"{data} is not a finished, new spectrum")
        elapsed = {self._pv("PRTM"): f["ERTM"], self._pv("PLTM"): f["ELTM"]}
        if not any(0 < 0.99 * preset <= elapsed[pv] for pv, preset in presets.items()):
            raise Fault(f"{data} was stopped after {f['ERTM']:.3g} s, short of its preset")
        self.refuse_early(start, began, exposure)
        if f["NORD"] != f["NUSE"]:
            raise Fault(f"{data} holds {f['NORD']:g} of its {f['NUSE']:g} channels")
        counts = self.whole(data, values[data], int(f["NUSE"]))
        # Over the preset, not the real time: a live-time preset has made up for dead time itself.
        return Frame(counts[None], _energies(f), f["ELTM"] / exposure if f["ELTM"] > 0 else None)

    def nudge(self, pv: str, *, late: bool) -> None:
        """The record learns that it has finished only when something polls it."""
        super().nudge(pv, late=late)
        if late:
            self.client.send(self._pv("READ"), 1)

    def time_allowed(self, exposure: float | None) -> float:
        """A live-time preset takes longer by the dead time."""
        real, live = self.timing().values()
        return super().time_allowed(real or 10 * live)

    def _shortest(self, presets: Mapping[str, float]) -> float:
        if max(presets.values()) <= 0:
            raise Refusal(f"{self.settings.record} has no preset time: give an `exposure`")
        return min(seconds for seconds in presets.values() if seconds > 0)

    def _idle(self) -> bool:
        self.client.send(self._pv("READ"), 1)
        return not self._read("ACQG")["ACQG"]

    def _pv(self, field: str) -> str:
        return self.settings.field(field)

    def _read(self, *fields: str) -> dict[str, float]:
        values = self.client.get([self._pv(field) for field in fields])
        return {field: values[self._pv(field)].number for field in fields}


def _energies(f: Mapping[str, float]) -> np.ndarray:
    """Each channel's energy or, if the record is not calibrated, its number."""
    i = np.arange(f["NUSE"])
    calibrated = f["CALO"] or f["CALS"] or f["CALQ"]
    return f["CALO"] + f["CALS"] * i + f["CALQ"] * i**2 if calibrated else i
