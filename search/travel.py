"""What it costs, in seconds, to go and measure a point."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from ..common.options import Options


class Travel(Options):
    """The stage's speeds and the time spent at a point, to choose by gain per second."""

    speeds: tuple[PositiveFloat, ...]
    """The speed of each axis, in its units per second."""
    exposure: NonNegativeFloat
    """Seconds spent at each point. A search that scouts counts its own instead."""
    together: bool = True
    """Whether the axes move at once, or one after the other."""

    def moving(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Seconds under way between points; the leading dimensions broadcast."""
        times = [np.abs(end[..., i] - start[..., i]) / v for i, v in enumerate(self.speeds)]
        return np.max(times, axis=0) if self.together else np.sum(times, axis=0)

    def rate(
        self, gain: np.ndarray, start: np.ndarray, points: np.ndarray, stay: float | None = None
    ) -> np.ndarray:
        """The gain per second of measuring each of `points` next, for `stay` or `exposure`."""
        stay = self.exposure if stay is None else stay
        return gain / np.maximum(stay + self.moving(start, points), 1e-9)

    def tour(self, points: np.ndarray) -> np.ndarray:
        """The points along a short path: nearest first, then with crossings undone."""
        if len(points) < 3:
            return points
        left = np.ones(len(points), dtype=bool)
        path, here = np.empty_like(points), points.min(axis=0)
        for stop in range(len(points)):
            nearest = np.where(left, self.moving(here, points), np.inf).argmin()
            left[nearest], path[stop], here = False, points[nearest], points[nearest]
        for _ in range(5):
            for i in range(1, len(path) - 1):
                saved = self.moving(path[i - 1], path[i]) - self.moving(path[i - 1], path[i:])
                saved[:-1] += self.moving(path[i:-1], path[i + 1 :])
                saved[:-1] -= self.moving(path[i], path[i + 1 :])
                end = i + 1 + int(saved.argmax())
                path[i:end] = path[i:end][::-1].copy()
        return path
