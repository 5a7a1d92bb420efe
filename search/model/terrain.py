"""The posterior mean as a landscape: its hills, their heights, and its scales."""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor

from ..spaces import Candidates
from .belief import Belief
from .priors import Prior, distance

HEIGHT, PROMINENCE, CAP = 0.30, 0.15, 0.10
"""As shares of the range from the median to the maximum: the least height and prominence of a
region, and the depth of its cap."""


def median(values: np.ndarray) -> float:
    """The median of a short array, several times sooner than NumPy's."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


class Hills:
    """Splits `values` (m,) into hills by steepest ascent along `neighbours` (m, k)."""

    def __init__(self, values: np.ndarray, neighbours: np.ndarray) -> None:
        self.values, self.neighbours = values, neighbours
        own = np.arange(len(values))
        up = neighbours.take(own * neighbours.shape[1] + values.take(neighbours).argmax(axis=1))
        rise = values.take(up) - values
        up = np.where((rise > 0) | ((rise == 0) & (up < own)), up, own)
        peaks = np.flatnonzero(up == own)
        while not np.array_equal(higher := up.take(up), up):
            up = higher
        self.peaks = peaks[np.argsort(-values[peaks], kind="stable")]
        """Positions of the local maxima, highest first."""
        rank = np.empty(len(values), dtype=int)
        rank[self.peaks] = np.arange(len(peaks))
        self.hill = rank[up]
        """For each point, the number (in `peaks`) of the summit that it climbs to."""

    @cached_property
    def prominence(self) -> np.ndarray:
        """For each peak, the least descent on a path to higher ground; infinite for the top."""
        count = len(self.peaks)
        start, column = np.nonzero(self.hill[self.neighbours] != self.hill[:, None])
        end = self.neighbours[start, column]
        levels = np.minimum(self.values[start], self.values[end])
        order = np.argsort(-levels, kind="stable")
        a, b = self.hill[start[order]], self.hill[end[order]]
        passes = np.sort(
            np.unique(np.minimum(a, b) * count + np.maximum(a, b), return_index=True)[1]
        )
        saddle = np.full(count, -np.inf)
        group = list(range(count))

        def top(hill: int) -> int:
            while group[hill] != hill:
                group[hill] = group[group[hill]]
                hill = group[hill]
            return hill

        for i, j, level in zip(
            a[passes].tolist(), b[passes].tolist(), levels[order[passes]], strict=True
        ):
            high, low = sorted((top(i), top(j)))
            if high != low:
                group[low], saddle[low] = high, level
        return self.values[self.peaks] - saddle


def _lengths(prior: Prior, a: Tensor, b: Tensor) -> Tensor:
    return distance(prior.place(a)[0], prior.place(b)[0])


class _Layout:
    """What is kept about a set of candidates from one step to the next."""

    def __init__(self, candidates: Candidates, axes: np.ndarray) -> None:
        unit = candidates.unit - 0.5
        self._table = np.vstack([unit.T, np.square(unit).sum(axis=1)]).astype(np.float32)
        self._kept = np.empty(0, dtype=int), np.full(len(unit), 4, dtype=np.float32)
        self._none = self._kept
        outer = np.abs(candidates.space.unit(candidates.points)[:, axes] - 0.5) > 0.495
        self.on_edges = outer.sum(axis=1).clip(max=2).astype(np.float32)
        patches = np.column_stack([np.arange(len(unit)), candidates.neighbours]).astype(np.int32)
        starts = np.arange(0, patches.size + 1, patches.shape[1], dtype=np.int32)
        weights = np.full(patches.size, 1 / patches.shape[1])
        self.averaging = csr_array((weights, patches.ravel(), starts), shape=(len(unit),) * 2)
        """Takes the mean over each candidate and its neighbours."""
        self._some = some = np.arange(0, len(unit), 1 + len(unit) // 24)
        self._apart = np.linalg.norm(unit[some, None] - unit[some], axis=2).mean() + 1e-9
        steps = unit[candidates.neighbours[some]] - unit[some, None]
        self._pixel = np.linalg.norm(steps, axis=2).mean() + 1e-9
        self._length: tuple[Prior | None, float] = None, 1.0

    def scales(self, belief: Belief) -> tuple[float, float]:
        """The belief's length scale and the distance between neighbours, on the unit cube."""
        if (prior := belief.posterior.prior) is not self._length[0]:
            some = belief.inputs[self._some]
            self._length = prior, self._apart / (float(_lengths(prior, some, some).mean()) + 1e-9)
        return self._length[1], self._pixel

    def gaps(self, measured: np.ndarray, lasting: int) -> np.ndarray:
        """The distance from each candidate to the nearest of those at `measured`.

        What the first `lasting` of them give is kept, so that the next result costs one pass.
        """
        table, (done, squares) = self._table, self._kept
        if not np.array_equal(done, measured[:lasting][: len(done)]):
            done, squares = self._none
        for count, place in enumerate(measured[len(done) :], len(done) + 1):
            weights = np.append(-2 * table[:-1, place], np.float32(1))
            squares = np.minimum(squares, weights @ table + table[-1, place])
            if count == lasting:
                self._kept = measured[:lasting], squares
        return np.sqrt(np.abs(squares))


