"""Regions: the prominent peaks of the posterior, and how sure each one is.

The probabilities come from networks trained on simulated samples, rough and smooth. Draws from
the posterior itself would be too sure wherever the sample is not quite a Gaussian process.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from ..model.surveyed import Surveyed
from ..model.terrain import CAP, HEIGHT, Terrain
from ..scoring import cap, smoothed
from ..spaces import Pool
from ..view import View
from .networks import Inputs, evaluate, place_inputs, sample_inputs

PEAKS = 200
"""The most peaks that are weighed, highest first."""
MAP = 10
"""A grid with at least this many steps along each axis is a map, and has pixels."""
LIKELY = 0.7
"""The least probability of a reported region. The best one is reported whatever its own."""
IMAGE_DOUBT = 1.0
"""Taken from a region's log odds if the model follows a survey image. The networks learned without
images, and take the detail that an image adds to the posterior for measured fact."""


@dataclass(frozen=True)
class Region:
    """A distinct good area, in the user's units."""

    peak: np.ndarray
    value: float
    interval: tuple[float, float]
    """The 95% interval of the value at the peak."""
    probability: float
    """The chance that a distinct region truly peaks here, to within two pixels of its cap."""
    extent: np.ndarray
    """(inputs, 2): the lowest and highest coordinates of the area near the summit's value."""
    lower_bound: bool = False
    """Whether a measurement in it saturated, so that the true value may be higher."""


def eligible(view: View) -> np.ndarray:
    """Where a peak may lie. Once the gate has rejected anything, only where it has accepted."""
    return view.viable & view.confirmed if view.rejected.any() else view.viable


class Peaks:
    """The hills that might be regions, each with its top: its highest posterior mean.

    A map is first smoothed by a pixel, as in scoring, and a top lies beside its hill's summit.
    In any other pool a measured candidate is preferred, as the mean may overshoot elsewhere.
    """

    def __init__(self, view: View) -> None:
        belief, cells = view.belief, view.candidates.lattice
        mean = rank = np.where(eligible(view), belief.mean, -np.inf)
        if cells is not None and all(side == 0 or side >= MAP for side in cells.max(axis=0)):
            smooth = belief.warp.forward(smoothed(cells, belief.warp.inverse(belief.mean)))
            terrain = Terrain(belief, view.candidates, view.viable, view.measured, smooth)
            summit = terrain.hills.peaks[terrain.hills.hill]
            rank = mean - 1e3 * (np.abs(cells - cells[summit]).max(axis=1) > 1)
        else:
            terrain = view.terrain
            if isinstance(view.problem.space, Pool):
                rank = mean - 1e3
                rank[terrain.measured] = mean[terrain.measured]
        self.terrain, hills = terrain, terrain.hills
        best = np.full(len(hills.peaks), -np.inf)
        np.maximum.at(best, hills.hill, rank)
        tops = np.empty(len(best), dtype=int)
        at = np.flatnonzero(rank == best[hills.hill])
        tops[hills.hill[at]] = at
        best = mean[tops]
        order = np.argsort(-best, kind="stable")
        high = (terrain.linear(terrain.height[hills.peaks]) >= HEIGHT / 2) & np.isfinite(best)
        high[order[0]] = True
        self.hills = order[high[order]][:PEAKS]
        self.tops = tops[self.hills]
        """The candidate with the best posterior mean on each of these hills, best first."""
        self.error_scale = terrain.span * (terrain.sd[self.tops] + terrain.noise / 2)
        """The scale of the error of the posterior mean at each top."""

    @cached_property
    def inputs(self) -> Inputs:
        """A row for each peak: its place, and how its hill stands among the others."""
        terrain, hills = self.terrain, self.terrain.hills
        summits, unit = hills.peaks[self.hills], terrain.candidates.unit
        height, drop = terrain.height[summits], hills.prominence[self.hills].clip(max=1.5)
        apart = np.linalg.norm(unit[summits, None] - unit[summits], axis=2)
        higher = apart.min(axis=1, where=height > height[:, None], initial=1)
        (length, pixel), visited = terrain.scales, hills.hill[terrain.measured]
        near_top = terrain.height >= terrain.height[hills.peaks][hills.hill] - CAP
        own = {
            "prominence": 10 * drop,
            "linear_prominence": 10 * (terrain.linear(height) - terrain.linear(height - drop)),
            "prominence_in_sds": drop / (terrain.sd[summits] + terrain.noise / 2),
            "lengths_to_higher_peak": higher / length,
            "pixels_to_higher_peak": higher / pixel,
            "rank": np.arange(len(summits)),
            "cap_size": np.bincount(hills.hill, near_top)[self.hills],
            "results_on_hill": np.bincount(visited, minlength=len(hills.peaks))[self.hills],
            "pixels_to_summit": np.linalg.norm(unit[summits] - unit[self.tops], axis=1) / pixel,
        }
        return place_inputs(terrain, self.tops) + Inputs.of(own, np.arcsinh)

    @cached_property
    def room(self) -> Inputs:
        """One row on how much room is left for a region that has given no sign of itself."""
        terrain = self.terrain
        upper = terrain.linear(terrain.height + 2 * terrain.sd)
        sizes = {
            "unsure_share": np.mean((upper > HEIGHT) & (terrain.sd > 0.1)),
            "maybe_high_share": np.mean(upper > HEIGHT),
            "maybe_best_share": np.mean(upper > 1),
            "median_sd": np.median(terrain.sd),
            "largest_sd": terrain.sd.max(),
            "measured_share": len(terrain.measured) / len(upper),
        }
        return sample_inputs(terrain) + Inputs.of(sizes, _log)


