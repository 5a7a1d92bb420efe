"""A detector's own settings, noted on disk before they are changed, to put back after a kill."""

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Protocol

import numpy as np

from .errors import Fault, Refusal, try_all
from .locks import LockFiles
from .waiting import wait_until

KEPT = 16
"""How many of the values that labscout gave a setting are remembered."""


class Device(Protocol):
    """Numeric settings, by name."""

    timeout: float

    def numbers(self, names: Collection[str], /) -> dict[str, float]:
        """Read settings afresh."""
        ...

    def put(self, name: str, value: float, /) -> None:
        """Write a setting."""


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
    """Changes settings and puts them back. The notes are per name, so any campaign finds them."""

    def __init__(self, device: Device, files: LockFiles) -> None:
        self._device, self._files = device, files

    def change(
        self, name: str, readback: str, found: float, value: float, *, roughly: bool = False
    ) -> float:
        """Set a setting that now reads `found`, and give what it became.

        With `roughly`, whatever the device makes of the value will do.
        """
        noted = self._read(name)
        if not (noted and noted.stands(found)):
            noted = Change(readback, found, [])

        def note(change: Change, imposed: float) -> Change:
            if imposed not in change.imposed:  # A kill may leave `found` as well as the new value.
                ours = [v for v in change.imposed if v != found] + [found] * change.stands(found)
                change = Change(readback, change.original, [*ours[-KEPT:], imposed])
                self._write(name, change)
            return change

        noted = note(noted, value)
        if roughly:
            rounded = self._set_roughly(name, readback, found, value)
        else:
            rounded = self.set(name, readback, value)
        note(noted, rounded)
        return rounded

    def _set_roughly(self, name: str, readback: str, found: float, value: float) -> float:
        """A read-back that lags looks like one that rounds to what it was, so that takes a wait."""
        self._device.put(name, value)
        if readback != name:
            numbers = partial(self._device.numbers, [readback])
            wait_until(lambda: numbers()[readback] != found, self._device.timeout)
        return self._device.numbers([readback])[readback]

    def set(self, name: str, readback: str, value: float) -> float:
        """Write a setting for good, and give what it became: hardware rounds times to its clock."""

        def reads() -> float:
            return self._device.numbers([readback])[readback]

        self._device.put(name, value)
        if not wait_until(lambda: np.isclose(reads(), value, rtol=0.02), self._device.timeout):
            raise Refusal(f"{name} stays at {reads():g} when set to {value:g}")
        return reads()

    def restore(self, names: Iterable[str]) -> None:
        """Put back those of these settings that any run changed, unless a person has since."""
        changes = {name: change for name in names if (change := self._read(name))}

        def put_back(name: str, change: Change) -> None:
            if change.stands(values[name]):
                self.set(name, change.readback, change.original)
            self._files.remove(name, "original")

        try:
            values = self._device.numbers(changes)
            try_all(partial(put_back, *item) for item in changes.items())
        except (Fault, Refusal) as problem:
            raise type(problem)(f"the detector's settings were not put back: {problem}") from None

    def _read(self, name: str) -> Change | None:
        text = self._files.read(name, "original")
        return Change(**json.loads(text)) if text else None

    def _write(self, name: str, change: Change) -> None:
        self._files.write(name, "original", json.dumps(asdict(change)), sync=True)
