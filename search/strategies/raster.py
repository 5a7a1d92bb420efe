"""A plain scan."""

from typing import Literal

import numpy as np

from ..problem import Problem
from .sobol import Sobol


class Raster(Sobol):
    """Scans line by line, the first axis fastest. Continuous axes are divided to fit the budget."""

    kind: Literal["raster"] = "raster"  # pyright: ignore[reportIncompatibleVariableOverride]
    """Selects this strategy."""

    def design(self, problem: Problem, count: int, rng: np.random.Generator) -> np.ndarray:
        return problem.space.scan(problem.budget)
