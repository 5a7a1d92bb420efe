"""The PVs around the stage and detector: the monitor, the log, the lock and one-off writes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..errors import Fault
from ..options import Write
from ..settings import InstrumentSettings
from ..waiting import wait_until
from .lease import Lease
from .originals import Originals

if TYPE_CHECKING:
    from .client import Client

LOG_TIMEOUT = 1.0


class EpicsBeamline:
    """The `Beamline` of real or simulated hardware. `essential`: the stage's and detector's PVs."""

    def __init__(
        self,
        settings: InstrumentSettings,
        client: "Client",
        essential: Sequence[str],
        originals: Originals,
    ) -> None:
        self._client, self._log, self._originals = client, settings.log, originals
        self._monitor = [settings.monitor] if settings.monitor else []
        self.essential = [*essential, *self._monitor, *settings.at_start]
        self.lease = Lease(settings.lock, client) if settings.lock else None

    def reach(self) -> None:
        self._client.missing(self._log.values(), timeout=0)
        self._client.reach(self.essential)
        self._client.missing(self._log.values(), timeout=LOG_TIMEOUT)

    def restore(self) -> None:
        self._originals.restore(self.essential)

    def confirm_lock(self) -> None:
        if self.lease:
            self.lease.confirm()

    def read(self) -> tuple[float | None, dict[str, float]]:
        intensity = None
        for pv, value in self._client.get(self._monitor).items():
            if not (value.valid and 0 < value.number < np.inf):
                reads = value if value.valid else "INVALID"
                raise Fault(f"the monitor {pv} reads {reads}, which nothing can be divided by")
            intensity = value.number
        values = self._client.peek(self._log.values(), LOG_TIMEOUT)
        numbers = {pv: value.number for pv, value in values.items() if value.valid}
        return intensity, {name: numbers.get(pv, np.nan) for name, pv in self._log.items()}

    def write(self, pv: str, value: float | str | Write) -> None:
        write = value if isinstance(value, Write) else Write(value=value)
        readback = write.readback or pv
        wanted = write.value if write.expect is None else write.expect

        def discrepancy() -> str | None:
            found = self._client.get([readback], text=isinstance(wanted, str))[readback]
            if not found.valid:
                return "INVALID"
            return None if found.equals(wanted) else str(found)

        self._originals.chosen.add(pv.removesuffix(".VAL"))
        self._client.put(pv, write.value, write.timeout)
        patience = write.timeout if isinstance(value, Write) else self._client.timeout
        if not wait_until(lambda: not discrepancy(), patience) and (reads := discrepancy()):
            raise Fault(
                f"after writing {write.value!r} to {pv}, {readback} reads {reads}, not {wanted!r}"
            )
