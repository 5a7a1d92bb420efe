"""The axes and the suspenders of a bluesky station, as labscout sees them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..axis_settings import AxisSettings
from ..errors import Fault, Refusal
from ..layout import within
from ..locks import LockFiles
from ..protocols import AxisDriver, AxisState, Detail
from .messages import Message
from .process import StationProcess


@dataclass
class DeviceStage:
    """Gathers the targets of axes that move together, and has the RunEngine move them."""

    process: StationProcess
    files: LockFiles
    timeout: float
    targets: dict["DeviceAxis", float] = field(default_factory=dict)

    def where(self) -> Mapping[str, Message]:
        """Each axis, as its device reads now."""
        return self.process.ask({"do": "where"}, self.timeout)["answer"]

    def move(self, meanwhile: Callable[[], None]) -> None:
        """Make the move. One that ends part-way places a hold: devices do not tell a STOP apart."""
        targets, self.targets, failure = self.targets, {}, None
        request = {"do": "move", "targets": {axis.name: to for axis, to in targets.items()}}
        try:
            self.process.ask(request, max(axis.settings.timeout for axis in targets), meanwhile)
        except Fault as fault:
            if not self.process.is_running:
                raise
            failure = fault
        now = self.where()
        for axis, target in targets.items():
            position = now[axis.name]["position"]
            never_left = failure and axis.near(position, axis.position)
            if not (axis.near(position, target) or never_left):
                raise self.files.place_hold(
                    f"{axis.name} ended at {position:g}, not {target:g} ± {axis.tolerance:g}: "
                    f"{failure or 'someone stopped it, or its `tolerance` is too small'}"
                )
        if failure:
            raise failure


class DeviceAxis(AxisDriver):
    """A movable device. Its move runs from start to end within `wait`."""

    def __init__(self, name: str, settings: AxisSettings, stage: DeviceStage) -> None:
        self.name, self.settings, self.stage = name, settings, stage
        self.lock_name = stage.process.code.lock_name(name)
        axis = settings.as_axis(name)
        self.tolerance = settings.tolerance or (axis.step or (axis.high - axis.low) / 250) / 4
        self._target = np.nan
        self._shown: Mapping[str, Any] = {"position": np.nan, "units": "", "limits": []}

    @property
    def position(self) -> float:
        """Where it was last read to be."""
        return self._shown["position"]

    def near(self, one: float, other: float) -> bool:
        """Whether two positions are the same, within the tolerance."""
        return abs(one - other) <= self.tolerance

    def read(self, detail: Detail) -> AxisState:
        return self.read_together([self], detail)[0]

    @staticmethod
    def read_together(drivers: Sequence[Any], detail: Detail) -> list[AxisState]:
        shown = drivers[0].stage.where()
        return [driver.state_from(shown[driver.name]) for driver in drivers]

    def state_from(self, shown: Message) -> AxisState:
        """Take in what the device shows."""
        self._shown = shown
        demand = self._target if self.near(self.position, self._target) else self.position
        return AxisState(
            self.position, demand, self.tolerance, shown["busy"], speed=self.settings.speed
        )

    def start(self, target: float) -> None:
        self.stage.targets[self] = self._target = target

    def wait(self, timeout: float, meanwhile: Callable[[], None]) -> bool:
        if is_due := bool(self.stage.targets):
            self.stage.move(meanwhile)
        return is_due

    def stop(self, start: float, target: float) -> bool:
        """A move that `wait` was cut short in has been aborted already."""
        self.stage.targets.pop(self, None)
        return True

    def record(self) -> str | None:
        return self._shown.get("record")

    def units(self) -> str:
        return self._shown["units"]

    def problems(self, target: float | None) -> list[Exception]:
        low, high = self._shown["limits"] or (0, 0)
        if target is None or low >= high or within(target, low, high):
            return []
        return [Refusal(f"{target:g} is outside the limits of {self.name}, {low:g} to {high:g}")]

    def answers(self) -> bool:
        return self.stage.process.is_running


class Suspenders:
    """A guard that objects while the RunEngine is suspended, so that the campaign shows why."""

    def __init__(self, process: StationProcess, timeout: float) -> None:
        self._process, self._timeout = process, timeout
        self._reason: str | None = None

    def refresh(self) -> None:
        self._reason = None
        if self.answers():
            with suppress(Fault):  # The next move or reading starts the process anew.
                self._reason = self._process.ask({"do": "suspension"}, self._timeout)["answer"]

    def objection(self, since: float) -> str | None:
        return self._reason

    def answers(self) -> bool:
        return self._process.is_running
