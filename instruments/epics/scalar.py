"""A detector that is one numeric PV."""

from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import model_validator

from ...common.signals import Description, Signal
from ..connections import Connections
from ..errors import Fault, Refusal
from ..options import DetectorSettings
from ..protocols import OWN, DetectorDriver, DetectorState
from ..writes import PV
from .access import ChannelAccess

if TYPE_CHECKING:
    from .client import Client

UNUSED = ("exposure", "calibration", "axis_name", "axis_units", "dark", "reference")


class ScalarSettings(DetectorSettings):
    """One numeric PV, read as each exposure of the other detectors ends."""

    needs = sources = ("pv",)
    dimensions = 0

    kind: Literal["scalar"] = "scalar"
    """The kind of detector."""
    pv: PV | None = None
    """The PV to read."""

    def open(self, client: "Client") -> "Scalar":
        return Scalar(str(self.pv), client)

    @model_validator(mode="after")
    def _only_what_applies(self) -> Self:
        if given := [name for name in UNUSED if getattr(self, name) is not None]:
            raise ValueError(f"a scalar is only read, and has no `{given[0]}`: leave it out")
        return self


class Scalar(DetectorDriver):
    """Reads the PV afresh. Nothing shows when its record last took a value."""

    triggered = False

    def __init__(self, pv: str, client: "Client") -> None:
        self._pv, self._client = pv, client

    def attach(self, connections: Connections) -> None:
        connections.shared(ChannelAccess).essential.append(self._pv)

    def answers(self) -> bool:
        return not self._client.missing([self._pv], 0)

    def describe(self) -> dict[str, Description]:
        return {OWN: Description(0, (), "float64", units=self._units)}

    def prepare(self, exposure: float | None) -> DetectorState:
        return DetectorState()

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        value = self._client.get([self._pv])[self._pv]
        if not value.valid:
            raise Fault(f"{self._pv} is INVALID")
        return {OWN: Signal(np.array(value.number), units=self._units)}, DetectorState()

    @cached_property
    def _units(self) -> str:
        if len(self._client.get([self._pv])[self._pv].array) != 1:
            raise Refusal(f"{self._pv} holds an array or text, where a scalar needs one number")
        return self._client.limits(self._pv)[2]
