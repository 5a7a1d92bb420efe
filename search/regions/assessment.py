"""What a search says of its sample: the regions, how sure each is, and what may be left to find.

The probabilities come from networks trained on simulated samples and recorded maps. Draws from
the posterior itself would be too sure wherever the sample is not quite a Gaussian process.
"""

import weakref
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from ..model.terrain import CAP
from ..scoring import cap
from ..view import View
from .coverage import Coverage, probes
from .networks import evaluate
from .noise import lone
from .outlines import Tracer, plateaus
from .peaks import Peaks, unfound_inputs
from .validation import Validation, validate

LIKELY = 0.5
"""The least probability of a reported region. The best one is reported whatever its own."""
UNPROVEN = 0.4
"""The greatest probability of a hill with no high result, or of any while nothing stands out."""
SINGLE = 0.9
"""The probability of a region that is one lone result. No noise gives it, but a fault might."""


@dataclass(frozen=True)
class Region:
    """A distinct summit, and the grain or flake that it lies on, in the user's units."""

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
    step: int | None = None
    """The step of the best full exposure in it; None if it has none."""
    plateau: int = 0
    """The place in the list of the best region on its plateau. The rest describes that plateau."""
    share: float = 0.0
    """How much of the space it covers."""
    area: float | None = None
    """With two numeric inputs, its area in the product of their units."""
    outline: list[np.ndarray] = field(default_factory=list)
    """With two numeric inputs, the closed rings that bound it, each (k, 2)."""


@dataclass(frozen=True)
class Checks:
    """How far the regions and `unfound` can be trusted."""

    stands_out: bool
    """Whether the results hold more than noise."""
    coverage: Coverage
    validation: Validation


