"""The fixed part of a search: what is looked for, where, and with which model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from .constraints import Constraint
from .gate.settings import GateSettings
from .model.fitter import FitProblem
from .scouting.settings import Scout
from .travel import Travel

Value = float | Mapping[str, float | None] | None


@dataclass(frozen=True, eq=False)
class Problem(FitProblem):
    """What a strategy may know before anything is measured."""

    objectives: dict[str, float]
    """The sign of each objective: 1 to maximise, -1 to minimise."""
    constraints: tuple[Constraint, ...]
    """The constraints on features."""
    gate: GateSettings
    travel: Travel | None
    budget: int
    """The number of (full) measurements planned."""
    initial: int
    """The size of the initial design, before earlier results shorten it."""
    scout: Scout | None = None
    seconds: float = np.inf
    """The budget in time, if the search scouts."""

    def __post_init__(self) -> None:
        names, device = self.space.names, torch.device(self.model.device)
        if self.travel and len(self.travel.speeds) != len(names):
            raise ValueError(f"Travel needs one speed for each of {list(names)}.")
        if self.survey and not set(self.survey.extent) <= set(names):
            raise ValueError(f"The survey's extent must name two of {list(names)}.")
        if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
            raise ValueError(f"PyTorch finds no GPU for device: {device}. Use device: cpu.")

    @cached_property
    def outcomes(self) -> dict[str, float]:
        """The sign of everything modelled: the objectives, then other constrained features."""
        features = [c.feature for c in self.constraints if c.feature is not None]
        return {name: self.objectives.get(name, 1.0) for name in [*self.objectives, *features]}

    def row(self, value: Value) -> np.ndarray:
        """One number per outcome; NaN for any that is None or not finite."""
        if isinstance(value, Mapping):
            for name in self.outcomes.keys() - value.keys():
                raise ValueError(f"No value for {name!r}. Give None if it could not be measured.")
            row = np.array([value[name] for name in self.outcomes], dtype=float)
        elif np.size(value) != 1:  # pyright: ignore[reportArgumentType]
            raise ValueError("A value is one number, or a mapping from outcome to number.")
        else:
            row = np.full(len(self.outcomes), np.array(value, dtype=float).item())
            if len(row) > 1 and np.isfinite(row[0]):
                raise ValueError(f"Give a mapping with a value for each of {list(self.outcomes)}.")
        return np.where(np.isfinite(row), row, np.nan)

    def signed(self, value: Value) -> np.ndarray:
        """One number per outcome, with minimised outcomes negated."""
        return self.row(value) * list(self.outcomes.values())

    def feasible(self, values: np.ndarray) -> np.ndarray:
        """Which rows of signed values, (n, outcomes), meet the constraints on features."""
        signs, met = self.outcomes, np.ones(len(values), dtype=bool)
        for limit in self.constraints:
            name = str(limit.feature)
            met &= limit.met_by(signs[name] * values[:, list(signs).index(name)])
        return met
