"""What the drivers of motor records and of plain setpoints have in common."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..axis_settings import AxisSettings
from ..connections import Connections
from ..errors import Fault
from ..protocols import AxisDriver, AxisListener, AxisState, Detail
from ..waiting import wait_for
from .access import ChannelAccess
from .disabling import Disabling
from .values import Value

if TYPE_CHECKING:
    from .requests import Request


class EpicsAxis(AxisDriver):
    """An axis that is moved by a put with completion. All such are read in one round trip."""

    readback: str
    stop_pv: str
    """Must be connected before a move, since a stop cannot wait for a search."""
    pvs: dict[Detail, list[str]]
    optional_pvs: Sequence[str] = ()
    _put: "Request"

    def __init__(self, name: str, settings: AxisSettings, connections: Connections) -> None:
        self.name, self.settings = name, settings
        self.lock_name = self.pv = str(settings.pv)
        self._access = connections.shared(ChannelAccess)
        self.client = self._access.client
        self.values: dict[str, Value] = {}
        self.outdated = True
        """Whether something that seldom changes may have, so that all must be read again."""
        self._disabling = Disabling(self.pv, self.client)
        self._disabled: str | None = None
        self._record: str | None = None
        self.name_pvs()
        self._access.essential += [*self.pvs[Detail.ALL], self.stop_pv]
        self._access.writable += [self.pv, self.stop_pv]

    def __str__(self) -> str:
        return f"{self.name} ({self.pv})"

    @abstractmethod
    def name_pvs(self) -> None:
        """Set `readback`, `stop_pv` and `pvs`."""

    @abstractmethod
    def state(self) -> AxisState:
        """The axis as `values` show it."""

    @staticmethod
    def read_together(drivers: Sequence["EpicsAxis"], detail: Detail) -> list[AxisState]:
        due = list(drivers)
        while due:  # News of a change may come in with the answers.
            whole = [axis for axis in due if axis.outdated or detail == Detail.ALL]
            asked = {axis: axis.pvs[Detail.ALL if axis in whole else detail] for axis in due}
            pvs, client = [pv for own in asked.values() for pv in own], due[0].client
            try:
                if whole or detail > Detail.PLACE:
                    client.reach([*pvs, *(axis.stop_pv for axis in due)])
                for axis in whole:
                    axis.outdated = False
                moving_off = due if detail >= Detail.READINESS else whole
                optional = [pv for axis in whole for pv in axis.optional_pvs]
                optional += [pv for axis in moving_off for pv in axis._disabling.pvs()]
                values = client.get(pvs, optional=optional)
            except BaseException:
                for axis in whole:
                    axis.outdated = True
                raise
            for axis, own in asked.items():
                axis.values |= {pv: values[pv] for pv in (*own, *axis.optional_pvs) if pv in values}
            for axis in moving_off:
                axis._disabled = axis._disabling.reason(values)
            due = [axis for axis in due if axis.outdated and axis not in whole]
        if detail < Detail.READINESS:  # These are the reads before and after an exposure.
            drivers[0]._access.refuse_cache()
        return [axis.state() for axis in drivers]

    def read(self, detail: Detail) -> AxisState:
        return self.read_together([self], detail)[0]

    def record(self) -> str | None:
        """An alias has another name than its record. A server that has no records does not say."""
        if not self._record:
            record, dot, field = self.pv.partition(".")
            found = self.client.peek([f"{record}.NAME$"], self.client.timeout, text=True)
            self._record = next((name.text + dot + field for name in found.values()), None)
        return self._record

    def problems(self, target: float | None) -> list[Exception]:
        return [Fault(f"{self} is disabled: {self._disabled}")] if self._disabled else []

    def start(self, target: float) -> None:
        self._put = self.client.begin(self.pv, target)

    def finished(self) -> bool:
        return self.client.finished(self.pv, self._put)

    def wait(self, timeout: float, meanwhile: Callable[[], None]) -> bool:
        if self._put.done.is_set():
            return False
        wait_for(self._put.done, timeout, meanwhile)
        return True

    def answers(self) -> bool:
        return self._access.answers([self.stop_pv, *self.pvs[Detail.ALL]])

    def watch(self, listener: AxisListener) -> None:
        self.record()  # That starts the search for its name.
        self.client.watch(self.readback, lambda v: listener.heard_position(v and believed(v)))

    def flush(self) -> None:
        self.client.peek([self.readback], 0.5)


def believed(value: Value) -> float:
    """A read-back's number, or NaN if it is INVALID."""
    return value.number if value.valid else np.nan
