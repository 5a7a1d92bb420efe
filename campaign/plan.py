"""Everything needed to build a campaign's `Search`, as plain data that its store keeps.

With it, the report and the live page need no campaign file, no other file and no users' code.
"""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..common.area import Area, area_from
from ..common.axis import Axis
from ..common.scales import Scale
from ..search import MAX_BUDGET, Box, Pool, Search, Space, Survey, Travel
from .budget import Budget
from .store import durable
from .store.columns import SIDE


@dataclass(frozen=True)
class Plan:
    """The space, the options of the search, and the arrays they refer to."""

    inputs: list[Axis]
    options: dict[str, Any]
    """Keyword arguments of `Search`, as JSON."""
    outcomes: list[str]
    """The features that the search is told."""
    noise: str | None = None
    """The feature that gives each measurement's standard deviation."""
    survey_extent: dict[str, tuple[float, float]] | None = None
    travel: dict[str, Any] | None = None
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    """Any of `candidates`, `survey`, `earlier_points`, `earlier_values` and the area's."""
    remarks: dict[str, list[str]] = field(default_factory=dict)
    """The candidates' columns that are not searched over, such as their names and notes."""
    timed: bool = False
    """Whether the budget is a time, so that the search is told how long each step took."""

    def within(self, budget: Budget) -> Self:
        """The same plan for another budget."""
        options = self.options | budget.search_options(self.most_steps)
        return replace(self, options=options, timed=budget.seconds is not None)

    @property
    def most_steps(self) -> int:
        """How many results the search can take, besides the earlier ones."""
        return MAX_BUDGET - len(self.arrays.get("earlier_points", ()))

    def remarks_on(self, row: int | None) -> dict[str, str]:
        """A candidate's remarks by column; blank for a point that is no candidate."""
        return {name: "" if row is None else cells[row] for name, cells in self.remarks.items()}

    @property
    def area(self) -> Area | None:
        """The part of the ranges that the sample fills, if not all."""
        return area_from(self.arrays)

    def space(self) -> Space:
        return self._ranges().within(area) if (area := self.area) else self._ranges()

    def _ranges(self) -> Box | Pool:
        categories = {axis.name: axis.categories for axis in self.inputs if axis.categories}
        scale: dict[str, Scale] = {axis.name: axis.scale for axis in self.inputs}
        if "candidates" in self.arrays:
            return Pool(self.arrays["candidates"], list(scale), categories, scale)
        axes = {a.name: set(a.levels) if a.levels else (a.low, a.high) for a in self.inputs}
        steps = {axis.name: axis.step for axis in self.inputs if axis.step}
        return Box(axes, steps, categories, scale)

    def search(self) -> Search:
        """A search that has been told nothing but the earlier results."""
        extent = self.survey_extent
        search = Search(
            self.space(),
            travel=Travel(**self.travel) if self.travel else None,
            survey=Survey(self.arrays["survey"], extent) if extent else None,
            **self.options,
        )
        if "earlier_points" in self.arrays:
            rows = self.arrays["earlier_values"].tolist()
            values = [dict(zip(self.outcomes, row, strict=True)) for row in rows]
            search.warm_start(self.arrays["earlier_points"], values)
        return search

    def tell(
        self,
        search: Search,
        point: np.ndarray,
        values: Mapping[str, float],
        spectrum: np.ndarray | None,
        lower_bound: bool,
        planned: list[float] | None = None,
        share: float = 1,
        seconds: float | None = None,
    ) -> None:
        """Tell one row. The running campaign and every replay of it do so through here."""
        noise, scout = values.get(self.noise or "", np.nan), self.options.get("scout")
        search.tell(
            point,
            {name: float(values.get(name, np.nan)) for name in self.outcomes},
            None if spectrum is None or np.isnan(spectrum).all() else spectrum,
            noise=float(noise) if noise > 0 else None,
            lower_bound=lower_bound,
            planned=planned,
            exposure=share * scout["full"] if scout else None,
            seconds=seconds if scout and self.timed else None,
        )

    def save(self, store: Path) -> None:
        plain = {name: value for name, value in vars(self).items() if name != "arrays"}
        description = np.array(json.dumps(plain, default=asdict))
        durable.write_arrays(store / SIDE / "plan.npz", {"plan": description, **self.arrays})

    @classmethod
    def load(cls, store: Path) -> Self:
        path = store / SIDE / "plan.npz"
        arrays = _read_arrays(path)
        if arrays is None:
            raise ValueError(f"{path} is missing or damaged. `labscout run FILE` writes it anew.")
        description = json.loads(str(arrays.pop("plan")))
        inputs = [Axis(**axis) for axis in description.pop("inputs")]
        return cls(inputs, arrays=arrays, **description)


def save_checkpoint(store: Path, step: int, state: Mapping[str, np.ndarray]) -> None:
    """Keep the fitter's state, so that a resume replays only the steps since."""
    durable.write_arrays(store / SIDE / "checkpoint.npz", {**state, "_step": np.array(step)})


def load_checkpoint(store: Path) -> tuple[int, dict[str, np.ndarray]] | None:
    """The last checkpoint, if it is sound. A search ignores one of other settings or data."""
    state = _read_arrays(store / SIDE / "checkpoint.npz")
    return None if state is None else (int(state.pop("_step")), state)


def _read_arrays(path: Path) -> dict[str, np.ndarray] | None:
    try:
        with path.open("rb") as file:
            return dict(np.load(file, allow_pickle=False))
    except (FileNotFoundError, ValueError, EOFError, zipfile.BadZipFile):
        return None
