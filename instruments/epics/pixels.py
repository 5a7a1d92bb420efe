"""From what an array PV delivers to the counts that a camera's pixels held."""

import re

import numpy as np

from ..errors import Refusal

INTEGER_BITS = {"CHAR": 8, "SHORT": 16, "LONG": 32, "INT64": 64}
"""For each FTVL of integers, with or without its leading U."""


def true_pixels(pv: str, data: np.ndarray, kind: str, room: int | None) -> np.ndarray:
    """Pixels of the NDDataType named `kind`, sent in integers of `room` bits or else in floats."""
    if not (parts := re.fullmatch(r"(UInt|Int|Float)(\d+)", kind)):
        raise Refusal(f"{pv} holds pixels of the unknown type {kind!r}")
    family, bits = parts[1], int(parts[2])
    if room and (family == "Float" or room < bits):
        raise Refusal(f"{pv} holds {room}-bit integers, too small for {kind}: raise its FTVL")
    if family == "UInt":
        return np.where(data < 0, data + 2.0**bits, data)
    return np.where(data >= 2.0 ** (room - 1), data - 2.0**room, data) if room else data


def without_gaps(frame: np.ndarray, kind: str) -> np.ndarray:
    """A frame whose gaps and bad pixels count nothing. A column with no other pixel is NaN."""
    if kind == "UInt32":
        gaps = frame >= 2**32 - 2
    elif kind == "Int32" and frame.min() >= -2:  # Lower values mean a subtracted background.
        gaps = frame < 0
    else:
        return frame
    return np.where(gaps.all(axis=0), np.nan, np.where(gaps, 0, frame))
