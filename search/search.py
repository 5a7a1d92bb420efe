"""The search: ask for a point, tell it the result, and read what it has found."""

import copy
import functools
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from .cache import Cache
from .choice import Choice, narrowed
from .constraints import Constraint, Sums
from .cube.cleaning import usable_rows
from .cube.cube import Component, Cube
from .gate.classifier import REJECTED
from .gate.settings import GateSettings
from .history import History, Pick
from .limits import check_components, check_measurements
from .model.fitter import Arrays
from .model.settings import ModelSettings
from .model.survey import Survey
from .model.tiled import MANY
from .problem import Problem, Value
from .regions.assessment import Assessment, Checks, Region
from .scouting.choice import Scouting, first_exposure
from .scouting.settings import Scout
from .spaces import Space
from .strategies import DEFAULT_STRATEGY, STRATEGIES, Strategy
from .travel import Travel

LOOKAHEAD = 512
"""How many planned points are weighed against failures, the gate and the constraints."""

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
    # `Search(space, "sobol")` is told plain values, and with `maximize=[]` spectra alone.
    seeks = strategy.needs_objective or (strategy.planned and maximize is None)
    return signs or ({"value": 1.0} if seeks else {})


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _one_thread() -> Iterator[None]:
    """Run torch and BLAS on one thread.

    The matrices are small, so more threads are slower, and they would make rounding, and with it
    the picks, depend on the number of cores.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        torch.set_num_threads(before)


class Search(History):
    """Chooses where to measure. Its picks are a function of its settings and what it was told.

    To resume, make the same `Search` and repeat every call but `ask`, in the same order.
    """

    def __init__(
        self,
        space: Space,
        strategy: str | Block | Strategy = DEFAULT_STRATEGY,
        seed: int = 0,
        budget: float = 200,
        initial: int | None = None,
        *,
        maximize: Names = None,
        minimize: Names = None,
        constraints: Iterable[Constraint | Block] = (),
        model: ModelSettings | Block | None = None,
        gate: GateSettings | Block | None = None,
        travel: Travel | Block | None = None,
        survey: Survey | None = None,
        scout: Scout | Block | None = None,
        components: int | None = None,
    ) -> None:
        if not isinstance(space, Space):
            raise ValueError("A search needs a Grid, Box or Pool. For a table, use Pool(points).")
        scout = None if scout is None else Scout.model_validate(scout)
        seconds, budget = (budget, scout.measurements(budget)) if scout else (np.inf, int(budget))
        if seed < 0 or budget < 1 or (initial or 0) < 0:
            raise ValueError("`budget` must be at least 1, and `seed` and `initial` at least 0.")
        check_measurements(budget)
        check_components(components)
        self.strategy = STRATEGIES.build(strategy)
        limits = [Constraint.model_validate(constraint) for constraint in constraints]
        space = space.restricted(Sums(limits, space.names))
        chosen = ModelSettings.model_validate(model or {})
        changes = {name: getattr(chosen, name) for name in chosen.model_fields_set}
        problem = Problem(
            space=space,
            objectives=_objectives(maximize, minimize, self.strategy),
            constraints=tuple(limit for limit in limits if limit.feature is not None),
            model=self.strategy.model(space, survey).model_copy(update=changes),
            gate=GateSettings.model_validate(gate or {}),
            travel=None if travel is None else Travel.model_validate(travel),
            survey=survey,
            seed=seed,
            budget=budget,
            initial=self.strategy.initial(space, budget) if initial is None else initial,
            scout=scout,
            seconds=seconds,
        )
        check_measurements(problem.initial)
        super().__init__(problem)
        self._cache = Cache(weakref.proxy(self), self.strategy)  # No cycle keeps its memory held.
        self._lock, self._components = threading.RLock(), components
        self._cube: tuple[object, Cube | None] = None, None
        self._original: Search | None = None

    @contextmanager
    def _working(self) -> Iterator[Cache]:
        """Hold the lock, and work on one thread."""
        with self._lock, _one_thread():
            yield self._cache

    @contextmanager
    def _settled(self) -> Iterator[Choice]:
        """Work with the results alone, without the points under way."""
        with self._working() as cache:
            yield cache.choice(self._pending[:0])

    @property
    def _modelling(self) -> bool:
        """Whether the next pick needs the model."""
        return not self.strategy.planned and self.steps + len(self._pending) >= self._cache.initial

    @property
    def initial(self) -> int:
        """The size of the initial design, less any earlier results."""
        return min(self._cache.initial, self.problem.budget)

    def warm_start(
        self, points: ArrayLike, values: Iterable[Value] | Mapping[str, ArrayLike]
    ) -> None:
        super().warm_start(points, values)
        self._cache = Cache(weakref.proxy(self), self.strategy)

    def ask(self) -> Pick:
        """The next point to measure. It is pending until told, so asking again gives another."""
        with self._working():
            wanted = [p for p in self._requests if not self.space.same(self._pending, p).any()]
            full = self.problem.scout and self.problem.scout.full
            point, reason, exposure = (wanted[0], "requested", full) if wanted else self._pick(full)
            self.expect(point)
            return Pick(point.copy(), self.space.index(point), reason, exposure)

    def _pick(self, full: float | None) -> tuple[np.ndarray, str, float | None]:
        cache, pending = self._cache, self._pending
        scout = None if self.strategy.planned else self.problem.scout
        if not self._modelling:
            step, evidence = self.steps + len(pending), self.evidence()
            left = np.flatnonzero(evidence.open(cache.design, pending))[:LOOKAHEAD]
            if len(planned := cache.design.points[left]):
                if step < cache.initial:
                    exposure = first_exposure(scout) if scout else full
                    return planned[0], f"initial design, {step + 1} of {cache.initial}", exposure
                wanted, failed = np.ones(len(planned), dtype=bool), evidence.failed
                if self.problem.constraints or evidence.votes.any() or failed.any():
                    wanted = narrowed(cache.choice(pending).view, wanted, planned)
                return planned[wanted.argmax()], "next in the planned scan", full
        if scout:
            return Scouting(scout, cache.choice(pending), self.spent, self.overhead).best()
        return *cache.choice(pending).best(), full

    @property
    def refit_due(self) -> bool:
        """Whether the next `ask` would refit the model."""
        return self._modelling and not self._cache.fitted

    def refit(self) -> None:
        """Bring the model up to date now, rather than in `ask`."""
        with self._working() as cache:
            cache.choice(self._pending).view.outcomes  # noqa: B018

    @property
    def filter_due(self) -> bool:
        """Whether the next `ask` would work out the region of interest."""
        return self._modelling and not self._cache.filtered(self._pending)

    def filter(self) -> int:
        """Work out the region of interest now, and count the open candidates in it."""
        with self._working() as cache:
            return len(cache.choice(self._pending).shortlist)

    def prepare(self) -> None:
        """Do the next step's refit ahead of time: between `ask` and `tell`, in any thread."""
        with self._working() as cache:
            if self._modelling:
                cache.prepare()

    def checkpoint(self) -> tuple[int, Arrays] | None:
        """The step of the last refit and its state, which `restore` takes to resume sooner."""
        with self._lock:
            return self._cache.checkpoint()

    def restore(self, step: int, arrays: Arrays) -> None:
        """Adopt a checkpoint, once `step` results were told. One that does not fit is ignored."""
        with self._lock:
            self._cache.restore(step, arrays)

    def for_results(self) -> Self:
        """This search, or for a map of thousands of results a copy that reads them far sooner.

        The copy has `Tiled` posteriors. Only read it, and only until this one is told more.
        """
        if self.steps <= MANY or len(self.space.names) > 2 or self.space.categories:
            return self
        with self._working() as cache:
            other = copy.copy(self)
            other._cache, other._original = cache.tiled(), self  # The cache holds it weakly.
        return other

    def cube(self) -> Cube | None:
        """What the spectra that count say of the whole sample; None if there are none."""
        with self._working() as cache:
            if self._cube[0] != (moment := (self.steps, self.acts)):
                evidence = self.evidence()
                rows = usable_rows(evidence, cache.doubt(evidence) > REJECTED)
                cube = Cube(self.problem, evidence, rows, self._components, _one_thread)
                self._cube = moment, cube if len(rows) else None
            return self._cube[1]

    def components(self) -> list[Component]:
        """The distinct species or phases in the spectra, the largest share first."""
        return list(cube.components) if (cube := self.cube()) else []

    def reconstruct(self, points: ArrayLike) -> np.ndarray:
        """The predicted spectrum at each point, (points, channels)."""
        if (cube := self.cube()) is None:
            raise ValueError("No spectrum counts yet. Tell one: `tell(pick, spectrum=...)`.")
        return cube.reconstruct(points)

    def regions(self) -> list[Region]:
        """The distinct good regions of the (first) objective, best first."""
        with self._settled() as choice:
            return list(choice.view.once(Assessment).regions)

    def unfound(self) -> float:
        """The chance that a region has no result in its cap yet. `checks` gives its least width."""
        with self._settled() as choice:
            return choice.view.once(Assessment).unfound

    def checks(self) -> Checks | None:
        """How far `regions` and `unfound` can be trusted; None until two results differ."""
        with self._settled() as choice:
            return choice.view.once(Assessment).checks

    def predict(
        self, points: ArrayLike, outcome: str | None = None, *, noise: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of an outcome (the first objective); NaN if unknown.

        The deviation is that of a measurement there. Without `noise`, it is that of the mean.
        """
        table, signs = self.space.check(points), self.problem.outcomes
        name = outcome or next(iter(signs), "value")
        if name not in signs:
            raise ValueError(f"{name!r} is not modelled. The outcomes are {list(signs)}.")
        with self._settled() as choice:
            if (belief := choice.view.outcomes.get(name)) is None:
                return np.full(len(table), np.nan), np.full(len(table), np.nan)
            (mean, sd), inverse = belief.at(table), belief.warp.inverse
            sd = np.hypot(sd, belief.scatter) if noise else sd
            return signs[name] * inverse(mean), (inverse(mean + sd) - inverse(mean - sd)) / 2

    def view(self, points: ArrayLike) -> dict[str, np.ndarray]:
        """Layers to draw: `mean`, `sd`, `interest`, and `gate` (0 closed to 1 open) if at work."""
        table = self.space.check(points)
        layers = {"interest": np.ones(len(table), dtype=bool)}
        if self.problem.objectives:
            layers["mean"], layers["sd"] = self.predict(table, noise=False)
        with self._settled() as choice:
            if (view := choice.view).ready:
                layers["interest"] = choice.in_force[view.candidates.nearest(table)]
            if (side := view.side(table)) is not None:
                layers["gate"] = (side > 0).astype(float)
            elif (sound := view.sound(table)) is not None:
                layers["gate"] = sound
        return layers

    def rejected(self) -> np.ndarray:
        """The steps that the gate keeps out of the model: voted bad, or like those that were."""
        with self._working() as cache:
            evidence = self.evidence()
            return np.flatnonzero(cache.doubt(evidence) > REJECTED) - evidence.warm

    def best_value(self) -> float:
        """The first objective's best full exposure that counts and is feasible; else NaN."""
        if not self.problem.objectives:
            return np.nan
        with self._working() as cache:
            evidence, problem = self.evidence(), self.problem
            counts = ~((cache.doubt(evidence) > REJECTED) | evidence.struck | (evidence.votes < 0))
            values = evidence.values[evidence.warm :, 0]
            counts &= evidence.full & problem.feasible(evidence.values)
            values = values[counts[evidence.warm :]]
            return next(iter(problem.objectives.values())) * np.fmax.reduce(values, initial=np.nan)

    def marks(self) -> dict[str, np.ndarray]:
        """Named sets of points that the strategy wants drawn."""
        with self._settled() as choice:
            return self.strategy.marks(choice.view) if choice.view.ready else {}
