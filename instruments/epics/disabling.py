"""Whether a record is disabled, so that a write would lie in it and take effect later."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from .names import PVA, is_pva
from .requests import SEARCH
from .values import Value

if TYPE_CHECKING:
    from .client import Client

CONSTANT = re.compile(r"[-+.\d]*|[\[{@#].*")
"""A link that names no PV."""


class Disabling:
    """Reads the PV behind a record's SDIS: DISA is only its copy from the last processing."""

    def __init__(self, pv: str, client: "Client") -> None:
        record, self._client = pv.partition(".")[0], client
        self._link, self._copy, self._level = (f"{record}.{f}" for f in ("SDIS$", "DISA", "DISV"))
        self._source = self._copy
        self._sought = False
        self._followed_over: object = None

    def pvs(self) -> list[str]:
        """What `reason` goes by. A server that has no records has none of them."""
        client, own = self._client, [self._link, self._copy, self._level]
        missing, self._sought = client.missing(own, 0 if self._sought else SEARCH), True
        if self._link not in missing and client.connection(self._link) != self._followed_over:
            for value in client.peek([self._link], client.timeout, text=True).values():
                link, protocol = value.text.partition(" ")[0], PVA * is_pva(self._link)
                self._source = self._copy if CONSTANT.fullmatch(link) else protocol + link
                client.missing([self._source], SEARCH)
                self._followed_over = client.connection(self._link)
        return [self._source, self._copy, self._level]

    def reason(self, values: Mapping[str, Value]) -> str | None:
        """Which PV disables the record, if one does. DISA stands in for a source out of reach."""
        pv = self._source if self._source in values else self._copy
        value, level = values.get(pv), values.get(self._level)
        if value and level and np.trunc(value.number) == level.number:
            return f"{pv} is {value}"
        return None
