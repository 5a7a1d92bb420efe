"""The one connection that all the EPICS drivers of an instrument share."""

from collections.abc import Iterable

from ..connections import Connections
from ..errors import Refusal
from .gateway import Gateways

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
        self.writable_if_found: list[str] = []
        self._gateways = Gateways(self.client)
        self.chosen: set[str] = set()
        """The PVs that the campaign file has written itself."""

    def answers(self, pvs: Iterable[str]) -> bool:
        """Whether all these PVs are connected at this moment."""
        return not self.client.missing(pvs, 0)

    def reach(self) -> None:
        self.client.missing(self.optional, timeout=0)
        self.client.reach(self.essential)
        self.client.missing(self.optional, timeout=OPTIONAL_TIMEOUT)

    def refuse_cache(self) -> None:
        """Raise Refusal if a gateway is seen to answer from its cache."""
        if problem := self._gateways.problem(self.essential):
            raise Refusal(problem)

    def problems(self) -> list[str]:
        from .client import unreachable

        self.client.missing(self.writable_if_found, timeout=0)
        missing = self.client.missing(
            [*self.essential, *self.writable, *self.optional, *self.others]
        )
        found = [pv for pv in (*self.writable, *self.writable_if_found) if self.answers([pv])]
        denied = ", ".join(pv for pv in dict.fromkeys(found) if not self.client.describe(pv)[2])
        problems = [
            missing and str(unreachable(missing)),
            denied and f"this account or machine has no write access to {denied}",
            self._gateways.problem(self.essential),
        ]
        return [problem for problem in problems if problem]

    def close(self) -> None:
        self.client.close()
