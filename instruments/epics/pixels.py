"""From what an array PV delivers to the counts that a camera's pixels held."""

import re

import numpy as np

from ..errors import Fault, Refusal

INTEGER_BITS = {"CHAR": 8, "SHORT": 16, "LONG": 32, "INT64": 64}
"""For each FTVL of integers, with or without its leading U."""


def true_pixels(pv: str, data: np.ndarray, kind: str, room: int | None) -> np.ndarray:
    """Pixels in their NDDataType, `kind`, from integers of `room` bits or else from floats."""
    if not (parts := re.fullmatch(r"(UInt|Int|Float)(\d+)", kind)):
        raise Refusal(f"{pv} holds pixels of the unknown type {kind!r}")
    family, bits = parts[1], int(parts[2])
    if room and (family == "Float" or room < bits):
        raise Refusal(f"{pv} holds {room}-bit integers, too small for {kind}: raise its FTVL")
    if family == "UInt":
        data = np.where(data < 0, data + 2.0**bits, data)
    elif room:
        data = np.where(data >= 2.0 ** (room - 1), data - 2.0**room, data)
    if family != "Float" and not np.isfinite(data).all():
        raise Fault(f"{pv} holds NaN, which no pixel of {kind} can")
    return data.astype(kind.lower())
