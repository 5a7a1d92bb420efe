"""Whether a record is processed at intervals."""

from functools import cached_property
from typing import TYPE_CHECKING

from .requests import SEARCH
from .values import Value

if TYPE_CHECKING:
    from .client import Client


class Scanning:
    """Follows the SCAN field of a PV's record. Not every server has the field."""

    def __init__(self, pv: str, client: "Client") -> None:
        self._record, self._client = pv.partition(".")[0], client
        self._scan: str | None = None

    def is_periodic(self) -> bool:
        """Whether the record is known to be processed at intervals."""
        if self._scan is None:
            self._client.peek([self._field], self._client.timeout, text=True)
        return self._scan not in (None, "Passive", "I/O Intr", "Event")

    @cached_property
    def _field(self) -> str:
        def heard(value: Value | None) -> None:
            self._scan = value and value.text

        self._client.watch(pv := f"{self._record}.SCAN", heard, text=True)
        self._client.missing([pv], SEARCH)
        return pv