_LAYOUTS: WeakKeyDictionary[Candidates, _Layout] = WeakKeyDictionary()


class Terrain:
    """A belief's mean as heights, from 0 at its median to 1 at its viable maximum."""

    def __init__(
        self,
        belief: Belief,
        candidates: Candidates,
        viable: np.ndarray,
        measured: np.ndarray,
        smooth: np.ndarray | None = None,
    ) -> None:
        self.belief, self.candidates, self.neighbours = belief, candidates, candidates.neighbours
        smooth = np.asarray(self._layout.averaging @ belief.mean) if smooth is None else smooth
        share = np.count_nonzero(viable) / len(viable)
        ground = smooth[viable] if 0.1 < share < 1 else smooth
        self.floor = median(ground[:: 1 + len(ground) // 1000])
        if share < 1:
            smooth = np.where(viable, smooth, np.minimum(smooth, self.floor))
        self.span = max(float(smooth.max()) - self.floor, 0.3)
        self.height = (smooth - self.floor) / self.span
        """The posterior mean: `smooth`, or else averaged over each candidate's neighbours."""
        self.sd = belief.sd / self.span
        self.hills = Hills(self.height, self.neighbours)
        self.measured = measured
        """The candidate nearest to each measured or pending point."""
        self.reached = np.full(len(self.hills.peaks), -1.0)
        """For each hill, the greatest height at which it has been measured."""
        np.maximum.at(self.reached, self.hills.hill[self.measured], self.height[self.measured])
        self.noise = belief.noise**0.5 / self.span

    def around(self, values: np.ndarray, where: np.ndarray) -> np.ndarray:
        """The mean of `values` over each candidate of `where` and its neighbours."""
        count = self.neighbours.shape[1]
        return (values[where] + values.take(self.neighbours[where]) @ np.ones(count)) / (count + 1)

    def linear(self, height: np.ndarray) -> np.ndarray:
        """Heights as shares of the same range in measured units, undoing the model's warp."""
        levels = self.floor + self.span * np.append(height, [0, 1])
        values = self.belief.warp.inverse(levels)
        return ((values[:-2] - values[-2]) / ((values[-1] - values[-2]) or 1)).reshape(height.shape)

    def lengths(self, a: Tensor, b: Tensor) -> Tensor:
        """Distances between the model's inputs, in length scales."""
        return _lengths(self.belief.posterior.prior, a, b)

    @cached_property
    def results(self) -> np.ndarray:
        """The results, then those expected of pending points, as linear heights."""
        return self.linear((self.belief.values - self.floor) / self.span)

    @cached_property
    def _layout(self) -> _Layout:
        if self.candidates not in _LAYOUTS:
            _LAYOUTS[self.candidates] = _Layout(self.candidates, self.axes)
        return _LAYOUTS[self.candidates]

    @cached_property
    def gaps(self) -> np.ndarray:
        """The distance from each candidate to the nearest measured one, on the unit cube."""
        return self._layout.gaps(self.measured, len(self.belief.rows))

    @property
    def on_edges(self) -> np.ndarray:
        """On how many of the space's edges each candidate lies; 2 at most."""
        return self._layout.on_edges

    @cached_property
    def axes(self) -> np.ndarray:
        """The inputs along which the space has an inside and edges."""
        space = self.candidates.space
        return (space.high > space.low) & [name not in space.categories for name in space.names]

    @cached_property
    def scales(self) -> tuple[float, float]:
        """The length scale and the distance between neighbours, on the unit cube."""
        return self._layout.scales(self.belief)
