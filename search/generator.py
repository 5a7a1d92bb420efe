"""`Search` as a gest-api generator, for Xopt and other drivers of that standard."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from gest_api.generator import Generator
from gest_api.vocs import (
    VOCS,
    BoundsConstraint,
    ContextualVariable,
    ContinuousVariable,
    DiscreteVariable,
    ExploreObjective,
    GreaterThanConstraint,
    LessThanConstraint,
    MinimizeObjective,
)

from .choice import Exhausted
from .constraints import Constraint
from .limits import check_size
from .search import Search
from .spaces import Box, Pool, Space

if TYPE_CHECKING:
    import pandas as pd


class SearchGenerator(Generator):
    """Suggests points for a VOCS. Other keywords, such as `strategy` and `seed`, go to `Search`.

    The default strategy is `map` to explore, and `pareto` for several objectives.
    """

    def __init__(self, vocs: VOCS, **options: Any) -> None:
        super().__init__(vocs)
        self.vocs, self._options = vocs, options
        self._levels = {
            name: _levels(variable)
            for name, variable in vocs.variables.items()
            if isinstance(variable, DiscreteVariable)
        }
        self._results: list[dict[str, Any]] = []
        self._pending: list[np.ndarray] = []

        goals = vocs.objectives
        down = [name for name, goal in goals.items() if isinstance(goal, MinimizeObjective)]
        if any(isinstance(goal, ExploreObjective) for goal in goals.values()):
            options = {"strategy": "map"} | options
        elif len(goals) > 1:
            options = {"strategy": "pareto"} | options
        limits = [_constraint(name, limit) for name, limit in vocs.constraints.items()]
        options = options | {"constraints": [*limits, *options.get("constraints", ())]}
        self.search = Search(
            self._space(),
            maximize=[name for name in goals if name not in down],
            minimize=down,
            **options,
        )
        """The search itself, for its `regions()`, `predict()` and `marks()`."""

    def _validate_vocs(self, vocs: VOCS) -> None:
        if not vocs.objectives:
            raise ValueError("The VOCS needs an objective.")
        for name, variable in vocs.variables.items():
            if isinstance(variable, ContextualVariable):
                raise ValueError(f"{name!r} is contextual; give it a range, or make it a constant.")

    def suggest(self, num_points: int | None = None) -> list[dict[str, Any]]:
        """New points, one by default. They are not suggested again while they await results."""
        points = []
        try:
            for _ in range(1 if num_points is None else num_points):
                points.append(self.search.ask().point)
        except Exhausted as error:
            for point in points:
                self.search.withdraw(point)
            raise ValueError(f"Only {len(points)} candidates are left.") from error
        self._pending += points
        constants = {name: constant.value for name, constant in self.vocs.constants.items()}
        return [self._inputs(point) | constants for point in points]

    def ingest(self, results: list[dict[str, Any]]) -> None:
        """Take results, suggested or not. An output that is missing or NaN has failed."""
        for result in results:
            point = self._point(result)
            self.search.tell(point, {name: result.get(name) for name in self.vocs.output_names})
            self._results.append(dict(result))
            self._pending = [p for p in self._pending if not np.array_equal(p, point)]

    def add_data(self, data: "pd.DataFrame | None") -> None:
        """Take a table of earlier results, as Xopt passes on those it is created with."""
        if data is not None:
            self.ingest([dict(row) for _, row in data.iterrows()])

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy it, as Xopt does, by telling a new search the same things."""
        twin = type(self)(self.vocs.model_copy(deep=True), **self._options)
        twin.ingest(self._results)
        for point in self._pending:
            twin.search.expect(point)
        twin._pending = list(self._pending)
        return twin

    def _space(self) -> Space:
        variables = self.vocs.variables
        ranges = {n: v.domain for n, v in variables.items() if isinstance(v, ContinuousVariable)}
        if ranges:
            # Beside continuous axes, a discrete one is stepped through by the index of its value.
            ranges |= {n: (0, max(len(v) - 1, 0.5)) for n, v in self._levels.items()}
            return Box({name: ranges[name] for name in variables}, dict.fromkeys(self._levels, 1))
        codes = [self._codes(name) for name in variables]
        check_size(int(np.prod([len(axis) for axis in codes], dtype=float)), len(codes))
        points = np.column_stack([axis.ravel() for axis in np.meshgrid(*codes)])
        words = {n: list(map(str, v)) for n, v in self._levels.items() if not _numeric(v)}
        return Pool(points, list(variables), words)

    def _codes(self, name: str) -> list[float]:
        """What stands for each value of a discrete variable in the search's space."""
        levels = self._levels[name]
        if _numeric(levels) and len(self._levels) == len(self.vocs.variables):
            return levels
        return list(range(len(levels)))

    def _inputs(self, point: np.ndarray) -> dict[str, Any]:
        inputs = dict(zip(self.vocs.variables, point.tolist(), strict=True))
        for name, levels in self._levels.items():
            inputs[name] = levels[self._codes(name).index(inputs[name])]
        return inputs

    def _point(self, result: dict[str, Any]) -> np.ndarray:
        if missing := [name for name in self.vocs.variables if name not in result]:
            raise ValueError(f"A result lacks the variable {missing[0]!r}.")
        inputs = {name: result[name] for name in self.vocs.variables}
        for name, levels in self._levels.items():
            if inputs[name] not in levels:
                raise ValueError(f"{name!r} must be one of {levels}, not {inputs[name]!r}.")
            inputs[name] = self._codes(name)[levels.index(inputs[name])]
        return np.array(list(inputs.values()), dtype=float)


def _numeric(values: list[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def _levels(variable: DiscreteVariable) -> list[Any]:
    """The values in an order that is the same in every process."""
    values = list(variable.values)
    return sorted(values) if _numeric(values) else sorted(values, key=str)


def _constraint(name: str, limit: object) -> Constraint:
    match limit:
        case LessThanConstraint(value=below):
            return Constraint(feature=name, below=below)
        case GreaterThanConstraint(value=above):
            return Constraint(feature=name, above=above)
        case BoundsConstraint(range=[above, below]):
            return Constraint(feature=name, above=above, below=below)
    raise ValueError(f"The constraint on {name!r} is of an unknown kind: {limit!r}.")
