"""Several objectives at once, by BoTorch's expected hypervolume improvement."""

from functools import reduce
from typing import ClassVar, Literal

import numpy as np
import torch

from ..view import View
from .base import Strategy
from .ei import Ei

MARGIN = 0.5
"""The hypervolume starts this many standard deviations of the values below the front's worst."""
TERMS = 1_000_000
"""BoTorch is given as many candidates at a time as make about this many terms."""


class Pareto(Strategy):
    """Finds the best trade-offs: the points that no other beats in every objective."""

    kind: Literal["pareto"] = "pareto"
    """Selects this strategy."""

    several: ClassVar[bool] = True

    def interest(self, view: View) -> np.ndarray:
        hopes = np.column_stack([belief.mean + 3 * belief.sd for belief in view.beliefs])
        beaten = np.zeros(len(hopes), dtype=bool)
        for best in view.once(_front)[1]:
            beaten |= (hopes <= best).all(axis=1)
        return ~beaten

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        from botorch.acquisition.multi_objective import ExpectedHypervolumeImprovement
        from botorch.models import ModelList
        from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning

        beliefs, front = view.beliefs, view.once(_front)[1]
        if len(beliefs) == 1:
            return Ei().score(view, where)
        worst = front.min(axis=0) if len(front) else np.array([b.values.min() for b in beliefs])
        corner = view.problem.tensor(worst - MARGIN)
        boxes = FastNondominatedPartitioning(corner, view.problem.tensor(front))
        model = ModelList(*(belief.posterior.as_botorch() for belief in beliefs))
        gain = ExpectedHypervolumeImprovement(model, corner.tolist(), boxes)  # pyright: ignore[reportArgumentType]
        block = 1 + TERMS // (boxes.get_hypercell_bounds().numel() * 2 ** len(beliefs))
        with torch.no_grad():
            gains = [gain(x[:, None]) for x in view.belief.inputs[where].split(block)]
        return torch.cat(gains).clamp_min(0).cpu().numpy()

    def reason(self, view: View, position: int) -> str:
        return (
            f"largest expected gain beyond the {len(view.once(_front)[1])} best trade-offs so far"
        )

    def marks(self, view: View) -> dict[str, np.ndarray]:
        return {"front": view.once(_front)[0]}


def _front(view: View) -> tuple[np.ndarray, np.ndarray]:
    """The unbeaten points, measured or pending, within the constraints and not voted bad."""
    from botorch.utils.multi_objective import is_non_dominated

    rows = reduce(np.intersect1d, [belief.rows for belief in view.beliefs])
    rows = rows[view.feasible[rows] & (view.evidence.votes[rows] >= 0)]
    pending = np.flatnonzero(view.allowed(view.pending) > 0.5) if len(view.pending) else rows[:0]
    columns = [
        belief.values[np.r_[belief.rows.searchsorted(rows), len(belief.rows) + pending]]
        for belief in view.beliefs
    ]
    points = np.vstack([view.evidence.points[rows], view.pending[pending]])
    values = np.column_stack(columns)
    best = is_non_dominated(torch.tensor(values), deduplicate=False).numpy()
    return points[best], values[best]