def _log(sizes: np.ndarray) -> np.ndarray:
    return np.log(sizes + 1e-3)


def unfound_inputs(room: Inputs, chances: np.ndarray) -> Inputs:
    """One row on whether any region is unfound, from each peak's chance to be real, and unfound."""
    real, unfound = chances.T
    sums = {
        "real_peaks": real.sum(),
        "real_peaks_variance": real @ (1 - real),
        "unfound_peaks": unfound.sum(),
        "likeliest_unfound": unfound.max(),
    }
    return room + Inputs.of(sums, _log)


def find_regions(view: View) -> tuple[list[Region], float]:
    """The regions, best first, and the chance that one has no measurement in its cap yet."""
    if not view.ready or not eligible(view).any() or np.ptp(view.belief.values) == 0:
        return [], 1.0
    belief, peaks, inverse = view.belief, Peaks(view), view.belief.warp.inverse
    odds = evaluate("real", peaks.inputs)
    chances = expit(odds)
    values, regions, taken = inverse(belief.mean), [], np.zeros(len(view.candidates), dtype=bool)
    depth = CAP * (values[peaks.tops[0]] - inverse(np.array(peaks.terrain.floor)))
    sign = next(iter(view.problem.objectives.values()))
    saturated = peaks.terrain.measured[: len(belief.rows)][view.evidence.lower_bound[belief.rows]]
    errors = evaluate("interval", peaks.inputs) * peaks.error_scale[:, None]
    real = expit(odds[:, 0] - IMAGE_DOUBT * isinstance(belief.posterior.prior, Surveyed))
    # A hill with no high measurement on it is only the model's guess.
    real = np.minimum(real, np.where(peaks.terrain.reached[peaks.hills] > CAP, 1, 0.5))
    for top, chance, error in zip(peaks.tops, real.tolist(), errors, strict=True):
        if regions and (chance < LIKELY or taken[top]):
            continue
        high = view.viable & (np.abs(values - values[top]) <= depth)
        area = cap(high, view.candidates.neighbours, top)
        points, taken[area] = view.candidates.points[area], True
        least = belief.sd[top] / 2
        levels = belief.mean[top] + np.array([min(error[0], -least), 0, max(error[1], least)])
        low, value, upper = np.sort(sign * inverse(levels)).tolist()
        extent = np.column_stack([points.min(axis=0), points.max(axis=0)])
        bound = bool(np.isin(saturated, np.append(area, view.candidates.neighbours[top])).any())
        regions.append(Region(points[0], value, (low, upper), chance, extent, bound))
    return regions, float(expit(evaluate("unfound", unfound_inputs(peaks.room, chances))).item())
