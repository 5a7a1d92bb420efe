"""Where points lie, and what the survey image shows there, as the models of the cube see it."""

from itertools import product

import numpy as np
from scipy import ndimage

from ..problem import Problem
from ..regions.peaks import MAP
from ..spaces import Grid
from .cleaning import nearest_others

SHIFTS = sorted(product(range(-2, 3), repeat=2), key=lambda shift: np.hypot(shift[0], shift[1]))
"""How far, in pixels, the image may be out of line with the stage."""
DOUBT = 10.0
"""A shift is made only if it gains this much, in twice the log likelihood."""


class Places:
    """Puts points on the unit cube, stretched so that the pixels of a grid are square."""

    def __init__(self, problem: Problem) -> None:
        self._problem, space = problem, problem.space
        sides = np.ones(space.scale(space.low[None]).shape[1])
        steps = None if space.categories else (space.high > space.low) * 1
        self.pixel = 0.0
        """The side of a pixel if the space is a map, and else 0."""
        if steps is not None and (pool := space.candidates) is not None:
            if isinstance(space, Grid):
                steps, is_grid = np.array([len(axis) - 1 for axis in space.axes.values()]), True
            elif is_grid := pool.lattice is not None:
                steps = np.max(pool.lattice, axis=0)  # pyright: ignore
            if is_grid and np.count_nonzero(steps) == 2 and steps[steps > 0].min() >= 2 * MAP - 5:
                self.pixel = 1 / steps.max()
        if steps is not None and steps.any():
            sides = steps / steps.max()
        self._varying, self._sides = sides > 0, sides

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (self._problem.space.scale(points) * self._sides)[:, self._varying]

    def image(self, points: np.ndarray, shift: tuple[int, ...] = (0, 0)) -> np.ndarray:
        """The survey's layers at each point, (m, layers), brightness first; none without one."""
        if self._problem.survey is None:
            return np.zeros((len(points), 0))
        layers = self._problem.layers
        pixels = (layers.pixels(points) + shift).T
        read = (
            ndimage.map_coordinates(one, pixels, order=1, mode="nearest") for one in layers.levels
        )
        return np.column_stack(list(read))

    def explained(self, points: np.ndarray, scores: np.ndarray, shift: tuple[int, ...]) -> float:
        """The share of the differences between neighbours that the image explains, less chance."""
        image, near = self.image(points, shift), nearest_others(self(points), 3)
        if not image.any() or len(points) < 4 * image.shape[1]:
            return 0.0
        changes, seen = (one - one[near].mean(axis=1) for one in (scores, image))
        fitted = seen @ np.linalg.lstsq(seen, changes)[0]
        share = np.square(fitted).sum() / (np.square(changes).sum() or 1)
        return max(0.0, float(share) - 3 * image.shape[1] / len(points))

    def alignment(self, points: np.ndarray, scores: np.ndarray) -> tuple[int, ...]:
        """The shift of the image that best explains the scores that were measured at points."""
        shifts = SHIFTS if self._problem.survey else SHIFTS[:1]

        def cost(shift: tuple[int, ...]) -> float:
            left = 1 - self.explained(points, scores, shift)
            return len(points) * np.log(left) + DOUBT * any(shift)

        return min(shifts, key=cost)
