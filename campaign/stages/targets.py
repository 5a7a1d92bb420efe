"""The points that a follow-up stage measures."""

import math
from pathlib import Path

import numpy as np

from ...common.axis import Axis
from ...instruments.layout import within
from ...search import MAX_BUDGET, Constraint, Pool, Search
from ...search.constraints import Sums
from ...spectra.files.text import read_text
from ..config.stages import StageSettings
from ..manual.tables import Table
from ..plan import Plan
from ..store.stages import Targets

MAX_TABLE_BYTES = 2_000_000


def peaks(stage: StageSettings, search: Search, follows: str) -> np.ndarray:
    """The places that a stage follows up, (places, inputs), numbered as the findings are."""
    if follows == "region":  # Further summits on one plateau are the same region.
        found = [one for number, one in enumerate(search.regions()) if one.plateau == number]
    else:
        found = search.components()
    return np.reshape([one.peak for one in found[: stage.top]], (-1, len(search.space.names)))


def grid_shape(stage: StageSettings) -> dict[str, int]:
    """How many points a whole grid has along each of its axes."""
    steps = {name: size / stage.steps[name] for name, size in (stage.size or {}).items()}
    return {name: math.floor(min(count, 1e18) + 1e-9) + 1 for name, count in steps.items()}


def grid_around(stage: StageSettings, plan: Plan, peak: np.ndarray, place: int) -> Targets:
    """A grid through a peak, the first axis fastest, less the points that may not be measured."""
    shape, lines = grid_shape(stage), []
    for axis, centre in zip(plan.inputs, peak, strict=True):
        count = shape.get(axis.name, 1)
        line = centre + (np.arange(count) - (count - 1) // 2) * stage.steps.get(axis.name, 0)
        line = line[within(line, axis.low, axis.high)]
        lines.append(line.clip(axis.low, axis.high))
    mesh = np.meshgrid(*lines, indexing="ij")
    points = on_recorded(plan, np.column_stack([one.ravel(order="F") for one in mesh]))
    points = points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
    points = points[allowed(plan, points)]
    return Targets(points, np.full(len(points), place))


def read_points(table: Path, inputs: list[Axis]) -> np.ndarray:
    """A table's points, (rows, inputs). One past the limits is refused."""
    if not table.is_file():
        raise FileNotFoundError(f"there is no table {table}; its path is relative to the file")
    limit = f"a table may hold {MAX_BUDGET:,} points in {MAX_TABLE_BYTES / 1e6:g} MB"
    if table.stat().st_size > MAX_TABLE_BYTES or len(read_text(table)) > MAX_TABLE_BYTES:
        raise ValueError(f"{table} is too large: {limit}. Split it among several stages.")
    read = Table(table)
    if len(read.frame) > MAX_BUDGET:
        raise ValueError(
            f"{table} has {len(read.frame):,} rows: {limit}. Split it among several stages."
        )
    for axis in inputs:
        if (empty := np.flatnonzero(read.column(axis.name).isna())).size:
            raise ValueError(f"{table}: data row {empty[0] + 1} has no {axis.name}. Fill it in.")
    return read.points(inputs)


def on_recorded(plan: Plan, points: np.ndarray) -> np.ndarray:
    """On a recorded map, which has spectra nowhere else, its nearest positions."""
    if "candidates" not in plan.arrays or not len(points):
        return points
    return Pool(plan.arrays["candidates"]).snap(points)


def obstacles(plan: Plan, points: np.ndarray) -> dict[str, np.ndarray]:
    """Each reason why the campaign may not measure somewhere, with a mask of those points."""
    names = [axis.name for axis in plan.inputs]
    found = {
        f"outside the range of {axis.name}, {axis.low:g} to {axis.high:g}": ~within(
            column, axis.low, axis.high
        )
        for axis, column in zip(plan.inputs, points.T, strict=True)
    }
    if area := plan.area:
        found["outside the instrument's `area`"] = ~area.holds(points, names)
    limits = [Constraint.model_validate(one) for one in plan.options["constraints"]]
    return found | {"outside the `constraints`": ~Sums(limits, names).hold(points)}


def allowed(plan: Plan, points: np.ndarray) -> np.ndarray:
    """Which points the campaign may measure."""
    return ~np.any(list(obstacles(plan, points).values()), axis=0)
