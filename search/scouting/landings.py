"""Where a full exposure is likely to be the first to land in a region's cap.

A small network judges that from named, unit-free inputs. `python -m benchmarks.landings` trains it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, ndtr

from ..model.terrain import CAP, HEIGHT, PROMINENCE, Hills
from ..regions.networks import Columns, Inputs, evaluate
from ..regions.peaks import MAP
from ..scoring import smoothed
from ..spaces import Candidates
from ..view import View

WEIGHED = 192
"""How many candidates the network weighs."""
LOW = 0.1
"""Ground below this height holds no cap, and joins no two hills."""
STEPS = 24
"""How many steps from a full exposure its ground is followed."""


@dataclass(frozen=True, eq=False)
class Landscape:
    """What a whole map of full exposures is expected to show, in measured units."""

    candidates: Candidates
    values: np.ndarray
    errors: np.ndarray
    """The standard deviation of each value: small for a short exposure, and 0 for a full one."""
    viable: np.ndarray
    measured: np.ndarray
    """The candidate of each result."""
    fulls: np.ndarray
    """The candidates that have had a full exposure, or are being measured."""
    noise: np.ndarray
    """Typical standard deviations: of what the model takes for noise, and what exposures add."""

    @classmethod
    def of(cls, view: View) -> Self:
        """The landscape of a view's first objective."""
        belief, places = view.belief, view.measured[: len(view.belief.rows)]
        inverse, mean, sd = belief.warp.inverse, belief.mean.copy(), belief.sd**2 + belief.noise
        extra = belief.posterior.data.extra
        extra = 0 * places if extra is None else extra[: len(places)].cpu().numpy()
        order = np.argsort(-extra, kind="stable")  # At a point, the longest exposure is kept.
        mean[places[order]] = belief.values[order]
        sd[places[order]] = (extra * sd[places] / (extra + sd[places]))[order]
        low, high = inverse(mean - np.sqrt(sd)), inverse(mean + np.sqrt(sd))
        level, noise = np.quantile(mean, 0.9), np.sqrt([belief.noise, np.median(extra)])
        noise = (inverse(level + noise) - inverse(level - noise)) / 2
        fulls = np.flatnonzero(view.in_full)
        return cls(
            view.candidates, (low + high) / 2, (high - low) / 2, view.viable, places, fulls, noise
        )

    @cached_property
    def _scaled(self) -> tuple[np.ndarray, float, float]:
        """The values as they are scored (a map's are smoothed), their median and their range."""
        values, cells = self.values, self.candidates.lattice
        if cells is not None and all(side == 0 or side >= MAP for side in cells.max(axis=0)):
            values = smoothed(cells, values)
        floor = float(np.median(values[:: 1 + len(values) // 1000]))
        values = np.where(self.viable, values, np.minimum(values, floor))
        return values, floor, float(values.max() - floor) or 1.0

    @cached_property
    def hills(self) -> Hills:
        """The hills of the heights, which run from 0 at the median to 1."""
        values, floor, span = self._scaled
        return Hills((values - floor) / span, self.candidates.neighbours)

    @cached_property
    def _joined(self) -> np.ndarray:
        """For each candidate, the lowest height on the best path to a full exposure."""
        height, neighbours = self.hills.values, self.candidates.neighbours
        level, front = np.full(len(height), LOW), self.fulls
        level[front] = np.maximum(height[front], LOW)
        for _ in range(STEPS):
            around = neighbours[front]
            offered = np.minimum(level[front, None], height[around])
            better = offered > level[around]
            if not better.any():
                break
            np.maximum.at(level, around[better], offered[better])
            front = np.unique(around[better])
        return level

    @cached_property
    def _near_top(self) -> np.ndarray:
        """How many candidates of each hill lie within a cap's depth of its summit."""
        hills = self.hills
        return np.bincount(hills.hill, hills.values >= hills.values[hills.peaks][hills.hill] - CAP)

    def rough(self, where: np.ndarray) -> np.ndarray:
        """A generous guess at the chance of a first landing, by the definition of a region."""
        hills, doubt = self.hills, 0.06 + self.errors / self._scaled[2] / 2
        height, summit = hills.values[where], hills.values[hills.peaks][hills.hill[where]]
        margins = [
            summit - HEIGHT,
            hills.prominence[hills.hill[where]] - PROMINENCE / 2,
            CAP / 2 - 1.5 * (summit - height),
            height - self._joined[where] - CAP / 2,
        ]
        return ndtr(np.array(margins) / doubt[where]).prod(axis=0)

    def promising(self, rng: np.random.Generator) -> np.ndarray:
        """The candidates to weigh, drawn at random by their `rough` chance."""
        hills = self.hills
        where = np.setdiff1d(np.flatnonzero(hills.values > LOW), self.fulls, assume_unique=True)
        if len(where) <= WEIGHED:
            return where
        odds = self.rough(where) / np.sqrt(self._near_top[hills.hill[where]])
        odds[hills.peaks[hills.hill[where]] == where] *= 30
        waits = rng.standard_exponential(len(where)) / (odds + 1e-12)
        return where[np.sort(np.argpartition(waits, WEIGHED)[:WEIGHED])]

    def inputs(self, where: np.ndarray) -> Inputs:
        """A row for each candidate of `where`."""
        columns = self._place(where) | self._hill(where) | self._confirmed(where)
        return Inputs.of(columns, np.arcsinh, np.float32) + Inputs.of(self._sample(), np.log)

    def _place(self, where: np.ndarray) -> Columns:
        (_, floor, span), heights = self._scaled, self.hills.values
        raw, errors = (self.values - floor) / span, self.errors / span
        seen, height = np.bincount(self.measured, minlength=len(raw)) > 0, heights[where]
        neighbours = self.candidates.neighbours
        rings, sides = [neighbours[where]], np.arange(neighbours.shape[1])
        for _ in range(4):  # On a grid, these go straight on in each direction.
            rings.append(neighbours[rings[-1], sides])
        columns = {
            "height": 3 * height,
            "raw_above_height": 10 * (raw[where] - height),
            "error": 20 * errors[where],
            "measured": seen[where],
            "highest_raw": 5 * (raw[rings[0]].max(axis=1) - height),
            "lowest_raw": 5 * (raw[rings[0]].min(axis=1) - height),
            "at_edge": (rings[0] == where[:, None]).mean(axis=1),
        }
        for step in (1, 2, 3, 5):
            ring = rings[step - 1]
            rise, error = heights[ring] - height[:, None], errors[ring]
            columns |= {
                f"highest_at_{step}": 20 * rise.max(axis=1),
                f"mean_at_{step}": 20 * rise.mean(axis=1),
                f"upper_bound_at_{step}": 20 * (rise + error).max(axis=1),
                f"error_at_{step}": 20 * error.mean(axis=1),
                f"measured_at_{step}": 3 * seen[ring].mean(axis=1),
            }
        return columns

    @cached_property
    def _pixel(self) -> float:
        """The usual distance between neighbours, on the unit cube."""
        unit, some = self.candidates.unit, slice(None, None, 1 + len(self.values) // 24)
        steps = unit[self.candidates.neighbours[some]] - unit[some, None]
        return float(np.linalg.norm(steps, axis=2).mean()) + 1e-9

    def _hill(self, where: np.ndarray) -> Columns:
        hills, unit = self.hills, self.candidates.unit
        hill, tops = hills.hill[where], hills.peaks[:64]
        summit, reached = hills.peaks[hill], np.zeros(len(hills.peaks))
        np.maximum.at(reached, hills.hill[self.measured], hills.values[self.measured])
        apart = cdist(unit[where], unit[tops])
        higher = apart.min(axis=1, where=np.arange(len(tops)) < hill[:, None], initial=1)
        return {
            "summit": 3 * hills.values[summit],
            "below_summit": 30 * (hills.values[summit] - hills.values[where]),
            "summit_above_reached": 20 * (hills.values[summit] - reached[hill]),
            "summit_error": 20 * self.errors[summit] / self._scaled[2],
            "prominence": 15 * hills.prominence[hill].clip(max=1.2),
            "rank": hill,
            "cap_size": self._near_top[hill],
            "pixels_to_summit": np.linalg.norm(unit[where] - unit[summit], axis=1) / self._pixel,
            "pixels_to_higher_summit": higher / self._pixel,
            "rough_chance": np.log(self.rough(where) + 1e-3),
        }

    def _confirmed(self, where: np.ndarray) -> Columns:
        hills, unit, fulls = self.hills, self.candidates.unit, self.fulls
        height, best = hills.values[where], np.full(len(hills.peaks), LOW)
        np.maximum.at(best, hills.hill[fulls], hills.values[fulls])
        pixels = cdist(unit[where], unit[fulls]) / self._pixel
        alike = np.exp(10 * np.minimum(hills.values[fulls] - height[:, None], 0))
        joined = self._joined[where]
        return {
            "pixels_to_full": pixels.min(axis=1, initial=15),
            **{f"fulls_within_{r}": 3 * (alike / (1 + (pixels / r) ** 4)).sum(1) for r in (2, 5)},
            "descent_to_full": 20 * (height - joined),
            "summit_above_full": 20 * (hills.values[hills.peaks] - best)[hills.hill[where]],
            "full_on_hill": best[hills.hill[where]] > LOW,
            "joined_to_full": joined > LOW,
        }

    def _sample(self) -> dict[str, float]:
        hills, span = self.hills, self._scaled[2]
        summits, errors = hills.values[hills.peaks], self.errors / span
        sizes = {
            "results": len(self.measured),
            "measured_share": len(self.measured) / len(errors),
            "noise": self.noise[0] / span,
            "extra_noise": self.noise[1] / span,
            "mean_error": errors.mean(),
            "error_at_top": errors[self.candidates.neighbours[hills.peaks[0]]].mean(),
            "room_above": np.mean(hills.values + 2 * errors > 1),
            "high_share": np.mean(hills.values > HEIGHT),
            "regions": np.sum((summits > HEIGHT) & (hills.prominence > PROMINENCE)),
            "depth": -hills.values.min(),
        }
        return {name: size + 0.003 for name, size in sizes.items()}


def first_landing(view: View) -> np.ndarray:
    """For each candidate, the chance that it lies in a region's cap, and no full exposure does."""
    landscape, chances = Landscape.of(view), np.zeros(len(view.candidates))
    if len(where := landscape.promising(view.rng("landing"))):
        chances[where] = expit(evaluate("landing", landscape.inputs(where))[:, 0])
    return chances
