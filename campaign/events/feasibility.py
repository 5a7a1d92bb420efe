"""Refuse a request that would never be measured, and an exclusion of nothing or everything."""

import numpy as np

from ...search import Pool, Space
from ..budget import Budget, Spent
from ..follow import Follower, apply
from ..plan import Plan
from ..store.reader import StoreReader
from ..store.state import ACTIVE, read_state
from .inbox import read_all
from .kinds import Exclude, Logged, Request, exclusions

SAMPLE = 32_768
"""How many evenly spread points stand for a space with a continuous axis."""


def check_request(reader: StoreReader, request: Request) -> None:
    """Raise ValueError, with the cause, unless the campaign would measure the point."""
    budget, state = Budget.of(reader), read_state(reader.path)
    if reader.attrs.get("parent") or (state.stage and state.phase in ACTIVE):
        raise ValueError(
            "The points of a follow-up stage are fixed. To measure another, list it in a table, "
            "and add `{at: points.csv}` to `then`."
        )
    spent = Spent.of(reader)
    if budget.used(spent) >= 1:
        raise ValueError(
            f"The budget of {budget} is spent. Raise `budget`, run the campaign, and ask again."
        )
    if state.phase == "complete":
        raise ValueError(
            f"The campaign is complete ({state.detail}). Change its file so that it goes on, "
            "run it, and ask again."
        )
    follower = Follower(reader.path)
    search, untaken = follower.search, read_all(reader.path)[len(follower.events) :]
    apply(search, (Logged(search.steps, event) for event in untaken))
    request.apply(search)
    under_way = state.phase == "running" and not _serving_request(follower)
    for _ in range(under_way + len(search.requests) - 1):
        spent.add(1, budget.full + budget.overhead)
    if budget.used(spent) >= 1:
        raise ValueError(
            f"The rest of the budget of {budget} is taken by the step under way or by "
            "earlier requests. Raise `budget`, run the campaign, and ask again."
        )


def _serving_request(follower: Follower) -> bool:
    """Whether the step under way is at a requested point."""
    target, search = follower.reader.target_under_way(), follower.search
    return target is not None and bool(search.space.same(search.requests[:1], target).any())


def check_exclusion(reader: StoreReader, exclusion: Exclude) -> None:
    """Raise ValueError if the area holds no candidate, or would leave none."""
    search = Plan.load(reader.path).search()
    points = _candidates(search.space, exclusion)
    exclusion.apply(search)
    if not search.excluded(points).any():
        raise ValueError("That area holds no point that could be measured. Make it larger.")
    for earlier in exclusions(read_all(reader.path)):
        earlier.apply(search)
    if search.excluded(points).all():
        raise ValueError(
            "That would leave no point to measure. Make the area smaller, or stop the campaign."
        )


def _candidates(space: Space, exclusion: Exclude) -> np.ndarray:
    """Every candidate; of a continuous space, a sample and the point nearest the area's middle."""
    if isinstance(space, Pool):
        return space.candidates.points
    whole = dict(zip(space.names, zip(space.low, space.high, strict=True), strict=True))
    middle = np.mean(list((whole | exclusion.ranges).values()), axis=1)
    return np.vstack([space.spread(SAMPLE, np.random.default_rng(0)), space.snap(middle[None])])
