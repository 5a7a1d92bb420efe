"""The hills of a surface on a neighbour graph, and how prominent each is."""

from functools import cached_property

import numpy as np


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
