"""The posterior as a landscape of hills, and clues about what lies at any place in it.

Every clue is free of units, so that networks trained on simulated samples can read any map.
"""

from functools import cached_property

import numpy as np
import torch

from .hills import Hills
from .priors import distance
from .view import View

NEAREST = 8
"""How many of the measurements around a place are among its clues."""


class Terrain:
    """Heights run from 0 at the median of the posterior mean to 1 at its viable maximum."""

    def __init__(self, view: View, smooth: np.ndarray | None = None) -> None:
        self.view, belief, self.neighbours = view, view.belief, view.candidates.neighbours
        smooth = self.around(belief.mean) if smooth is None else smooth
        self.floor = float(np.median(smooth[:: 1 + len(smooth) // 1000]))
        smooth = np.where(view.viable, smooth, np.minimum(smooth, self.floor))
        self.span = max(float(smooth.max()) - self.floor, 0.3)
        self.height = (smooth - self.floor) / self.span
        """The posterior mean: `smooth`, or else averaged over each candidate's neighbours."""
        self.sd = belief.sd / self.span
        self.hills = Hills(self.height, self.neighbours)
        points = np.vstack([view.evidence.points[belief.rows], view.pending])
        self.measured = view.candidates.nearest(points)
        """The candidate nearest to each measured or pending point."""
        self.reached = np.full(len(self.hills.peaks), -1.0)
        """For each hill, the greatest height at which it has been measured."""
        np.maximum.at(self.reached, self.hills.hill[self.measured], self.height[self.measured])
        self.noise = (
            float(belief.posterior.prior.noise(belief.inputs[:1]).mean()) ** 0.5 / self.span
        )

    @staticmethod
    def of(view: View) -> "Terrain":
        """The terrain of a view, worked out once."""
        if "terrain" not in view.memo:
            view.memo["terrain"] = Terrain(view)
        return view.memo["terrain"]

    def around(self, values: np.ndarray, where: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The mean of `values` over each candidate of `where` and its neighbours."""
        count = self.neighbours.shape[1]
        return (values[where] + values.take(self.neighbours[where]) @ np.ones(count)) / (count + 1)

    def linear(self, height: np.ndarray) -> np.ndarray:
        """Heights as shares of the same range in measured units, undoing the model's warp."""
        levels = self.floor + self.span * np.append(height, [0, 1])
        values = self.view.belief.warp.inverse(levels)
        return ((values[:-2] - values[-2]) / ((values[-1] - values[-2]) or 1)).reshape(height.shape)

    def _lengths(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        """Distances between the model's inputs, in length scales."""
        embed = self.view.belief.posterior.prior.embed
        return distance(embed(a)[0], embed(b)[0])

    @cached_property
    def _axes(self) -> np.ndarray:
        """The inputs along which the space has an inside and edges."""
        space = self.view.problem.space
        return (space.high > space.low) & [name not in space.categories for name in space.names]

    @cached_property
    def scales(self) -> tuple[float, float]:
        """The length scale and the distance between neighbours, on the unit cube."""
        some = np.arange(0, len(self.height), 1 + len(self.height) // 24)
        unit, inputs = self.view.candidates.unit, self.view.belief.inputs[some]
        apart = np.linalg.norm(unit[some, None] - unit[some], axis=2).mean()
        steps = np.linalg.norm(unit[self.neighbours[some]] - unit[some, None], axis=2).mean()
        return (apart + 1e-9) / (float(self._lengths(inputs, inputs).mean()) + 1e-9), steps + 1e-9

    @cached_property
    def overall(self) -> np.ndarray:
        """Clues about the sample as a whole."""
        (length, pixel), belief = self.scales, self.view.belief
        values, some = belief.values, slice(None, None, 1 + len(self.height) // 500)
        raw = self.linear((values - self.floor) / self.span)
        raw = (raw - raw.mean()) / (raw.std() or 1)
        summits = self.height[self.hills.peaks]
        sizes = [len(values), length, length / pixel, self.noise + 1e-3, self.span]
        sizes += [max(self._axes.sum(), 1), self.sd[some].mean(), 1 + (summits > 0.4).sum()]
        shapes = [np.mean(raw**3), self.height[some].min(), np.mean(self.height[some] > 0.4)]
        return np.concatenate([np.log(sizes), np.arcsinh(shapes)])

    def clues(self, where: np.ndarray) -> np.ndarray:
        """(len(where), clues): each candidate's hill, the measurements near it, and the edges."""
        rows = [*self._of_hill(where), *self._of_measurements(where), *self._of_edges(where)]
        overall = np.broadcast_to(self.overall, (len(where), len(self.overall)))
        return np.hstack(
            [np.arcsinh(np.array(rows, dtype=np.float32)).T, overall], dtype=np.float32
        )

    def _of_hill(self, where: np.ndarray) -> list[np.ndarray]:
        hills, height, sd = self.hills, self.height[where], self.sd[where]
        hill, visited = hills.hill[where], hills.hill[self.measured]
        summits, reached = self.height[hills.peaks], self.reached[hill]
        closeness = np.exp(10 * (self.height[self.measured] - summits[visited]))
        visits = np.bincount(visited, closeness, len(summits))[hill]
        mean = (self.view.belief.mean[where] - self.floor) / self.span
        return [
            height,
            summits[hill],
            *2 * self.linear(np.array([height, summits[hill], mean + sd, mean + 2.5 * sd])),
            10 * (mean - height),
            20 * (self.around(self.height, where) - height),
            40 * (self.height[self.neighbours[where]].max(axis=1) - height),
            10 * (summits[hill] - height),
            10 * (summits[hill] - reached),
            (height - reached) / sd,
            (height - 0.4) / sd,
            3 * visits,
            20 * sd,
            sd / self.sd.max(),
            10 * (self.around(self.sd, where) / sd - 1),
        ]

    def _of_measurements(self, where: np.ndarray) -> list[np.ndarray]:
        belief, height = self.view.belief, self.height[where]
        lengths = self._lengths(belief.inputs[where], belief.posterior.data.x)
        nearest = lengths.topk(min(NEAREST, lengths.shape[1]), largest=False)
        padded = np.minimum(np.arange(NEAREST), lengths.shape[1] - 1)
        far, rows = (part.cpu().numpy().T[padded] for part in nearest)
        seen = (belief.values - self.floor) / self.span
        raw, seen, level = self.linear(seen)[rows], seen[rows], self.height[self.measured][rows]
        weights = 1 / np.square(far + 0.3)
        weights /= weights.sum(axis=0)
        unit = self.view.candidates.unit
        offsets = unit[self.measured[rows]] - unit[where]
        gaps = np.sqrt(np.einsum("kmd,kmd->km", offsets, offsets)) + 1e-9
        aside = np.einsum("km,kmd->md", weights / gaps, offsets)
        return [
            *4 * far[[0, 1, 2, 4, -1]],
            *2 * seen[:3],
            *5 * (level[:3] - height),
            5 * (seen[0] - level[0]),
            *2 * np.array([seen.max(axis=0), seen.min(axis=0), seen.mean(axis=0), raw.max(axis=0)]),
            2 * (weights * raw).sum(axis=0),
            10 * ((weights * seen).sum(axis=0) - height),
            20 * (weights * np.abs(seen - level)).sum(axis=0),
            (height - (level - far / 4).max(axis=0)) / self.sd[where],
            3 * np.exp(10 * np.minimum(level - height, 0) - far * far).sum(axis=0),
            *np.minimum(gaps[:2] / self.scales[1], 5),
            np.linalg.norm(aside, axis=1),
        ]

    def _of_edges(self, where: np.ndarray) -> list[np.ndarray]:
        space, candidates = self.view.problem.space, self.view.candidates
        unit = ((candidates.points[where] - space.low) / space.span)[:, self._axes]
        inside = np.hstack([np.minimum(unit, 1 - unit), np.full((len(where), 2), 0.5)])
        inside = np.sort(inside, axis=1)[:, :2].T
        length, pixel = self.scales
        return [*np.minimum(2 * inside / length, 4), *np.minimum(2 * inside / pixel, 4)]
