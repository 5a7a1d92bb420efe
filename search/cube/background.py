"""What changes in a spectrum without being a species: a drift, and a baseline under lines."""

import numpy as np
from numpy.polynomial.legendre import legvander

from .axes import above_noise
from .cleaning import nearest_others

FEWEST = 20
"""A drift is looked for among at least this many spectra."""
EXPLAINED = 0.8
"""Time must explain this share of the differences between neighbours, along some direction."""
APART = 0.1
"""Neighbours must lie this share of the run apart, or time cannot be told from position."""
BASELINE_CHANNELS = 64
PARABOLA, SMOOTH, FINE = 2, 6, 14
"""Degrees of polynomials that are fitted to the mean spectrum."""
BANDS = 0.3
"""It has bands if a parabola leaves this share of its variation."""
NARROW = 0.75
"""It has narrow lines if the fine polynomial leaves this share of what the smooth one does."""


def drift(values: np.ndarray, places: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The part of each spectrum that follows the order of measurement, not the position.

    It is (n, channels) and averages zero, or is (1, channels) of zeros if nothing drifts.
    """
    nothing = np.zeros((1, values.shape[1]), values.dtype)
    if len(values) < FEWEST:
        return nothing
    near, clock = nearest_others(places, 3), (times - times[0]) / np.ptp(times)
    if np.median(np.abs(clock[near] - clock[:, None])) < APART:
        return nothing
    centred = values - values.mean(axis=0)
    scores = centred @ above_noise(centred, min(12, len(values) // 8))[0].T
    if not scores.size:
        return nothing
    terms = legvander(2 * clock - 1, min(6, len(values) // 10))[:, 1:]
    changes, delays = (one - one[near].mean(axis=1) for one in (scores, terms))
    own, timed = np.linalg.qr(changes), np.linalg.qr(delays)
    along, correlations, _ = np.linalg.svd(timed.Q.T @ own.Q, full_matrices=False)
    if not (found := np.square(correlations) > EXPLAINED).any():
        return nothing
    courses = (terms - terms.mean(axis=0)) @ np.linalg.lstsq(timed.R, along[:, found])[0]
    slopes = np.linalg.lstsq(
        courses - courses[near].mean(axis=1), centred - centred[near].mean(axis=1)
    )[0]
    return (courses @ slopes).astype(values.dtype)


def baselines(values: np.ndarray) -> np.ndarray:
    """The shapes, (k, channels), that any spectrum may hold freely.

    They are a smooth curve under narrow lines, a parabola under broad bands, and else none.
    """
    channels = values.shape[1]
    if channels < BASELINE_CHANNELS:
        return np.zeros((0, channels))
    shapes = np.linalg.qr(legvander(np.linspace(-1, 1, channels), FINE)).Q.T
    mean = values.mean(axis=0, dtype=float)
    left = mean - np.cumsum((shapes @ mean)[:, None] * shapes, axis=0)
    sizes = np.linalg.norm(left, axis=1)
    is_signal = sizes[FINE] > max(np.linalg.norm(np.diff(left[FINE])), sizes[0] / 100)
    if is_signal and sizes[FINE] > NARROW * sizes[SMOOTH] and channels >= 2 * BASELINE_CHANNELS:
        return shapes[: SMOOTH + 1]
    return shapes[: PARABOLA + 1 if sizes[PARABOLA] > BANDS * sizes[0] else 0]
