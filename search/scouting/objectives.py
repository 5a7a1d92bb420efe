"""What scouting reads from the objectives: how weak the signal is, and where the summits are."""

import numpy as np
from scipy.special import ndtr

from ..model.terrain import CAP, HEIGHT, PROMINENCE, Hills
from ..regions.assessment import Assessment
from ..regions.peaks import MAP
from ..scoring import smoothed
from ..view import View


def landscape(view: View) -> tuple[np.ndarray, np.ndarray]:
    """What a map of full exposures would show, and its error, from 0 (median) to 1 (maximum)."""
    belief, cells = view.belief, view.candidates.lattice
    inverse, places = belief.warp.inverse, view.measured[: len(belief.rows)]
    mean, sd = belief.mean.copy(), belief.sd
    mean[places] = belief.values[: len(places)]
    values, errors = inverse(mean), (inverse(mean + sd) - inverse(mean - sd)) / 2
    if cells is not None and all(side == 0 or side >= MAP for side in cells.max(axis=0)):
        values = smoothed(cells, values)
    floor = np.median(values)
    values = np.where(view.viable, values, np.minimum(values, floor))
    span = (values.max() - floor) or 1.0
    return (values - floor) / span, errors / span


def first_landing(view: View) -> np.ndarray:
    """For each candidate, the chance that it lies in a region's cap, and no full exposure does."""
    height, error = landscape(view)
    hills = Hills(height, view.candidates.neighbours)
    summits, doubt = height[hills.peaks], error[hills.peaks] + 0.02
    real = ndtr((summits - HEIGHT) / doubt) * ndtr((hills.prominence - PROMINENCE) / doubt)
    doubt = np.hypot(error, doubt[hills.hill])
    inside = ndtr((CAP - (summits[hills.hill] - height) - doubt / 2) / (doubt / 2))
    np.multiply.at(real, hills.hill[view.in_full], 1 - inside[view.in_full])
    return real[hills.hill] * inside


def unconfirmed(view: View) -> np.ndarray:
    """The peaks of the reported regions that have had no full exposure, best first."""
    regions = view.once(Assessment).regions
    peaks = np.reshape([region.peak for region in regions], (-1, len(view.problem.space.names)))
    return peaks[~view.in_full[view.candidates.nearest(peaks)]]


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
