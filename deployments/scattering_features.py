"""The feature of a whole frame that scattering.yaml names."""

import numpy as np

BEAM_ROW, BEAM_COLUMN = 300, 240


def alignment(frame: np.ndarray) -> float:
    """From -1 to 1: how much more is scattered sideways than up and down. Gaps are NaN."""
    across = np.nanmean(frame[BEAM_ROW - 10 : BEAM_ROW + 10, BEAM_COLUMN + 20 : BEAM_COLUMN + 100])
    along = np.nanmean(frame[BEAM_ROW + 20 : BEAM_ROW + 100, BEAM_COLUMN - 10 : BEAM_COLUMN + 10])
    return float((across - along) / (across + along))
