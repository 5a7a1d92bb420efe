"""Limits on a measured feature, or on a sum of inputs."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from ..common.options import Options

SUM_TOLERANCE = 1e-6


class Constraint(Options):
    """Keeps a feature, or a sum of inputs, above, below or (sums only) equal to a level."""

    feature: str | None = None
    """The measured feature to limit."""
    sum: tuple[str, ...] | None = None
    """The inputs whose sum is limited."""
    above: float | None = None
    """The lowest value allowed."""
    below: float | None = None
    """The highest value allowed."""
    equals: float | None = None
    """The value a sum must have."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.feature is None) == (not self.sum):
            raise ValueError("A constraint needs either `feature` or `sum`, and not both.")
        if (self.equals is None) == (self.above is None and self.below is None):
            raise ValueError("A constraint needs `above`, `below` or both, or else `equals`.")
        if self.feature is not None and self.equals is not None:
            raise ValueError("A measured feature is never exact: use `above` and `below`.")
        if self.equals is None and self.bounds[0] >= self.bounds[1]:
            raise ValueError(f"Nothing is above {self.above} and below {self.below}.")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest values allowed."""
        if self.equals is not None:
            return self.equals, self.equals
        return (
            -math.inf if self.above is None else self.above,
            math.inf if self.below is None else self.below,
        )

    def met_by(self, values: np.ndarray, slack: np.ndarray | float = 0.0) -> np.ndarray:
        """Which values of the feature or sum meet this constraint, to within `slack`; no NaN."""
        low, high = self.bounds
        return (values >= low - slack) & (values <= high + slack)


class Sums:
    """The constraints on inputs, as `low <= weights @ point <= high`."""

    def __init__(self, constraints: Sequence[Constraint], names: Sequence[str]) -> None:
        self._constraints = [c for c in constraints if c.sum]
        sums = [(c.sum, c.bounds) for c in constraints if c.sum]
        for name in {name for terms, _ in sums for name in terms} - set(names):
            raise ValueError(f"A constraint sums {name!r}; the inputs are {', '.join(names)}.")
        rows = [[terms.count(name) for name in names] for terms, _ in sums]
        self.weights = np.array(rows, dtype=float).reshape(len(sums), len(names))
        self.low, self.high = np.array([bounds for _, bounds in sums]).reshape(-1, 2).T

    def __len__(self) -> int:
        return len(self.weights)

    def hold(self, points: np.ndarray) -> np.ndarray:
        """Which of the (m, inputs) points meet every constraint, to rounding."""
        totals, met = points @ self.weights.T, np.ones(len(points), dtype=bool)
        slack = SUM_TOLERANCE * (np.abs(points) @ self.weights.T)
        for i, constraint in enumerate(self._constraints):
            met &= constraint.met_by(totals[:, i], slack[:, i])
        return met
