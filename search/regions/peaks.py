"""The prominent peaks of the posterior, and the inputs from which networks judge them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from ..model.belief import Belief
from ..model.terrain import CAP, HEIGHT, PROMINENCE, Terrain
from ..scoring import smoothed
from ..spaces import Candidates, Pool
from ..view import View
from .coverage import Coverage, coverage
from .networks import Inputs, place_inputs, sample_inputs
from .noise import CONVINCING, lone, structure

PEAKS = 60
"""The most peaks that are weighed, highest first."""
MAP = 10
"""A grid with at least this many steps along each axis is a map, and has pixels."""
ADDED = 256
"""How many of the best results join the candidates, in a space that is not weighed whole."""


@dataclass(frozen=True, eq=False)
class _Widened(Belief):
    """A belief over more points than its posterior tracks."""

    moments: tuple[np.ndarray, np.ndarray]

    @property
    def mean(self) -> np.ndarray:
        return self.moments[0]

    @property
    def sd(self) -> np.ndarray:
        return self.moments[1]


def is_map(candidates: Candidates) -> bool:
    """Whether the candidates are a grid fine enough to have pixels."""
    cells = candidates.lattice
    return cells is not None and all(side == 0 or side >= MAP for side in cells.max(axis=0))


def _with_results(view: View) -> tuple[Belief, Candidates, np.ndarray]:
    """The belief, the candidates and which are viable, with the best results among them.

    In a box the candidates are a random few, which would miss a narrow summit that was measured.
    """
    belief, candidates, space = view.belief, view.candidates, view.problem.space
    if candidates is space.candidates:
        return belief, candidates, view.viable
    rows = belief.rows[view.feasible[belief.rows]]
    best = view.evidence.points[rows[np.argsort(-view.evidence.values[rows, 0])[:ADDED]]]
    best = Candidates(space, space.snap(best)).distinct().points
    if not len(added := best[candidates.locate(best) < 0]):
        return belief, candidates, view.viable
    points = np.vstack([candidates.points, added])
    mean, sd = np.hstack([belief.at(None), belief.at(added)])
    parts = {one.name: getattr(belief, one.name) for one in fields(belief)}
    wider = replace(_Widened(**parts, moments=(mean, sd)), inputs=belief.problem.inputs(points))
    viable = np.append(view.viable, view.viable[candidates.nearest(added)])
    return wider, Candidates(space, points), viable


class Peaks:
    """The hills that might be regions, each with its top: its highest posterior mean.

    A map is first smoothed by a pixel, as in scoring, and a top lies beside its hill's summit.
    In any other pool a measured candidate is preferred, as the mean may overshoot elsewhere.
    Once a result has been rejected or has missed a constraint, a top is a result that has not.
    """

    def __init__(self, view: View) -> None:
        self.view = view
        belief, candidates, self.viable = _with_results(view)
        points, cells = view.evidence.points[belief.rows], candidates.lattice
        measured, eligible = candidates.nearest(points), self.viable
        self.counted = view.feasible[belief.rows] & view.confirmed[view.measured[: len(points)]]
        """Which of the belief's results are sound, and met the constraints."""
        if view.rejected.any() or not view.feasible[belief.rows].all():
            counts = np.bincount(measured[self.counted], minlength=len(candidates))
            eligible = eligible & (counts > 0)
        mean = rank = np.where(eligible, belief.mean, -np.inf)
        self.is_map = is_map(candidates)
        if cells is not None and self.is_map:
            smooth = belief.warp.forward(smoothed(cells, belief.warp.inverse(belief.mean)))
            terrain = Terrain(belief, candidates, self.viable, measured, smooth)
            summit = terrain.hills.peaks[terrain.hills.hill]
            rank = mean - 1e3 * (np.abs(cells - cells[summit]).max(axis=1) > 1)
        else:
            terrain = Terrain(belief, candidates, self.viable, measured, belief.mean)
            if isinstance(view.problem.space, Pool):
                rank = mean - 1e3
                rank[measured] = mean[measured]
        self.terrain, hills = terrain, terrain.hills
        best = np.full(len(hills.peaks), -np.inf)
        np.maximum.at(best, hills.hill, rank)
        tops = np.empty(len(best), dtype=int)
        at = np.flatnonzero(rank == best[hills.hill])
        tops[hills.hill[at]] = at
        best = mean[tops]
        order = np.argsort(-best, kind="stable")
        high = (terrain.linear(terrain.height[hills.peaks]) >= HEIGHT / 2) & np.isfinite(best)
        high[order[0]] = eligible.any()
        self.hills = order[high[order]][:PEAKS]
        self.tops = tops[self.hills]
        """The candidate with the best posterior mean on each of these hills, best first."""
        self.error_scale = terrain.span * (terrain.sd[self.tops] + terrain.noise / 2)
        """The scale of the error of the posterior mean at each top."""

        self.values = view.evidence.values[belief.rows, 0]
        """The belief's results as they were told, with none pulled in."""

    @cached_property
    def structure(self) -> float:
        """The log of the Bayes factor against the results being nothing but noise."""
        points = self.view.evidence.points[self.view.belief.rows]
        return structure(self.view.problem.space.scale(points), self.values)

    @property
    def stands_out(self) -> bool:
        """Whether the results hold more than noise."""
        return self.structure >= CONVINCING or len(lone(self.values)) > 0

    @cached_property
    def coverage(self) -> Coverage:
        """The coverage for grains like those that are plain to see."""
        terrain, hills = self.terrain, self.terrain.hills
        summits, drop = hills.peaks[self.hills], hills.prominence[self.hills]
        plain = terrain.linear(terrain.reached[self.hills]) >= HEIGHT
        plain &= drop >= np.maximum(PROMINENCE, 3 * terrain.noise)
        return coverage(self.view, terrain, summits[plain & self.stands_out][:16])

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
        best, hope = np.full((2, len(hills.peaks)), -1.0)
        np.maximum.at(best, visited, terrain.results[: len(visited)])
        np.maximum.at(hope, hills.hill, terrain.height + 2 * terrain.sd)
        nearby = cdist(unit[self.tops], unit[terrain.measured]) / pixel
        own = {
            "best_result_on_hill": 2 * best[self.hills],
            "hope_above_summit": 10 * (hope[self.hills] - height),
            "valley": 10 * self._valleys(drop),
            "results_within_2_pixels": (nearby < 2).sum(axis=1),
            "results_within_4_pixels": (nearby < 4).sum(axis=1),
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
        return place_inputs(terrain, self.tops) + Inputs.of(own, np.arcsinh) + self._setting

    def _valleys(self, drops: np.ndarray) -> np.ndarray:
        """For the highest tops, the least dip of the mean on the way straight to a higher one.

        Among a few thousand candidates in many inputs, a step to a neighbour can cross a valley.
        """
        terrain, space, valleys = self.terrain, self.view.problem.space, drops.copy()
        if self.is_map or space.categories or len(tops := self.tops[:16]) < 2:
            return valleys
        unit = space.unit(terrain.candidates.points[tops])
        apart = np.where(np.tri(len(tops), k=-1), cdist(unit, unit), np.inf)[1:]
        higher = np.minimum(apart.argsort(axis=1)[:, :2], np.arange(len(apart))[:, None])
        shares = np.linspace(0, 1, 7)[1:-1, None, None, None]
        line = shares * unit[higher] + (1 - shares) * unit[1:, None]
        mean = terrain.belief.at(space.from_unit(line.reshape(-1, unit.shape[1])))[0]
        passes = mean.reshape(line.shape[:-1]).min(axis=0).max(axis=1)
        valleys[1 : len(tops)] = (terrain.belief.mean[tops[1:]] - passes) / terrain.span
        return valleys

    @cached_property
    def _setting(self) -> Inputs:
        whole = self.view.candidates is self.view.problem.space.candidates
        facts = {"structure": self.structure / 3, "is_map": self.is_map, "weighed_whole": whole}
        return Inputs.of(facts, np.arcsinh)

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
            "unseen_share": self.coverage.unseen,
            "grain": self.coverage.grain,
        }
        return sample_inputs(terrain) + Inputs.of(sizes, _log) + self._setting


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
