"""A camera's frame: which of its pixels hold no counts, and its sum over rows."""

import math

import numpy as np

from .errors import Refusal

MAX_PIXELS = 25_000_000
"""Of a frame or a mask."""


def refuse_large(name: str, shape: tuple[int, ...]) -> None:
    """Raise Refusal for a frame that has more pixels than the limit."""
    if math.prod(shape) > MAX_PIXELS:
        raise Refusal(
            f"{name} has {math.prod(shape):,} pixels, and the limit is {MAX_PIXELS:,}: "
            "bin the camera, or give it a region of interest"
        )


def gaps_of(frame: np.ndarray) -> np.ndarray:
    """Which pixels a camera has marked as gaps or as bad: -1 and -2, in the frame's own type.

    In 8 or 16 unsigned bits those are also where a CCD saturates, so they count only in a frame
    that shows a gap between modules.
    """
    if frame.dtype in (np.int8, np.int16, np.int32) and frame.min() >= -2:
        return frame < 0  # Lower values would mean a subtracted background.
    if frame.dtype in (np.uint8, np.uint16, np.uint32):
        marked = frame >= np.iinfo(frame.dtype).max - 1
        if frame.dtype == np.uint32 or _shows_a_gap(frame, marked):
            return marked
    return np.zeros(frame.shape, bool)


def _shows_a_gap(frame: np.ndarray, marked: np.ndarray) -> bool:
    """Whether whole rows are marked, right beside one that is mostly far from saturation."""
    if frame.ndim != 2:
        return False
    whole = np.asarray(marked.all(axis=1))
    beside = ~whole & (np.r_[whole[1:], False] | np.r_[False, whole[:-1]])
    return bool(beside.any() and np.median(frame[beside]) < np.iinfo(frame.dtype).max / 4)


def with_dectris_marks(frame: np.ndarray) -> np.ndarray:
    """A Pilatus's or an Eiger's frame, in a type in which its marks cannot be mistaken."""
    if frame.dtype.kind == "f":
        return np.where((frame == -1) | (frame == -2), np.nan, frame)
    if frame.dtype not in (np.uint8, np.uint16):
        return frame
    counts, wrap = frame.astype(np.int32), 256**frame.dtype.itemsize
    return np.where(counts >= wrap - 2, counts - wrap, counts)


def sum_rows(frame: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The sum of each column, without its gaps. A column with no other pixel is NaN."""
    return np.where(gaps.all(axis=0), np.nan, frame.sum(axis=0, dtype=float, where=~gaps))
