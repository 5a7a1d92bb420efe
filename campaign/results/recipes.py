"""The findings of a campaign of recipes: the results ranked, what is untried, and what matters."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel

from ...common.axis import Axis, written
from ..store.columns import NOTE, bound_column
from ..store.reader import MEASURED, StoreReader
from ..suggestions import answers, suggestion_ids
from .front import unbeaten

if TYPE_CHECKING:
    from ..follow import Follower

LENGTHS = {"nm", "um", "µm", "μm", "micron", "microns", "mm", "cm", "m"}
UNTRIED = 10
SPREAD = 4096
"""How many even points stand for the candidates where a range is continuous."""
APART = 0.05
"""Of those, two that differ by less than this share of every range are one recipe."""
AT_ONCE = 8192
SIMILAR = 5
LEVELS = 12
"""An input with more values than this is cut into as many groups of equal size."""


class Result(BaseModel):
    """One measurement of a recipe."""

    rank: int | None
    """From 1, by the first objective. None if it does not count."""
    step: int
    suggestion: int | None = None
    """The id of the suggestion that it answers."""
    inputs: dict[str, str]
    """The recipe as a person would write it."""
    values: dict[str, float | None]
    lower_bounds: list[str]
    replicates: list[int]
    """The steps that count and have this very recipe, if there are several."""
    mean: float | None
    """The first objective's mean over the `replicates`."""
    note: str
    not_counted: str
    """Why it has no rank."""


class Prediction(BaseModel):
    """The model's value for a recipe, and the likely range of one measurement of it."""

    value: float
    interval: tuple[float, float]


class Untried(BaseModel):
    """A candidate that has no result."""

    point: list[float]
    inputs: dict[str, str]
    predicted: dict[str, Prediction]
    suggestion: int | None
    """Its id, if it has been suggested and awaits its result."""
    remarks: dict[str, str]
    """Its cells in the table's columns that are not inputs, such as a name."""


class Effect(BaseModel):
    """An objective's mean prediction over the candidates, at each level of one input."""

    feature: str
    input: str
    levels: list[float]
    """Ascending; for a category, its code."""
    predicted: list[float]
    size: float
    """The highest of `predicted` less the lowest."""
    best: str
    """The level with the best of them, as a person would write it."""


def is_recipes(reader: StoreReader) -> bool:
    """Whether a person does the measuring, and the inputs are not positions on a sample."""
    positions = all(
        not axis.categories and (axis.units in LENGTHS or axis.name.lower() in ("x", "y", "z"))
        for axis in reader.inputs
    )
    by_hand = reader.attrs.get("identity", {}).get("source") == "a person"
    return by_hand and bool(reader.objectives) and not positions


def rank_results(
    reader: StoreReader, sound: np.ndarray, rejected: Mapping[int, str]
) -> list[Result]:
    """Every step: the `sound` ones from the best to the worst, and then the others in order."""
    name, sign = next(iter(reader.objectives.items()))
    names = list(dict.fromkeys([*reader.objectives, *reader.features]))
    values = {one: reader.column(one) for one in names}
    bounds = {one: reader.column(bound_column(one)) for one in names}
    notes = reader.column(NOTE).tolist() if NOTE in reader.arrays else [""] * reader.count
    ids = suggestion_ids(reader, 0, reader.count)
    problems, inputs = reader.column("problem").tolist(), reader.inputs
    recipes = [
        written(inputs, point) if np.isfinite(point).all() else {} for point in reader.points()
    ]
    best_first = sound[np.argsort(-sign * values[name][sound], kind="stable")].tolist()
    ranks = {step: rank for rank, step in enumerate(best_first, 1)}
    alike = defaultdict(list)
    for step in sound.tolist():
        alike[tuple(recipes[step].values())].append(step)

    def why_not(step: int) -> str:
        if reader.status[step] == MEASURED:
            return "not worked out yet"
        return rejected.get(step) or problems[step] or "failed"

    def result(step: int) -> Result:
        twins = alike[tuple(recipes[step].values())] if step in ranks else []
        row = {one: float(column[step]) for one, column in values.items()}
        return Result(
            rank=ranks.get(step),
            step=step,
            suggestion=None if np.isnan(ids[step]) else int(ids[step]),
            inputs=recipes[step],
            values={one: value if np.isfinite(value) else None for one, value in row.items()},
            lower_bounds=[one for one in names if bounds[one][step]],
            replicates=twins if len(twins) > 1 else [],
            mean=float(values[name][twins].mean()) if len(twins) > 1 else None,
            note=notes[step],
            not_counted="" if step in ranks else why_not(step),
        )

    rest = (step for step in range(reader.count) if step not in ranks)
    return [result(step) for step in (*best_first, *rest)]


