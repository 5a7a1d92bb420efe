"""Where points lie, as the models of the whole cube see them."""

import numpy as np

from ..problem import Problem
from ..spaces import Grid


class Places:
    """Puts points on the unit cube, stretched so that the pixels of a grid are square."""

    def __init__(self, problem: Problem) -> None:
        self._space = space = problem.space
        self.sides = np.ones(space.scale(space.low[None]).shape[1])
        counts = None
        if isinstance(space, Grid) and not space.categories:
            counts = np.array([len(axis) for axis in space.axes.values()])
        elif space.candidates is not None and space.candidates.lattice is not None:
            counts = space.candidates.lattice.max(axis=0) + 1
        if counts is not None and counts.max() > 1:
            self.sides = (counts - 1) / (counts.max() - 1)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self._space.scale(points) * self.sides
