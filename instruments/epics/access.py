"""The one Channel Access connection that all the EPICS drivers of an instrument share."""

from collections.abc import Iterable

from ..connections import Connections

OPTIONAL_TIMEOUT = 1.0


class ChannelAccess:
    """A client, with the PVs that the drivers have said they will use."""

    def __init__(self, connections: Connections) -> None:
        from .client import Client

        self.client = Client(connections.addresses, connections.timeout)
        self.essential: list[str] = []
        """Without these, nothing can be measured."""
        self.optional: list[str] = []
        """These are waited for briefly at the start."""
        self.others: list[str] = []
        """Only `problems` looks for these."""
        self.writable: list[str] = []
        self.chosen: set[str] = set()
        """The PVs that the campaign file has written itself."""

    def answers(self, pvs: Iterable[str]) -> bool:
        """Whether all these PVs are connected at this moment."""
        return not self.client.missing(pvs, 0)

    def reach(self) -> None:
        self.client.missing(self.optional, timeout=0)
        self.client.reach(self.essential)
        self.client.missing(self.optional, timeout=OPTIONAL_TIMEOUT)

    def problems(self) -> list[str]:
        from .client import unreachable

        missing = self.client.missing(
            [*self.essential, *self.writable, *self.optional, *self.others]
        )
        return [str(unreachable(missing))] * bool(missing) + [
            f"this account or machine has no write access to {pv}"
            for pv in self.writable
            if pv not in missing and not self.client.describe(pv)[2]
        ]

    def close(self) -> None:
        self.client.close()
