"""A detector's own settings, noted on disk before they are changed, to put back after a kill."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..errors import Fault, Refusal, try_all
from ..locks import Claims
from ..waiting import wait_until

if TYPE_CHECKING:
    from .client import Client


@dataclass(frozen=True)
class Change:
    """A setting's own value, and labscout's: as asked for and, once known, as rounded."""

    readback: str
    original: float
    imposed: list[float]

    def stands(self, value: float) -> bool:
        """Whether a setting that reads so is still as labscout made it."""
        return bool(np.isclose(value, self.imposed, rtol=1e-6, atol=0).any())


class Originals:
    """Changes settings and puts them back. The notes are per PV, so any campaign finds them."""

    def __init__(self, client: "Client", claims: Claims) -> None:
        self._client, self._claims = client, claims
        self.chosen: set[str] = set()
        """The PVs that the campaign file has written itself."""

    def change(self, pv: str, readback: str, found: float, value: float) -> float:
        """Set a PV that now reads `found`, and give what it became."""
        earlier = self._read(pv)
        original = earlier.original if earlier and earlier.stands(found) else found
        self._write(pv, Change(readback, original, [value]))
        if (rounded := self.set(pv, readback, value)) != value:
            self._write(pv, Change(readback, original, [value, rounded]))
        return rounded

    def set(self, pv: str, readback: str, value: float) -> float:
        """Write a setting for good, and give what it became: hardware rounds times to its clock."""

        def reads() -> float:
            return self._client.get([readback])[readback].number

        self._client.put(pv, value)
        if not wait_until(lambda: np.isclose(reads(), value, rtol=0.02), self._client.timeout):
            raise Refusal(f"{pv} stays at {reads():g} when set to {value:g}")
        return reads()

    def restore(self, pvs: Iterable[str]) -> None:
        """Put back those of these PVs that any run changed, unless a person has since."""
        changes = {pv: change for pv in pvs if (change := self._read(pv))}

        def put_back(pv: str, change: Change) -> None:
            if change.stands(values[pv].number):
                self.set(pv, change.readback, change.original)
            self._claims.remove(pv, "original")

        try:
            values = self._client.get(changes)
            try_all(partial(put_back, *item) for item in changes.items())
        except (Fault, Refusal) as problem:
            raise type(problem)(f"the detector's settings were not put back: {problem}") from None

    def _read(self, pv: str) -> Change | None:
        text = self._claims.read(pv, "original")
        return Change(**json.loads(text)) if text else None

    def _write(self, pv: str, change: Change) -> None:
        self._claims.write(pv, "original", json.dumps(asdict(change)), sync=True)
