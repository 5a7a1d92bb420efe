"""Turning a camera's frame into a spectrum."""

import numpy as np


def gaps_of(frame: np.ndarray) -> np.ndarray:
    """Which pixels a camera has marked as gaps or as bad, by the frame's own pixel type."""
    if frame.dtype == np.uint32:
        return frame >= 2**32 - 2
    if frame.dtype == np.int32 and frame.min() >= -2:  # Lower values mean a subtracted background.
        return frame < 0
    return np.zeros(frame.shape, bool)


def sum_rows(frame: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The sum of each column, without its gaps. A column with no other pixel is NaN."""
    return np.where(gaps.all(axis=0), np.nan, frame.sum(axis=0, dtype=float, where=~gaps))
