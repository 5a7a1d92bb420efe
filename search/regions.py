"""Regions: the prominent peaks of the posterior, and how sure each one is."""

from dataclasses import dataclass

import numpy as np

from .candidates import Candidates
from .hills import Hills
from .view import View

HEIGHT, PROMINENCE, CAP = 0.30, 0.15, 0.10
"""In units of the range from the median to the maximum: how high a region's summit is at least,
how far any path from it to higher ground descends, and how far below it its cap reaches."""
DRAWS, NODES, SURFACE = 64, 1_600, 65_536


@dataclass(frozen=True)
class Region:
    """A distinct good area, in the user's units."""

    peak: np.ndarray
    value: float
    interval: tuple[float, float]
    """The 95% interval of the value at the peak."""
    probability: float
    """The chance that a region truly peaks here."""
    extent: np.ndarray
    """(inputs, 2): the lowest and highest coordinates of the area near the summit's value."""


def summits(
    values: np.ndarray, neighbours: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """The regions' peaks, best first, and for each point the peak whose cap holds it, or -1."""
    reach = values.max() - floor
    if not reach > 0:
        return np.empty(0, dtype=int), np.full(len(values), -1)
    hills = Hills(values, neighbours)
    high = values[hills.peaks] >= floor + HEIGHT * reach
    peaks = hills.peaks[high & (hills.prominence >= PROMINENCE * reach)]
    owner = hills.summits(PROMINENCE * reach)
    return peaks, np.where(
        np.isin(owner, peaks) & (values >= values[owner] - CAP * reach), owner, -1
    )


def survey_regions(view: View) -> tuple[list[Region], float]:
    """The regions, best first, and the chance that one has no measurement in its cap yet."""
    belief, rng = view.belief, view.rng("regions")
    if not view.viable.any() or np.ptp(belief.values) == 0:
        return [], 1.0
    where = np.arange(len(view.candidates))
    surface = view.candidates
    if len(where) > SURFACE or (surface.lattice is None and len(where) > 4 * NODES):
        where = _thin(belief.mean, where[:0], 4 * NODES, rng)
        surface = Candidates(surface.space, surface.points[where])
    viable, inverse = view.viable[where], belief.warp.inverse
    values = inverse(belief.mean[where])
    floor = float(np.median(values[viable] if viable.any() else values))
    floor = min(floor, float(np.median(values)))
    peaks, caps = summits(np.where(viable, values, values.min()), surface.neighbours, floor)

    kept = _thin(values, peaks, NODES // belief.posterior.samples**0.5, rng)
    nodes = (
        surface if len(kept) == len(surface) else Candidates(surface.space, surface.points[kept])
    )
    measured = nodes.nearest(view.evidence.points[belief.rows])
    near = [nodes.neighbours[caps[kept] == peak].ravel() for peak in peaks]
    hits, missed = np.zeros(len(peaks)), 0
    for draw in inverse(belief.draw(where[kept], DRAWS, rng)):
        draw = np.where(viable[kept], draw, draw.min())
        tops, drawn = summits(draw, nodes.neighbours, floor)
        hits += [(drawn[around] >= 0).any() for around in near]
        missed += not np.isin(tops, drawn[measured]).all()

    sign, regions = next(iter(view.problem.objectives.values())), []
    hill, confirmed = Hills(values, surface.neighbours).hill, view.confirmed[where]
    for summit, hit in zip(peaks, hits, strict=True):
        # Where spectra are being rejected, only a measured point is known to be a sound one.
        known = np.flatnonzero(confirmed & (hill == hill[summit]))
        if view.rejected.any() and not len(known):
            continue
        peak = known[values[known].argmax()] if view.rejected.any() else summit
        mean, sd, cap = (
            belief.mean[where[peak]],
            belief.sd[where[peak]],
            surface.points[caps == summit],
        )
        low, value, high = (sign * inverse(mean + 1.96 * sd * np.array([-sign, 0, sign]))).tolist()
        extent = np.column_stack([cap.min(axis=0), cap.max(axis=0)])
        chance = float(hit + 0.5) / (DRAWS + 1)
        regions.append(Region(surface.points[peak].copy(), value, (low, high), chance, extent))
    return regions, (missed + 0.5) / (DRAWS + 1)


def _thin(
    values: np.ndarray, keep: np.ndarray, count: float, rng: np.random.Generator
) -> np.ndarray:
    """About `count` positions: `keep`, the highest, and a random share of the others."""
    order = rng.random(len(values))
    order[np.argsort(-values)[: int(count) // 4]] = order[keep] = -1
    return np.sort(np.argsort(order, kind="stable")[: max(int(count), int((order < 0).sum()))])
