"""A detector that gives one number."""

import time
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...common.signals import Description, Signal
from ..connections import Connections
from ..errors import Fault, Refusal
from ..options import DetectorSettings, signal_name
from ..protocols import OWN, DetectorDriver, DetectorState
from ..waiting import wait_until
from ..writes import PV
from .access import ChannelAccess
from .scaler import Scaler
from .scanning import Scanning

if TYPE_CHECKING:
    from .client import Client

UNUSED = ("calibration", "axis_name", "axis_units", "dark", "reference")
LISTEN = 1.2
"""Seconds in which a record that is not scanned may take a value of its own accord."""
ChannelNumber = Annotated[int, Field(ge=1, le=64)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]+$")]


class ScalarSettings(DetectorSettings):
    """A number: any PV, read as each exposure ends, or a scaler that counts throughout it."""

    dimensions = 0

    kind: Literal["scalar"] = "scalar"
    """The kind of detector."""
    pv: PV | None = None
    """The PV to read."""
    scaler: PV | None = None
    """In place of `pv`, a scaler record. Without `exposure` it takes the other detectors'."""
    channel: ChannelNumber | None = None
    """The scaler's channel, counted from 1, which is its clock."""
    others: dict[Name, ChannelNumber] = Field(default_factory=dict)
    """More channels of the scaler: `{it: 3}` stores channel 3 as `NAME_it`."""

    def missing(self) -> list[str]:
        needed = "channel" if self.scaler else "pv"
        return [] if getattr(self, needed) else [needed]

    def identity(self) -> dict[str, Any]:
        counted = {"scaler", "channel", "others"} if self.scaler else set()
        return self.model_dump(mode="json", include={"kind", "pv", *counted})

    def lock_names(self) -> list[str]:
        return [self.scaler] if self.scaler else []

    def signal_names(self, name: str) -> list[str]:
        return [signal_name(name, part) for part in (OWN, *self.others)]

    def timing(self) -> dict[str, float]:
        return {f"{self.scaler}.TP": self.exposure or 0} if self.scaler else {}

    def open(self, client: "Client") -> DetectorDriver:
        if self.scaler and self.channel:
            return Scaler(self, client, self.scaler, {OWN: self.channel, **self.others})
        return Scalar(str(self.pv), client, self.timeout)

    @model_validator(mode="after")
    def _only_what_applies(self) -> Self:
        if self.pv and self.scaler:
            raise ValueError("give `pv` or `scaler`, not both")
        if self.scaler and "." in self.scaler:
            raise ValueError(f"`scaler` names a record: write {self.scaler.partition('.')[0]}")
        if given := [name for name in UNUSED if getattr(self, name) is not None]:
            raise ValueError(f"a scalar is one number, and has no `{given[0]}`: leave it out")
        counted = [name for name in ("exposure", "channel", "others") if getattr(self, name)]
        if counted and not self.scaler:
            raise ValueError(f"a scalar is only read, and has no `{counted[0]}` without a `scaler`")
        return self


class Scalar(DetectorDriver):
    """Reads the PV once its record has taken a value at this point, if it takes any."""

    triggered = False

    def __init__(self, pv: str, client: "Client", timeout: float) -> None:
        self._pv, self._client, self._timeout = pv, client, timeout
        self._scanning = Scanning(pv, client)
        self._resting: object = None
        """The timestamp at which it was last listened to in vain."""

    def attach(self, connections: Connections) -> None:
        connections.shared(ChannelAccess).essential.append(self._pv)

    def answers(self) -> bool:
        return not self._client.missing([self._pv], 0)

    def describe(self) -> dict[str, Description]:
        return {OWN: Description(0, (), "float64", units=self._units)}

    def prepare(self, exposure: float | None) -> DetectorState:
        return DetectorState()

    def listen(self) -> None:
        self._began, self._before = time.monotonic(), self._client.stamp(self._pv)

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        self._await_new_value()
        value = self._client.get([self._pv])[self._pv]
        if not value.valid:
            raise Fault(f"{self._pv} is INVALID")
        return {OWN: Signal(np.array(value.number), units=self._units)}, DetectorState()

    def _await_new_value(self) -> None:
        """A record that is not scanned may only post changes, so its silence is no fault."""

        def is_new() -> bool:
            return self._client.stamp(self._pv) != self._before

        if self._scanning.is_periodic():
            if not wait_until(is_new, self._timeout):
                raise Fault(f"{self._pv} is scanned, but took no value in {self._timeout:g} s")
        elif self._before != self._resting:
            left = self._began + min(LISTEN, self._timeout) - time.monotonic()
            self._resting = None if wait_until(is_new, left) else self._before

    @cached_property
    def _units(self) -> str:
        if len(self._client.get([self._pv])[self._pv].array) != 1:
            raise Refusal(f"{self._pv} holds an array or text, where a scalar needs one number")
        return self._client.limits(self._pv)[2]
