"""Noticing a gateway that answers gets from its cache, which voids every proof of freshness."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .client import Client

GATEWAY = "Not Supported by Gateway"
"""What the Channel Access gateway gives as the type of every record."""


class Gateways:
    """Compares timestamps, for the PVs that come through a gateway.

    An IOC gives a record's one timestamp with each of its fields. A cache holds each field's
    last update, so the timestamp of NAME, which never changes, falls behind the others.
    """

    def __init__(self, client: "Client") -> None:
        self._client = client
        self._seen: set[str] = set()
        self._names: dict[str, str] = {}
        """For each PV behind a gateway, its record's NAME."""

    def problem(self, pvs: Iterable[str]) -> str | None:
        """Words for a cache in front of these PVs. It shows once one of them has changed."""
        self._classify([pv for pv in pvs if pv not in self._seen])
        if not self._names:
            return None
        client = self._client
        missing = set(client.missing([*self._names, *self._names.values()], 0))
        names = {pv: name for pv, name in self._names.items() if not {pv, name} & missing}
        before, of_names, after = map(client.stamps, (names, names.values(), names))
        for pv, name in names.items():
            if before[pv] == after[pv] != of_names[name]:
                return (
                    f"{pv} comes from a gateway's cache, so nothing shows that it is fresh: "
                    "run the gateway with -no_cache, or give the IOC's own address in `addresses`"
                )
        return None

    def _classify(self, pvs: list[str]) -> None:
        if not pvs:
            return
        types = self._client.record_types(pvs)
        names = {pv: f"{pv.partition('.')[0]}.NAME" for pv in types if types[pv] == GATEWAY}
        self._client.missing(names.values())
        self._seen |= types.keys()
        self._names |= names
