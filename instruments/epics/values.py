"""What a PV reads."""

from dataclasses import dataclass

import numpy as np

INVALID = 3


@dataclass(frozen=True)
class Value:
    """A PV's numbers or its text, with its record's alarm severity and timestamp."""

    array: np.ndarray
    text: str = ""
    severity: int = 0
    stamp: tuple[int, int] = (0, 0)
    shape: tuple[int, ...] = ()
    """Of an NTNDArray, slowest dimension first. Its `array` is flat, and keeps its own type."""
    frame: int | None = None
    """An NTNDArray's unique id."""

    @property
    def number(self) -> float:
        """The first element, or the number that the text spells, or else NaN."""
        try:
            return float(self.array[0] if len(self.array) else self.text)
        except ValueError:
            return np.nan

    @property
    def valid(self) -> bool:
        """Whether the IOC stands by this value."""
        return self.severity != INVALID

    def equals(self, wanted: float | str) -> bool:
        """Whether this is the text or, to single precision, the number that is wanted."""
        if isinstance(wanted, str):
            return self.text == wanted
        return abs(self.number - wanted) <= 1e-6 * abs(wanted)

    def __str__(self) -> str:
        return f"{self.number:g}" if len(self.array) else repr(self.text)
