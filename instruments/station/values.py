"""Check that what a station's code gives is the signal that the campaign file expects."""

import reprlib
from typing import Any

import numpy as np

from ..errors import Refusal
from ..frames import refuse_large
from .messages import Message

KINDS = ("scalar", "spectrum", "frame")


def as_signal(name: str, dimensions: int, values: Any, axis: Any = None) -> Message:
    """A signal as it is sent to labscout. Only a frame keeps its own type."""
    values = _numbers(name, values)
    if values.ndim != dimensions or not values.size:
        raise Refusal(
            f"{name} came with shape {values.shape}, but the campaign file expects a "
            f"{KINDS[dimensions]}: change one of them"
        )
    refuse_large(name, values.shape)
    if axis is not None:
        axis = _numbers(f"the axis of {name}", axis).astype(float)
        if axis.shape != values.shape[-1:] or not np.isfinite(axis).all():
            raise Refusal(
                f"the axis of {name} has shape {axis.shape}, and must be one finite number for "
                f"each channel of its values, which have shape {values.shape}"
            )
    return {"values": values if dimensions == 2 else values.astype(float), "axis": axis}


def _numbers(what: str, given: Any) -> np.ndarray:
    try:
        array = np.asarray(given)
    except ValueError:
        raise Refusal(f"{what} came in rows of different lengths") from None
    if array.dtype.kind not in "biuf":
        raise Refusal(f"{what} came as {reprlib.repr(given)}, and must be real numbers")
    if np.ma.is_masked(given):
        return np.ma.filled(given.astype(float), np.nan)
    return array.astype("uint8") if array.dtype.kind == "b" else array
