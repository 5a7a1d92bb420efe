"""What scouting reads from the objectives: their noise, and the regions left to confirm."""

import numpy as np

from ..regions.assessment import Assessment
from ..view import View


def unconfirmed(view: View) -> np.ndarray:
    """The peaks of the reported regions that have had no full exposure, best first."""
    regions = view.once(Assessment).regions
    peaks = np.reshape([r.peak for r in regions if r.step is None], (-1, view.pending.shape[1]))
    return peaks[~view.problem.space.twins(peaks, view.pending)]


def added_noise(view: View, point: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The variance that each exposure adds to the worst objective, over that of what is unknown."""
    assert view.noise is not None
    worst = np.zeros(len(shares))
    for number, belief in enumerate(view.beliefs):
        mean, sd = belief.at(point[None])
        sd = np.sqrt(sd**2 + belief.noise)
        unknown = (belief.warp.inverse(mean + sd) - belief.warp.inverse(mean - sd)).item() / 2
        extra = view.noise.extra(number, shares) / unknown
        worst = np.maximum(worst, extra if np.ptp(belief.values) else view.noise.excess(shares))
    return worst**2
