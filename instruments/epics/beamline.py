"""The PVs around the stage and detector: the monitor, the log, the lock and one-off writes."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

import numpy as np

from ..connections import Connections
from ..errors import Fault
from ..settings import InstrumentSettings
from ..waiting import wait_until
from ..writes import Write
from .access import OPTIONAL_TIMEOUT, ChannelAccess
from .lease import Lease
from .names import plain

if TYPE_CHECKING:
    from .client import Client


class EpicsBeamline:
    """The `Beamline` of real or simulated hardware. It connects only if it has a PV to use."""

    def __init__(self, settings: InstrumentSettings, connections: Connections) -> None:
        self._connections, self._log = connections, settings.log
        self._monitor = (
            [settings.monitor] if settings.monitor and not settings.monitor_signal else []
        )
        self._lease = Lease(settings.lock, self._client) if settings.lock else None
        opening = settings.shutter.open if settings.shutter else {}
        writes = [*settings.at_start.items(), *opening.items(), *settings.closing.items()]
        if writes or self._monitor or self._log or settings.lock:
            access = self._access
            access.essential += [*self._monitor, *settings.at_start, *opening]
            access.optional += self._log.values()
            access.writable += [*(pv for pv, _ in writes), *filter(None, [settings.lock])]
            access.others += [w.readback for _, w in writes if isinstance(w, Write) and w.readback]

    @property
    def _access(self) -> ChannelAccess:
        return self._connections.shared(ChannelAccess)

    @property
    def _client(self) -> "Client":
        return self._access.client

    def locked(self) -> AbstractContextManager[object]:
        return self._lease.held() if self._lease else nullcontext()

    def answers(self) -> bool:
        return not self._monitor or self._access.answers(self._monitor)

    def confirm_lock(self) -> None:
        if self._lease:
            self._lease.confirm()

    def read(self) -> tuple[float | None, dict[str, float]]:
        intensity = None
        if not (self._monitor or self._log):
            return None, {}
        for pv, value in self._client.get(self._monitor).items():
            if not (value.valid and 0 < value.number < np.inf):
                reads = value if value.valid else "INVALID"
                raise Fault(f"the monitor {pv} reads {reads}, which nothing can be divided by")
            intensity = value.number
        values = self._client.peek(self._log.values(), OPTIONAL_TIMEOUT)
        numbers = {pv: value.number for pv, value in values.items() if value.valid}
        return intensity, {name: numbers.get(pv, np.nan) for name, pv in self._log.items()}

    def write(self, pv: str, value: float | str | Write) -> None:
        write = value if isinstance(value, Write) else Write(value=value)
        self._access.chosen.add(plain(pv))
        self._client.put(pv, write.value, write.timeout)
        patience = write.timeout if isinstance(value, Write) else self._client.timeout
        if not wait_until(lambda: not self._discrepancy(pv, write), patience):
            self.confirm(pv, write)

    def confirm(self, pv: str, value: float | str | Write) -> None:
        write = value if isinstance(value, Write) else Write(value=value)
        if discrepancy := self._discrepancy(pv, write):
            raise Fault(f"after writing {write.value!r} to {pv}, {discrepancy}")

    def _discrepancy(self, pv: str, write: Write) -> str | None:
        readback = write.readback or pv
        wanted = write.value if write.expect is None else write.expect
        found = self._client.get([readback], text=isinstance(wanted, str))[readback]
        if found.valid and found.equals(wanted):
            return None
        return f"{readback} reads {found if found.valid else 'INVALID'}, not {wanted!r}"
