"""Even coverage, whatever the values."""

from typing import ClassVar, Literal

import numpy as np

from ..view import View
from .base import Strategy


class Sobol(Strategy):
    """Follows a scrambled Sobol sequence, then fills the widest gaps."""

    kind: Literal["sobol"] = "sobol"
    """Selects this strategy."""

    several: ClassVar[bool] = True
    needs_objective: ClassVar[bool] = False
    planned: ClassVar[bool] = True

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        return view.gaps(where)

    def reason(self, view: View, position: int) -> str:
        return "farthest from every measurement"
