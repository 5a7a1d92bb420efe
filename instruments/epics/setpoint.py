"""An axis of two plain PVs, which promise nothing: only a steady read-back counts."""

from ..errors import Fault, Refusal
from ..layout import within
from ..protocols import AxisState, Detail
from .axis import EpicsAxis, believed


class Setpoint(EpicsAxis):
    """A setpoint and its readback."""

    reports_end = False
    _units: str | None = None

    def name_pvs(self) -> None:
        self.readback, self.stop_pv = str(self.settings.readback), self.pv
        self.pvs = {detail: [self.readback, self.pv] for detail in Detail}
        self.pvs[Detail.PLACE] = [self.readback]

    def state(self) -> AxisState:
        position, s = believed(self.values[self.readback]), self.settings
        demand = self.values[self.pv].number
        return AxisState(position, demand, s.tolerance or 0, zeroed=position == 0, speed=s.speed)

    def units(self) -> str:
        return self.client.limits(self.pv)[2] if self._units is None else self._units

    def problems(self, target: float | None) -> list[Exception]:
        low, high, self._units = self.client.limits(self.pv)
        if target is None or low >= high or within(target, low, high):
            return super().problems(target)
        beyond = f"{target:g} is beyond the drive limits of {self}, {low:g} to {high:g}"
        return [Refusal(f"{beyond}: narrow the axis's `range`")]

    def failure(self, target: float) -> Exception | None:
        if self.values[self.pv].valid:
            return None
        return Fault(f"the setpoint of {self} is INVALID: is its controller connected?")

    def stop(self, start: float, target: float) -> bool:
        """Ask it to stay where it is, if that is on the way it was sent. It has no stop command."""
        here = self.client.peek([self.readback], 0.5).get(self.readback)
        if not (here and here.valid):
            return False
        slack = self.settings.tolerance or 0
        on_the_way = within(here.number, min(start, target) - slack, max(start, target) + slack)
        return bool(on_the_way) and self.client.send(self.pv, here.number)
