"""`Search` as a gest-api generator, for Xopt and other drivers of that standard."""

import math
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
from .limits import MAX_CANDIDATES
from .search import Search
from .spaces import Box, Space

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
        self._whole = [name for name, one in vocs.variables.items() if _is_whole(name, one.dtype)]
        self._results: list[tuple[dict[str, Any], np.ndarray | None]] = []
        """Each result, with the suggestion that it settled."""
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
            point, search = self._point(result), self.search
            pending = np.reshape(self._pending, (-1, len(point)))
            found = search.space.answered(point, pending, search.evidence().points)
            self._tell(result, None if found is None else pending[found])
            if found is not None:
                del self._pending[found]

    def _tell(self, result: dict[str, Any], planned: np.ndarray | None) -> None:
        values = {name: result.get(name) for name in self.vocs.output_names}
        self.search.tell(self._point(result), values, planned=planned)
        self._results.append((dict(result), planned))

    def add_data(self, data: "pd.DataFrame | None") -> None:
        """Take a table of earlier results, as Xopt passes on those it is created with."""
        if data is not None:
            self.ingest([dict(row) for _, row in data.iterrows()])

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy it, as Xopt does, by telling a new search the same things."""
        twin = type(self)(self.vocs.model_copy(deep=True), **self._options)
        for result, planned in self._results:
            twin._tell(result, planned)
        for point in self._pending:
            twin.search.expect(point)
        twin._pending = list(self._pending)
        return twin

    def _space(self) -> Space:
        axes, steps, labels = {}, {}, {}
        for name, variable in self.vocs.variables.items():
            if isinstance(variable, ContinuousVariable):
                axes[name] = low, high = variable.domain
                if name in self._whole:
                    first, last = math.ceil(low), math.floor(high)
                    if first > last:
                        raise ValueError(f"{name!r} is an integer, but {axes[name]} holds none.")
                    axes[name] = (first, last) if first < last else {first}
                    steps |= {name: 1} if first < last else {}
            elif _numeric(levels := self._levels[name]):
                axes[name] = set(levels)
            else:
                axes[name], labels[name] = set(range(len(levels))), list(map(str, levels))
        counts = {name: axes[name][1] - axes[name][0] + 1 for name in steps}
        if math.prod(counts.values()) > MAX_CANDIDATES / len(axes):
            del steps[max(counts, key=lambda name: counts[name])]  # too many to list; it is rounded
        return Box(axes, steps, labels)

    def _inputs(self, point: np.ndarray) -> dict[str, Any]:
        inputs = dict(zip(self.vocs.variables, point.tolist(), strict=True))
        for name, value in inputs.items():
            if levels := self._levels.get(name):
                inputs[name] = levels[levels.index(value) if _numeric(levels) else int(value)]
            elif name in self._whole:
                inputs[name] = round(value)
        return inputs

    def _point(self, result: dict[str, Any]) -> np.ndarray:
        if missing := [name for name in self.vocs.variables if name not in result]:
            raise ValueError(f"A result lacks the variable {missing[0]!r}.")
        inputs = {name: result[name] for name in self.vocs.variables}
        for name, levels in self._levels.items():
            if _numeric(levels):
                continue
            if inputs[name] not in levels:
                raise ValueError(f"{name!r} must be one of {levels}, not {inputs[name]!r}.")
            inputs[name] = levels.index(inputs[name])
        return np.array(list(inputs.values()), dtype=float)


def _is_whole(name: str, dtype: Any) -> bool:
    """Whether a variable's `dtype` is one of integers. Refuses one of arrays."""
    try:
        kind = np.dtype(dtype)
    except TypeError:
        raise ValueError(f"{name!r} has the dtype {dtype!r}; use int or float.") from None
    if kind.shape:
        raise ValueError(f"{name!r} is an array; give each of its elements a variable.")
    return kind.kind in "iub"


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