class Forecast:
    """What the model predicts of every outcome, at every candidate."""

    def __init__(self, follower: "Follower", sound: np.ndarray) -> None:
        self._follower, search = follower, follower.search
        self._inputs, self._signs = follower.plan.inputs, follower.reader.objectives
        candidates, rng = search.space.candidates, np.random.default_rng(0)
        self._points = search.space.spread(SPREAD, rng) if candidates is None else candidates.points
        parts = np.array_split(self._points, -(-len(self._points) // AT_ONCE))
        self._mean: dict[str, np.ndarray] = {}
        self._range: dict[str, np.ndarray] = {}
        for name in search.problem.outcomes:
            mean, sd = np.hstack([search.predict(part, name, noise=False) for part in parts])
            self._mean[name], self._range[name] = mean, self._likely_range(name, mean, sd, sound)
        self._known = all(np.isfinite(self._mean[name]).all() for name in self._signs)

    def _likely_range(
        self, name: str, mean: np.ndarray, sd: np.ndarray, sound: np.ndarray
    ) -> np.ndarray:
        """Where a measurement may fall, (candidates, 2), given how far results lie from the model.

        It takes in the results of the most similar recipes, since the highest predictions tend to
        be too high. It does not cross zero unless a result or the prediction does.
        """
        search = self._follower.search
        evidence, signs = search.evidence(), search.problem.outcomes
        rows = np.concatenate([np.arange(evidence.warm), evidence.warm + sound])
        values = signs[name] * evidence.values[rows, list(signs).index(name)]
        misses = values - search.predict(evidence.points[rows], name)[0] if len(rows) else values
        scatter = np.sqrt(np.nansum(misses**2) / max(1, np.isfinite(misses).sum()))
        half = 1.96 * np.hypot(sd, scatter)
        floor = np.where((mean < 0) | (values < 0).any(), -np.inf, 0)
        ceiling = np.where((mean >= 0) | (values > 0).any(), np.inf, 0)
        ends = np.column_stack([np.maximum(mean - half, floor), np.minimum(mean + half, ceiling)])
        if len(rows):
            ends = np.column_stack([ends, self._similar(evidence.points[rows], values)])
        return np.column_stack([np.fmin.reduce(ends, axis=1), np.fmax.reduce(ends, axis=1)])

    def _similar(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each candidate, the nearest results; if it has an untried category, the extremes."""
        from ...search.spaces import Candidates

        space = self._follower.search.space
        similar = values[Candidates(space, points).closest(space.scale(self._points), SIMILAR)]
        new = np.zeros(len(similar), dtype=bool)
        for column in (n for n, axis in enumerate(self._inputs) if axis.categories):
            new |= ~np.isin(self._points[:, column], points[:, column])
        extremes = [np.fmin.reduce(values), np.fmax.reduce(values)]
        return np.column_stack([similar, np.where(new[:, None], extremes, np.nan)])

    def untried(self) -> list[Untried]:
        """The best predicted; of several objectives, spread along their predicted front."""
        if not self._known:
            return []
        search = self._follower.search
        suggested = answers(self._follower.reader, self._follower.events)
        answered = [one.point for one, step in suggested.values() if step is not None]
        evidence = search.evidence()
        tried = np.vstack([evidence.points, evidence.planned, *answered])
        pending = {label: one.point for label, (one, step) in suggested.items() if step is None}

        def describe(row: int) -> Untried:
            point = self._points[row]
            there = (n for n, one in pending.items() if search.space.same(np.array(one), point))
            return Untried(
                point=point.tolist(),
                inputs=written(self._inputs, point),
                predicted={name: self._prediction(name, row) for name in self._signs},
                suggestion=next(there, None),
                remarks=self._follower.plan.remarks_on(search.space.index(point)),
            )

        return [describe(row) for row in self._choose(self._allowed(), tried)]

    def _prediction(self, name: str, row: int) -> Prediction:
        return Prediction(value=self._mean[name][row], interval=tuple(self._range[name][row]))

    def _allowed(self) -> np.ndarray:
        """The rows that are not excluded, nor predicted to break a constraint."""
        search = self._follower.search
        allowed = ~search.excluded(self._points)
        for limit in search.problem.constraints:
            predicted = self._mean[str(limit.feature)]
            allowed &= limit.met_by(predicted) | np.isnan(predicted)
        return np.flatnonzero(allowed)

    def _choose(self, rows: np.ndarray, tried: np.ndarray) -> list[int]:
        candidates = self._follower.search.space.candidates
        if candidates is not None:
            rows = rows[~candidates.among(tried)[rows]]
        merits = np.column_stack([s * self._mean[name][rows] for name, s in self._signs.items()])
        if len(self._signs) > 1:
            rows = rows[unbeaten(merits)]
            rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), UNTRIED)).round().astype(int)]
        else:
            rows = rows[np.argsort(-merits[:, 0], kind="stable")]
        if candidates is not None:
            return rows[:UNTRIED].tolist()
        scale = self._follower.search.space.scale
        taken, chosen = scale(tried), []
        for row, place in zip(rows.tolist(), scale(self._points[rows]), strict=True):
            if len(chosen) < UNTRIED and (np.abs(taken - place).max(axis=1) >= APART).all():
                taken = np.vstack([taken, place])
                chosen.append(row)
        return chosen

    def effects(self) -> list[Effect]:
        """For each objective, the inputs that vary, from the largest effect to the smallest."""
        if not self._known:
            return []
        grouped = [
            (axis, *_levels(axis, column))
            for axis, column in zip(self._inputs, self._points.T, strict=True)
            if np.ptp(column)
        ]
        effects = []
        for name in self._signs:
            own = (self._effect(name, *group) for group in grouped)
            effects += sorted(own, key=lambda effect: -effect.size)
        return effects

    def _effect(self, name: str, axis: Axis, levels: np.ndarray, groups: np.ndarray) -> Effect:
        means = np.bincount(groups, self._mean[name]) / np.bincount(groups)
        return Effect(
            feature=name,
            input=axis.name,
            levels=levels.tolist(),
            predicted=means.tolist(),
            size=np.ptp(means),
            best=axis.show(levels[np.argmax(self._signs[name] * means)]),
        )


def _levels(axis: Axis, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An input's levels, each a value that it takes, and the level of each candidate."""
    levels, groups = np.unique(column, return_inverse=True)
    if axis.categories or len(levels) <= LEVELS:
        return levels, groups
    below = np.searchsorted(np.sort(column), column)
    kept, groups = np.unique(below * LEVELS // len(column), return_inverse=True)
    middles = [np.quantile(column[groups == n], 0.5, method="lower") for n in range(len(kept))]
    return np.array(middles), groups
