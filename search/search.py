"""The search: ask for a point, tell it the result, and read what it has found."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .choice import interest
from .constraints import Constraint, Sums
from .engine import Engine
from .fitters import Arrays
from .gate import GateSettings
from .ledger import Ledger, Pick
from .limits import check_measurements
from .model import ModelSettings
from .problem import Problem, Value
from .regions import Region, survey_regions
from .spaces import Space
from .strategies import DEFAULT_STRATEGY, STRATEGIES, Strategy
from .survey import Survey
from .threads import one_thread
from .travel import Travel
from .view import View

Block = Mapping[str, Any]
Names = str | Sequence[str] | None


def _objectives(maximize: Names, minimize: Names, strategy: Strategy) -> dict[str, float]:
    up, down = (
        [names] if isinstance(names, str) else names or [] for names in (maximize, minimize)
    )
    signs = dict.fromkeys(up, 1.0) | dict.fromkeys(down, -1.0)
    if len(signs) < len(up) + len(down):
        raise ValueError("An outcome is named twice in `maximize` and `minimize`.")
    if len(signs) > 1 and not strategy.several:
        raise ValueError("This strategy takes one objective. For several, use strategy: pareto.")
    return signs or {"value": 1.0}


class Search(Ledger):
    """Chooses where to measure. Its picks are a function of its settings and what it was told.

    To resume, make the same `Search` and repeat every call but `ask`, in the same order.
    """

    def __init__(
        self,
        space: Space,
        strategy: str | Block | Strategy = DEFAULT_STRATEGY,
        seed: int = 0,
        budget: int = 200,
        initial: int | None = None,
        *,
        maximize: Names = None,
        minimize: Names = None,
        constraints: Iterable[Constraint | Block] = (),
        model: ModelSettings | Block | None = None,
        gate: GateSettings | Block | None = None,
        travel: Travel | Block | None = None,
        survey: Survey | None = None,
    ) -> None:
        if not isinstance(space, Space):
            raise ValueError("A search needs a Grid, Box or Pool. For a table, use Pool(points).")
        if seed < 0 or budget < 1 or (initial or 0) < 0:
            raise ValueError("`budget` must be at least 1, and `seed` and `initial` at least 0.")
        check_measurements(budget)
        self.strategy = STRATEGIES.build(strategy)
        limits = [Constraint.model_validate(constraint) for constraint in constraints]
        space = space.restricted(Sums(limits, space.names))
        chosen = ModelSettings.model_validate(model or {})
        changes = {name: getattr(chosen, name) for name in chosen.model_fields_set}
        problem = Problem(
            space=space,
            objectives=_objectives(maximize, minimize, self.strategy),
            limits=tuple(limit for limit in limits if limit.feature is not None),
            model=self.strategy.model(space, survey).model_copy(update=changes),
            gate=GateSettings.model_validate(gate or {}),
            travel=None if travel is None else Travel.model_validate(travel),
            survey=survey,
            seed=seed,
            budget=budget,
            initial=self.strategy.initial(space, budget) if initial is None else initial,
        )
        check_measurements(problem.initial)
        super().__init__(problem)
        self._engine = Engine(problem, self.strategy, self._record)
        self._lock = threading.RLock()

    @contextmanager
    def _working(self) -> Iterator[Engine]:
        with self._lock, one_thread():
            yield self._engine

    @contextmanager
    def _settled(self) -> Iterator[View]:
        """The view of the results alone, without the points under way."""
        with self._working() as engine:
            yield engine.view(self._pending[:0])

    @property
    def initial(self) -> int:
        """The size of the initial design, less any earlier results."""
        return min(self._engine.initial, self.problem.budget)

    def warm_start(
        self, points: ArrayLike, values: Iterable[Value] | Mapping[str, ArrayLike]
    ) -> None:
        super().warm_start(points, values)
        self._engine = Engine(self.problem, self.strategy, self._record)

    def ask(self) -> Pick:
        """The next point to measure. It is pending until told, so asking again gives another."""
        with self._working() as engine:
            wanted = [p for p in self._requests if not self.space.same(self._pending, p).any()]
            point, reason = (wanted[0], "requested") if wanted else engine.pick(self._pending)
            self.expect(point)
            return Pick(point.copy(), self.space.index(point), reason)

    @property
    def refit_due(self) -> bool:
        """Whether the next `ask` would refit the model."""
        return self._engine.modelling(self._pending) and not self._engine.fitted

    def refit(self) -> None:
        """Bring the model up to date now, rather than in `ask`."""
        with self._working() as engine:
            engine.view(self._pending).outcomes  # noqa: B018

    @property
    def filter_due(self) -> bool:
        """Whether the next `ask` would work out the region of interest."""
        return self._engine.modelling(self._pending) and not self._engine.filtered(self._pending)

    def filter(self) -> int:
        """Work out the region of interest now, and count the open candidates in it."""
        with self._working() as engine:
            return len(engine.shortlist(self._pending))

    def prepare(self) -> None:
        """Between `ask` and `tell`, in any thread: do the next step's refit ahead of time."""
        with self._working() as engine:
            if engine.modelling(self._pending):
                engine.prepare()

    def checkpoint(self) -> tuple[int, Arrays] | None:
        """The step of the last refit and its state, which `restore` takes to resume sooner."""
        with self._lock:
            return self._engine.refits.checkpoint()

    def restore(self, step: int, arrays: Arrays) -> None:
        """Adopt a checkpoint, once `step` results were told. One that does not fit is ignored."""
        with self._lock:
            self._engine.refits.restore(step, arrays)

    def _regions(self) -> tuple[list[Region], float]:
        with self._settled() as view:
            if "regions" not in view.memo:
                view.memo["regions"] = survey_regions(view) if view.ready else ([], 1.0)
            return view.memo["regions"]

    def regions(self) -> list[Region]:
        """The distinct good regions of the (first) objective, best first."""
        return list(self._regions()[0])

    def unfound(self) -> float:
        """The chance that some region has no measurement near its summit yet."""
        return self._regions()[1]

    def predict(
        self, points: ArrayLike, outcome: str | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of an outcome (the first objective); NaN if unknown."""
        table, signs = self.space.check(points), self.problem.outcomes
        name = outcome or next(iter(signs))
        if name not in signs:
            raise ValueError(f"{name!r} is not modelled. The outcomes are {list(signs)}.")
        with self._settled() as view:
            if (belief := view.outcomes.get(name)) is None:
                return np.full(len(table), np.nan), np.full(len(table), np.nan)
            (mean, sd), inverse = belief.at(table), belief.warp.inverse
            return signs[name] * inverse(mean), (inverse(mean + sd) - inverse(mean - sd)) / 2

    def view(self, points: ArrayLike) -> dict[str, np.ndarray]:
        """Layers to draw: `mean`, `sd`, `interest`, and `gate` (0 closed to 1 open) if at work."""
        table = self.space.check(points)
        mean, sd = self.predict(table)
        layers = {"mean": mean, "sd": sd, "interest": np.ones(len(table), dtype=bool)}
        with self._settled() as view:
            if view.ready:
                layers["interest"] = interest(self.strategy, view)[view.candidates.nearest(table)]
            if (side := view.side(table)) is not None:
                layers["gate"] = (side > 0).astype(float)
            elif (sound := view.sound(table)) is not None:
                layers["gate"] = sound
        return layers

    def rejected(self) -> np.ndarray:
        """The steps that the gate keeps out of the model: voted bad, or like those that were."""
        with self._working():
            evidence = self._record.evidence()
            return np.flatnonzero(self.problem.gate.rejected(evidence)) - evidence.warm

    def best_value(self) -> float:
        """The first objective's best result that counts and meets the constraints; else NaN."""
        with self._working():
            evidence, problem = self._record.evidence(), self.problem
            counts = ~(problem.gate.rejected(evidence) | evidence.struck) & (evidence.votes >= 0)
            values = evidence.values[evidence.warm :, 0]
            values = values[(counts & problem.feasible(evidence.values))[evidence.warm :]]
            return next(iter(problem.objectives.values())) * np.fmax.reduce(values, initial=np.nan)

    def marks(self) -> dict[str, np.ndarray]:
        """Named sets of points that the strategy wants drawn."""
        with self._settled() as view:
            return self.strategy.marks(view) if view.ready else {}