class Assessment:
    """The statements about a view's first objective, each worked out on first use."""

    def __init__(self, view: View) -> None:
        view = weakref.proxy(view)  # The view keeps this, and a cycle would hold its memory.
        self._view, self._sign = view, next(iter(view.problem.objectives.values()), 0)
        modelled = bool(view.problem.objectives) and view.ready
        self._peaks = Peaks(view) if modelled and np.ptp(view.belief.values) > 0 else None

    @cached_property
    def checks(self) -> Checks | None:
        """None until two results differ."""
        peaks = self._peaks
        return peaks and Checks(peaks.stands_out, peaks.coverage, validate(self._view))

    @cached_property
    def _chances(self) -> np.ndarray:
        """(peaks, 2): the chance that each is a region, and that it is an unfound one."""
        assert self._peaks is not None
        return expit(evaluate("real", self._peaks.inputs))

    @cached_property
    def unfound(self) -> float:
        """The chance that a region as wide as `coverage.grain` has no measurement in its cap."""
        view, peaks = self._view, self._peaks
        if view.candidates is view.problem.space.candidates and not view.open.any():
            return 0.0
        if peaks is None or not len(peaks.tops):
            return 1.0
        learned = expit(evaluate("unfound", unfound_inputs(peaks.room, self._chances))).item()
        return max(learned, peaks.coverage.hidden)

    @cached_property
    def regions(self) -> list[Region]:
        """The likely regions, best first."""
        if (peaks := self._peaks) is None or not len(peaks.tops):
            return []
        terrain, space = peaks.terrain, self._view.problem.space
        values = terrain.belief.warp.inverse(terrain.belief.mean)
        found = self._missed(peaks, values)
        found |= self._modelled(peaks, values, list(found))
        for top, region in found.items():
            values[top] = max(values[top], self._sign * region.value)
        numbers, owner = plateaus(values, peaks.viable, terrain.neighbours, list(found))
        everywhere = owner[terrain.candidates.nearest(probes(self._view))]
        tracer = Tracer(terrain.candidates) if len(space.names) == terrain.axes.sum() == 2 else None
        shapes = {n: tracer.trace(owner == n) if tracer else ([], None) for n in set(numbers)}
        return [
            replace(
                region,
                plateau=number,
                share=float(np.mean(everywhere == number)),
                outline=shapes[number][0],
                area=shapes[number][1],
            )
            for region, number in zip(found.values(), numbers, strict=True)
        ]

    def _missed(self, peaks: Peaks, values: np.ndarray) -> dict[int, Region]:
        """By candidate, the lone results that the model cannot follow: particles of one pixel."""
        terrain, median, found = peaks.terrain, np.median(peaks.values), {}
        for row in lone(peaks.values):
            top, value = int(terrain.measured[row]), peaks.values[row]
            repeats = peaks.values[terrain.measured == top]
            followed = values[top] - median > (value - median) / 2
            denied = np.median(repeats) - median <= (value - median) / 2
            if (
                peaks.counted[row]
                and peaks.viable[top]
                and not (followed or denied or top in found)
            ):
                # Shot noise grows as the root of the signal.
                error = 2 * self._noise * np.sqrt(1 + abs(value) / max(abs(median), self._noise))
                levels = value + np.array([-error, 0, error])
                found[top] = self._region(peaks, np.array([top]), levels, SINGLE)
        return found

    @property
    def _noise(self) -> float:
        assert self.checks is not None
        return self.checks.validation.noise or np.finfo(float).tiny

    def _modelled(self, peaks: Peaks, values: np.ndarray, others: list[int]) -> dict[int, Region]:
        """By candidate, the regions of the posterior, except any beside one of the `others`."""
        terrain, belief, found = peaks.terrain, peaks.terrain.belief, {}
        inverse, taken = belief.warp.inverse, np.zeros(len(values), dtype=bool)
        taken[others] = taken[terrain.neighbours[others]] = True
        depth = CAP * (values[peaks.tops[0]] - inverse(np.array(terrain.floor)))
        errors = evaluate("interval", peaks.inputs) * peaks.error_scale[:, None]
        proven = (terrain.reached[peaks.hills] > CAP) & peaks.stands_out
        real = np.minimum(self._chances[:, 0], np.where(proven, 1, UNPROVEN))
        for top, chance, error in zip(peaks.tops.tolist(), real.tolist(), errors, strict=True):
            if (found or others) and (chance < LIKELY or taken[top]):
                continue
            area = cap(
                peaks.viable & (np.abs(values - values[top]) <= depth), terrain.neighbours, top
            )
            least, taken[area] = belief.sd[top] / 2, True
            spread = np.array([min(error[0], -least), 0, max(error[1], least)])
            levels = self._borne_out(peaks, top, inverse(belief.mean[top] + spread))
            found[top] = self._region(peaks, area, levels, chance)
        return found

    def _borne_out(self, peaks: Peaks, top: int, levels: np.ndarray) -> np.ndarray:
        """The model's low, middle and high value; or the results', if they lie far above."""
        full = self._view.evidence.full[peaks.terrain.belief.rows]
        results = peaks.values[(peaks.terrain.measured == top) & full]
        if not len(results) or (seen := np.median(results)) <= levels[2] + 3 * self._noise:
            return levels
        return np.array([levels[0], seen, seen + 2 * self._noise])

    def _region(self, peaks: Peaks, area: np.ndarray, levels: np.ndarray, chance: float) -> Region:
        """The region that peaks at the first of the candidates `area`."""
        terrain, points = peaks.terrain, peaks.terrain.candidates.points[area]
        low, value, high = np.sort(self._sign * levels).tolist()
        extent = np.column_stack([points.min(axis=0), points.max(axis=0)])
        view, near = self._view, np.append(area, terrain.neighbours[area[0]])
        saturated = terrain.measured[view.evidence.lower_bound[terrain.belief.rows]]
        bound = bool(np.isin(saturated, near).any())
        step = view.full_step(view.candidates.nearest(terrain.candidates.points[near]))
        return Region(points[0], value, (low, high), chance, extent, bound, step)
