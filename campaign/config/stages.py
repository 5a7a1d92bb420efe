"""One entry of a campaign file's `then`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from ...common.options import Options
from ...common.spelling import nearest
from ...search import MAX_BUDGET, STRATEGIES, Strategy
from .schedule import Duration

if TYPE_CHECKING:
    AnyStrategy = Strategy
else:
    AnyStrategy = STRATEGIES.field_type()

Found = Literal["regions", "components"]


class StageSettings(Options):
    """A follow-up stage: what to measure once the campaign itself is complete."""

    at: Annotated[Found | Path, Field(union_mode="left_to_right")] | None = None
    """Measure at the best `regions`, at the purest points of the largest `components`, or at the
    points of a table with a column for each axis. With no objective, regions mean components."""
    around: Found | None = None
    """In place of `at`, measure a fine grid around each, or search in it."""
    top: Annotated[int, Field(gt=0, le=100)] = 3
    """How many regions or components to follow up, at most."""
    size: Annotated[dict[str, PositiveFloat], Field(min_length=1)] | None = None
    """The width of the grid along each axis. An axis that is left out stays where the peak is."""
    step: PositiveFloat | dict[str, PositiveFloat] | None = None
    """The spacing of the grid, for all its axes or by axis."""
    budget: Annotated[int, Field(gt=0, le=MAX_BUDGET)] | None = None
    """Search each grid with this many measurements, rather than measure all of it."""
    strategy: AnyStrategy | None = None
    """How to search. By default, as the campaign does."""
    exposure: Duration | None = None
    """Seconds, or such as `2m`. By default, the detector's own."""
    repeats: PositiveInt = 1
    """Measurements at each point, each stored as a row of its own."""
    skip: bool = False
    """Measure no more of this stage. What it has measured is kept."""

    @property
    def kind(self) -> Literal["points", "grid", "search"]:
        return "points" if self.at else "search" if self.budget else "grid"

    @property
    def table(self) -> Path | None:
        return self.at if isinstance(self.at, Path) else None

    @property
    def steps(self) -> dict[str, float]:
        """The spacing along each axis of the grid."""
        if isinstance(self.step, dict):
            return self.step
        return dict.fromkeys(self.size or (), self.step or 0)

    @property
    def definition(self) -> dict[str, Any]:
        """What must not change once the stage has begun. It holds when the folder is moved."""
        written = self.model_dump(mode="json", exclude_none=True, exclude={"skip", "top"})
        written |= {"at": self.table.name} if self.table else {"top": self.top}
        return written | ({"step": self.steps} if self.around else {})

    def follows(self, has_objective: bool) -> Literal["region", "component", "row"]:
        """What each of the stage's places is."""
        if self.table:
            return "row"
        return "region" if has_objective and "regions" in (self.at, self.around) else "component"

    def title(self, has_objective: bool) -> str:
        """What the stage measures, in a few words."""
        one = self.follows(has_objective)
        places = f"the top {self.top} {one}s" if self.top > 1 else f"the top {one}"
        title = f"at the points of {self.table.name}" if self.table else f"at {places}"
        if self.size:
            what = f"a search of {self.budget}" if self.budget else "a grid"
            widths = " by ".join(f"{width:g}" for width in self.size.values())
            steps = " and ".join(f"{step:g}" for step in dict.fromkeys(self.steps.values()))
            title = f"{what} around {places}, {widths} in steps of {steps}"
        times = f", {self.repeats} times" if self.repeats > 1 else ""
        return title + times + (f", {self.exposure:g} s each" if self.exposure else "")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.at is None) == (self.around is None):
            raise ValueError("give `at` or `around`, one of the two")
        if self.table and not self.table.suffix:
            hint = nearest(self.table.name, ["regions", "components"])
            raise ValueError(f"`at` takes regions, components or a table such as points.csv{hint}")
        if self.table and "top" in self.model_fields_set:
            raise ValueError("every row of a table is measured: remove `top`")
        for name in ("size", "step", "budget", "strategy") if self.at else ():
            if getattr(self, name):
                raise ValueError(f"`{name}` belongs with `around`, not with `at`")
        if self.around and not (self.size and self.step):
            raise ValueError("`around` needs `size` and `step`, as in size: {x: 4, y: 4}, step: 1")
        if self.steps.keys() != (self.size or {}).keys():
            raise ValueError("give `step` as one number, or for the same axes as `size`")
        for name, width in (self.size or {}).items():
            if self.steps[name] > width:
                raise ValueError(f"the `step` of {name} is larger than its `size`: make it smaller")
        if self.strategy and not self.budget:
            raise ValueError("a search needs a `budget`: the measurements to make in each grid")
        if self.budget and self.repeats > 1:
            raise ValueError("a search measures each point once: remove `repeats`, or `budget`")
        return self
