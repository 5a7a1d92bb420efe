"""An axis of two plain PVs, which promise nothing: only a steady read-back counts."""

import time
from typing import TYPE_CHECKING

from ..errors import Fault, Refusal
from ..layout import within
from ..locks import Claims
from ..options import AxisSettings
from .notes import Sighting
from .positioner import Move, Positioner, Values

if TYPE_CHECKING:
    from .client import Client


class Setpoint(Positioner):
    """A setpoint and its readback."""

    def __init__(self, name: str, settings: AxisSettings, client: "Client", claims: Claims) -> None:
        super().__init__(name, settings, client, claims)
        self.readback, self.stop_pv = str(settings.readback), self.pv
        self.place_pvs = [self.readback]
        self.state_pvs = [self.readback, self.pv]
        self.setup_pvs, self.optional_pvs = [], []

    def sighting(self, values: Values) -> Sighting:
        position, tolerance = self.position(values), self.settings.tolerance or 0
        return Sighting(position, values[self.pv].number, tolerance, False, position == 0)

    def speed(self, values: Values) -> float | None:
        return self.settings.speed

    def problems(self, values: Values, target: float | None) -> list[Exception]:
        low, high, units = self.client.limits(self.pv)
        problems = self.misfits(target, units)
        if target is not None and low < high and not within(target, low, high):
            problems.append(
                Refusal(
                    f"{target:g} is beyond the drive limits of {self}, {low:g} to {high:g}: "
                    "narrow the axis's `range`"
                )
            )
        return problems

    def time_allowed(self, values: Values, target: float) -> float:
        return self.settings.timeout + self.settings.dwell

    def arrived(self, values: Values, move: Move) -> bool:
        now = self.sighting(values)
        if now.near(now.demand, move.target):
            move.accepted = True
        elif move.accepted:
            raise self.taken_over(f"was sent to {now.demand:g} by someone else")
        elif move.completed:
            raise Refusal(f"{self} took {now.demand:g} when sent {move.target:g}: is it clamped?")
        if move.completed and not values[self.pv].valid:
            raise Fault(f"the setpoint of {self} is INVALID: is its controller connected?")
        if not (move.completed and now.near(now.position, move.target)):
            move.close_since = None
            return False
        move.close_since = move.close_since or time.monotonic()
        return time.monotonic() - max(move.close_since, self.strayed) >= self.settings.dwell

    def send_stop(self) -> bool:
        """With no stop command, ask it to stay where it is, if that is on the way it was sent."""
        here, note = self.client.peek([self.readback], 0.5).get(self.readback), self.notebook.read()
        if not (here and here.valid and note):
            return False
        ends, slack = (note.start, note.target), self.settings.tolerance or 0
        on_the_way = within(here.number, min(ends) - slack, max(ends) + slack)
        return bool(on_the_way) and self.client.send(self.pv, here.number)
