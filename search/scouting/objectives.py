"""What scouting reads from the objectives: their noise, and the regions left to confirm."""

import numpy as np

from ..regions.assessment import Assessment
from ..view import View


def unconfirmed(view: View) -> np.ndarray:
    """The peaks of the reported regions that have had no full exposure, best first."""
    regions = view.once(Assessment).regions
    peaks = np.reshape([r.peak for r in regions if r.step is None], (-1, view.pending.shape[1]))
    return peaks[~view.problem.space.twins(peaks, view.pending)]


def noisiness(view: View, point: np.ndarray) -> float:
    """A full exposure's noise variance over that of what is unknown here; the worst objective's."""
    assert view.noise is not None
    worst = 0.0
    for belief, noise in zip(view.beliefs, view.noise.sd, strict=False):
        mean, sd = belief.at(point[None])
        sd = np.sqrt(sd**2 + belief.noise)
        unknown = (belief.warp.inverse(mean + sd) - belief.warp.inverse(mean - sd)).item() / 2
        worst = max(worst, (noise / unknown) ** 2 if np.ptp(belief.values) else 1.0)
    return worst
